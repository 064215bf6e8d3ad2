import subprocess
import uuid

import pytest

from imgbuild.manifest import MANIFEST_PATH, Manifest
from support.services import docker

BASE = "debian:forky"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A stand-in for a built image: a manifest for gfx942, and no GPU code."""
    context, tag = tmp_path_factory.mktemp("context"), f"imgbuild-test/host:{uuid.uuid4().hex}"
    manifest = Manifest(
        **dict.fromkeys(("imgbuild", "stack", "toolchain", "rocm", "python"), "stand-in"),
        archs=("gfx942",),
        rocm_torch=False,
        components={},
        launch_env={"BAKED": None, "ADDED": "two words"},
    )
    (context / "manifest.json").write_text(manifest.model_dump_json())
    baked = "BAKED=1 KEPT=1 HIP_VISIBLE_DEVICES=7"
    (context / "Dockerfile").write_text(f"FROM {BASE}\nENV {baked}\nCOPY manifest.json {MANIFEST_PATH}\n")
    subprocess.run(["docker", "buildx", "build", "--quiet", "--tag", tag, context], check=True, capture_output=True)
    yield tag
    docker("rmi", "--force", tag)
