"""The one adapter to `docker buildx`. The Docker SDK cannot drive BuildKit."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from imgbuild.engine.progress import Event, events
from imgbuild.engine.versions import is_older
from imgbuild.errors import HostError

OLDEST_BUILDX = "0.13"  # earlier ones mix other text into their JSON progress

_ANSWER_SECONDS = 10
# A layer is compressed on one core. The default level takes far longer, for layers that are 3% smaller.
_GZIP_LEVEL = 4
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


@dataclass(frozen=True)
class Builder:
    name: str
    command: tuple[str, ...]
    is_local: bool = False  # it sees the engine's images; any other works through the store
    cores: int | None = None  # limits that its build steps cannot see
    memory: int | None = None


def driver_limits(inspection: str) -> tuple[int | None, int | None]:
    """Cores and bytes, from the options of the docker-container and kubernetes drivers."""
    options = dict(re.findall(r'([\w.-]+)="([^"]*)"', inspection))
    cores = None
    if quota := options.get("cpu-quota"):
        cores = int(quota) / int(options.get("cpu-period", 100_000))
    elif cpu := re.fullmatch(r"([\d.]+)(m?)", options.get("limits.cpu", "")):
        cores = float(cpu[1]) / (1000 if cpu[2] else 1)
    return max(1, int(cores)) if cores else None, _bytes(
        options.get("memory", options.get("limits.memory", ""))
    ) or None


@dataclass(frozen=True)
class CollectionRule:
    """One by which BuildKit deletes from its cache. A limit that it does not have is zero."""

    takes_cache_mounts: bool
    unused_for: str
    most_used: int
    least_free: int


def collection_rules(inspection: str) -> list[CollectionRule]:
    rules = []
    for text in inspection.split("GC Policy rule#")[1:]:
        fields = dict(re.findall(r"^\s+([A-Z][\w ]+):\s+(\S+)", text, re.M))
        most_used = fields.get("Max Used Space") or fields.get("Keep Bytes") or ""
        takes_mounts = "exec.cachemount" in fields.get("Filters", "exec.cachemount")
        unused_for = fields.get("Keep Duration", "").removesuffix("0m0s")
        rules.append(
            CollectionRule(takes_mounts, unused_for, _bytes(most_used), _bytes(fields.get("Min Free Space", "")))
        )
    return rules


def _bytes(text: str) -> int:
    size = re.match(r"([\d.]+)([kmgt]?)", text.lower())
    return int(float(size[1]) * _UNITS[size[2]]) if size else 0


@dataclass(frozen=True)
class BuildRequest:
    context: Path
    target: str
    tag: str | None = None  # with neither this nor a folder, the result stays in the build cache
    folder: Path | None = None
    args: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str | Path] = field(default_factory=dict)
    network: str = "default"
    provenance: bool = False  # off by default, because it gives the same image a new ID on every build
    dockerfile: Path | None = None  # by default the context's own
    gzip_level: int = _GZIP_LEVEL


class Buildx:
    """Finds builders, runs builds from any thread, and can stop them all."""

    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._guard = threading.Lock()
        self.stopped = False

    def require_version(self) -> str:
        done = _docker("buildx", "version")
        found = re.search(r"\d+\.\d+\S*", done.stdout)
        if done.returncode or not found:
            raise HostError(
                "docker has no buildx plugin", remedy="Install docker-buildx-plugin (on Debian: docker-buildx)."
            )
        if is_older(found[0], OLDEST_BUILDX):
            raise HostError(f"buildx {found[0]} is too old", remedy=f"Install buildx {OLDEST_BUILDX} or later.")
        return found[0]

    def local_builder(self) -> Builder:
        # By name, because `docker buildx use` may have selected one that cannot see the engine's images.
        context = _docker("context", "show").stdout.strip() or "default"
        return Builder(context, ("docker", "buildx", "--builder", context), is_local=True)

    def collection_rules(self) -> list[CollectionRule]:
        return collection_rules(_docker(*self.local_builder().command[1:], "inspect").stdout)

    def find_builder(self, name: str) -> Builder:
        """A Docker context, or a buildx builder of any driver."""
        if name == (local := self.local_builder()).name:
            return local
        is_context = _docker("context", "inspect", name).returncode == 0
        command = ("docker", *(("--context", name) if is_context else ()), "buildx", "--builder", name)
        done = _docker(*command[1:], "inspect")
        if done.returncode or re.search(r"^Error:", done.stdout, re.M):
            raise HostError(
                f"the builder '{name}' is not usable: {' '.join(done.stderr.split()) or 'it does not answer'}",
                remedy="See `docker buildx ls`.",
            )
        return Builder(name, command, False, *driver_limits(done.stdout))

    def build(self, builder: Builder, request: BuildRequest, on_event: Callable[[Event], None]) -> bool:
        command, environment = _command(builder, request)
        with self._guard:
            if self.stopped:
                return False
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
            self._running.add(process)
        with process:
            try:
                assert process.stderr
                for event in events(process.stderr):
                    on_event(event)
            except BaseException:
                process.terminate()
                raise
            finally:
                with self._guard:
                    self._running.discard(process)
        return process.returncode == 0

    def stop(self) -> None:
        with self._guard:
            self.stopped = True
            for process in self._running:
                process.terminate()


def _command(builder: Builder, request: BuildRequest) -> tuple[list[str], dict[str, str]]:
    provenance = f"--provenance={'mode=max' if request.provenance else 'false'}"
    command = [
        *_ending_with_us(),
        *builder.command,
        "build",
        "--progress=rawjson",
        provenance,
        "--platform=linux/amd64",
    ]
    command += [f"--target={request.target}", f"--network={request.network}"]
    command += [f"--file={request.dockerfile}"] if request.dockerfile else []
    command += [f"--build-arg={name}={value}" for name, value in request.args.items()]
    command += [f"--label={name}={value}" for name, value in request.labels.items()]
    if request.tag:
        destination = "docker" if builder.is_local else "registry"
        command += [f"--tag={request.tag}", f"--output=type={destination},compression-level={request.gzip_level}"]
    elif request.folder:
        command += [f'--output=type=local,"dest={request.folder}"']
    else:
        command += ["--output=type=cacheonly"]
    environment = dict(os.environ)
    for name, secret in request.secrets.items():
        if isinstance(secret, Path):
            command.append(f'--secret=id={name},"src={secret}"')
        else:
            environment[variable := f"IMGBUILD_SECRET_{name.upper()}"] = secret
            command.append(f"--secret=id={name},env={variable}")
    return [*command, str(request.context)], environment


@cache
def _ending_with_us() -> tuple[str, ...]:
    """A command prefix that ends a build if imgbuild is killed outright. Empty where setpriv is missing or too old."""
    prefix = ("setpriv", "--pdeathsig", "TERM")
    works = shutil.which("setpriv") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if works else ()


def _docker(*args: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["docker", *args], capture_output=True, text=True, timeout=_ANSWER_SECONDS)
    except FileNotFoundError as error:
        raise HostError("there is no `docker` command", remedy="Install Docker with its buildx plugin.") from error
    except subprocess.TimeoutExpired as error:
        raise HostError(f"`docker {' '.join(args)}` does not answer", remedy="Check that the engine is up.") from error
