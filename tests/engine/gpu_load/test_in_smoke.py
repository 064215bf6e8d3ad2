"""gpu-load as a build and `smoke` run it."""

import pytest

from support.cli import imgbuild
from support.services import docker


def test_starter_loads_its_kernels(starter_build):
    check = starter_build[1].named("checks")["gpu-load"]
    assert check["status"] == "pass"
    assert check["metrics"]["libraries"] == 2
    assert check["metrics"]["kernels_gfx950"] >= 2


@pytest.mark.slow
def test_anyones_image_is_judged_by_its_extensions_and_can_be_waived(starter_image, libraries, tag):
    dockerfile = f"""
    FROM {starter_image}
    COPY hidden.so /tmp/
    RUN cd /opt/venv/lib/*/site-packages && mkdir team && mv /tmp/hidden.so team/_C.abi3.so \\
     && rm -r /opt/imgbuild torch* transformers*
    """
    docker("build", "--network=none", "-t", tag, "-f", "-", libraries, stdin=dockerfile)
    run = imgbuild("smoke", tag, "--json", expect=1)
    check = run.named("checks")["gpu-load"]
    assert check["status"] == "fail"
    assert "team/_C.abi3.so on gfx950: kernel guarded(int*)" in check["detail"]
    assert check["metrics"]["libraries"] == 3
    assert run.json["gpu_archs"] == []

    waived = imgbuild("smoke", tag, "--waive", "gpu-load", "--json").named("checks")["gpu-load"]
    assert (waived["status"], waived["detail"].partition(" ")[0]) == ("warn", "waived:")
