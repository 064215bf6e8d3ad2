"""A run as Markdown: the nightly's job summary, and a release's notes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.filesize import decimal

from imgbuild.ci.run import CellJob, Run
from imgbuild.release.changes import Change

_CHANGES_SHOWN = 40  # GitHub takes a summary of at most 1 MiB


@dataclass(frozen=True)
class CellResult:
    id: str
    stack: str
    toolchain: str
    arch: str
    status: str  # "pass", "fail", or "not-run" where all passed that can run without its GPU
    failure: str | None
    image: str | None
    digest: str | None
    size: int | None
    seconds: float
    built: int  # artefacts that this run had to build
    reused: int
    ccache_hits: int
    ccache_misses: int
    checks: dict[str, int]  # how many have each status
    last_good: str | None
    changes: list[Change]


def results_of(run: Run) -> list[CellResult]:
    return [_result(run, cell) for cell in run.plan.cells]


def _result(run: Run, cell: CellJob) -> CellResult:
    builds = [run.report(job_id, "build") for job_id in (*cell.needs, cell.id)]
    counts = [one["ccache"] for build in builds for one in build.get("artefacts", ()) if one["ccache"]]
    pushed, smoke = run.report(cell.id, "push"), run.report(cell.id, "smoke")
    checks = [*(pushed or builds[-1]).get("checks", ()), *smoke.get("checks", ())]
    failure, size = run.failure(cell), pushed.get("size")
    is_new = cell.last_good and size and run.pushed_image(cell) != cell.last_good
    resized = [Change("size", "bytes", str(cell.last_size), str(size))] if is_new else []
    return CellResult(
        **cell.model_dump(include={"id", "stack", "toolchain", "arch", "last_good"}),
        status="fail" if failure else "pass" if cell.arch in smoke["gpu_archs"] else "not-run",
        failure=failure,
        image=pushed.get("image"),
        digest=pushed.get("digest"),
        size=size,
        seconds=sum(build.get("seconds", 0) for build in builds),
        built=len(cell.needs),
        reused=cell.artefacts - len(cell.needs),
        ccache_hits=sum(one["hits"] for one in counts),
        ccache_misses=sum(one["misses"] for one in counts),
        checks=dict(Counter(check["status"] for check in checks)),
        changes=[*cell.changes, *resized],
    )


def markdown(results: Sequence[CellResult], left_out: Sequence[str]) -> str:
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
    if result.image:
        parts.append(f"`{result.image}@{result.digest}` ({decimal(result.size or 0)})")
    if not result.last_good:
        return [*parts, "There is no earlier good image to compare with."]
    if not result.changes:
        return [*parts, f"Nothing has changed since `{result.last_good}`."]
    rows = [
        [
            *(_quoted(" ".join(text.split())) for text in change.row),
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
