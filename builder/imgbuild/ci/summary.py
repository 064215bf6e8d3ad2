"""A run as Markdown: the nightly's job summary, and a release's notes."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.filesize import decimal

from imgbuild.bisection.answer import sentences
from imgbuild.ci.run import BISECT_STAGE, Run
from imgbuild.release.changes import row_of
from imgbuild.reports.bisection import BisectReport
from imgbuild.reports.build import BuildReport
from imgbuild.reports.ci import CellJob, CellResult, InCell, SummaryReport
from imgbuild.reports.images import SmokeReport
from imgbuild.reports.releases import Change, PushReport

_CHANGES_SHOWN = 40  # GitHub takes a summary of at most 1 MiB


def summarise(run: Run) -> SummaryReport:
    return SummaryReport(cells=[_result(run, cell) for cell in run.plan.cells], left_out=run.plan.left_out)


def _result(run: Run, cell: CellJob) -> CellResult:
    jobs = (*cell.share_jobs, *cell.needs, cell.id)
    builds = {job: build for job in jobs if (build := run.report(job, "build", BuildReport))}
    counts = [artefact.ccache for build in builds.values() for artefact in build.artefacts if artefact.ccache]
    pushed, smoke = run.report(cell.id, "push", PushReport), run.report(cell.id, "smoke", SmokeReport)
    checks = [check for report in (pushed or builds.get(cell.id), smoke) if report for check in report.checks]
    changes = list(cell.changes)
    if pushed and cell.last_good and run.pushed_image(cell) != cell.last_good:
        changes.append(Change("size", "bytes", str(cell.last_size), str(pushed.size)))
    failure = run.failure(cell)
    return CellResult(
        **cell.model_dump(include={*InCell.model_fields, "last_good"}),
        status="fail" if failure else "pass" if smoke and cell.arch in smoke.gpu_archs else "not-run",
        failure=failure,
        image=pushed.image if pushed else None,
        digest=pushed.digest if pushed else None,
        size=pushed.size if pushed else None,
        seconds=sum(build.seconds for build in builds.values()),
        built=len(cell.needs),
        reused=cell.artefacts - len(cell.needs),
        ccache_hits=sum(one.hits for one in counts),
        ccache_misses=sum(one.misses for one in counts),
        checks=dict(Counter(check.status for check in checks)),
        changes=changes,
        bisection=run.report(cell.id, BISECT_STAGE, BisectReport),
    )


def markdown(summary: SummaryReport) -> str:
    results, left_out = summary.cells, summary.left_out
    sections = [_grid(results)]
    no_gpu = sorted({result.arch for result in results if result.status == "not-run"})
    omissions = [f"- Not built: {', '.join(left_out)}."] if left_out else []
    omissions += [f"- Not tested on a GPU: {', '.join(no_gpu)}."] if no_gpu else []
    if omissions:
        sections += ["## Left out", "\n".join(omissions)]
    for result in sorted(results, key=lambda result: result.status != "fail"):
        sections += _details(result)
    return "\n\n".join(sections)


def _grid(results: Sequence[CellResult]) -> str:
    archs = sorted({result.arch for result in results})
    rows: dict[str, dict[str, str]] = {}
    for result in results:
        rows.setdefault(f"{result.stack} on {result.toolchain}", {})[result.arch] = _grid_cell(result)
    return _table(["stack", *archs], ([name, *(row.get(arch, "") for arch in archs)] for name, row in rows.items()))


def _grid_cell(result: CellResult) -> str:
    verdict = {"pass": "🟢 passed", "not-run": "🟡 passed without a GPU", "fail": "🔴 failed"}[result.status]
    minutes, seconds = divmod(round(result.seconds), 60)
    compiles = result.ccache_hits + result.ccache_misses
    lines = [
        verdict,
        f"{minutes}m{seconds:02}s of building",
        f"{result.reused}/{result.reused + result.built} artefacts from the store",
        f"{result.ccache_hits}/{compiles} ccache hits" if compiles else "",
        ", ".join(f"{count} {status}" for status, count in sorted(result.checks.items())),
    ]
    return "<br>".join(filter(None, lines))


def _details(result: CellResult) -> list[str]:
    parts = [f"## {'🔴 ' if result.failure else ''}{result.stack} on {result.toolchain} for {result.arch}"]
    if result.failure:
        parts.append(_quoted(result.failure, fence="```", gap="\n"))
    if found := result.bisection:
        parts += [
            f"`imgbuild bisect` made {found.builds} builds:",
            _quoted("\n".join(sentences(found)), fence="```", gap="\n"),
        ]
        parts += [f"[{'The commit' if found.commit else 'The commits'}]({found.link})"] if found.link else []
    if result.image:
        parts.append(f"`{result.image}@{result.digest}` ({decimal(result.size or 0)})")
    if not result.last_good:
        return [*parts, "There is no earlier good image to compare with."]
    if not result.changes:
        return [*parts, f"Nothing has changed since `{result.last_good}`."]
    rows = [
        [
            *(_quoted(" ".join(text.split())) for text in row_of(change)),
            f"[commits]({change.compare})" if change.compare else "",
        ]
        for change in sorted(result.changes, key=lambda change: change.kind == "package")[:_CHANGES_SHOWN]
    ]
    parts += [
        f"Changes since the last good image, `{result.last_good}`:",
        _table(["kind", "name", "old", "new", ""], rows),
    ]
    more = len(result.changes) - _CHANGES_SHOWN
    return [*parts, f"And {more} more; `imgbuild diff` shows all."] if more > 0 else parts


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _quoted(text: str, *, fence: str = "`", gap: str = "") -> str:
    """Logs and names come from upstream, so none of their text may end the quotation."""
    return gap.join([fence, text.replace(fence, "'" * len(fence)), fence])
