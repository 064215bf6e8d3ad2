"""Stand-in wheels and archives, and a package index for `support.web` to serve. The same input makes the same bytes."""

import hashlib
import io
import tarfile
import zipfile
from collections import defaultdict
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from support.repositories import write_files


def wheel(filename, requires=(), files=None, python=None):
    """By default it holds one empty package."""
    name, version, *_ = filename.split("-")
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    headers += [f"Requires-Dist: {text}" for text in requires] + ([f"Requires-Python: {python}"] if python else [])
    info, tag = f"{name}-{version}.dist-info", "-".join(filename.removesuffix(".whl").split("-")[-3:])
    members = {
        **({f"{name}/__init__.py": ""} if files is None else files),
        f"{info}/METADATA": "\n".join(headers) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*members, f"{info}/RECORD"))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as zipped:
        for path, text in members.items():
            zipped.writestr(zipfile.ZipInfo(path), text)
    return content.getvalue()


def archive(files):
    """A tar archive whose files are all executable. Readers tell compression by content, so any name fits it."""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as tar:
        for path, text in files.items():
            data = text if isinstance(text, bytes) else text.encode()
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(data), 0o755
            tar.addfile(member, io.BytesIO(data))
    return content.getvalue()


class Index:
    def __init__(self, web, path="simple"):
        self.url = f"{web.url}/{path}"
        self._web, self._path = web, path
        self._links = defaultdict(list)

    def add(self, name, version="1.0", requires=(), *, files=None, tag="py3-none-any", python=None, day="2020-01-01"):
        """Returns the wheel's sha256. With `day=None` the index publishes no date for it."""
        filename = f"{name.replace('-', '_')}-{version}-{tag}.whl"
        return self.add_file(name, filename, wheel(filename, requires, files, python), day=day)

    def add_file(self, name, filename, content, day="2020-01-01"):
        sha256, name = hashlib.sha256(content).hexdigest(), canonicalize_name(name)
        date = f' data-upload-time="{day}T12:00:00Z"' if day else ""
        self._links[name].append(f'<a href="{quote(filename)}#sha256={sha256}"{date}>{filename}</a>')
        write_files(self._web.root / self._path / name, {filename: content, "index.html": "\n".join(self._links[name])})
        return sha256

    def pass_on(self, names, other_index):
        """These packages are the real ones: a request for them is redirected."""
        for name in names:
            self._links[name] = []
            self._web.redirects[f"/{self._path}/{name}/"] = f"{other_index.rstrip('/')}/{name}/"

    def satisfy(self, requirements):
        """Adds an empty package, of a version that fits, for each name that the index lacks."""
        limits = defaultdict(SpecifierSet)
        for requirement in map(Requirement, requirements):
            limits[canonicalize_name(requirement.name)] &= requirement.specifier
        for name in sorted(limits.keys() - self._links.keys()):
            named = sorted(limit.version.removesuffix(".*") for limit in limits[name])
            self.add(name, next(iter(limits[name].filter([*named, "1.0", "999", "0.0.1"]))))
