"""Builds cells one after the other, each with its own progress and report."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from imgbuild.errors import FailedError, ImgbuildError
from imgbuild.matrix.cell import Cell
from imgbuild.pipeline.build import Build, BuildOptions
from imgbuild.pipeline.watcher import Watcher
from imgbuild.reports.base import Problem
from imgbuild.reports.build import BuildReport
from imgbuild.workspace import Workspace

# Shows one cell's build for as long as it lasts. The build fills in the report as it goes.
Display = Callable[[BuildReport], AbstractContextManager[Watcher]]


def build_cell(workspace: Workspace, cell: Cell, options: BuildOptions, display: Display) -> None:
    _build(workspace, cell, options, display, _new_report(cell))


def build_every_cell(workspace: Workspace, cells: Sequence[Cell], options: BuildOptions, display: Display) -> None:
    """Goes on past a cell that fails."""
    failed = []
    for cell in cells:
        report = _new_report(cell)
        try:
            _build(workspace, cell, _with_own_report_folder(options, cell), display, report)
        except ImgbuildError as error:
            report.error = Problem.of(error)
            workspace.listener.note(f"error: {error}")
            failed.append(report.title)
    if failed:
        raise FailedError(f"{len(failed)} of {len(cells)} cells failed: {'; '.join(failed)}")


def _build(workspace: Workspace, cell: Cell, options: BuildOptions, display: Display, report: BuildReport) -> None:
    with display(report) as watcher:
        Build(workspace, cell, options, watcher, report).run()


def _new_report(cell: Cell) -> BuildReport:
    return BuildReport(stack=cell.name, toolchain=cell.toolchain_name, archs=cell.archs)


def _with_own_report_folder(options: BuildOptions, cell: Cell) -> BuildOptions:
    if not (options.smoke and options.smoke.report_dir):
        return options
    folder = options.smoke.report_dir / cell.label / cell.archs[0]
    return replace(options, smoke=replace(options.smoke, report_dir=folder))
