"""What the tests' servers on loopback share."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler


@contextmanager
def in_background(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class RegistryHandler(BaseHTTPRequestHandler):
    """Refuses TLS at once, as a registry on plain HTTP does. Clients try it first."""

    def handle(self):
        if self.rfile.peek(1).startswith(b"\x16"):  # a TLS greeting
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def log_message(self, *_):
        pass
