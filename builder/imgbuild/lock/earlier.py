"""Keeps a lock usable after a release has changed the recipes that it was made for."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from imgbuild.errors import UsageError
from imgbuild.lock.files import LockFiles
from imgbuild.matrix.cell import Cell
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select


def select_as_locked(definitions: Definitions, choice: Choice, locks: LockFiles) -> Cell:
    """The cell with today's recipes, or with an earlier release's if the lock is complete only for those."""
    today = select(definitions, choice)
    if locks.is_new(today) or not locks.look_up(today).missing:
        return today
    # Where the choice names no toolchain, today's default comes before the earlier release's.
    toolchains = dict.fromkeys([today.toolchain_name, choice.toolchain])
    for earlier, toolchain in product(definitions.earlier(), toolchains):
        with suppress(UsageError):  # the matrix uses something that the earlier release lacks
            cell = select(earlier, replace(choice, toolchain=toolchain))
            resolution = locks.look_up(cell)
            packages = resolution.packages(resolution.image_slot)
            # A later lock may fit the earlier recipes too, when all that it lacks is what those would ignore.
            if not resolution.missing and packages and packages.is_of_first_release:
                return replace(cell, toolchain_in_tag=today.toolchain_in_tag)
    return today
