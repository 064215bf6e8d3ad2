"""Imports a component in an unfinished image, and tells a broken one from one that only misses a sibling."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from imgbuild.engine.container import Completed, Container
from imgbuild.engine.engine import Engine
from imgbuild.host.launch import Launch
from imgbuild.matrix.cell import Cell
from imgbuild.smoke.suite_input import PROBE_FILES, WORK_FOLDER

_SECONDS = 600
_OUT_OF_TIME_OR_MEMORY = (124, 137)
_NOTE = re.compile(r"^IMPORT-NOTE (\w+) (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class ImportFailure:
    detail: str
    output: str
    cut_short: bool  # it ran out of time or memory, which does not show that the component is broken
    sought: frozenset[str]  # the top-level modules and the distributions that were looked for in vain
    lacked: frozenset[str]  # words for the missing things that may have caused it

    def points_to(self, cell: Cell, sibling: str) -> bool:
        """Whether the matrix alone shows that this component, once built, might mend the import."""
        component = cell.components[sibling]
        modules = (module.partition(".")[0] for module in (*component.imports, *component.gpu_imports))
        names = {canonicalize_name(name) for name in (sibling, cell.distribution(sibling), *modules)}
        mentioned = {canonicalize_name(word) for word in (*self.sought, *re.findall(r"[\w-]+", self.detail))}
        return bool(names & mentioned) or any(word in (component.build.script or "") for word in self.lacked)


@contextmanager
def importing_in(engine: Engine, launch: Launch, count: int) -> Iterator[Container]:
    """A container that lives long enough for so many imports."""
    with engine.containers.running(
        launch.image, launch.container_options(), lifetime=(count + 1) * _SECONDS
    ) as container:
        container.copy_in(PROBE_FILES)
        yield container


def try_import(container: Container, modules: Sequence[str]) -> ImportFailure | None:
    command = ["timeout", "-k5", str(_SECONDS), "python", "-m", "probes.try_import", *modules]
    done = container.execute(command, workdir=WORK_FOLDER)
    return read_failure(done, modules) if done.exit_code else None


def read_failure(done: Completed, modules: Sequence[str]) -> ImportFailure:
    notes = _NOTE.findall(done.stdout)
    errors, sought, lacked = ([text for kind, text in notes if kind == one] for one in ("error", "sought", "lacked"))
    # A shell reports death by signal N as 128 + N, and Python as -N.
    code = 128 - done.exit_code if done.exit_code > 128 else done.exit_code
    # Code often catches a failed import and raises its own error, so the last one sought may be the cause.
    lacked += [name.rpartition(".")[2] for name in sought[-1:]]
    return ImportFailure(
        detail=errors[0] if errors else f"{', '.join(modules)}: the interpreter died with code {code}",
        output=done.stderr,
        cut_short=done.exit_code in _OUT_OF_TIME_OR_MEMORY,
        sought=frozenset(name.partition(".")[0] for name in sought),
        lacked=frozenset(word for word in lacked if re.fullmatch(r"[\w.+-]+", word)),
    )
