"""What stands in front of a registry may answer in its place. The registry here is a stand-in."""

from http.server import ThreadingHTTPServer

import pytest

from imgbuild.engine.transfers import RegistryError
from imgbuild.network.site import Site
from imgbuild.registry.client import Repository
from imgbuild.registry.content import OCI_MANIFEST, Content
from support.servers import RegistryHandler, in_background

PAGE = b"<html>Sign in</html>"
NEW = Content(OCI_MANIFEST, b'{"layers": []}')


class Gateway(RegistryHandler):
    """The repository's name chooses how it misbehaves."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name, is_write = self.path.split("/")[2], self.command in ("PUT", "POST")
        if name in ("login", "portal"):
            self.answer(200, PAGE)
        elif name == "token-page":
            self.answer(401, headers={"WWW-Authenticate": f'Bearer realm="http://{self.headers["Host"]}/v2/login/"'})
        elif is_write and name == "sign-in":
            self.answer(302, headers={"Location": "/v2/login/"})
        elif is_write:
            if name == "sound":
                self.server.kept[self.path.rpartition("%3A")[2].rpartition("/")[2]] = body
            self.answer(201, headers={"Location": "upload"})
        elif kept := self.server.kept.get(self.path.rpartition(":")[2].rpartition("/")[2]):
            self.answer(200, kept)
        else:
            self.answer(*((200, b"{}") if name == "stale" and "manifests" in self.path else (404,)))

    do_PUT = do_POST = do_HEAD = do_GET

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def repository(tmp_path, monkeypatch, pauses):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), Gateway)) as server:
        server.kept = {}
        yield lambda name: Repository(f"127.0.0.1:{server.server_port}/{name}", Site())


def test_a_write_that_arrives_is_read_back(repository):
    repository("sound").put_blob(NEW)
    repository("sound").put_manifest("stable", NEW)
    assert repository("sound").manifest("stable") == NEW


@pytest.mark.parametrize("name", ["sign-in", "portal", "token-page", "forgetful", "stale"])
def test_a_write_that_does_not_arrive_is_an_error(repository, name):
    with pytest.raises(RegistryError, match=r"not a registry's|does not serve what was sent"):
        repository(name).put_manifest("stable", NEW)
    with pytest.raises(RegistryError, match=r"not a registry's|missing or damaged"):
        repository(name).put_blob(NEW)
