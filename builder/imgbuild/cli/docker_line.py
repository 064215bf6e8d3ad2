"""Recognises a `docker build` line that was typed with imgbuild, and says which command does its job."""

import argparse
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import UsageError
from imgbuild.files import DATA

_DOCKERFILE = re.compile(r"(.*\.)?(Docker|Container)file([._-].*)?(?<!\.yaml)(?<!\.yml)(?<!\.json)", re.IGNORECASE)


def as_docker_line(words: Sequence[str]) -> UsageError | None:
    """For a command line that has been refused. None if it does not look like Docker's."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-f", "--file", default="")
    parser.add_argument("-t", "--tag", action="append", default=[])
    parser.add_argument("--build-arg", action="append", default=[])
    parser.add_argument("--network")
    try:
        given, rest = parser.parse_known_args(words)
    except argparse.ArgumentError:
        return None
    is_build = not words or words[0] in ("build", "buildx") or words[0].startswith("-")
    has_context = any(word in (".", "./") and not before.startswith("--") for before, word in pairwise(["", *rest]))
    names_a_dockerfile = _DOCKERFILE.fullmatch(PurePath(given.file).name)
    if not ((is_build and (has_context or names_a_dockerfile)) or (rest[:1] == ["docker"] and "build" in rest)):
        return None

    command, strangers = ["imgbuild", "build", "verl"], []
    meanings = read_yaml(DATA / "build-args.yaml")
    for assignment in given.build_arg:
        name, _, value = assignment.partition("=")
        if meaning := meanings.get(name) if value else None:
            command += ["--set", f"{meaning['pin']}={value}"] if "pin" in meaning else [meaning["flag"], value]
        else:
            strangers.append(name)
    command += ["--network", given.network] if given.network else []
    command += [word for tag in given.tag for word in ("--tag", tag)]
    advice = [
        f"For verl's ROCm image, run:\n  {shlex.join(command)}",
        *([f"It has no use for the build arguments {', '.join(strangers)}."] if strangers else []),
        "`imgbuild list` shows the other stacks. Your own Dockerfile's lines go under a stack's `dockerfile`.",
    ]
    return UsageError("imgbuild builds a stack, so it takes no Dockerfile and no folder", remedy="\n".join(advice))
