from typing import Any

import click

from imgbuild.cli import options, output


@click.command("plan")
@options.stack_options
@options.all_option
@options.store_option
@options.rebuild_option
@output.json_option
def command(**given: Any) -> None:
    """Say what would be built or reused, and why."""
    from imgbuild.lock.files import LockFiles
    from imgbuild.matrix.values import normal_name
    from imgbuild.pipeline.decisions import decide
    from imgbuild.plan.plan import make_plan

    definitions, site = options.definitions_of(given), options.site_of(given)
    locks = LockFiles(definitions.lock_path)
    reports = []
    for cell in options.cells_as_locked(given, definitions):
        plan = make_plan(locks.look_up(cell))
        decisions = decide(plan, site.store, rebuild=[normal_name(name) for name in given["rebuild"]])
        if decisions.trouble:
            output.warn(decisions.trouble.cause)
        *artefacts, assembly = decisions.by_name.values()
        reports.append(
            {
                "stack": cell.name,
                "toolchain": cell.toolchain_name,
                "archs": cell.archs,
                "pins": cell.pins,
                "locked": plan.locked,
                "artefacts": artefacts,
                "assembly": assembly,
            }
        )
        provisional = "" if plan.locked else " (not locked: keys are provisional)"
        output.say(f"{cell.name} on {cell.toolchain_name} for {', '.join(cell.archs)}{provisional}")
        rows = [(one.action, one.key[:12], f"{one.name}: {one.reason}") for one in (*artefacts, assembly)]
        output.table(("action", "key", "artefact"), rows)
    output.document |= {"cells": reports} if given["every"] else reports[0]
