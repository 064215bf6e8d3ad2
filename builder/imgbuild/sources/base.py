"""What every kind of source has in common."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from packaging.requirements import Requirement
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from imgbuild.digests import digest
from imgbuild.matrix import values as v

if TYPE_CHECKING:
    from imgbuild.engine.engine import Engine
    from imgbuild.network.session import Session
    from imgbuild.network.site import Site

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
VersionText = Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]
_Requirement = Annotated[v.Line, AfterValidator(lambda text: str(Requirement(text)))]


class DefaultHost(Enum):
    """A host whose address is known only on the machine that builds."""

    PACKAGE_INDEX = auto()
    BASE_APT = auto()  # the apt repositories that the base image lists


Host = str | DefaultHost  # a string is a URL on the host


@dataclass(frozen=True)
class Access:
    """This machine's ways to reach a source."""

    site: "Site"
    engine: "Engine"
    note: Callable[[str], None] = lambda _: None  # tells the user what resolving has found

    @cached_property
    def session(self) -> "Session":
        from imgbuild.network.session import Session  # importing requests would slow the offline commands

        return Session(self.site)


class LockModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def as_json(self) -> dict[str, Any]:
        """Without defaults, so that a field added later changes no stored digest."""
        return self.model_dump(mode="json", exclude_defaults=True)


class Metadata(LockModel):
    """What a source says of itself."""

    version: VersionText | None = None
    requires: tuple[_Requirement, ...] = ()
    build_requires: tuple[_Requirement, ...] = ()
    editable: tuple[_Requirement, ...] = ()  # more requirements, which the first release passed over
    constraints: tuple[_Requirement, ...] = ()  # limits on packages, should anything require them
    unread: tuple[str, ...] = ()  # files of constraints that it names and does not hold
    extras: dict[v.Word, tuple[_Requirement, ...]] | None = None  # None where the first release locked it


class MetadataFiles(LockModel):
    """Where to read a source's version and requirements, so that none of its code has to run."""

    folder: str = "."
    version_file: str | None = None
    version_from_tags: bool = False
    requirement_files: tuple[str, ...] = ()


class LockEntry(LockModel):
    """The answer to a request."""

    request: str  # the request's digest


class Request(LockModel):
    """Something to pin. Users' locks hold a digest of its `lock_name` and its fields, so none may be renamed."""

    lock_name: ClassVar[str]

    @property
    def digest(self) -> str:
        return digest([self.lock_name, self.as_json()])[:16]

    @property
    def can_move(self) -> bool:
        """Whether it names a branch or the like, whose latest state is meant when it is given with --set."""
        return False

    def is_answered_by(self, entry: LockEntry) -> bool:
        """For an entry with its digest. False if that rests on something beyond the digest, which has changed."""
        return True

    @abstractmethod
    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> LockEntry:
        """`keep` is an earlier entry, whose choices stay as far as they still fit. `place` is for errors."""

    @abstractmethod
    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        """Those that resolving it needs, or that getting it needs once it is locked."""


class Probed(NamedTuple):
    detail: str
    entry: LockEntry | None = None  # set where asking has also resolved it


class Source(Request):
    """One thing that lies at an address."""

    @abstractmethod
    def probe(self, access: Access, locked: LockEntry | None) -> Probed:
        """Asks whether it is there, as cheaply as possible, and raises an error if it is not."""


@dataclass(frozen=True)
class Fetch:
    """How a build step gets a source."""

    arguments: tuple[str, ...]  # of steps/fetch.py
    identity: str  # for keys. It leaves out the address, because a fork's commit is the same source
    locked: bool
    hosts: tuple[Host, ...]
    sdist: bool = False
    filename: str = ""  # under which a file is saved

    @property
    def from_anywhere(self) -> "Fetch":
        """For keys, which cover how a source is fetched but not from where."""
        return replace(self, arguments=())


class FetchedSource(Source):
    """A source that a build step downloads."""

    @abstractmethod
    def fetch(self, locked: LockEntry | None) -> Fetch: ...
