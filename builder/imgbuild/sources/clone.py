"""A cached git clone, which holds the history and only the files that have been read."""

import base64
import os
import posixpath
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urljoin, urlsplit

from filelock import FileLock
from packaging.version import Version

from imgbuild.credentials import without_login
from imgbuild.digests import digest
from imgbuild.errors import HostError, UsageError
from imgbuild.files import cache_dir
from imgbuild.network.retry import retried
from imgbuild.network.site import Site, git_config_environment
from imgbuild.sources.base import Metadata, MetadataFiles
from imgbuild.sources.metadata import source_metadata
from imgbuild.sources.source_files import SourceFiles
from imgbuild.sources.tag_versions import version_from_tags
from imgbuild.versions import as_version

_LINK_MODE, _MOST_LINKS = "120000", 8
_DEFAULT_BRANCH = "refs/imgbuild/default"
_PERMANENT = re.compile(r"not found|couldn't find|not our ref|unadvertised|Authentication|Username|error: 40[134]")


@contextmanager
def cloned(repository: str, site: Site) -> Iterator["Clone"]:
    clone = Clone(repository, site)
    clone.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(clone.folder / "imgbuild.flock"):
        clone.git("init", "--bare", "--quiet")
        clone.git("config", "remote.origin.url", repository)
        yield clone


def git_environment(repository: str, site: Site) -> dict[str, str]:
    return {**os.environ, **site.variables(), **git_settings([repository], site)}


def git_settings(repositories: Sequence[str], site: Site) -> dict[str, str]:
    """As variables: the site's mirrors, and its logins for these repositories."""
    settings = [*site.git_rewrites(), ("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "60")]
    for url in map(site.mirrored, repositories):
        if login := site.login(url):
            token = base64.b64encode(":".join(login).encode()).decode()
            origin = urlsplit(url)._replace(path="/", query="").geturl()
            settings.append((f"http.{origin}.extraHeader", f"Authorization: Basic {token}"))
    return {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **git_config_environment(list(dict.fromkeys(settings)))}


class Clone:
    def __init__(self, repository: str, site: Site) -> None:
        self.folder = cache_dir() / "git" / digest(repository)
        self._repository = repository
        self._site = site

    def git(self, *args: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                ["git", f"--git-dir={self.folder}", *args],
                env=git_environment(self._repository, self._site),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError as error:
            raise HostError("git is not installed", remedy="Install git; locking a git source needs it.") from error

    def commit_of(self, pin: str, *, place: str) -> str:
        self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        candidates = [f"refs/tags/{pin}", f"refs/heads/{pin}"]
        if number := re.fullmatch(r"pr/(\d+)", pin):
            reference = f"refs/pull/{number[1]}/head"
            candidates += [reference] if self._can_fetch(f"+{reference}:{reference}") else []
        elif pin == "HEAD":
            candidates += [_DEFAULT_BRANCH] if self._can_fetch(f"+HEAD:{_DEFAULT_BRANCH}") else []
        elif re.fullmatch(r"[0-9a-fA-F]{40}", pin):
            # Fetched by name, since no branch need reach it. No tag or branch of that name can stand for it.
            candidates = [pin] if self._can_fetch(pin) else []
        elif re.fullmatch(r"[0-9a-fA-F]{7,39}", pin):
            # It may be a name in capitals after all.
            candidates += [f"refs/tags/{pin.upper()}", f"refs/heads/{pin.upper()}", pin]
        if commit := next(filter(None, map(self._parse, candidates)), None):
            return commit
        raise UsageError(
            f"{self._repository} has no one commit, tag, branch or pull request '{pin}'",
            place=place,
            remedy="Check the pin. A commit that is ambiguous, or on no branch, needs all 40 digits.",
        )

    def start_of(self, pull_request: str, head: str, onto: Sequence[str], *, place: str) -> str | None:
        """The commit from which a pull request's changes count. None if its branch was fast-forwarded to it.

        Git does not say which branch a request aims at, except by the trial merge that GitHub keeps while it is open.
        Without one, the default branch stands for it. Its own commits are those that neither that nor `onto` had.
        """
        trial = f"refs/pull/{pull_request.removeprefix('pr/')}/merge"
        targets = [self._before_merging(head, self.commit_of(ref, place=place)) for ref in onto]
        if self._can_fetch(f"+{trial}:{trial}") and self._parse(f"{trial}^2") == head:
            targets.append(f"{trial}^1")
        elif self._can_fetch(f"+HEAD:{_DEFAULT_BRANCH}"):
            targets.append(self._before_merging(head, _DEFAULT_BRANCH))
        start = self.git("merge-base", head, *targets).stdout.strip()
        return start if start not in ("", head) else None

    def _before_merging(self, head: str, branch: str) -> str:
        holding = set(self._output("rev-list", "--ancestry-path", f"{head}..{branch}").split())
        merges = [
            one for one in self._output("rev-list", "--first-parent", f"{head}..{branch}").split() if one in holding
        ]
        return f"{merges[-1]}^1" if merges else branch

    def date_of(self, commit: str) -> str:
        seconds = self._output("log", "-1", "--no-show-signature", "--format=%ct", commit, "--")
        return datetime.fromtimestamp(int(seconds), UTC).date().isoformat()

    def commits_between(self, old: str, new: str) -> dict[str, list[str]]:
        """Those that `new` has and `old` lacks, each with its parents. The oldest come first."""
        lines = self._output("rev-list", "--parents", "--topo-order", "--reverse", new, f"^{old}").splitlines()
        return {commit: parents for commit, *parents in map(str.split, lines)}

    def subject_of(self, commit: str) -> str:
        return self._output("log", "-1", "--no-show-signature", "--format=%s", commit, "--").strip()

    def count_between(self, old: str, new: str) -> int | None:
        """None if a branch was rewritten, and the old commit is gone."""
        with suppress(UsageError):
            return len(self.commits_between(*(self.commit_of(ref, place="") for ref in (old, new))))
        return None

    def newest_release(self) -> str | None:
        """The tag of the highest version that is no pre-release."""
        self._fetch("+refs/tags/*:refs/tags/*")
        versions = {tag: Version(tag) for tag in self._output("tag", "--list").split() if as_version(tag)}
        releases = (tag for tag, version in versions.items() if not version.is_prerelease)
        return max(releases, key=versions.__getitem__, default=None)

    def is_branch(self, name: str) -> bool:
        """False if a tag has the same name, because `commit_of` then takes the tag."""
        branch, tag = f"refs/heads/{name}", f"refs/tags/{name}"
        listed = self._output("ls-remote", "origin", branch, tag).split()
        return branch in listed and tag not in listed

    def submodules(self, commit: str, wanted: tuple[str, ...] | None, *, place: str) -> dict[str, tuple[str, str]]:
        """The repository and the commit of each, by its path."""
        if wanted == ():
            return {}
        listing = self._output("ls-tree", "-r", "-z", commit)
        links = {path: sha for sha, path in re.findall(r"160000 commit (\w+)\t([^\0]+)", listing)}
        if absent := sorted(set(wanted or ()) - links.keys()):
            raise UsageError(f"{commit[:9]} has no submodule {absent[0]}", place=place, remedy="Correct `submodules`.")
        if not links:
            return {}
        has_file = "\t.gitmodules\0" in listing and self._output("cat-file", "blob", f"{commit}:.gitmodules")
        lines = self.git("config", "--blob", f"{commit}:.gitmodules", "--list").stdout.splitlines() if has_file else []
        config = dict(line.partition("=")[::2] for line in lines)
        urls = {path: config.get(f"{key[:-4]}url") for key, path in config.items() if key.endswith(".path")}

        def url_of(path: str) -> str:
            with suppress(ValueError):
                if url := urls.get(path):
                    return without_login(urljoin(f"{self._repository}/", url))
            cause = f"the .gitmodules of {commit[:9]} has no URL that git can read for {path}"
            raise UsageError(cause, place=place, remedy="List the submodules that you need under `submodules`.")

        return {path: (url_of(path), sha) for path, sha in links.items() if path in (wanted or links)}

    def files(self, commit: str) -> SourceFiles:
        def read(path: str, links_left: int = _MOST_LINKS) -> bytes | None:
            path = os.path.normpath(path)
            entry = "" if path.startswith(("../", "/")) else self._output("ls-tree", commit, "--", path)
            content = self._output("cat-file", "blob", f"{commit}:{path}") if " blob " in entry else None
            if content and entry.startswith(_LINK_MODE):
                return read(posixpath.join(posixpath.dirname(path), content), links_left - 1) if links_left else None
            return None if content is None else content.encode()

        return SourceFiles(read, f"{self._repository} at {commit[:9]}")

    def metadata(self, commit: str, reading: MetadataFiles) -> Metadata:
        found = source_metadata(self.files(commit), reading)
        if found.version or not reading.version_from_tags:
            return found
        version = version_from_tags(
            commit, lambda *args: self.git(*args).stdout, lambda: int(self._output("rev-list", "--count", commit))
        )
        return found.model_copy(update={"version": version})

    def _parse(self, name: str) -> str:
        return self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}").stdout.strip()

    def _fetch(self, *refspecs: str) -> None:
        self._output("fetch", "--quiet", "--prune", "--filter=tree:0", "--", "origin", *refspecs)

    def _can_fetch(self, refspec: str) -> bool:
        try:
            self._fetch(refspec)
        except HostError as error:
            if error.transient:
                raise
            return False
        return True

    def _output(self, *args: str) -> str:
        """Any command may need the network, because a file is fetched when it is first read."""
        return retried(partial(self._output_once, *args))

    def _output_once(self, *args: str) -> str:
        done = self.git(*args)
        if done.returncode:
            raise HostError(
                self._site.redacted(f"cannot read {self._repository}: {' '.join(done.stderr.split())}"),
                remedy="Check the URL and the network. A private repository needs --netrc; a mirror, --mirror. "
                f"If git speaks of damage, delete its copy in {self.folder}",
                transient=not _PERMANENT.search(done.stderr),
            )
        return done.stdout
