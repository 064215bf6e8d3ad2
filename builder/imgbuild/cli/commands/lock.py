from typing import Any

import click

from imgbuild.cli import options, output
from imgbuild.errors import unknown


@click.command("lock")
@options.stack_options
@options.all_option
@click.option(
    "--update",
    multiple=True,
    is_flag=False,
    flag_value="*",
    metavar="[PIN]",
    help="Resolve this pin or Python package anew; alone, everything.",
)
@options.source_options
@output.json_option
def command(**given: Any) -> None:
    """Resolve pins to commits, checksums and digests."""
    from imgbuild.lock.files import LockFiles
    from imgbuild.lock.format import ClosureEntry, section_as_json
    from imgbuild.lock.locker import EVERYTHING, Locker
    from imgbuild.matrix.values import normal_name
    from imgbuild.pipeline import preflight

    definitions, site = options.definitions_of(given), options.site_of(given)
    cells = options.cells_of(given, definitions)
    if given["pins"]:
        output.warn("--set leaves the lock as it is; edit the matrix to keep a pin")
    locks = LockFiles(definitions.lock_path)
    update = {normal_name(name) for name in given["update"]}
    known = {EVERYTHING}
    for cell in cells:
        entries = locks.look_up(cell).entries.values()
        known |= {*cell.pins, *(name for one in entries if isinstance(one, ClosureEntry) for name in one.packages)}
    for name in update - known:
        raise unknown("pin or package", name, known - {EVERYTHING}, place="--update")

    output.document |= {"lock": locks.path, "stacks": (sections := {})}
    for cell in cells:
        locker = Locker(cell, locks, site, output.note, update)
        preflight.raise_together(preflight.hosts_for_locking(locker))
        sections[cell.label] = section_as_json(locker.lock().entries)
    output.say(f"{locks.path} is {'unchanged' if given['pins'] else 'up to date'}")
