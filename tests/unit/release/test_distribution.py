"""Logins, against a stand-in for a registry with a token service. The engine tests use a real registry."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from imgbuild.engine.distribution import Repository
from imgbuild.engine.registry import RegistryError
from imgbuild.settings import Site

LOGIN = base64.b64encode(b"user:secret").decode()
UPLOADS = []


class StandIn(BaseHTTPRequestHandler):
    def handle(self):
        if self.rfile.peek(1).startswith(b"\x16"):  # a TLS greeting
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def do_GET(self):
        wanted = "Bearer granted" if self.path.startswith("/v2/bearer/") else f"Basic {LOGIN}"
        allowed = self.headers["Authorization"] == wanted
        self.send_response(200 if allowed else 401)
        self.send_header("WWW-Authenticate", f'{wanted.split()[0]} realm="http://{self.headers["Host"]}/token"')
        self.end_headers()
        self.wfile.write(b'{"token": "granted"}' if allowed else b"")

    def do_POST(self):
        UPLOADS.append(self.path)
        self.send_response(202)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        (tmp_path / "config.json").write_text("{}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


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
    Repository(f"{host}/new", Site()).ensure_exists()
    assert UPLOADS == ["/v2/new/blobs/uploads/"]
