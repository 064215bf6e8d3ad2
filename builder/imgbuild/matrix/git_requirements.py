"""pip's way to name a git repository: [NAME @] git+https://HOST/PATH[@REF][#egg=NAME&subdirectory=FOLDER]."""

import re
from typing import NamedTuple

_REQUIREMENT = re.compile(
    r"""(?: (?P<name>[A-Za-z0-9][\w.-]*) \ * (?P<extras>\[[\w.,\ -]*\])? \ *@\ * )?
        git\+ (?P<repository>https?://[\w.:\[\]-]+/[\w.+/%~-]+?) /?
        (?: @ (?P<ref>\w[\w.+/-]*) )?
        (?: [#&] (?: egg=(?P<egg>[A-Za-z0-9][\w.-]*) (?P<egg_extras>\[[\w.,-]*\])?
                   | subdirectory=(?P<folder>\w[\w-]*(?:[./][\w-]+)*) /? ) )*
        (?: \ +; (?P<marker>.*) )?""",
    re.VERBOSE | re.ASCII,
)
DEFAULT_REF = "HEAD"


class GitRequirement(NamedTuple):
    name: str  # only a guess, where none is written. The repository has the last word
    extras: str  # in their brackets
    repository: str
    ref: str
    folder: str
    marker: str

    def url(self, ref: str) -> str:
        return f"git+{self.repository}@{ref}" + (f"#subdirectory={self.folder}" if self.folder != "." else "")

    def __str__(self) -> str:
        return f"{self.name}{self.extras} @ {self.url(self.ref)}" + (f" ; {self.marker}" if self.marker else "")


def git_requirement(text: str) -> GitRequirement | None:
    if not (parts := _REQUIREMENT.fullmatch(text)):
        return None
    last_part = (parts["folder"] or parts["repository"]).rpartition("/")[2].removesuffix(".git")
    return GitRequirement(
        name=parts["name"] or parts["egg"] or "-".join(re.findall(r"[A-Za-z0-9]+", last_part)) or "unnamed",
        extras=parts["extras"] or parts["egg_extras"] or "",
        repository=parts["repository"],
        ref=parts["ref"] or DEFAULT_REF,
        folder=parts["folder"] or ".",
        marker=(parts["marker"] or "").strip(),
    )
