from dataclasses import replace
from typing import Any

import click

from imgbuild.cli import options, output


@click.command("check")
@options.stack_options
@options.all_option
@options.waive_option
@click.option("--online", is_flag=True, help="Also probe every source and try every patch.")
@options.source_options
@output.json_option
def command(**given: Any) -> None:
    """Refuse a combination that cannot work."""
    from imgbuild.lock.files import LockFiles
    from imgbuild.matrix.rules import check_rules

    definitions = options.definitions_of(given)
    locks = LockFiles(definitions.lock_path)
    checks = []
    for cell in options.cells_of(given, definitions):
        resolution = locks.look_up(cell)
        online = []
        if given["online"]:
            from imgbuild.pipeline.online import check_online

            online = check_online(resolution, options.site_of(given))
        found = check_rules(cell, versions=resolution.versions(), waive=given["waive"]) + online
        prefix = f"{cell.label}/{cell.archs[0]}: " if given["every"] else ""
        checks += [replace(check, name=prefix + check.name) for check in found]
    output.document["checks"] = checks
    output.checks_table([check for check in checks if check.status != "pass" or not given["every"]])
    remedy = "" if given["online"] else "A rule that does not apply to you can be waived: --waive RULE"
    output.raise_on_failure(checks, remedy=remedy)
