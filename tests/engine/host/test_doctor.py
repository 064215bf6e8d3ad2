import pytest

from imgbuild.host.doctor import abilities, examine_host
from support.cli import imgbuild
from support.hosts import stand_in_host


def test_this_host_can_build(tmp_path):
    done = imgbuild("doctor", "--json", env={"IMGBUILD_CACHE_DIR": str(tmp_path / "cache")})
    assert [done.named("checks")[name]["status"] for name in ("engine", "buildx")] == ["pass", "pass"]
    assert "build images for any arch" in done.stderr
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("host", "status", "detail"),
    [("mi300x", "pass", "gfx942"), ("mi355x", "fail", "--arch gfx950"), ("cpu", "not-run", "built for gfx942")],
)
def test_an_image_is_compared_with_the_gpus(engine, image, tmp_path, host, status, detail):
    checks = examine_host(engine, {}, image=image, root=stand_in_host(tmp_path, host))
    assert (checks[-1].name, checks[-1].status) == ("image", status)
    assert detail in checks[-1].detail
    assert ("on the GPUs" in abilities(checks)[-1]) == (host != "cpu")


def test_an_image_without_a_manifest_is_judged_by_its_binaries(engine, tmp_path):
    check = examine_host(engine, {}, image="debian:forky", root=stand_in_host(tmp_path, "mi300x"))[-1]
    assert (check.status, check.detail) == ("warn", "no GPU code was found")


def test_a_missing_image_is_a_usage_error():
    assert "no image" in imgbuild("doctor", "--image", "imgbuild-test/absent", expect=2).stderr
