"""One call to a compiler, and how the calls of one build share their work. They run side by side, so they use files."""

import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".c")
NAMING_A_FILE = ("-o", "-MF", "-MT", "-MQ")
# These leave GPU code to be made when the objects are linked, or hide flags and files.
NOT_FINAL = re.compile(r"-fgpu-rdc|-flto.*|--offload-new-driver|--(offload|cuda)-(host|device)-only|(@|-o|-MF).+")
# A compiler that fills a gigabyte with small nodes is faster on them. It does nothing where the kernel offers none.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def state(name: str = "") -> Path:
    return Path(os.environ["IMGBUILD_STATE"], name)


def short(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def once(name: str, make: Callable[[], Any]) -> Any:
    """The first call to ask does the work, and the others wait for its answer."""
    with state(name).open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (text := file.read()):
            file.write(text := json.dumps(make()))
    return json.loads(text)


def read(path: Path) -> Any:
    """Without waiting. None where there is no answer yet."""
    return json.loads(path.read_text() or "null") if path.exists() else None


def launcher_environment() -> dict[str, str]:
    """With it the launcher goes straight to ccache."""
    return {**HUGE_PAGES, **os.environ, "IMGBUILD_SCHEDULE": ""}


def pass_on(command: Sequence[str]) -> NoReturn:
    launcher = os.environ["IMGBUILD_LAUNCHER"]
    os.execve(launcher, [launcher, *command], launcher_environment())


def fail(exit_code: int) -> NoReturn:
    state("compile-error").touch()
    sys.exit(exit_code if exit_code > 0 else 128 - exit_code)


def compile_as_asked(command: Sequence[str]) -> None:
    if exit_code := subprocess.call([os.environ["IMGBUILD_LAUNCHER"], *command], env=launcher_environment()):
        fail(exit_code)


def idle_record(source: Path, root: Path) -> Path:
    """Where this exists, the launcher answers a call for the source by itself, and adds the call to the file."""
    return Path(f"{root}/idle{source}")


def empty_object() -> Path:
    command = ["as", "--noexecstack", "-o", str(state("empty.o")), os.devnull]
    once("empty.exit", lambda: subprocess.run(command, check=True).returncode)
    return state("empty.o")


class Call(NamedTuple):
    """One compile, taken apart."""

    before: list[str]  # the compiler, and the flags before the source
    source: Path
    after: list[str]
    files: dict[str, str]  # by their flags
    folder: Path  # in which it runs

    @classmethod
    def parse(cls, command: Sequence[str], folder: Path) -> "Call | None":
        """None unless it makes one finished object of one source."""
        kept, files, words = [], {}, iter(command)
        for word in words:
            if word in NAMING_A_FILE:
                files[word] = next(words, "")
            elif word not in ("-MD", "-MMD"):
                kept.append(word)
        sources = [at for at, word in enumerate(kept) if word.endswith(SOURCE_SUFFIXES) and not word.startswith("-")]
        if len(sources) != 1 or "-c" not in kept or any(map(NOT_FINAL.fullmatch, kept)):
            return None
        source = folder / kept[at := sources[0]]
        return cls(kept[:at], source, kept[at + 1 :], {"-o": f"{source.stem}.o", **files}, folder)

    @property
    def flags(self) -> str:
        """With the folder of its object, since build systems keep each library's apart."""
        return short(self.before, self.after, os.path.realpath(self.folder), str(Path(self.files["-o"]).parent))

    def sibling(self, name: str) -> Path:
        return self.source.with_name(name + self.source.suffix)

    def compile(self, source: Path, *, may_fail: bool = False) -> Path | None:
        """With this call's flags, and through ccache. A failure that is allowed is kept out of the log."""
        output = state(f"{short(str(source), self.flags)}.o")
        command = [os.environ["IMGBUILD_LAUNCHER"], *self.before, str(source), *self.after, "-o", str(output)]

        def run() -> int:
            done = subprocess.run(command, env=launcher_environment(), stderr=subprocess.PIPE)
            if not (done.returncode and may_fail):
                sys.stderr.buffer.write(done.stderr)
            return done.returncode

        if (exit_code := once(f"{output.stem}.exit", run)) and not may_fail:
            fail(exit_code)
        return None if exit_code else output
