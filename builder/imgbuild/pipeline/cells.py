"""Builds cells one after the other, each with its own progress and report."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from imgbuild.engine.artefacts import new_preview_reference
from imgbuild.engine.foreground import attend
from imgbuild.errors import FailedError, ImgbuildError
from imgbuild.matrix.cell import Cell
from imgbuild.pipeline.build import Build, BuildOptions
from imgbuild.pipeline.bundle import Bundle
from imgbuild.pipeline.watcher import Watcher
from imgbuild.reports.base import Problem
from imgbuild.reports.build import BuildReport, BundledArtefact, BundledCell, BundleReport
from imgbuild.workspace import Workspace

# Shows one cell's build for as long as it lasts. The build fills in the report as it goes.
Display = Callable[[BuildReport], AbstractContextManager[Watcher]]


def build_cell(workspace: Workspace, cell: Cell, options: BuildOptions, display: Display) -> None:
    _build(workspace, cell, options, display, _new_report(cell))


def save_bundle(
    workspace: Workspace, cells: Sequence[Cell], options: BuildOptions, folder: Path, watcher: Watcher
) -> BundleReport:
    workspace, report = replace(workspace, bundled_locks=()), BundleReport(folder=str(folder))
    with Bundle.to_write(folder) as bundle:
        for cell in cells:
            if any(instruction.keyword == "RUN" for instruction in cell.last_layer):
                watcher.warn(f"what the RUN lines of {cell.last_layer[0].file} download is not in the bundle")
            plan, new, size = Build(workspace, cell, options, watcher, _new_report(cell)).save(bundle)
            artefacts = [BundledArtefact(name, one.key, name in new) for name, one in plan.downloaded.items()]
            report.cells.append(BundledCell(cell.name, cell.toolchain_name, cell.archs, size, artefacts))
    return report


def open_shell(workspace: Workspace, cell: Cell, options: BuildOptions, display: Display) -> int:
    """In the build environment of the one component under `only`. Returns the shell's exit code."""
    site, tag = workspace.site, new_preview_reference()
    with display(report := _new_report(cell)) as watcher:
        Build(workspace, cell, options, watcher, report).make_shell(tag)
    workspace.listener.note("The patched source is in /src, and `rebuild` runs its build. Nothing here is kept.")
    variables = {"CCACHE_REMOTE_STORAGE": site.remote_ccache, "IMGBUILD_MAX_JOBS": site.max_jobs}
    try:
        return attend(tag, site.network, {name: str(value) for name, value in variables.items() if value})
    finally:
        workspace.engine.images.remove(tag)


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
