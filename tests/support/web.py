"""A web server on loopback for files, git repositories and a package index, which can misbehave on request."""

import base64
import os
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

DROP = "drop"


class Web(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=root))
        self.root = Path(root)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.login = None  # (user, password) that every request must carry
        self.faults = {}  # a part of a path -> the HTTP statuses, or DROP, that its next requests get

    def handle_error(self, request, client_address):
        """Clients that only probe hang up early."""


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(self.path)
        if not self._misbehaved():
            self._git() if ".git/" in self.path else super().do_GET()

    def do_POST(self):
        self.do_GET()

    def _misbehaved(self):
        login = self.server.login
        if login and self.headers["Authorization"] != "Basic " + base64.b64encode(":".join(login).encode()).decode():
            fault = 401
        else:
            fault = next((due.pop(0) for part, due in self.server.faults.items() if part in self.path and due), None)
        if fault and fault != DROP:
            self.send_response(fault)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        return bool(fault)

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
        self.send_response(int(headers.pop("Status", "200")[:3]))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def serving(root):
    Path(root).mkdir(parents=True, exist_ok=True)
    with Web(root) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
