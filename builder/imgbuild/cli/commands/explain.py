import io
import sys
from pathlib import Path
from typing import cast

import click

from imgbuild.cli import output


@click.command("explain")
@click.argument("log", type=click.Path(allow_dash=True, readable=False), required=False)
@output.json_option
def command(log: str | None) -> None:
    """Name the cause of a failure in a build or run log, and its fix.

    LOG is plain text or gzip; without it, or with -, standard input is read. The exit code is 0 whether or not a
    cause is found.
    """
    from imgbuild.explain.logs import explain_file, explain_stream
    from imgbuild.reports.images import ExplainReport

    if log is None and sys.stdin.isatty():
        raise click.UsageError("name a log, or pipe one in")
    if log is None or log == "-":
        findings = explain_stream(cast(io.BufferedReader, sys.stdin.buffer), name="standard input")
    else:
        findings = explain_file(Path(log))

    output.publish(ExplainReport(findings=findings))
    paragraphs = (
        f"line {found.line}: {found.text}\n  cause ({found.kind}): {found.cause}\n  fix: {found.fix}"
        for found in findings
    )
    output.say("\n\n".join(paragraphs) or "No known fault is in this log. If the run failed, the cause is unknown.")
