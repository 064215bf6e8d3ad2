import os
import uuid

import pytest

from imgbuild.engine.engine import Engine
from support import services
from support.cli import imgbuild
from support.projects import Project


@pytest.fixture(scope="session", autouse=True)
def engine():
    """The engine that `docker` would use, or else a private one that is stopped again afterwards."""
    was_running = services.engine_script("running").returncode == 0
    started = services.engine_script("start")
    try:
        if started.returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no engine: {started.stderr}")
        with pytest.MonkeyPatch.context() as patch:
            for name, value in services.exported(started.stdout).items():
                patch.setenv(name, value)
            yield Engine()
    finally:
        if not was_running:
            services.engine_script("stop")


@pytest.fixture(scope="session", autouse=True)
def _no_docker_hub(registry):
    """Locking asks the base's registry first. This one has no debian:forky, so the engine's own is used."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMGBUILD_MIRRORS", f"docker.io/={registry}/hub/")
        yield


@pytest.fixture(scope="session")
def starter_build(tmp_path_factory):
    """The README's build: its folder and its run."""
    folder = tmp_path_factory.mktemp("starter")
    flags = ["--arch", "gfx950", "--max-jobs", "64", "--tag", "imgbuild-test/starter", "--report-dir", "reports"]
    return folder, imgbuild("build", "starter", *flags, "--json", cwd=folder)


@pytest.fixture(scope="session")
def starter_image(starter_build):
    return starter_build[1].json["image"]


@pytest.fixture(scope="session")
def output_of(engine, starter_image, tmp_path_factory):
    """Runs a shell script in `starter`, and gives a copy of the folder /out that it fills."""

    def run(script):
        folder = tmp_path_factory.mktemp("output")
        with engine.containers.running(starter_image) as container:
            container.copy_in({"/compile.sh": script})
            done = container.execute(["sh", "/compile.sh"])
            assert done.exit_code == 0, done.stderr
            services.docker("cp", f"{container.id}:/out", folder)
        return folder / "out"

    return run


@pytest.fixture(scope="session")
def small_toolchain(tmp_path_factory):
    """Builds all that lies below the `project` fixture's components, so that a test sees only its own built."""
    Project(tmp_path_factory.mktemp("small"))("build", "--only", "python-packages")


@pytest.fixture(scope="session")
def registry(engine):
    with services.registry() as address:
        yield address


@pytest.fixture
def tag():
    """An image name of the test's own."""
    yield (name := f"imgbuild-test/image:{uuid.uuid4().hex[:12]}")
    services.docker("rmi", name, check=False)


@pytest.fixture
def store(registry):
    return f"{registry}/store-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def old_engine():
    """A second engine: the oldest that is supported, with the other image store, on a small disk of its own."""
    with services.second_engine("trixie", "classic", disk="6g") as engine:
        engine.copy_image("debian:forky")
        yield engine
