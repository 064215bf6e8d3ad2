"""Every host that a stack downloads from, as folders of one loopback server, and imgbuild pointed at them."""

import json
from pathlib import Path
from urllib.parse import unquote, urlsplit

from imgbuild.matrix.requirements import specifier
from imgbuild.network.site import Site
from imgbuild.sources.uv import index_url
from support.cli import imgbuild
from support.packages import Index, wheel
from support.rehearsal.apt import Signer, write_repository
from support.repositories import Repository, write_files

SOURCES = Path(__file__).with_name("sources")
# What builds run. Every other package on the index is a stand-in.
_REAL_PACKAGES = ("cmake", "ninja", "packaging", "setuptools", "uv", "wheel")


def source_tree(name):
    """The files of sources/NAME, with the module that its build imports."""
    files = sorted(path for path in (SOURCES / name).rglob("*") if path.is_file() and path.suffix != ".pyc")
    tree = {str(path.relative_to(SOURCES / name)): path.read_bytes() for path in files}
    return {**tree, "stand_in.py": (SOURCES / "stand_in.py").read_bytes()}


class Upstream:
    """Each method takes the real URL. Fill in `pins`, then call it with a command."""

    def __init__(self, web, folder):
        self.web, self.folder = web, folder
        self.index = Index(web)
        self.index.pass_on(_REAL_PACKAGES, index_url(Site()))
        self.mirrors = {"https://": f"{web.url}/"}
        self.pins = {}  # in place of the shipped ones: the base, and commits, which no stand-in can have
        self.components = {}  # changes to the shipped ones
        self.env = {}
        self.signer = Signer(folder / "gnupg")

    def file(self, url, content):
        write_files(self.web.root, {self._path(url): content})

    def wheel(self, url, requires=(), files=None):
        self.file(url, wheel(self._path(url).rsplit("/", 1)[-1], requires, files))

    def index_at(self, url):
        return Index(self.web, self._path(url))

    def apt(self, url, suite, debs, *, key=None, origin="stand-in", armoured=True):
        """Signed, if `key` says where its key lies."""
        signer = self.signer if key else None
        write_repository(self.web.root / self._path(url), suite, debs, origin=origin, signer=signer)
        if key:
            self.file(key, self.signer.public_key(armoured=armoured))

    def repository(self, url):
        return Repository(self.web, self._path(url).removesuffix(".git"))

    def submodule(self, url, files, submodules=None):
        """For `Repository.commit`. Its branch has moved on, so a build that follows the branch finds other files."""
        repository = self.repository(url)
        commit = repository.commit(files, submodules)
        repository.commit(dict.fromkeys(files, "from a later commit"))
        return url, commit

    def satisfy(self, cell, more=()):
        """Puts on the index whatever the stack's own files ask for, and `more`."""
        wanted = [*more, *cell.stack.pip]
        wanted += [name + specifier(override.version) for name, override in cell.gathered("overrides").items()]
        for name, component in cell.everything.items():
            wanted += [*component.requires, *component.build.requires]
            if name in cell.components and not component.is_built:
                wanted.append(cell.distribution(name) + specifier(cell.pins[name]))
        self.index.satisfy(wanted)

    def __call__(self, command, stack, *args, components=None, folder="project", **options):
        """`components` changes shipped ones for this run alone."""
        changed = {"extends": stack, "pins": self.pins, "components": self.components | (components or {})}
        write_files(self.folder / folder, {"matrix.yaml": json.dumps({"schema": 1, "stacks": {stack: changed}})})
        mirrors = " ".join(f"{old}={new}" for old, new in self.mirrors.items())
        site = {"IMGBUILD_MIRRORS": mirrors, "IMGBUILD_INDEX_URL": self.index.url, **self.env}
        return imgbuild(command, stack, "--json", *args, cwd=self.folder / folder, env=site, **options)

    def _path(self, url):
        address = urlsplit(url)
        if address.scheme == "http":
            self.mirrors[f"http://{address.netloc}/"] = f"{self.web.url}/{address.netloc}/"
        return unquote(address.netloc + address.path).rstrip("/")
