import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from imgbuild.cli import options, output

if TYPE_CHECKING:
    from imgbuild.reports.images import ExplainReport, LogFinding, UnknownError


@click.command("explain")
@click.argument("log", type=click.Path(allow_dash=True, readable=False), required=False)
@click.option("--image", metavar="IMAGE", help="The image that ran. Adds its versions, and the rules that they break.")
@output.json_option
def command(log: str | None, image: str | None) -> None:
    """Name the cause of a failure in a build or run log, and its fix.

    LOG is plain text or gzip; without it, or with -, standard input is read. The exit code is 0 whether or not a
    cause is found.
    """
    from imgbuild.explain.logs import explain, opened

    if log is None and sys.stdin.isatty():
        raise click.UsageError("name a log, or pipe one in")
    manifest = None
    if image:  # first, since a pipe can be read only once
        found = (engine := options.open_engine()).images.require(image)
        if not (manifest := engine.containers.read_manifest(found.id)):
            output.warn(f"imgbuild did not build {image}, so its versions are not known")
    file = None if log in (None, "-") else log
    with opened(Path(file)) if file else nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) as stream:
        report = explain(stream, name=file or "standard input")
    if manifest:
        from imgbuild.explain.with_image import with_image

        report = with_image(report, manifest, found.variables)
    output.say("\n\n".join(_paragraphs(output.publish(report))))


def _paragraphs(report: "ExplainReport") -> Iterator[str]:
    if unknown := report.unknown:
        heading = f"No known fault explains the first error, at line {unknown.line}, so the cause is unknown:"
        yield "\n  ".join([heading, *unknown.traceback, unknown.text, *_of_image(unknown)])
    elif not report.findings:
        yield "No known fault is in this log. If the run failed, the cause is unknown."
    for one in report.findings:
        yield "\n  ".join(
            [f"line {one.line}: {one.text}", f"cause ({one.kind}): {one.cause}", f"fix: {one.fix}", *_of_image(one)]
        )
    shown = [rule for one in (*report.findings, unknown) if one for rule in one.rules]
    yield from (
        f"The image also breaks {rule.name}: {rule.detail}" for rule in report.broken_rules if rule not in shown
    )


def _of_image(found: "LogFinding | UnknownError") -> Iterator[str]:
    if found.versions:
        yield f"in the image: {', '.join(f'{name} {version}' for name, version in found.versions.items())}"
    yield from (f"breaks {rule.name}: {rule.detail}" for rule in found.rules)
