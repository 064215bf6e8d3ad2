"""The kinds of text that a matrix holds. None of them can carry an instruction, a command or an option."""

import re
from datetime import date
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BeforeValidator

from imgbuild.archs import parse_archs
from imgbuild.credentials import holds_credentials
from imgbuild.documents.yaml_tree import Text, place_of
from imgbuild.matrix.git_requirements import git_requirement

MAX_WORD = 2048  # characters in a name, pin or URL
CREDENTIALS_REFUSED = "must hold no credentials; put them in a netrc file and pass --netrc"


def normal_name(name: str) -> str:
    """`flash_attn` and `Flash-Attn` mean `flash-attn`."""
    return name.lower().replace("_", "-")


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if holds_credentials(value):
            raise ValueError(CREDENTIALS_REFUSED)
        if len(value) > MAX_WORD:
            raise ValueError(f"is longer than {MAX_WORD} characters")
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{value!r} is not {expected}")
        return value

    return AfterValidator(check)


def _one_line(value: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", value):
        raise ValueError("must be one line, with no control characters")
    return value


def _with_plain_host(value: str) -> str:
    address = urlsplit(value)
    if "://" in value and (address.username is not None or not address.hostname or address.port == 0):
        raise ValueError("expected a host after ://, and no user's name")
    return value


def _without_spaces_in_ranges(value: str) -> str:
    return value.replace(" ", "") if value.startswith(tuple("<>=!~")) else value


@cache
def normal_requirement(value: str) -> str:
    try:
        requirement = Requirement(value)
    except InvalidRequirement as error:
        raise ValueError(f"{value!r} is not a requirement such as 'numpy>=2'") from error
    if requirement.url:
        raise ValueError("a requirement takes no URL here; add a component with `git` or `wheel` instead")
    # A marker may quote anything, and pip finds options, comments and variables even there.
    if re.search(r"[#$\\`]|\s-", str(requirement)):
        raise ValueError(f"{value!r} is not a requirement such as 'numpy>=2'")
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)


def normal_pip_requirement(value: str) -> str:
    """It may also name a git repository."""
    if not (found := git_requirement(value)):
        if re.search(r"git[+@]", value):
            raise ValueError(f"{value!r} is not a repository such as 'git+https://HOST/OWNER/NAME.git@REF'")
        return normal_requirement(value)
    plain = Requirement(
        normal_requirement(f"{found.name}{found.extras}" + (f"; {found.marker}" if found.marker else ""))
    )
    return str(found._replace(name=plain.name, marker=str(plain.marker or "")))


def _inside(value: str) -> str:
    path = PurePosixPath(value)
    if not value or path.is_absolute() or ".." in path.parts or value.startswith("-"):
        raise ValueError(f"{value!r} is not a relative path inside the source")
    return value


def _ignore_pattern(value: str) -> str:
    from pathspec import GitIgnoreSpec

    try:
        if any(pattern.include is not None for pattern in GitIgnoreSpec.from_lines([value]).patterns):
            return value.replace("./", "/", 1) if value.lstrip("!").startswith("./") else value
    except (ValueError, re.error):
        pass
    raise ValueError(f"{value!r} is not a pattern as in a .gitignore, such as 'outputs/' or '*.ckpt'")


def _expression(value: str) -> str:
    try:
        if re.match(value, ""):
            raise ValueError(f"{value!r} matches every name")
    except re.error as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}") from None
    return value


def _beside_its_file(value: Any) -> Any:
    return value.as_path() if isinstance(value, Text) else value


def _a_file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    return path


def _archs(value: Any) -> Any:
    lists = [value] if isinstance(value, str) else value
    if not isinstance(lists, list) or not all(isinstance(item, str) for item in lists):
        return value
    if not lists:
        raise ValueError("name at least one arch, such as gfx950")
    return sorted({arch for item in lists for arch in parse_archs([item], place=place_of(item))})


def _day(value: str) -> str:
    try:
        return date.fromisoformat(value).isoformat()
    except ValueError:
        raise ValueError(f"{value!r} is not a day written as YYYY-MM-DD") from None


def _version(value: str) -> str:
    try:
        return str(Version(value))
    except InvalidVersion:
        raise ValueError(f"{value!r} is not a version such as 1.2.3") from None


def _version_range(value: str) -> str:
    try:
        SpecifierSet(value)
    except InvalidSpecifier:
        raise ValueError('expected a range of versions, such as "<0.27"') from None
    return value


def _as_set(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(values)))


Line = Annotated[str, AfterValidator(_one_line)]
COMMIT = re.compile(r"[0-9a-f]{7,40}")  # a pin that matches it whole is taken for a commit

Name = Annotated[
    str, _matching(r"[a-z0-9]+([.-][a-z0-9]+)*", "a name of lower-case letters and digits, joined by '-' or '.'")
]
Pin = Annotated[
    str,
    AfterValidator(_without_spaces_in_ranges),
    _matching(r"(\w|(<|>|[<>=!~]=|===)\w)[\w.+/:@%<>=!~,*-]*", "a version, commit, tag, branch, image or file name"),
    AfterValidator(_with_plain_host),
]
Url = Annotated[
    str,
    # pip would replace an upper-case ${NAME} with that variable.
    _matching(r"(https?|git)://([\w.+/:@%~=&?,\[\]-]|\$\{[a-z_]+\})+", "an http(s) URL"),
    AfterValidator(_with_plain_host),
]
Word = Annotated[str, _matching(r"\w[\w.+/:=~-]*", "a single word")]
CondaSpec = Annotated[str, _matching(r"\w[\w.*=<>!, -]*", "a conda package such as 'pytorch ==2.9.1 cpu*'")]
Module = Annotated[str, _matching(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", "a Python module's name")]
ModulePattern = Annotated[
    str, _matching(r"([A-Za-z_]\w*\.)*[A-Za-z_]\w*|([A-Za-z_]\w*\.)+[\w*]+", "a Python module's name")
]
Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "an environment variable's name")]
Distribution = Annotated[
    str, _matching(r"[A-Za-z0-9][\w.-]*", "a Python package's name"), AfterValidator(lambda n: canonicalize_name(n))
]
RequirementText = Annotated[Line, AfterValidator(normal_requirement)]
SourcePath = Annotated[Line, AfterValidator(_inside)]
Expression = Annotated[Line, AfterValidator(_expression)]
NamePattern = Annotated[str, _matching(r"[\w.*?\[\]!+-]+", "a pattern for a name without its folder, such as 'fmha_*'")]
IgnorePattern = Annotated[Line, AfterValidator(_ignore_pattern)]
ImagePath = Annotated[str, _matching(r"(/[\w.+-]+)+", "an absolute path of letters, digits and . _ + -")]
OwnImagePath = Annotated[str, _matching(r"(/\w[\w.+-]*){2,}", "an absolute path below a top folder, such as /opt/NAME")]
VersionText = Annotated[Line, AfterValidator(_version)]
VersionRange = Annotated[Line, AfterValidator(_version_range)]
Day = Annotated[str, AfterValidator(_day)]
HostPath = Annotated[Path, BeforeValidator(_beside_its_file)]
HostFile = Annotated[HostPath, AfterValidator(_a_file)]
Archs = Annotated[tuple[str, ...], BeforeValidator(_archs)]

# The order of these lists means nothing, so it must not reach a key.
Words = Annotated[tuple[Word, ...], AfterValidator(_as_set)]
Distributions = Annotated[tuple[Distribution, ...], AfterValidator(_as_set)]
Requirements = Annotated[tuple[RequirementText, ...], AfterValidator(_as_set)]
PipRequirements = Annotated[
    tuple[Annotated[Line, AfterValidator(normal_pip_requirement)], ...], AfterValidator(_as_set)
]
