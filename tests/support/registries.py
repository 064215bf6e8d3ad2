"""Stand-ins for hosted registries: a gateway on loopback, in front of a real one, that answers as their docs say."""

import base64
import http.client
import json
import re
from http.server import ThreadingHTTPServer

from support.servers import RegistryHandler, in_background

# Of those in GitLab's docs/supported-media-types.md.
_GITLAB_KNOWS = re.compile(r"application/(json|vnd\.(oci|docker|cyclonedx|in-toto)\b.*)")


class Hosted(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Gateway)
        self.behind, self.address = behind, f"127.0.0.1:{self.server_port}"
        self.hides_missing = False  # Docker Hub and Quay answer 401 for a repository that is not there
        self.knows_only_listed_types = False  # GitLab
        self.takes_pushes = True
        self.password = None
        self.repositories = set()
        self.pulls = []  # Docker Hub counts each GET of a manifest, and no HEAD

    def handle_error(self, request, client_address):
        """Clients try TLS first, and hang up."""


class _Gateway(RegistryHandler):
    def do_GET(self):
        server, body, is_read = self.server, self._body(), self.command in ("GET", "HEAD")
        repository = re.sub(r"/(manifests|blobs|referrers)/.*", "", self.path)
        login = base64.b64decode(self.headers.get("Authorization", " ").partition(" ")[2]).decode()
        is_hidden = server.hides_missing and repository not in {"/v2/", *server.repositories}
        if (server.password and not login.endswith(f":{server.password}")) or (
            is_hidden if is_read else not server.takes_pushes
        ):
            return self._refuse(401, "UNAUTHORIZED", "authentication required")
        if self.command == "PUT" and "/manifests/" in self.path:
            types = re.findall(r'"(?:mediaType|artifactType)": ?"(.*?)"', body.decode())
            unknown = [one for one in types if server.knows_only_listed_types and not _GITLAB_KNOWS.fullmatch(one)]
            if unknown:
                return self._refuse(400, "MANIFEST_INVALID", f"unknown media type: {unknown[0]}")
        server.repositories |= set() if is_read else {repository}
        server.pulls += [self.path] * (self.command == "GET" and "/manifests/" in self.path)
        headers = {name: value for name, value in self.headers.items() if name != "Transfer-Encoding"}
        behind = http.client.HTTPConnection(server.behind)
        behind.request(self.command, self.path, body, headers)
        with behind.getresponse() as answer:
            kept = {name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"}
            self._answer(answer.status, kept, answer.read())
        return behind.close()

    do_HEAD = do_PUT = do_POST = do_PATCH = do_GET

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _refuse(self, status, code, detail):
        body = json.dumps({"errors": [{"code": code, "message": code.lower().replace("_", " "), "detail": detail}]})
        headers = {"Content-Type": "application/json", "WWW-Authenticate": 'Basic realm="test"'}
        self._answer(status, headers, b"" if self.command == "HEAD" else body.encode())

    def _answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def hosted(behind):
    return in_background(Hosted(behind))
