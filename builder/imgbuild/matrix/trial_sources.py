"""`--set NAME=./FOLDER` and `--set NAME=URL@REF`: another source for a component, with the same recipe."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from imgbuild.documents.yaml_tree import Text
from imgbuild.errors import UsageError
from imgbuild.matrix.cell import ANY_VERSION
from imgbuild.matrix.schema import Layer

_FOLDER = re.compile(r"(\.\.?|~[\w.-]*)(/.*)?|/.*", re.S)
_FORK = re.compile(r"(?:git\+)?(?P<url>(?:https?|git)://[^/]+/.+)@(?P<ref>[^@]+)", re.S)
_ARCHIVE = re.compile(r".*\.(whl|zip|tgz|tar(\.\w+)?)", re.S)
_OTHER_ADDRESS = re.compile(r"(git\+)?ssh://.*|git@[\w.-]+:.*|(git\+)?(https?|git)://.*\.git/?", re.S)


class TrialSource(NamedTuple):
    pin: str
    change: Layer  # to the component


def trial_sources(changes: Mapping[str, str]) -> dict[str, TrialSource]:
    """Those of the changed pins that name a source."""
    found = {}
    for name, value in changes.items():
        place = f"--set {name}"
        if _FOLDER.fullmatch(value):
            found[name] = TrialSource(ANY_VERSION, _change("path", value, place))
        elif (fork := _FORK.fullmatch(value)) and not _ARCHIVE.fullmatch(value):
            found[name] = TrialSource(fork["ref"], _change("git", fork["url"], place))
        elif _OTHER_ADDRESS.fullmatch(value):
            remedy = f"Write it as {name}=https://HOST/OWNER/REPOSITORY@REF, where REF is a commit, tag or branch."
            raise UsageError("a fork needs an http(s) URL and a ref", place=place, remedy=remedy)
    return found


def _change(key: str, value: str, place: str) -> Layer:
    return {Text(key, place, Path()): Text(value, place, Path())}
