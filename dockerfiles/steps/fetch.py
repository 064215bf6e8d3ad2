"""Fetches a git commit, a file or a package's file into a folder."""

import argparse
import base64
import hashlib
import html
import http.client
import netrc
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from common import mirrored, output_of, run
from exclude import exclude
from large_files import fetch_large_files

ATTEMPTS = 4
TRANSIENT = {408, 429, 500, 502, 503, 504}


def git_with_retries(*args: str, cwd: Path) -> None:
    for attempt in range(ATTEMPTS):
        time.sleep(attempt)
        if subprocess.run(["git", *args], cwd=cwd).returncode == 0:
            return
    sys.exit(f"git {args[0]} failed {ATTEMPTS} times")


def fetch_commit(ref: str, repository: Path, depth: int = 1) -> str:
    """Returns a name for the commit. Only an unlocked ref needs the history, to be found and described."""
    if re.fullmatch(r"[0-9a-f]{40}", ref):
        git_with_retries("fetch", "--quiet", f"--depth={depth}", "origin", ref, cwd=repository)
        return ref
    refspecs = ["+refs/heads/*:refs/remotes/origin/*"]
    if number := re.fullmatch(r"pr/(\d+)", ref):
        refspecs.append(f"+refs/pull/{number[1]}/head:refs/remotes/origin/{ref}")
    git_with_retries("fetch", "--quiet", "--tags", "--filter=blob:none", "origin", *refspecs, cwd=repository)
    return f"origin/{ref}" if output_of("git", "for-each-ref", f"refs/remotes/origin/{ref}", cwd=repository) else ref


def fetch_git(args: argparse.Namespace) -> None:
    run("git", "init", "--quiet", "--initial-branch=main", cwd=args.to)
    run("git", "remote", "add", "origin", args.source, cwd=args.to)
    run("git", "checkout", "--quiet", "--detach", fetch_commit(args.ref, args.to), cwd=args.to)
    if args.all_submodules or args.submodule:
        update = ("submodule", "update", "--quiet", "--init", "--recursive", "--force", "--depth=1", "--jobs=4")
        git_with_retries(*update, "--", *args.submodule, cwd=args.to)


def authorised(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    userinfo, _, host = parts.netloc.rpartition("@")
    # Some CDNs refuse urllib's own agent.
    request = urllib.request.Request(
        parts._replace(netloc=host, fragment="").geturl(), headers={"User-Agent": "imgbuild"}
    )
    login = unquote(userinfo)
    if not login and "NETRC" in os.environ:
        user, _, password = netrc.netrc(os.environ["NETRC"]).hosts.get(parts.hostname or "", ("", "", ""))
        login = f"{user}:{password}" if password else ""
    if login:
        # Unredirected, so that a redirect to another host does not get it.
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    return request


def download(url: str, path: Path) -> str:
    """Returns the sha256."""
    request = authorised(url)
    for attempt in range(ATTEMPTS):
        time.sleep(attempt)
        try:
            with urllib.request.urlopen(request, timeout=60) as response, path.open("wb") as file:
                checksum = hashlib.sha256()
                while chunk := response.read(1 << 20):
                    checksum.update(chunk)
                    file.write(chunk)
                if response.length:
                    raise ConnectionResetError("connection closed before the end of the file")
                return checksum.hexdigest()
        except (OSError, http.client.HTTPException) as error:
            problem = error
            if isinstance(error, urllib.error.HTTPError) and error.code not in TRANSIENT:
                break
    sys.exit(f"cannot download {request.full_url}: {problem}")


def index_url(args: argparse.Namespace) -> str:
    if args.index:
        return mirrored(args.index)
    default = "uv pip compile - --offline --quiet --no-header --emit-index-url -o /dev/stdout"
    return os.environ.get("UV_DEFAULT_INDEX") or output_of(*default.split()).split()[1]


def find_on_index(args: argparse.Namespace, scratch: Path) -> str:
    page = f"{index_url(args).rstrip('/')}/{re.sub(r'[-_.]+', '-', args.source).lower()}/"
    download(page, scratch / "page")
    for link in re.findall(r"""href=["']([^"']+)""", (scratch / "page").read_text()):
        if filename_of(link := html.unescape(link)) == args.filename:
            # A relative link lies on the mirror already.
            return mirrored(link) if "://" in link else str(urljoin(page, link))
    sys.exit(f"the index no longer lists {args.filename}")


def filename_of(url: str) -> str:
    return unquote(urlsplit(url).path.rsplit("/", 1)[-1])


def fetch_file(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.kind == "index" and not args.filename:
            only = f"--no-binary={args.source}" if args.sdist else "--only-binary=:all:"
            pip = (sys.executable, "-m", "pip", "download", "--no-deps", "--no-build-isolation", "--dest", scratch)
            run(*pip, only, args.source + args.specifier, env={"PIP_INDEX_URL": index_url(args)})
            [path] = scratch.iterdir()
        else:
            url = find_on_index(args, scratch) if args.kind == "index" else mirrored(args.source)
            path = scratch / Path(filename_of(url)).name
            sha256 = download(url, path)
            if args.sha256 not in (None, sha256):
                sys.exit(f"checksum mismatch for {path.name}: the lock has sha256 {args.sha256}, the file {sha256}")
        if args.unpack:
            unpack(path, scratch / "unpacked", args.to)
        else:
            shutil.move(path, args.to / path.name)


def unpack(archive: Path, scratch: Path, folder: Path) -> None:
    """Drops the archive's own top folder."""
    with tarfile.open(archive) as tar:
        tar.extractall(scratch, filter="data")
    entries = list(scratch.iterdir())
    for entry in entries[0].iterdir() if len(entries) == 1 and entries[0].is_dir() else entries:
        shutil.move(entry, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["git", "url", "index"])
    parser.add_argument("source")
    parser.add_argument("ref", nargs="?")
    parser.add_argument("--to", type=Path, required=True)
    for repeated in ("--submodule", "--exclude"):
        parser.add_argument(repeated, action="append", default=[])
    for option in ("--sha256", "--filename", "--index", "--specifier"):
        parser.add_argument(option)
    for flag in ("--all-submodules", "--sdist", "--unpack"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    args.to.mkdir(parents=True, exist_ok=True)
    (fetch_git if args.kind == "git" else fetch_file)(args)
    if args.exclude:
        exclude(args.to, args.exclude)
    if args.kind == "git":
        fetch_large_files(args.to)


if __name__ == "__main__":
    main()
