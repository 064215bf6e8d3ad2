"""A real registry, a real Redis and a second real engine, all on loopback."""

import os
import select
import shlex
import shutil
import socket
import socketserver
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from support.cli import REPOSITORY
from support.servers import in_background

_IMAGE = "imgbuild-test/services"
_DOCKERFILE = """
FROM debian:forky
RUN apt-get update && apt-get install --yes --no-install-recommends docker-registry redis-server
"""


def docker(*args, env=None, stdin=None, check=True):
    done = subprocess.run(
        ["docker", *map(str, args)], env=os.environ | (env or {}), input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0 or not check, done.stderr[-3000:]
    return done.stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


@cache
def _image():
    if not docker("images", "--quiet", _IMAGE):
        docker("buildx", "build", "--network=host", "--tag", _IMAGE, "-", stdin=_DOCKERFILE)
    return _IMAGE


@contextmanager
def _service(port, script):
    container = docker("run", "--detach", "--rm", "--network=host", _image(), "sh", "-c", script)

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens)
        yield
    finally:
        docker("rm", "--force", "--volumes", container, check=False)


@contextmanager
def registry():
    """Yields HOST:PORT."""
    port = free_port()
    config = f"{{version: 0.1, storage: {{filesystem: {{rootdirectory: /data}}}}, http: {{addr: '127.0.0.1:{port}'}}}}"
    with _service(port, f'echo "{config}" >/config && timeout 7200 docker-registry serve /config; exit'):
        yield f"127.0.0.1:{port}"


@contextmanager
def redis(password):
    """Yields its URL."""
    port = free_port()
    with _service(port, f"timeout 7200 redis-server --bind 127.0.0.1 --port {port} --requirepass {password}; exit"):
        yield f"redis://{password}@127.0.0.1:{port}"


def engine_script(verb, within=(), **variables):
    command = [*within, REPOSITORY / "scripts/engine", verb]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def exported(script):
    """The variables of a script of `export` lines."""
    return dict(shlex.split(line)[1].split("=", 1) for line in script.splitlines())


class PrivateEngine:
    """A private engine. `env` makes docker and imgbuild use it."""

    def __init__(self, release, store, within=()):
        self._within = within
        self.name = f"test-{os.getpid()}-{free_port()}"
        self.data = Path("/var/lib/imgbuild-engine", self.name)
        self._choice = {"ENGINE_NAME": self.name, "ENGINE_RELEASE": release, "ENGINE_STORE": store}
        self.env = {}

    @property
    def pid(self):
        return int(Path("/run/imgbuild-engine", self.name, "dockerd.pid").read_text())

    def start(self):
        self.env = exported(self._script("start"))

    def stop(self):
        self._script("stop")

    def resize_disk(self, size):
        subprocess.run(["mount", "-o", f"remount,size={size}", self.data], check=True)

    def copy_image(self, image):
        """From the main engine."""
        with subprocess.Popen(["docker", "save", image], stdout=subprocess.PIPE) as save:
            subprocess.run(["docker", "load", "-q"], stdin=save.stdout, env=os.environ | self.env, check=True)

    def _script(self, verb):
        done = engine_script(verb, self._within, **self._choice)
        assert done.returncode == 0, done.stderr
        return done.stdout


@contextmanager
def second_engine(release="forky", store="classic", disk=None, within=()):
    """An empty engine, which is deleted afterwards. It needs root. With `disk`, its data is in a tmpfs of that size."""
    engine = PrivateEngine(release, store, within)
    try:
        if disk:
            engine.data.mkdir(parents=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={disk}", "tmpfs", engine.data], check=True)
        engine.start()
        yield engine
    finally:
        engine.stop()
        if engine.data.is_mount():
            subprocess.run(["umount", "--lazy", engine.data], check=True)
        shutil.rmtree(engine.data, ignore_errors=True)


@contextmanager
def context_of(engine, known_to=None):
    """Yields the name of a Docker context, which serves as a builder. By default the main engine's client knows it."""
    name, env = f"imgbuild-test-{uuid.uuid4().hex[:8]}", known_to and known_to.env
    docker("context", "create", name, "--docker", f"host={engine.env['DOCKER_HOST']}", env=env)
    try:
        yield name
    finally:
        docker("context", "rm", name, env=env)


@contextmanager
def buildkit_endpoint(engine):
    """The engine's own BuildKit on a loopback port, for buildx's `remote` driver. Yields its address."""
    target = engine.env["DOCKER_HOST"].removeprefix("unix://")

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as daemon, suppress(OSError):
                daemon.connect(target)
                daemon.sendall(b"POST /grpc HTTP/1.1\r\nHost: engine\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
                answer = b""
                while not answer.endswith(b"\r\n\r\n"):
                    answer += daemon.recv(1)
                ends = {daemon: self.request, self.request: daemon}
                while data := (source := select.select(ends, [], [])[0][0]).recv(1 << 16):
                    ends[source].sendall(data)

    with in_background(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)) as server:
        server.daemon_threads = True
        yield f"tcp://127.0.0.1:{server.server_address[1]}"


def push_buildkit_stand_in(image, address):
    """No package registry has BuildKit's image. This one passes the `docker-container` driver on to a real BuildKit."""
    relay = f"exec 3<>/dev/tcp/{address.removeprefix('tcp://').replace(':', '/')}; cat <&3 & cat >&3"
    dockerfile = f"""
FROM debian:forky
COPY --chmod=755 <<'END' /usr/bin/buildctl
#!/bin/bash
[ "$1" = dial-stdio ] || exit 0
{relay}
END
STOPSIGNAL KILL
ENTRYPOINT ["sh", "-c", "sleep 3600"]
"""
    docker("buildx", "build", "--push", "--tag", image, "-", stdin=dockerfile)


@cache
def conda_forge(*packages):
    """The folder that holds their programs."""
    folder = REPOSITORY / ".venv/programs" / packages[0]
    subprocess.run([REPOSITORY / "scripts/conda-forge", folder, *packages], check=True)
    return folder / "bin"


@contextmanager
def network_of_loopback():
    """Yields the words that start a command in a new network namespace."""
    script = "ip link set lo up && echo up && exec cat"
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"up\n"
        yield ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
