"""Moves a tag to a digest, if the evidence allows it."""

import re
from datetime import UTC, datetime

from imgbuild.checks import Check, failures
from imgbuild.errors import FailedError, UsageError
from imgbuild.references import full_reference, split_tag
from imgbuild.release.evidence import Published, smoke_kind
from imgbuild.release.naming import is_immutable
from imgbuild.reports.base import ChecksReport
from imgbuild.reports.releases import Contents, Overrides, PromoteReport, RecordedOverride
from imgbuild.waivers import WAIVED


def moving_tag(written: str, image: str) -> str:
    """The tag that --to names, as TAG or as REPOSITORY:TAG."""
    repository, colon, tag = written.rpartition(":")
    if colon and full_reference(repository) != full_reference(split_tag(image)[0]):
        raise UsageError("a tag moves only within the image's repository", place="--to", remedy="Name the tag alone.")
    if not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise UsageError(f"'{tag}' is not a tag", place="--to", remedy="Write it like stable-gfx950.")
    if is_immutable(tag):
        raise UsageError(f"'{tag}' has the form of a tag that never moves", place="--to", remedy="Choose another.")
    return tag


def weigh_evidence(published: Published) -> list[Check]:
    """One check for the audit, and on each arch one for the GPU run and one for each check that the stack requires."""
    contents = published.record("contents", Contents)
    if contents is None:
        return [Check("audit", "not-run", "`imgbuild push` has kept nothing against this digest")]
    checks = [_audit(published.record("audit", ChecksReport))]
    for arch in contents.manifest.archs:
        results = published.record(smoke_kind(arch), ChecksReport)
        ran_nothing = results and all(check.status == "not-run" for check in results.checks)
        if results is None or (ran_nothing and not contents.manifest.required_checks):
            checks.append(Check(f"{arch}: smoke", "not-run", f"there is no result from a {arch} GPU"))
            continue
        found = {check.name: check for check in results.checks}
        failed = ", ".join(check.name for check in failures(results.checks))
        outcome = f"failed {failed}" if failed else f"ran on a {arch} GPU"
        checks.append(Check(f"{arch}: smoke", "fail" if failed else "pass", outcome))
        for name in contents.manifest.required_checks:
            check = found.get(name, Check(name, "not-run", "the smoke run has no such check"))
            checks.append(Check(f"{arch}: {name}", check.status, check.detail))
    return checks


def _audit(results: ChecksReport | None) -> Check:
    if results is None or not results.checks:
        return Check("audit", "not-run", "there is no result")
    if failed := failures(results.checks):
        return Check("audit", "fail", f"failed {', '.join(check.name for check in failed)}")
    if waived := [check.name for check in results.checks if check.detail.startswith(WAIVED)]:
        return Check("audit", "warn", f"its stack waives the failure of {', '.join(waived)}")
    return Check("audit", "pass", f"none of its {len(results.checks)} checks failed")


def promote(published: Published, tag: str, report: PromoteReport, *, override: str | None) -> None:
    """Fills in the report. An override is recorded before the tag moves, so that no tag moves without its record."""
    report.checks = weigh_evidence(published)
    objections = [f"{check.name} is {check.status}" for check in report.checks if check.status not in ("pass", "warn")]
    if objections and not override:
        raise FailedError(
            f"{tag} was not moved: {'; '.join(objections)}",
            remedy="Run `imgbuild smoke` on each arch's GPU and add its result with `imgbuild push --smoke`, "
            "or pass --override REASON.",
        )
    if objections and override:
        earlier = (published.record("overrides", Overrides) or Overrides()).overrides
        time = datetime.now(UTC).isoformat(timespec="seconds")
        added = RecordedOverride(tag=tag, reason=override, objections=objections, time=time)
        published.attach("overrides", Overrides(overrides=[*earlier, added]))
    published.repository.put_manifest(tag, published.image)
    report.image, report.overridden = f"{published.repository.name}:{tag}", bool(objections)
