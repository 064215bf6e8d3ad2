"""What the host lacks is exit 3, with all of it named at once."""

import shutil
import socket
import subprocess

import pytest
from docker import auth
from urllib3.exceptions import ProtocolError

from imgbuild.engine import buildx
from imgbuild.engine.connection import sdk_errors
from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import HostError
from imgbuild.network.site import Site
from imgbuild.sources import hosts
from imgbuild.sources.uv import index_url
from support.cli import IMGBUILD, imgbuild
from support.sources import access


@pytest.fixture
def no_engine(tmp_path):
    return {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}


def test_without_a_network_every_host_is_named(tmp_path, no_engine):
    offline = ("unshare", "--map-root-user", "--net")
    if not shutil.which("unshare") or subprocess.run([*offline, "true"]).returncode:
        pytest.skip("this machine allows no network namespace")
    run = imgbuild(
        "--arch", "gfx950", "--max-jobs", "64", cwd=tmp_path, env=no_engine, program=(*offline, *IMGBUILD), expect=3
    )
    needed = ["docker.io", "archive.ubuntu.com", "repo.radeon.com", "ppa.launchpadcontent.net", "github.com"]
    assert [host for host in (*needed, index_url(Site()).split("/")[2]) if f"  {host}: " not in run.stderr] == []
    assert "no Docker engine answers" in run.stderr
    assert not (tmp_path / "imgbuild.lock").exists()


def test_missing_buildx_is_named_with_its_remedy(project, web, tmp_path, no_engine):
    stand_in = tmp_path / "bin" / "docker"
    stand_in.parent.mkdir()
    stand_in.write_text("#!/bin/sh\necho 'docker: unknown command: docker buildx' >&2; exit 1\n")
    stand_in.chmod(0o755)
    run = project("build", "--no-host-probe", env=no_engine | {"PATH": str(stand_in.parent)}, expect=3)
    assert "docker has no buildx plugin" in run.stderr
    assert "docker-buildx-plugin" in run.stderr

    stand_in.write_text("#!/bin/sh\necho 'github.com/docker/buildx v0.12.1 30feaa1'\n")
    run = project("build", "--no-host-probe", env=no_engine | {"PATH": str(stand_in.parent)}, expect=3)
    assert "buildx 0.12.1 is too old" in run.stderr


def test_a_missing_credential_helper_is_not_called_a_lost_engine():
    with pytest.raises(HostError, match=r"(?s)docker-credential-absent.*credsStore"), sdk_errors("push"):
        auth.AuthConfig({"credsStore": "absent"}).resolve_authconfig("registry.invalid")


def test_a_stream_that_breaks_is_a_lost_engine():
    with pytest.raises(HostError, match="lost the engine while trying to push"), sdk_errors("push"):
        raise ProtocolError("Connection broken")


@pytest.mark.parametrize(("setpriv", "first"), [("exit 0", "setpriv"), ("exit 1", "docker"), (None, "docker")])
def test_a_build_starts_with_an_old_setpriv_or_none(setpriv, first, tmp_path, monkeypatch, request):
    for name, script in {"setpriv": setpriv, "docker": "exit 0"}.items():
        if script:
            (stand_in := tmp_path / name).write_text(f'#!/bin/sh\necho {name} >"{tmp_path}/last"; {script}\n')
            stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    buildx._ending_with_us.cache_clear()
    request.addfinalizer(buildx._ending_with_us.cache_clear)
    assert buildx.Buildx().build(buildx.Builder("any", ("docker",)), buildx.BuildRequest(tmp_path, "image"), print)
    assert (tmp_path / "last").read_text().strip() == first


def test_a_host_that_accepts_and_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(hosts, "_DEADLINE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        host = f"127.0.0.1:{mute.getsockname()[1]}"
        [error] = hosts.unreachable([f"http://{host}/source.git"], access())
    assert error.cause.splitlines()[1:] == [f"  {host}: no answer in 0.2 s"]


@pytest.mark.parametrize(
    ("answer", "busy"),
    [("toomanyrequests: ", True), ("unexpected status: 503 Service Unavailable", True), ("no such host", False)],
)
def test_a_busy_registry_is_told_from_one_out_of_reach(answer, busy):
    assert RegistryError("look up", "debian:forky", answer).busy == busy


@pytest.mark.parametrize("config", ["[]", '{"auths": {"a": {"auth": "no base64"}}}'])
def test_dockers_own_damaged_settings_are_named(tmp_path, no_engine, config):
    (tmp_path / "config.json").write_text(config)
    run = imgbuild("audit", "none:x", env=no_engine | {"DOCKER_CONFIG": str(tmp_path)}, expect=3)
    assert f"{tmp_path}/config.json" in run.stderr


@pytest.mark.parametrize("line", ['"$@" list >&-', '"$@" explain <&-', '"$@" list --json >/dev/full'])
def test_a_stream_that_is_closed_or_full_gives_no_traceback(tmp_path, line):
    done = subprocess.run(["sh", "-c", line, "sh", *IMGBUILD], cwd=tmp_path, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stderr


def test_a_damaged_cache_moves_no_key(tmp_path):
    def keys():
        return imgbuild("plan", "--json", cwd=tmp_path, env={"IMGBUILD_CACHE_DIR": str(tmp_path / "cache")}).json

    before = keys()
    for file in (tmp_path / "cache/steps").iterdir():
        file.write_bytes(file.read_bytes()[:9])
    assert keys() == before


def test_a_log_in_utf_16_is_refused_and_not_called_sound(tmp_path):
    (tmp_path / "log").write_text("No space left on device", encoding="utf-16")
    assert "it is UTF-16" in imgbuild("explain", tmp_path / "log", expect=2).stderr
