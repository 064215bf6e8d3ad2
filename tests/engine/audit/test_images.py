import json
import tarfile
from contextlib import contextmanager

import pytest

from imgbuild.audit import image as image_audit
from imgbuild.audit.hip_runtime import check_hip_runtime
from imgbuild.audit.survey import surveyed
from imgbuild.engine.container import ContainerOptions
from imgbuild.engine.opened import open_image
from imgbuild.manifest import MANIFEST_PATH
from imgbuild.waivers import AUDIT_CHECKS
from support.binaries import distribution, elf, write_files
from support.cli import imgbuild
from support.services import docker

SITE = "opt/site"
STAND_IN_TORCH = "import ctypes; ctypes.CDLL(__path__[0] + '/lib/libc10.so')"


def stand_in_amdsmi(version, library):
    module = f"def amdsmi_get_lib_version(): return {{'major': {library}}}"
    return distribution(SITE, "amdsmi", version, {"amdsmi/__init__.py": module})


@contextmanager
def derived(engine, base, folder, files, components, **variables):
    """`base` with more files and variables, and with more components in its manifest."""
    manifest = engine.containers.read_manifest(base).model_dump()
    manifest["components"] |= {name: {"pin": "1", "distribution": name, **part} for name, part in components.items()}
    files = files | {MANIFEST_PATH.lstrip("/"): json.dumps(manifest)}
    write_files(folder, files)
    options = ContainerOptions(variables={"PYTHONPATH": f"/{SITE}", **variables})
    with engine.containers.running(base, options) as container:
        container.copy_in({name: folder / name for name in files})
        image = docker("commit", container.id)
    try:
        yield image
    finally:
        docker("rmi", "--force", image, check=False)


def binaries(folder, *names):
    return {name: (folder / name.rpartition("/")[2]).read_bytes() for name in names}


def test_the_starter_image_raises_no_alarm_and_its_report_is_kept(engine, starter_image, monkeypatch):
    report = image_audit.audit_image(engine, starter_image)
    assert [check for check in report.checks if check.status in ("warn", "fail")] == []
    passed = {check.name for check in report.checks if check.status == "pass"}
    assert passed >= {"gpu-code", "hip-runtime", "linking", "manifest-versions"}
    assert {check.name for check in report.checks} == AUDIT_CHECKS
    assert {(binary.package, *binary.archs) for binary in report.binaries} == {
        (part.distribution, "gfx950")
        for part in engine.containers.read_manifest(starter_image).components.values()
        if part.gpu_code
    }
    assert report.layers
    assert report.packages[0].bytes > 50 << 20

    monkeypatch.setattr(image_audit, "surveyed", lambda *_, **__: pytest.fail("the image was read again"))
    assert image_audit.audit_image(engine, starter_image) == report
    with pytest.raises(pytest.fail.Exception):
        image_audit.audit_image(engine, starter_image, ["gfx942"])


@pytest.mark.slow
def test_what_resolves_only_on_import_raises_no_alarm(engine, starter_image, compiled, tmp_path):
    files = {
        f"{SITE}/torch/__init__.py": STAND_IN_TORCH,
        f"{SITE}/torch/version.py": "hip = '7.0'",
        f"{SITE}/torch/lib/libc10.so": (compiled / "libc10.so").read_bytes(),
        **distribution(SITE, "ours", "1", binaries(compiled, "ours/sound.so", "ours/libhelper.so", "ours/packed.so")),
        **stand_in_amdsmi("26.0.2", library=26),
    }
    with derived(engine, starter_image, tmp_path, files, {"ours": {"gpu_code": True, "jit": True}}) as image:
        checks = image_audit.audit_image(engine, image).checks
    assert [check for check in checks if check.status != "pass"] == []


def test_each_fault_is_named(engine, starter_image, compiled, tmp_path):
    faulty = binaries(compiled, "ours/plain.so", "ours/no_symbol.so", "ours/no_library.so", "ours/no_version.so")
    corrupt = bytearray((compiled / "packed.so").read_bytes())
    corrupt[corrupt.index(b"CCOB") + 500] ^= 1
    files = {
        **distribution(SITE, "ours", "2", faulty | {"ours/corrupt.so": corrupt}),
        **distribution(SITE, "theirs", "1", binaries(compiled, "theirs/plain.so", "theirs/no_library.so")),
        **distribution(SITE, "hollow", "1"),
        **distribution(SITE, "hollow", "2"),
        **distribution(SITE, "nvidia-cublas-cu12", "12"),
        **stand_in_amdsmi("24.7.1", library=26),
    }
    components = {"ours": {"gpu_code": True, "version": "1"}, "hollow": {"gpu_code": True}}
    variables = {"HSA_OVERRIDE_GFX_VERSION": "9.4.2", "PATH": "/root/.local/bin:/opt/venv/bin:/usr/bin"}
    with derived(engine, starter_image, tmp_path, files, components, **variables) as image:
        checks = imgbuild("audit", image, "--json", expect=1).named("checks")
    for name, line in [
        ("integrity", "/opt/site/ours/corrupt.so (ours) is damaged"),
        ("gpu-code", "/opt/site/ours/plain.so (ours) lacks gfx950"),
        ("gpu-code", "hollow should hold GPU code"),
        ("gpu-code", "warning: /opt/site/theirs/plain.so (theirs) lacks gfx950"),
        ("linking", "ours: /opt/site/ours/no_symbol.so has undefined symbols: renamed_stream"),
        ("linking", "ours: /opt/site/ours/no_library.so needs libgone.so.1"),
        ("linking", "ours: /opt/site/ours/no_version.so needs GLIBCXX_3.4.99"),
        ("linking", "warning: theirs: /opt/site/theirs/no_library.so needs libgone.so.1"),
        ("cuda-wheels", "nvidia-cublas-cu12"),
        ("manifest-versions", "ours is 2, but the manifest says 1"),
        ("duplicates", "hollow is present more than once"),
        ("amdsmi-fit", "amdsmi 24.7.1 fits neither"),
        ("variables", "HSA_OVERRIDE_GFX_VERSION"),
        ("path-access", "/root/.local/bin is on PATH"),
    ]:
        assert checks[name]["status"] == "fail", checks[name]
        assert f"\n{line}" in f"\n{checks[name]['detail']}"


@pytest.mark.slow
def test_of_two_hip_runtimes_the_one_that_is_loaded_counts(engine, starter_image, tmp_path):
    """The real one knows gfx950, and no gfx999. Nothing loads the stand-in, of which the opposite is true."""
    unused = {"opt/other/libamdhip64.so.6": elf({".rodata": b"gfx999\0"})}
    with (
        derived(engine, starter_image, tmp_path, unused, {}) as image,
        surveyed(open_image(engine, image)) as survey,
    ):
        assert [check_hip_runtime(survey, [arch]).status for arch in ("gfx950", "gfx999")] == ["pass", "fail"]


@pytest.mark.slow
def test_an_image_that_cannot_work_fails(engine, starter_image, compiled, tmp_path, tag):
    torch = {
        "torch/__init__.py": "import ctypes; ctypes.CDLL(__path__[0] + '/lib/no_library.so')",
        "torch/version.py": "hip = '7.0'",
        **binaries(compiled, "torch/lib/no_library.so", "torch/lib/sound.so"),
    }
    files = distribution(SITE, "torch", "2.12", torch) | distribution(SITE, "triton", "3.5")
    with derived(engine, starter_image, tmp_path, files, {}) as image:
        docker("tag", image, tag)
        docker("build", "--network=none", "-t", tag, "-", stdin=f"FROM {tag}\nRUN rm -r /usr/include/python3*")
        checks = imgbuild("audit", tag, "--json", expect=1).named("checks")
    assert (checks["linking"]["status"], checks["compilers"]["status"]) == ("fail", "fail")
    assert "torch: it cannot be imported (OSError: libgone.so.1" in checks["linking"]["detail"]
    assert (
        "no_library.so needs libgone.so.1, which is not found: a system package is missing"
        in checks["linking"]["detail"]
    )
    assert "triton compiles at run time and needs Python's headers" in checks["compilers"]["detail"]


def test_an_image_in_which_nothing_runs(compiled, tmp_path):
    with tarfile.open(archive := tmp_path / "image.tar", mode="w") as tar:
        tar.add(compiled / "packed.so", "lib/librccl.so.1")
    image = docker("import", archive)
    try:
        run = imgbuild("audit", image, "--arch", "gfx950", "--arch", "gfx942", "--json", expect=1)
    finally:
        docker("rmi", "--force", image)
    assert [(binary["path"], binary["archs"]) for binary in run.json["binaries"]] == [("/lib/librccl.so.1", ["gfx950"])]
    assert "lacks gfx942" in run.named("checks")["gpu-code"]["detail"]
    assert run.named("checks")["linking"]["status"] == "not-run"


def test_a_missing_image():
    assert "no image" in imgbuild("audit", "imgbuild-test/absent:0", expect=2).stderr
