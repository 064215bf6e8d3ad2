from pathlib import Path

import click

from imgbuild.cli import options, output


@click.command("init")
@click.argument("name", default="mine")
@click.option(
    "--extends", metavar="STACK", shell_complete=options.completing("stacks"), help="The stack to start from."
)
@click.option(
    "-f",
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    default="matrix.yaml",
    show_default=True,
    help="The file to write.",
)
@output.json_option
def command(name: str, extends: str | None, file: Path) -> None:
    """Write a first matrix, with a stack of your own."""
    from imgbuild.matrix.first import write_first_matrix

    report = output.publish(write_first_matrix(file, name, extends))
    output.say(f"{report.matrix} has the stack {report.stack}, which extends {report.extends}.")
    output.say(f"Next: imgbuild show{'' if file == Path('matrix.yaml') else f' -f {file}'}")
