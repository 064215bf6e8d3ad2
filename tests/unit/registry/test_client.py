"""Reaching a registry, against stand-ins for one and for its token service. The engine tests use a real registry."""

import base64
import json
from http.server import ThreadingHTTPServer

import pytest

from imgbuild.engine.transfers import RegistryError
from imgbuild.errors import HostError
from imgbuild.network.site import Site
from imgbuild.registry import certificates
from imgbuild.registry.client import Repository
from support.repositories import write_files
from support.servers import RegistryHandler, in_background
from support.web import serving

LOGIN = base64.b64encode(b"user:secret").decode()
UPLOADS = []


class StandIn(RegistryHandler):
    def do_GET(self):
        wanted = "Bearer granted" if self.path.startswith("/v2/bearer/") else f"Basic {LOGIN}"
        allowed = self.headers["Authorization"] == wanted
        self.send_response(200 if allowed else 401)
        self.send_header("WWW-Authenticate", f'{wanted.split()[0]} realm="http://{self.headers["Host"]}/token"')
        self.end_headers()
        self.wfile.write(b'{"token": "granted"}' if allowed else b"")

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        UPLOADS.append(self.path)
        self.send_response(202)
        self.end_headers()


@pytest.fixture
def host(tmp_path, monkeypatch):
    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), StandIn)) as server:
        (tmp_path / "config.json").write_text("{}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield f"127.0.0.1:{server.server_port}"


@pytest.mark.parametrize("scheme", ["basic", "bearer"])
def test_it_uses_dockers_login(host, scheme, tmp_path):
    with pytest.raises(RegistryError, match=f"docker login {host}"):
        Repository(f"{host}/{scheme}", Site()).manifest("v1")
    (tmp_path / "config.json").write_text(json.dumps({"auths": {host: {"auth": LOGIN}}}))
    repository = Repository(f"{host}/{scheme}", Site())
    assert repository.manifest("v1")
    with pytest.raises(RegistryError, match="missing or damaged"):
        repository.manifest("sha256:" + "0" * 64)


def test_a_repository_that_cannot_be_read_yet_is_made(host):
    assert Repository(f"{host}/new", Site()).is_new()
    assert UPLOADS == ["/v2/new/blobs/uploads/"]


@pytest.fixture
def registry(web, tmp_path, monkeypatch):
    """Serves `image:v1` over HTTPS, to whoever trusts server.pem."""
    write_files(web.root, {"v2/image/manifests/v1": "{}"})
    web.use_tls(tmp_path / "server.pem")
    monkeypatch.setattr(certificates, "CERTS_D", tmp_path / "certs.d")
    return web.url.removeprefix("https://")


def manifest(registry, **site):
    return Repository(f"{registry}/image", Site(**site)).manifest("v1")


def keep_for_docker(registry, files):
    write_files(certificates.CERTS_D / registry, {name: source.read_text() for name, source in files.items()})


@pytest.fixture
def unrelated(tmp_path):
    with serving(tmp_path / "other") as other:
        other.use_tls(tmp_path / "other.pem")
    return tmp_path / "other.pem"


def test_every_certificate_in_dockers_folder_is_trusted(registry, unrelated, tmp_path):
    with pytest.raises(RegistryError, match="CERTIFICATE_VERIFY_FAILED"):
        manifest(registry)
    keep_for_docker(registry, {"ca.crt": unrelated, "renewed.crt": tmp_path / "server.pem"})
    assert manifest(registry)


def test_dockers_folder_adds_to_the_trusted_certificates(registry, unrelated, tmp_path):
    keep_for_docker(registry, {"ca.crt": unrelated})
    assert manifest(registry, ca_bundle=tmp_path / "server.pem")


def test_a_client_certificate_is_shown(registry, web, tmp_path):
    web.use_tls(both := tmp_path / "both.pem", mutual=True)
    with pytest.raises(RegistryError):
        manifest(registry, ca_bundle=both)
    keep_for_docker(registry, {"client.cert": both, "client.key": both.with_suffix(".key")})
    assert manifest(registry, ca_bundle=both)


def test_a_client_certificate_without_its_key_is_named(registry, tmp_path):
    keep_for_docker(registry, {"client.cert": tmp_path / "server.pem"})
    with pytest.raises(HostError, match=r"(?s)client\.cert.*needs its \.key"):
        manifest(registry)


def test_a_busy_registry_is_asked_four_times_however_long_it_says_to_wait(registry, web, tmp_path, pauses):
    web.fault_headers = {"Retry-After": "21600"}
    web.faults["/v2/"] = [429, 503]
    assert manifest(registry, ca_bundle=tmp_path / "server.pem")
    web.faults["/v2/"] = [429] * 5
    with pytest.raises(RegistryError, match="429"):
        manifest(registry, ca_bundle=tmp_path / "server.pem")
    assert web.faults["/v2/"] == [429]
    assert max(pauses) < 60


def test_the_proxy_serves_every_registry_but_one_on_loopback(registry, tmp_path, monkeypatch):
    with serving(tmp_path / "proxy") as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(RegistryError):
            manifest("registry.invalid", proxy=proxy.url)
        monkeypatch.setenv("https_proxy", proxy.url)
        assert manifest(registry, ca_bundle=tmp_path / "server.pem")
    assert set(proxy.requests) == {"registry.invalid:443"}
