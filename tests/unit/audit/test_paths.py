import io
import zipfile

import pytest

from imgbuild.audit.path import audit_path
from support.binaries import bundle, code_object, compressed, distribution, elf, library, write_files
from support.cli import imgbuild

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}
GFX942, GFX950 = library(bundle("gfx942")), library(compressed(bundle("gfx950")))


def checks(path, *archs):
    return {check.name: check for check in audit_path(path, archs).checks}


def wheel(files, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as zipped:
        for name, content in files.items():
            zipped.writestr(name.lstrip("/"), content)
    return archive.getvalue()


def test_the_command_names_the_binary_and_its_package(tmp_path):
    files = distribution("", "my-ops", "1.0", {"ops/old.so": GFX942, "ops/new.so": GFX950, "ops/host.so": elf({})})
    write_files(tmp_path, {"ops.whl": wheel(files)})
    run = imgbuild("audit", "ops.whl", "--arch", "MI355X", "--json", cwd=tmp_path, env=NO_ENGINE, expect=1)
    found = [(binary["path"].rpartition("/")[2], binary["archs"]) for binary in run.json["binaries"]]
    assert found == [("new.so", ["gfx950"]), ("old.so", ["gfx942"])]
    assert run.named("checks")["gpu-code"]["detail"].endswith("/ops/old.so (my-ops) lacks gfx950: it has gfx942")
    assert run.json["unused_bytes"] == {"gfx942": len(code_object("gfx942"))}


def test_without_an_arch_the_command_lists_and_claims_no_pass(tmp_path):
    write_files(tmp_path, {"lib\udcff\x1b.so": GFX942})
    listing = imgbuild("audit", tmp_path, env=NO_ENGINE).stdout
    assert "\\udcff\\x1b.so" in listing
    assert "gfx942" in listing
    assert "not-run" in listing


@pytest.mark.parametrize(("target", "code"), [("./gone", 2), ("gone", 2), ("some/image:tag", 3)])
def test_a_missing_target(tmp_path, target, code):
    error = imgbuild("audit", target, cwd=tmp_path, env=NO_ENGINE, expect=code).stderr
    assert ("no such file" if code == 2 else "no Docker engine") in error


@pytest.mark.parametrize(
    ("bundles", "status"),
    [
        ([["gfx942:sramecc+:xnack-"]], "pass"),
        ([["gfx9-4-generic"]], "pass"),
        ([["gfx942:xnack+", "gfx942:xnack-"]], "pass"),
        ([["gfx942:xnack+"]], "warn"),
        ([["gfx942"], ["gfx906"]], "warn"),
        ([[]], "warn"),
        ([["gfx950", "gfx90a"]], "fail"),
    ],
)
def test_which_targets_cover_an_arch(tmp_path, bundles, status):
    write_files(tmp_path, {"lib.so": library(*(bundle(*targets) for targets in bundles))})
    assert checks(tmp_path / "lib.so", "gfx942")["gpu-code"].status == status


@pytest.mark.parametrize("layout", ["library/Tensile_{}.co", "hsa/{}/moe/kernel.co", "library/{0}/Kernels-{0}.hsaco"])
def test_per_arch_files_are_judged_as_a_set(tmp_path, layout):
    root = write_files(tmp_path / "gfx906", {layout.format(arch): code_object(arch) for arch in ("gfx942", "gfx950")})
    assert checks(root, "gfx942", "gfx950")["gpu-code"].status == "pass"
    lacking = checks(root, "gfx90a")["gpu-code"]
    assert (lacking.status, lacking.detail.count("lacks gfx90a")) == ("fail", 1)


def test_one_set_does_not_cover_for_another_nor_for_a_library(tmp_path):
    files = {"a/k_gfx950.co": code_object("gfx950"), "b/k_gfx942.co": code_object("gfx942"), "a/l_gfx942.so": GFX942}
    detail = checks(write_files(tmp_path, files), "gfx950")["gpu-code"].detail
    assert detail.count("lacks gfx950") == 2


def test_kernel_packs_stand_for_a_split_library(tmp_path):
    write_files(tmp_path, {"lib/libx.so": elf({".hip_fatbin": bytes(64), ".rocm_kpack_ref": b"ref"})})
    assert "packs that were not found" in checks(tmp_path, "gfx1201")["gpu-code"].detail
    write_files(tmp_path, {".kpack/x_gfx120X.kpack": b"KPAK"})
    assert [checks(tmp_path, arch)["gpu-code"].status for arch in ("gfx1201", "gfx950")] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("name", "content", "damage"),
    [
        ("cut.so", GFX950[:-1], "past the end"),
        ("empty.so", b"", "empty"),
        ("zeroed.hsaco", bytes(500), "starts like no library"),
        ("notes.md", b"text", "no library"),
        ("cut.whl", wheel({"a.so": GFX950})[:-30], "cannot be unpacked"),
        ("inner.whl", wheel({"a.so": GFX950[:-1]}), "inner.whl/a.so is damaged"),
        ("crc.whl", wheel({"a.so": GFX950}, zipfile.ZIP_STORED).replace(b"built", b"BUILT"), "CRC"),
        ("bzip2.whl", wheel({"a.so": GFX950}, zipfile.ZIP_BZIP2), "neither stored nor deflated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_fails_even_without_an_arch(tmp_path, name, content, damage):
    integrity = checks(write_files(tmp_path, {name: content}) / name)["integrity"]
    assert integrity.status == "fail"
    assert damage in integrity.detail


def test_a_wheel_that_expands_too_far_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.whl", "w") as zipped:
        zipped.writestr("a.so", GFX950)
        zipped.filelist[0].file_size = 1 << 40
    assert "expands to" in checks(tmp_path / "bomb.whl")["integrity"].detail


def test_links_and_linker_scripts_are_no_findings(tmp_path):
    write_files(tmp_path, {"in/libx.so.1": GFX950, "in/libc.so": "GROUP ( libc.so.6 )", "out.so": GFX950})
    for name, target in {"libx.so": "libx.so.1", "loop": ".", "gone.so": "nowhere", "out.so": "../out.so"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    report = audit_path(tmp_path / "in", ["gfx950"])
    assert [binary.path.rpartition("/")[2] for binary in report.binaries] == ["libx.so.1", "out.so"]
    assert {check.status for check in report.checks} == {"pass"}


def test_a_waived_failure_is_a_warning_that_says_so(tmp_path):
    write_files(tmp_path, {"old.so": library(bundle("gfx942"))})
    flags = ["audit", tmp_path, "--arch=gfx950", "--json"]
    check = imgbuild(*flags, "--waive=gpu-code").named("checks")["gpu-code"]
    assert (check["status"], check["detail"].startswith("waived: ")) == ("warn", True)
    imgbuild(*flags, "--waive=integrity", expect=1)
    assert "Did you mean 'gpu-code'" in imgbuild(*flags, "--waive=gpucode", expect=2).stderr
