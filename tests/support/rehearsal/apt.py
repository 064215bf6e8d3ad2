"""Stand-in apt packages, and repositories of them."""

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import cached_property
from pathlib import Path

from imgbuild.files import write_atomically
from support.repositories import write_files


@dataclass
class Deb:
    name: str
    version: str = "1.0"
    depends: str = ""
    files: dict = field(default_factory=dict)  # a path without its first slash -> content; `#!` makes it executable
    links: dict = field(default_factory=dict)
    tree: Path | None = field(default=None, repr=False)  # a folder that holds more files, and is written to

    def build(self, folder):
        """Returns its paragraph of the package list."""
        control = f"Package: {self.name}\nVersion: {self.version}\nArchitecture: amd64\nMaintainer: test\n"
        control += f"Depends: {self.depends}\n" * bool(self.depends) + "Description: a stand-in\n"
        deb = folder / f"{self.name}.deb"
        with tempfile.TemporaryDirectory() as scratch:
            root = self.tree or Path(scratch, "root")
            write_files(root, {"DEBIAN/control": control, **self.files})
            for path, content in self.files.items():
                (root / path).chmod(0o755 if str(content).startswith("#!") else 0o644)
            for path, target in self.links.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).symlink_to(target)
            _run("dpkg-deb", "--build", "--root-owner-group", "-Znone", root, deb)
        content = deb.read_bytes()
        return f"{control}Filename: {deb.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"


RDMA_DEBS = [Deb(name) for name in ("ibverbs-providers", "libibverbs1", "librdmacm1")]


class Signer:
    """Its key outlives the test run, as do the stored toolchains that trust it."""

    def __init__(self, home):
        home.mkdir(mode=0o700)
        self._home = home

    def public_key(self, *, armoured=True):
        return self._gpg("--export", *["--armor"] * armoured, self._user)

    def clear_signed(self, text):
        return self._gpg("--clearsign", "--local-user", self._user, stdin=text.encode())

    @cached_property
    def _user(self):
        kept = Path(tempfile.gettempdir(), f"imgbuild-stand-in-key-{os.getuid()}.asc")
        if kept.exists():
            self._gpg("--import", kept)
        else:
            self._gpg("--passphrase=", "--quick-generate-key", "stand-in", "ed25519", "sign", "never")
            write_atomically(kept, self._gpg("--export-secret-keys", "--armor").decode())
        return "stand-in"

    def _gpg(self, *args, stdin=None):
        try:
            return _run("gpg", "--homedir", self._home, "--batch", *args, stdin=stdin)
        finally:
            _run("gpgconf", "--homedir", self._home, "--kill", "gpg-agent")


def write_repository(folder, suite, debs, *, origin, signer=None):
    folder.mkdir(parents=True, exist_ok=True)
    listing = "\n".join(deb.build(folder) for deb in debs)
    release = (
        f"Origin: {origin}\nSuite: {suite}\nCodename: {suite}\nDate: {formatdate(usegmt=True)}\n"
        "Architectures: amd64\nComponents: main\n"
        f"SHA256:\n {hashlib.sha256(listing.encode()).hexdigest()} {len(listing)} main/binary-amd64/Packages\n"
    )
    signed = {"InRelease": signer.clear_signed(release)} if signer else {}
    write_files(folder / "dists" / suite, {"main/binary-amd64/Packages": listing, "Release": release, **signed})


def _run(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout
