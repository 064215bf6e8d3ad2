from itertools import groupby
from typing import Any

import click

from imgbuild.cli import options, output


@click.command("show")
@options.stack_options
@output.json_option
def command(**given: Any) -> None:
    """Print what a stack holds, and where each thing is set."""
    workspace, [cell] = options.cells_of(given, as_locked=True)
    report = output.publish(workspace.show(cell))
    output.say(report.title)
    for kind, settings in groupby(report.settings, key=lambda setting: setting.kind):
        output.say("")
        output.table((kind, "value", "set at"), ((one.name, one.value, one.place) for one in settings))
