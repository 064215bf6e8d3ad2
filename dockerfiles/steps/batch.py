"""batch.py COMPILER ARGS...: stands in for one HIP compile, and compiles sibling sources as one.

A batch's first source gets the code of them all, and the others an empty object, so the build system needs no change.
One source of each family is also compiled alone. Unless its code is the same in its batch, the family has no batches.
The calls of one build run side by side, and share their results through files.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import batches
import kernels
import log

SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc")
NAMING_A_FILE = ("-o", "-MF", "-MT", "-MQ")
# These leave GPU code to be made when the objects are linked.
NOT_FINAL = re.compile(r"-fgpu-rdc|-flto.*|--offload-new-driver|--(offload|cuda)-(host|device)-only|@.*")


def state_folder() -> Path:
    return Path(os.environ["IMGBUILD_BATCH_STATE"])


def short(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def once(name: str, make: Callable[[], Any]) -> Any:
    """The first call to ask does the work, and the others wait for its answer."""
    with (state_folder() / name).open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (text := file.read()):
            file.write(text := json.dumps(make()))
        return json.loads(text)


@dataclass(frozen=True)
class Call:
    """One compile, taken apart."""

    before: list[str]  # the compiler, and the flags before the source
    source: Path
    after: list[str]
    files: dict[str, str]  # by their flags

    @classmethod
    def parse(cls, command: Sequence[str]) -> "Call | None":
        """None unless it makes one finished object of one source."""
        kept, files, words = [], {}, iter(command)
        for word in words:
            if word in NAMING_A_FILE:
                files[word] = next(words, "")
            elif word not in ("-MD", "-MMD"):
                kept.append(word)
        sources = [at for at, word in enumerate(kept) if word.endswith(SOURCE_SUFFIXES) and Path(word).is_file()]
        if len(sources) != 1 or "-c" not in kept or "-o" not in files or any(map(NOT_FINAL.fullmatch, kept)):
            return None
        return cls(kept[: sources[0]], Path(kept[sources[0]]).absolute(), kept[sources[0] + 1 :], files)

    def compile(self, source: Path, *, may_fail: bool = False) -> Path | None:
        """With this call's flags, and through ccache. A failure that is allowed is kept out of the log."""
        output = state_folder() / f"{short(source)}.o"
        command = [os.environ["IMGBUILD_LAUNCHER"], *self.before, str(source), *self.after, "-o", str(output)]

        def run() -> int:
            done = subprocess.run(command, env=os.environ | {"IMGBUILD_BATCHES": ""}, stderr=subprocess.PIPE)
            if not (done.returncode and may_fail):
                sys.stderr.buffer.write(done.stderr)
            return done.returncode

        if (exit_code := once(f"{output.stem}.exit", run)) and not may_fail:
            sys.exit(exit_code if exit_code > 0 else 128 - exit_code)
        return None if exit_code else output


class Family:
    def __init__(self, call: Call, name: str, settings: dict[str, Any]) -> None:
        self.call, self.name, self.settings = call, name, settings
        self.id = short(call.source.parent, call.source.suffix, name)
        self.batches: list[list[str]] = once(f"{self.id}.family", self.find_batches)["batches"]

    def find_batches(self) -> dict[str, Any]:
        siblings = (path for path in self.call.source.parent.iterdir() if path.suffix == self.call.source.suffix)
        members = [path for path in siblings if family_of(path, self.settings) == self.name]
        names = [path.stem for path in members if batches.can_share_a_file(path)]
        found = [batch for batch in batches.split(names, self.settings["size"]) if len(batch) > 1]
        return {"name": self.name, "batches": found}

    def path_of(self, name: str) -> Path:
        return self.call.source.with_name(name + self.call.source.suffix)

    @property
    def sample(self) -> str:
        """A batch's last source has the most code before it that could change its own."""
        return self.batches[0][-1]

    def compile_as_one(self, batch: list[str]) -> Path | None:
        unity = state_folder() / f"{short(self.id, batch[0])}{self.call.source.suffix}"
        text = batches.as_one([self.path_of(name) for name in batch], self.settings["private"])
        once(f"{unity.stem}.written", lambda: unity.write_text(text))
        return self.call.compile(unity, may_fail=True)

    def objection(self) -> str | None:
        """Why its batches cannot be trusted."""

        def compare() -> str | None:
            alone, together = self.call.compile(self.path_of(self.sample)), self.compile_as_one(self.batches[0])
            if not (alone and together):
                return "its first batch does not compile"
            ask = [self.call.before[0], "-print-prog-name=clang-offload-bundler"]
            bundler = subprocess.run(ask, stdout=subprocess.PIPE, text=True).stdout.strip()
            return kernels.difference(alone, together, bundler)

        return str(found) if (found := once(f"{self.id}.objection", compare)) else None

    def make(self, batch: list[str], output: Path) -> None:
        is_known_to_differ = read(state_folder() / f"{self.id}.objection")
        together = None if is_known_to_differ else self.compile_as_one(batch)
        if reason := self.objection() or (None if together else "a batch does not compile"):
            log.say(f"compiling {len(batch)} sources of {self.name} one by one: {reason}")
            objects = [str(self.call.compile(self.path_of(name))) for name in batch]
            subprocess.run(["ld", "--relocatable", "-o", output, *objects], check=True)
        else:
            shutil.copyfile(str(together), output)
        (state_folder() / f"{short(self.id, batch[0])}.made").write_text(json.dumps([self.name, len(batch), reason]))


def read(path: Path) -> Any:
    """Without waiting. None where there is no answer yet."""
    return json.loads(path.read_text() or "null") if path.exists() else None


def family_of(source: Path, settings: dict[str, Any]) -> str | None:
    found = re.match(settings["family"], source.stem)
    return found[0] if found else None


def empty_object() -> Path:
    path = state_folder() / "empty.o"
    command = ["as", "--noexecstack", "-o", str(path), os.devnull]
    once("empty.exit", lambda: subprocess.run(command, check=True).returncode)
    return path


def pass_on(command: Sequence[str]) -> NoReturn:
    launcher = os.environ["IMGBUILD_LAUNCHER"]
    os.execve(launcher, [launcher, *command], os.environ | {"IMGBUILD_BATCHES": ""})


def outcome(state: Path) -> dict[str, Any]:
    """After the build: how its sources were compiled. It fails if they were not built as a batch assumes."""
    for file in state.glob("*.calls"):
        family, calls = read(file.with_suffix(".family")), [json.loads(line) for line in file.read_text().splitlines()]
        called = {name for name, _ in calls}
        is_partial = any(0 < len(called.intersection(batch)) < len(batch) for batch in family["batches"])
        if is_partial or len({flags for _, flags in calls}) > 1:
            log.fail(
                f"error: the build does not compile every source of {family['name']} with the same flags, "
                "so they cannot be batched. Correct `build.batches`, or set it to null."
            )
    made = [json.loads(file.read_text()) for file in state.glob("*.made")]
    return {
        "batches": sum(not reason for _, _, reason in made),
        "sources": sum(count for _, count, reason in made if not reason),
        "checked": sum(read(file) is None for file in state.glob("*.objection")),
        "one_by_one": dict(sorted((name, reason) for name, _, reason in made if reason)),
    }


def main() -> None:
    settings, call = json.loads(os.environ["IMGBUILD_BATCHES"]), Call.parse(sys.argv[1:])
    if not (call and (name := family_of(call.source, settings))):
        pass_on(sys.argv[1:])
    family, stem = Family(call, name, settings), call.source.stem
    if not (batch := next((batch for batch in family.batches if stem in batch), None)):
        pass_on(sys.argv[1:])
    with (state_folder() / f"{family.id}.calls").open("a") as calls:
        print(json.dumps([stem, short(call.before, call.after, Path.cwd())]), file=calls)

    output = Path(call.files["-o"])
    if stem == batch[0]:
        family.make(batch, output)
    else:
        if stem == family.sample:  # in its own job, so that the batches need not wait for it
            call.compile(call.source)
        shutil.copyfile(empty_object(), output)
    if "-MF" in call.files:
        Path(call.files["-MF"]).write_text(f"{call.files.get('-MT', output)}: {call.source}\n")


if __name__ == "__main__":
    main()
