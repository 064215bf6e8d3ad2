"""The entry point: finds the command, and turns errors into a message and an exit code."""

import gc
import importlib
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import click

from imgbuild import __version__
from imgbuild.cli import output
from imgbuild.errors import FailedError, HostError, ImgbuildError, UsageError, unknown

# Each is the attribute `command` of the module imgbuild.cli.commands.NAME. Those modules import the
# pipeline inside their functions, which keeps --help and completion quick.
_COMMANDS = (
    *("init", "show", "build", "plan", "render", "check", "lock", "list", "smoke", "prune", "audit", "explain"),
    *("doctor", "run", "export", "bundle", "pull", "push", "promote", "diff", "bisect", "ci"),
)
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"imgbuild.cli.commands.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        only_options = args[0].startswith("-") if args else not ctx.resilient_parsing
        if only_options and not {"-h", "--help", "--version"} & set(args[:1]):
            args = ["build", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            error = unknown("command", args[0], _COMMANDS)
            error.remedy += " A stack's name follows the command: imgbuild build STACK."
            raise error
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="imgbuild %(version)s")
def cli() -> None:
    """Build, audit and smoke-test ROCm training images from a version matrix.

    With options only, imgbuild means `imgbuild build`. Add --debug to any command to see tracebacks.
    """


def main() -> NoReturn:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    output.prepare_streams()
    own, passed_on = _split_at_dashes(sys.argv[1:])
    debug = "--debug" in own
    output.json_mode = "--json" in own
    # A terminated run cleans up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ending = output.Ending()
    try:
        args = [arg for arg in own if arg != "--debug"] + passed_on
        exit_code = cli.main(args, prog_name="imgbuild", standalone_mode=False, obj=ending)
        ending.succeed()
        gc.freeze()  # spares Python a search for garbage as it exits
        sys.exit(exit_code)
    except (KeyboardInterrupt, click.Abort):
        ending.fail(ImgbuildError("interrupted"))
        sys.stdout.flush()
        os._exit(_INTERRUPTED)  # a normal exit would wait for threads that are in the middle of a transfer
    except Exception as exception:
        if debug:
            import traceback

            traceback.print_exc()
        if isinstance(error := as_error(exception), UsageError):
            from imgbuild.cli.docker_line import as_docker_line

            error = as_docker_line(own) or error
        ending.fail(error)
        sys.exit(error.exit_code)


def _split_at_dashes(args: list[str]) -> tuple[list[str], list[str]]:
    end = args.index("--") if "--" in args else len(args)
    return args[:end], args[end:]


def as_error(exception: Exception) -> ImgbuildError:
    match exception:
        case ImgbuildError():
            return exception
        case click.ClickException():
            context = getattr(exception, "ctx", None)
            return UsageError(
                exception.format_message(), remedy=f"See: {context.command_path} --help" if context else ""
            )
        case OSError():
            from imgbuild.files import cache_dir

            place = str(exception.filename or "")
            is_cache = bool(place) and (Path(place).is_relative_to(cache_dir()) or cache_dir().is_relative_to(place))
            remedy = "Set IMGBUILD_CACHE_DIR to a folder that you can write to." if is_cache else ""
            return HostError(exception.strerror or str(exception), place=place, remedy=remedy)
        case _:
            return FailedError(
                f"internal error: {type(exception).__name__}: {exception}",  # a Unicode error's repr holds its input
                remedy="This is a bug in imgbuild. --debug shows the traceback.",
            )
