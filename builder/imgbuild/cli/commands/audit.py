"""imgbuild audit"""

import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from imgbuild.archs import parse_archs
from imgbuild.cli import options, output
from imgbuild.errors import HostError, UsageError, require_known
from imgbuild.waivers import AUDIT_CHECKS

if TYPE_CHECKING:
    from imgbuild.reports.images import AuditReport

_NO_IMAGE_NAME = re.compile(r"^[./~]|^$|/$|\.(whl|so|a|o|co|hsaco)$|\.so\.[\d.]+$")
_PACKAGES_SHOWN = 10


@click.command("audit")
@click.argument("target", type=click.Path(readable=False))
@click.option(
    "--arch",
    "arch_lists",
    multiple=True,
    metavar="ARCH",
    help="An arch that the GPU code must cover. Repeat it, or give a list. Default: those in an image's manifest.",
)
@click.option("--waive", multiple=True, metavar="CHECK", help="Let a failed check pass as a warning.")
@output.json_option
def command(target: str, arch_lists: tuple[str, ...], waive: tuple[str, ...]) -> None:
    """Find faults in an image, .sif or .sqsh file, folder, wheel or library, without a GPU.

    TARGET is a path if one of that name exists, and else an image.
    """
    require_known("check", waive, AUDIT_CHECKS, place="--waive")
    report = output.publish(_audit(target, parse_archs(arch_lists) if arch_lists else (), waive))
    _show_contents(report)
    output.checks_table(report.checks)
    output.raise_on_failure(report.checks)


def _audit(target: str, archs: tuple[str, ...], waive: tuple[str, ...]) -> "AuditReport":
    from imgbuild.engine.opened import is_image_file

    if is_image_file(target):
        from imgbuild.audit.image import audit_image

        return audit_image(options.open_engine(), target, archs, waive=waive)
    if target and Path(target).exists():
        from imgbuild.audit.path import audit_path

        return audit_path(Path(target), archs, waive=waive)
    if _NO_IMAGE_NAME.search(target):
        raise UsageError("no such file or folder", place=target, remedy="Name an image, folder, wheel or library.")

    from imgbuild.audit.image import audit_image

    engine = options.open_engine()
    try:
        engine.version()
    except HostError as error:
        if ":" in target:  # Only a tag or a digest makes it plain that an image was meant.
            raise
        cause = f"no such file or folder; as for an image, {error.cause}"
        raise UsageError(cause, place=target, remedy=error.remedy) from error
    return audit_image(engine, target, archs, waive=waive)


def _show_contents(report: "AuditReport") -> None:
    from rich.filesize import decimal

    from imgbuild.audit.findings import printable

    groups = defaultdict(list)
    for binary in report.binaries:
        groups[binary.path if binary.set_folder is None else f"{binary.set_folder}/"].append(binary)
    code = [
        (
            f"{place} ({len(group)} files)" if len(group) > 1 else group[0].path,
            group[0].package or "",
            " ".join(sorted({arch for binary in group for arch in binary.archs})),
        )
        for place, group in groups.items()
    ]
    for headings, rows in (
        (("GPU code", "package", "archs"), code),
        (("size", "layer"), [(decimal(layer.bytes), layer.name) for layer in report.layers]),
        (
            ("size", "package"),
            [(decimal(package.bytes), package.name) for package in report.packages[:_PACKAGES_SHOWN]],
        ),
    ):
        if rows:
            output.table(headings, ([printable(cell) for cell in row] for row in rows))
            output.say("")
