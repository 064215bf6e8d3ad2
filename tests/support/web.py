"""A web server on loopback for files, git repositories and a package index, which can misbehave on request."""

import base64
import json
import os
import re
import ssl
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from support.servers import in_background

DROP = "drop"  # hangs up without an answer
CUT = "cut"  # hangs up before the end of the answer


class Web(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=root))
        self.root = Path(root)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.agents = set()
        self.login = None  # (user, password) that every request must carry
        self.faults = {}  # a part of a path -> the HTTP statuses, DROP or CUT that its next requests get
        self.fault_headers = {}
        self.headers = {}  # of every answer
        self.redirects = {}  # a path -> a URL
        self.proxy_login = None  # with a (user, password) it answers only as a proxy, for any host
        self._tls = None

    def use_tls(self, certificate, *, mutual=False):
        """Serves HTTPS from now on, with a new self-signed certificate, which it writes to that file.

        With `mutual`, a client must show that same certificate.
        """
        key = Path(certificate).with_suffix(".key")
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
        extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
        subprocess.run(
            [*command.split(), *extensions, "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)
        if mutual:
            self._tls.verify_mode = ssl.CERT_REQUIRED
            self._tls.load_verify_locations(certificate)
        self.url = self.url.replace("http:", "https:")

    def finish_request(self, request, client_address):
        with self._tls.wrap_socket(request, server_side=True) if self._tls else request as connection:
            super().finish_request(connection, client_address)

    def handle_error(self, request, client_address):
        """Clients that only probe hang up early."""


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        super().end_headers()

    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.agents.add(self.headers["User-Agent"])
        self.path = re.sub(r"^http://[^/]+", "", self.path)
        if self._misbehaved():
            return
        if self.path in self.server.redirects:
            self._answer(302, {"Location": self.server.redirects[self.path]})
        elif self.path.endswith("/info/lfs/objects/batch"):
            self._large_files()
        else:
            self._git() if ".git/" in self.path else super().do_GET()

    def do_HEAD(self):
        if not self._misbehaved():
            super().do_HEAD()

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        """As a proxy it opens no tunnel, but notes where one was wanted."""
        self.server.requests.append(self.path)
        self._answer(403, {})

    def _misbehaved(self):
        if self._lacks("Proxy-Authorization", self.server.proxy_login):
            fault = 407
        elif self._lacks("Authorization", self.server.login):
            fault = 401
        else:
            fault = next((due.pop(0) for part, due in self.server.faults.items() if part in self.path and due), None)
        if fault == CUT:
            self._answer(200, {"Content-Length": "1000"})
        elif fault and fault != DROP:
            challenges = dict.fromkeys(("WWW-Authenticate", "Proxy-Authenticate"), 'Basic realm="test"')
            self._answer(fault, challenges | self.server.fault_headers)
        return bool(fault)

    def _lacks(self, header, login):
        return login and self.headers[header] != "Basic " + base64.b64encode(":".join(login).encode()).decode()

    def _answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": "0"} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _large_files(self):
        """Stands in for a Git LFS server's batch API. Each object lies in lfs/SHA256."""
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["objects"]
        objects = [one | {"actions": {"download": {"href": f"{self.server.url}/lfs/{one['oid']}"}}} for one in asked]
        content = json.dumps({"transfer": "basic", "objects": objects}).encode()
        self._answer(200, {"Content-Type": "application/vnd.git-lfs+json", "Content-Length": len(content)})
        self.wfile.write(content)

    def _git(self):
        url = urlsplit(self.path)
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": unquote(url.path),
            "QUERY_STRING": url.query,
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True).stdout
        head, _, content = answer.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._answer(int(headers.pop("Status", "200")[:3]), headers | {"Content-Length": len(content)})
        self.wfile.write(content)


def serving(root):
    Path(root).mkdir(parents=True, exist_ok=True)
    return in_background(Web(root))
