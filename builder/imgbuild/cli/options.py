"""Options that several commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from imgbuild.archs import KNOWN_ARCHS, parse_archs
from imgbuild.cli import output
from imgbuild.errors import ImgbuildError, UsageError, unknown
from imgbuild.files import DATA

if TYPE_CHECKING:
    from imgbuild.engine.engine import Engine
    from imgbuild.matrix.cell import Cell
    from imgbuild.matrix.definitions import Definitions
    from imgbuild.matrix.selection import Choice
    from imgbuild.network.site import Site
    from imgbuild.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])
Options = Mapping[str, Any]  # the values of the shared options, as click gives them


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def completing(kind: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        from imgbuild.matrix.definitions import Definitions

        try:
            return [name for name in Definitions(context.params.get("file")).names(kind) if name.startswith(typed)]
        except ImgbuildError:
            return []

    return complete


def _only_one(_context: click.Context, _parameter: click.Parameter, folders: tuple[Path, ...]) -> Path | None:
    if len(folders) > 1:  # the last would win, and the others' tests would gate nothing
        raise click.BadParameter("give it once, with a folder that holds all the tests")
    return folders[0] if folders else None


def _complete_archs(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + arch for arch in KNOWN_ARCHS if arch.startswith(last)]


file_option = click.option(
    "-f", "--file", type=click.Path(path_type=Path), help="The matrix. Default: ./matrix.yaml, else the shipped one."
)
lock_option = click.option(
    "--lock",
    "lock_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: imgbuild.lock beside the matrix.",
)
arch_option = click.option(
    "--arch",
    "archs",
    multiple=True,
    metavar="ARCH",
    shell_complete=_complete_archs,
    help="gfx950, MI300X, or a list.",
)
max_jobs_option = click.option("--max-jobs", type=click.IntRange(1), metavar="N", help="The most compile jobs at once.")
network_option = click.option("--network", metavar="MODE", help="For build steps: default or host.")
remote_ccache_option = click.option(
    "--remote-ccache", metavar="URL", help="A redis:// or http:// cache of compiled objects."
)
stack_options = together(
    click.argument("stack", required=False, shell_complete=completing("stacks")),
    file_option,
    click.option("--toolchain", shell_complete=completing("toolchains"), help="Default: the stack's first."),
    arch_option,
    click.option(
        "--set",
        "pins",
        multiple=True,
        metavar="PIN=VALUE",
        help="Change a pin for this run, or name a ./FOLDER or a fork's URL@REF.",
    ),
    lock_option,
    max_jobs_option,
    click.option("--build-arg", "build_args", multiple=True, metavar="NAME=VALUE", help="As for verl's Dockerfile."),
)
all_option = click.option(
    "--all", "every", is_flag=True, help="Every stack of the matrix, on each toolchain and for each arch."
)
waive_option = click.option(
    "--waive",
    multiple=True,
    metavar="RULE",
    help="Let a broken rule, or a failed check of the image, pass as a warning.",
)
source_options = together(
    click.option("--mirror", "mirrors", multiple=True, metavar="FROM=TO", help="Rewrite a URL or image prefix."),
    click.option("--index-url", metavar="URL", help="The Python package index."),
    click.option("--proxy", metavar="URL", help="Default: $HTTPS_PROXY and $HTTP_PROXY."),
    click.option("--ca-bundle", metavar="FILE", help="The certificates to trust."),
    click.option("--netrc", metavar="FILE", help="Credentials for private sources."),
)
store_option = click.option("--store", metavar="REGISTRY/REPO", help="Share artefacts through this repository.")
shares_option = click.option(
    "--shares",
    type=click.IntRange(1),
    metavar="N",
    help="Split a long compile in N, for several machines.",
)
rebuild_option = click.option("--rebuild", multiple=True, metavar="NAME", help="Build this artefact even if stored.")
smoke_options = together(
    click.option("--require-gpu", is_flag=True, help="Fail if no GPU of the image's archs is here."),
    click.option("--model", metavar="FOLDER|NAME", help="The model for the reference GRPO run."),
    click.option(
        "--timeout", "time_limit", type=click.IntRange(1), default=3600, metavar="SECONDS", help="For all smoke tests."
    ),
    click.option(
        "--tests",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        multiple=True,
        callback=_only_one,
        help="Also run these pytest and testinfra files against the image.",
    ),
    click.option("--report-dir", type=click.Path(path_type=Path), help="Where smoke.json and smoke.xml go."),
)


def open_engine() -> "Engine":
    from imgbuild.engine.engine import Engine

    return Engine()


def site_of(options: Options) -> "Site":
    from imgbuild.network.site import load_site

    return load_site(options)


def workspace_of(options: Options) -> "Workspace":
    from imgbuild.matrix.definitions import Definitions
    from imgbuild.workspace import Workspace

    definitions = Definitions(options.get("file"))
    lock_path = options.get("lock_path") or definitions.lock_path
    return Workspace(
        definitions, lock_path, _with_build_args(options), open_engine, output, options.get("bundled_locks")
    )


def cells_of(options: Options, *, every: bool = False, as_locked: bool = False) -> tuple["Workspace", list["Cell"]]:
    """One cell, or with `every` each that the other options leave."""
    workspace = workspace_of(options)
    return workspace, workspace.cells(_choices_of(options, workspace.definitions, every=every), as_locked=as_locked)


def _choices_of(options: Options, definitions: "Definitions", *, every: bool) -> list["Choice"]:
    from imgbuild.matrix.selection import Choice, every_choice
    from imgbuild.matrix.values import normal_name

    options = _with_build_args(options)
    if options["stack"] not in definitions.names("stacks") and _is_command(options["stack"]):
        raise UsageError(
            f"unknown stack '{options['stack']}'",
            remedy=f"A command comes before its options: imgbuild {options['stack']} ...",
        )
    choice = Choice(
        stack=definitions.default_stack if options["stack"] is None else options["stack"],
        toolchain=options["toolchain"] and normal_name(options["toolchain"]),
        archs=parse_archs(options["archs"]) if options["archs"] else None,
        pins=_assignments(options["pins"], "--set"),
    )
    if not every:
        return [choice]
    stacks = [options["stack"]] if options["stack"] else definitions.own_stacks
    if choices := list(every_choice(definitions, stacks, choice)):
        return choices
    raise UsageError("no cell of the matrix has that toolchain and arch", remedy="See `imgbuild list`.")


def _is_command(word: str | None) -> bool:
    root = click.get_current_context().find_root()
    return isinstance(root.command, click.Group) and word in root.command.list_commands(root)


def _assignments(texts: tuple[str, ...], flag: str) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise UsageError(f"expected NAME=VALUE, not '{text}'", place=flag)
    return dict(text.split("=", 1) for text in texts)


def _with_build_args(options: Options) -> Options:
    """Each --build-arg becomes the option of ours that it stands for. Ours wins where both are given."""
    if not options.get("build_args"):
        return options
    from imgbuild.documents.yaml_tree import read_yaml

    meanings = read_yaml(DATA / "build-args.yaml")
    options = {**options}
    for name, value in _assignments(options["build_args"], "--build-arg").items():
        if name not in meanings:
            raise unknown("build argument", name, meanings, place="--build-arg")
        if "pin" in meanings[name]:
            options["pins"] = (f"{meanings[name]['pin']}={value}", *options["pins"])
        else:
            option = meanings[name]["option"]
            options[option] = options[option] or (value,)
    return options
