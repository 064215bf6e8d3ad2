"""What a bisection has found, in words."""

from collections.abc import Iterator

from imgbuild.reports.bisection import BisectReport, Suspect


def sentences(report: BisectReport) -> Iterator[str]:
    """Also for one that has not ended."""
    if report.error:
        yield f"The search did not end: {report.error.cause}"
    if not report.component:
        return
    yield f"What fails: {report.test}"
    if cause := report.finding:
        yield f"Cause: {cause.cause} {cause.fix}"
    if error := report.unknown or report.finding:
        yield f"Error: {error.text}"
    yield f"To blame: {_moved(report.component, report.old, report.new)}"
    if report.together_with:
        yield f"It fails only together with {_listed(report.together_with)}"
    if report.or_else:
        yield f"Or else {_listed(report.or_else)}, which could not be tested apart"
    if report.commit:
        yield f"First bad commit: {report.commit} {report.subject}"
    elif report.range:
        yield f"The first bad commit is one of {len(report.range)}, from {report.range[0]} to {report.range[-1]}"
    if report.link:
        yield report.link
    if report.pin:
        yield f"To avoid it, add this to the stack: {report.pin}"


def _listed(suspects: list[Suspect]) -> str:
    return " and ".join(_moved(str(one), one.old, one.new) for one in suspects)


def _moved(name: str, old: str | None, new: str | None) -> str:
    if old == new:
        return f"an input or a cherry-pick of {name}"
    return f"{name}, from {old} to {new}" if old and new else f"{'adding' if new else 'removing'} {name} {old or new}"
