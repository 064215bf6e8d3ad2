"""Writes docs/flags.md from the commands themselves."""

import inspect
from collections import Counter

import click

from imgbuild.cli.main import cli

HEAD = """# Flags

<!-- Generated from the commands. To renew it: UPDATE_GOLDEN=1 pytest tests/unit/matrix/test_docs.py -->

This is what `imgbuild COMMAND --help` prints. Every command also takes `--debug`, which adds a traceback to an error.
[Commands](commands.md) says more of what each does."""
SHARED_BY = 3  # an option that so many commands take is described once


def flags_page():
    commands = dict(commands_of(cli))
    uses = Counter(option for command in commands.values() for option in options_of(command))
    shared = [option for option, count in uses.items() if count >= SHARED_BY]
    parts = [HEAD, "## Shared options", table(shared)]
    for name, command in commands.items():
        options = options_of(command)
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        names = [f"`{usage.split(', ')[-1].split()[0]}`" for usage, text in options if (usage, text) in shared]
        parts += [
            f"## {name}",
            f"`{' '.join([name, *arguments])}`: {inspect.cleandoc(command.help)}",
            table([option for option in options if option not in shared]),
            f"Shared options: {', '.join(names)}." if names else "",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def commands_of(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_of(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def options_of(command):
    """Each option's usage and help, as --help shows them."""
    options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
    return [option.get_help_record(click.Context(command)) for option in options]


def table(options):
    rows = [(f"`{usage}`", " ".join(text.split())) for usage, text in options]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| Option | Meaning |", "|---|---|", *lines]) if lines else ""
