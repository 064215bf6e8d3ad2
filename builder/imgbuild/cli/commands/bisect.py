import sys
from typing import TYPE_CHECKING, Any

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output
from imgbuild.errors import UsageError

if TYPE_CHECKING:
    from imgbuild.reports.bisection import BisectReport


@click.command("bisect")
@click.argument("good")
@click.argument("bad")
@click.argument("words", nargs=-1, metavar="[-- CMD...]")
@click.option("--stack", default="", shell_complete=options.completing("stacks"), help="Default: the one that differs.")
@options.file_option
@click.option("--toolchain", shell_complete=options.completing("toolchains"), help="If the stack differs on several.")
@options.arch_option
@click.option("--check", metavar="NAME", help="Test with this check of the audit or the smoke tests.")
@click.option("--on-host", is_flag=True, help="Run CMD here and not in the image, which $IMGBUILD_IMAGE names.")
@click.option("--online", is_flag=True, help="Give the smoke checks a network, for those that download.")
@options.max_jobs_option
@options.store_option
@options.remote_ccache_option
@options.network_option
@options.source_options
@output.json_option
def command(
    good: str, bad: str, words: tuple[str, ...], check: str | None, on_host: bool, online: bool, **given: Any
) -> None:
    """Find the change, and the commit, that has broken a stack.

    GOOD and BAD are each a lock or an image. The test is what fails on the bad side, unless you name a check or a
    command. A command's exit code is 0 for good, 125 for a trial that cannot be tested, and else up to 127 for bad.
    """
    from imgbuild.bisection.session import bisect
    from imgbuild.bisection.trials import Test
    from imgbuild.cli.progress import watching
    from imgbuild.matrix.selection import Choice
    from imgbuild.matrix.values import normal_name
    from imgbuild.smoke.session import SmokeOptions

    if words and "--" not in sys.argv:
        raise UsageError(f"unexpected '{words[0]}'", remedy="Name a stack with --stack, and put -- before a command.")
    if words and check:
        raise UsageError("--check and a command exclude each other")
    if on_host and not words:
        raise UsageError("--on-host needs a command", remedy="Put it after --.")
    toolchain, archs = given["toolchain"], given["archs"]
    limits = Choice(
        normal_name(given["stack"]), toolchain and normal_name(toolchain), parse_archs(archs) if archs else None
    )
    workspace = options.workspace_of(given | {"store_read_only": True})
    test = Test(check, words, on_host, SmokeOptions(online=online))
    _show(bisect(workspace, (good, bad), limits, test, watching, output.publish))


def _show(report: "BisectReport") -> None:
    from imgbuild.bisection.answer import sentences

    output.say("\n".join(["", *sentences(report)]))
    compiles = report.ccache_hits + report.ccache_misses
    cost = f"{report.builds} builds in {output.duration(report.seconds)}"
    output.say(f"{cost}, with {report.ccache_hits}/{compiles} ccache hits" if compiles else cost)
