"""Tests the image before it is finished, so that a fault which is certain costs no more compiling.

Only a failure counts. The finished image is audited and smoke-tested in full, whatever passed here.
"""

import os
from collections.abc import Callable, Collection, Set
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from imgbuild.audit.forecast import certain_failures, without_builds
from imgbuild.audit.image import audit_key
from imgbuild.checks import Check
from imgbuild.digests import digest
from imgbuild.engine.artefacts import new_preview_reference
from imgbuild.errors import FailedError, HostError
from imgbuild.explain.logs import explain_file
from imgbuild.files import cache_dir, write_atomically
from imgbuild.host.gpus import usable_gpus
from imgbuild.host.launch import plan_launch
from imgbuild.pipeline.execution import Builders
from imgbuild.pipeline.imports import ImportFailure, importing_in, try_import
from imgbuild.pipeline.runner import BuildRunner
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.preview import planned_manifest, preview, preview_key, search, under_last_layer

T = TypeVar("T")


class EarlyError(FailedError):
    def __init__(self, checks: list[Check], *, remedy: str) -> None:
        lines = "\n".join(f"  {check.name}: {line}" for check in checks for line in check.detail.splitlines())
        names = ", ".join(check.name for check in checks)
        super().__init__(f"the image would fail {names}, so nothing more is compiled\n{lines}", remedy=remedy)
        self.checks = checks


class EarlyTests:
    def __init__(self, runner: BuildRunner, builders: Builders) -> None:
        self._runner = runner
        self._engine = runner.engine
        self._plan = runner.plan
        self._cell = runner.plan.resolution.cell
        self._builders = builders
        self._key = digest([preview_key(runner.plan), runner.decisions.rebuilds[runner.plan.image.name]])
        self._previews: list[str] = []

    def audit(self, waive: Collection[str]) -> None:
        """Audits the toolchain with the stack's packages and variables."""
        manifest = without_builds(planned_manifest(self._plan))
        passed = _marker(audit_key(self._key, manifest.model_dump_json(), sorted(waive)))
        if passed.exists():
            return
        self._say("auditing all but its components")
        stages = preview(self._plan, (), manifest)
        if failed := self._failures(stages, lambda image: certain_failures(self._engine, image, waive)):
            raise EarlyError(failed, remedy=f"To build it anyway: --waive {failed[0].name}")
        _set(passed)
        self._say("waiting for its components")

    def imports(self, present: Set[str]) -> None:
        """Imports each component that has not passed yet, once the built components that it needs are `present`."""
        due = {
            name: component.imports
            for name, component in self._cell.everything.items()
            if component.imports
            and self._plan.resolution.needs.to_run(name) <= present
            and not self._imports_marker(name).exists()
        }
        if not due:
            return
        self._say(f"importing {', '.join(due)}")
        if broken := self._failures(preview(self._plan, present), lambda image: self._broken(image, due, present)):
            raise EarlyError([self._report(broken)], remedy="Mend it, or build the image untested: --no-smoke")
        self._say("waiting for its components")

    def close(self) -> None:
        """The previews are kept until now, so that the engine unpacks the layers which they share only once."""
        for tag in self._previews:
            with suppress(HostError):  # the engine is gone, and the build has said so
                self._engine.images.remove(tag)

    def _failures(self, stages: Artefact, test: Callable[[str], list[T]]) -> list[T]:
        """The stack's last layer may mend them. It may also be slow, so it is applied only once something fails."""
        failed = test(self._make(stages))
        if not (failed and self._cell.last_layer):
            return failed
        try:
            finished = self._make(under_last_layer(self._plan, stages))
        except FailedError:  # it may need a component that is not built yet
            return []
        return test(finished)

    def _broken(self, image: str, due: dict[str, tuple[str, ...]], present: Set[str]) -> list[ImportFailure]:
        gpus, _ = usable_gpus(self._cell.archs)
        launch = plan_launch(
            image=image, environ=os.environ, launch_env=self._cell.launch_env, most_gpus=len(gpus), isolated=True
        )
        with importing_in(self._engine, launch, len(due)) as container:
            outcomes = {name: try_import(container, modules) for name, modules in due.items()}
        broken = []
        for name, failure in outcomes.items():
            if failure is None:
                _set(self._imports_marker(name))
            elif self._is_certain(failure, self._cell.built.keys() - present):
                broken.append(failure)
            else:
                self._runner.watcher.note(f"{name}: does not import yet, and is tried again later ({failure.detail})")
        return broken

    def _is_certain(self, failure: ImportFailure, absent: Set[str]) -> bool:
        """False if an unbuilt component might mend the import. One may import another without declaring it."""
        if failure.cut_short or any(failure.points_to(self._cell, sibling) for sibling in absent):
            return False
        if not (absent and failure.lacked):
            return True
        return self._runner.can_build(search(self._plan, absent, failure.lacked), self._builders.fetcher)

    def _report(self, broken: list[ImportFailure]) -> Check:
        log = self._runner.logs / "smoke-imports.log"
        log.write_text("\n".join(failure.output for failure in broken), encoding="utf-8")
        causes = [f"{finding.cause} {finding.fix}" for finding in explain_file(log)[:1]]
        details = "; ".join(failure.detail for failure in broken)
        return Check("imports", "fail", " ".join([f"{details}.", *causes, f"Log: {log}"]))

    def _imports_marker(self, name: str) -> Path:
        keys = sorted(self._plan.artefacts[need].key for need in self._plan.resolution.needs.to_run(name))
        return _marker(digest([self._key, keys, self._cell.everything[name].imports]))

    def _make(self, stages: Artefact) -> str:
        self._previews.append(tag := new_preview_reference())
        self._runner.build_preview(stages, self._builders.local, tag)
        return tag

    def _say(self, state: str) -> None:
        self._runner.watcher.state(self._plan.image.name, state)


def _marker(key: str) -> Path:
    """Exists once the test with this key has passed."""
    return cache_dir() / "passed-early" / key


def _set(marker: Path) -> None:
    with suppress(OSError):
        write_atomically(marker, "")
