"""A stack's fragment of Dockerfile as the image's last stage."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from imgbuild.credentials import holds_credentials
from imgbuild.digests import digest
from imgbuild.documents.text import read_text
from imgbuild.manifest import LAST_LAYER_PATH
from imgbuild.matrix.fragment import Instruction
from imgbuild.plan.artefact import Artefact
from imgbuild.plan.rendering import render
from imgbuild.plan.steps import steps_key
from imgbuild.sources.folder.own_files import OwnFiles
from imgbuild.sources.folder.source import FolderSource

_FOLDER = "last-layer"  # of the build context
_SHELL = ("/bin/sh", "-c")
_WITH_SITE = ("/bin/sh", "/steps/last_layer.sh")
_ORIGIN = re.compile(r"# line (\d+) of the fragment")


def with_last_layer(image: Artefact, fragment: Sequence[Instruction], own: OwnFiles) -> Artefact:
    """The image's own stage must be called `assembled`."""
    stages, folder = last_stage(fragment, below="assembled", name=image.target), _copied_files(fragment, own)
    texts = [(_arguments(one), one.heredocs) for one in fragment]  # a key drops the comments of stages
    key = digest([steps_key(stages), texts, folder and folder.identity])
    leaks = [one.place for one in fragment if holds_credentials(one.arguments + one.heredocs)]
    return replace(
        image,
        inputs=image.inputs | {"last layer": key},
        stages=f"{image.stages}\n{last_stage(fragment, below='assembled', name=image.target, key=key)}",
        files=image.files | ({_FOLDER: folder} if folder else {}),
        warnings=(
            *(folder.warnings if folder else ()),
            *(
                f"{place}: this looks like a login, which the image's history would show. Use --netrc."
                for place in leaks
            ),
        ),
    )


def last_stage(fragment: Sequence[Instruction], *, below: str, name: str, key: str = "") -> str:
    """`key` is left in the image, to tell it from one with another fragment."""
    instructions = [(one, _arguments(one)) for one in fragment]
    return render(
        "last-layer",
        below=below,
        name=name,
        instructions=instructions,
        shell=_SHELL,
        with_site=_WITH_SITE,
        key=key,
        key_path=LAST_LAYER_PATH,
    )


def place_in_fragment(fragment: Sequence[Instruction], dockerfile: str, line: int) -> str | None:
    """For a line of the rendered Dockerfile, counted from one, at which an instruction starts."""
    origin = _ORIGIN.fullmatch("".join(dockerfile.split("\n")[line - 2 : line - 1]))
    return f"{fragment[0].file}:{origin[1]}" if origin and fragment else None


def _arguments(one: Instruction) -> str:
    """The stage's shell brings the site's settings, so RUN must always go through it, and nothing else may."""
    if one.keyword == "RUN" and one.listed:
        return json.dumps([*_WITH_SITE, *one.listed])
    if one.keyword in ("ENTRYPOINT", "CMD") and one.listed is None:
        return json.dumps([*_SHELL, one.arguments])
    if one.keyword == "COPY":
        *sources, target = one.words
        words = [*(word if word.startswith("<<") else f"{_FOLDER}/{word}" for word in sources), target]
        return json.dumps(words) if one.listed else " ".join(words)
    return one.arguments


def _copied_files(fragment: Sequence[Instruction], own: OwnFiles) -> FolderSource | None:
    root, copies = fragment[0].file.parent, [(one, *found) for one in fragment for found in one.copied()]
    if not any(one.keyword == "COPY" for one in fragment):
        return None
    named = {name: one for one, name, is_named in copies if is_named and name.parts}
    # COPY follows a link that it is given, so what that leads to comes too.
    targets = ((root / name).resolve() for _, name, _ in copies)
    reached = {
        *(name for _, name, _ in copies),
        *(one.relative_to(root) for one in targets if one.is_relative_to(root)),
    }
    folder = FolderSource(
        root,
        exclude=(*(f"!/{name}" for name in named), *_dockerignore(root / ".dockerignore")),
        own=replace(own, settings=own.settings - {root / name for name in named}),
        only=frozenset(reached),
        exclude_is_listed="in .dockerignore",
    )
    present = {path for name in folder.scan.entries for path in (name, *name.parents)}
    for name, one in named.items():
        if (root / name).resolve().relative_to(root) not in present:
            cause = " ".join([f"nothing of '{name}' is left to copy.", *folder.scan.warnings])
            raise one.error(cause, "What .dockerignore lists, imgbuild's own files and logins are left out.")
    return folder


def _dockerignore(file: Path) -> Iterator[str]:
    """As patterns of a .gitignore. Unlike those, they all start at the top."""
    for line in read_text(file).split("\n") if file.is_file() else ():
        if (pattern := line.strip()) and not line.startswith("#"):
            yield "!" * pattern.startswith("!") + posixpath.normpath("/" + pattern.removeprefix("!").lstrip("/"))
