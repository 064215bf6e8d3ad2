"""A commit, tag, branch or pull request of a git repository."""

from typing import Literal

from imgbuild.digests import digest
from imgbuild.matrix.values import COMMIT, Day
from imgbuild.sources.base import (
    Access,
    Commit,
    Fetch,
    FetchedSource,
    Host,
    LockEntry,
    LockModel,
    Metadata,
    MetadataFiles,
    Probed,
)


class Submodule(LockModel):
    repository: str
    commit: Commit


class GitEntry(LockEntry):
    kind: Literal["git"]
    repository: str
    pin: str
    commit: Commit
    date: Day | None = None  # when it was committed, in UTC. The first release did not record it
    submodules: dict[str, Submodule] = {}
    metadata: Metadata | None = None
    start: Commit | None = None  # for a pull request to be cherry-picked: the commit from which its changes count


class GitSource(FetchedSource):
    lock_name = "GitWant"

    repository: str
    pin: str
    submodules: tuple[str, ...] | None = None  # None takes them all
    reading: MetadataFiles | None = None
    onto: tuple[str, ...] = ()  # for a pull request to be cherry-picked: the pin, and the cherry-picks before it

    @property
    def can_move(self) -> bool:
        return not COMMIT.fullmatch(self.pin)

    def resolve(self, access: Access, *, place: str, keep: LockEntry | None = None) -> GitEntry:
        from imgbuild.sources.clone import cloned

        pin, start = self.pin, None
        # A branch stays where it was locked when only the submodules or the metadata files have changed.
        if isinstance(keep, GitEntry) and (keep.repository, keep.pin) == (self.repository, self.pin):
            pin, start = keep.commit, keep.start
        with cloned(self.repository, access.site) as clone:
            commit = clone.commit_of(pin, place=place)
            links = clone.submodules(commit, self.submodules, place=place)
            if self.onto and not (start := start or clone.start_of(self.pin, commit, self.onto, place=place)):
                access.note(f"warning: git cannot tell where {self.pin} starts, so only its last commit is applied")
            return GitEntry(
                kind="git",
                request=self.digest,
                repository=self.repository,
                pin=self.pin,
                commit=commit,
                date=clone.date_of(commit) if self.reading else None,
                submodules={path: Submodule(repository=url, commit=sha) for path, (url, sha) in links.items()},
                metadata=clone.metadata(commit, self.reading) if self.reading else None,
                start=start,
            )

    def probe(self, access: Access, locked: LockEntry | None) -> Probed:
        entry = self.resolve(access, place="", keep=locked)
        return Probed(entry.commit, entry)

    def hosts(self, locked: LockEntry | None = None) -> tuple[Host, ...]:
        submodules = locked.submodules.values() if isinstance(locked, GitEntry) else ()
        return (self.repository, *(submodule.repository for submodule in submodules))

    def fetch(self, locked: LockEntry | None) -> Fetch:
        flags = ["--all-submodules"] if self.submodules is None else [f"--submodule={path}" for path in self.submodules]
        if isinstance(locked, GitEntry):
            commits = {path: submodule.commit for path, submodule in locked.submodules.items()}
            ref, identity = locked.commit, f"{locked.commit} {digest(commits)}" if commits else locked.commit
        else:
            ref, identity = self.pin, f"unlocked {self.pin} {digest([self.repository, self.submodules])}"
        return Fetch(("git", self.repository, ref, *flags), identity, locked is not None, self.hosts(locked))

    def names_a_branch(self, access: Access) -> bool:
        from imgbuild.sources.clone import cloned

        if not self.can_move:
            return False
        with cloned(self.repository, access.site) as clone:
            return clone.is_branch(self.pin)
