"""Under `run --edit`, every Python of the container imports this at its start.

A module that differs in the checkout is read from there. It keeps its installed __file__, so that it still finds the
extensions and generated files beside it. Any other is imported as installed, with its patches and its bytecode.
A mount over the package would hide those, and compiling a large package anew takes seconds at each start.
"""

import hashlib
import json
import linecache
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any


class _FromCheckout(SourceFileLoader):
    def __init__(self, name: str, installed: str, shown: str, content: bytes) -> None:
        super().__init__(name, installed)
        self._shown, self._content = shown, content

    def get_source(self, fullname: str) -> str:
        return decode_source(self._content)

    def get_code(self, fullname: str) -> CodeType:
        # inspect looks a class up by its module's __file__. An entry without a time is never refreshed.
        linecache.cache[self.path] = (len(self._content), None, self.get_source(fullname).splitlines(True), self.path)
        return compile(self._content, self._shown, "exec", dont_inherit=True)


class _Finder:
    def __init__(self, edits: list[dict[str, Any]]) -> None:
        self._edits = edits

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        edits = (edit for edit in self._edits if name.partition(".")[0] in edit["packages"])
        return next(filter(None, (_find(name, edit) for edit in edits)), None)


def _find(name: str, edit: dict[str, Any]) -> ModuleSpec | None:
    stem, ignored = name.replace(".", "/"), tuple(edit["ignored"])
    files = (f"{stem}/__init__.py", f"{stem}.py")
    found = ((file, _read(f"{edit['checkout']}/{file}")) for file in files if not f"{file}/".startswith(ignored))
    file, content = next((pair for pair in found if pair[1] is not None), ("", None))
    if content is not None and hashlib.sha256(content).hexdigest()[:16] != edit["unchanged"].get(file):
        installed = f"{edit['installed']}/{file}"
        # Some code finds its configs by a function's file, so that is the installed one if a mount has made it equal.
        shown = installed if _read(installed) == content else f"{edit['checkout']}/{file}"
        spec = spec_from_file_location(name, installed, loader=_FromCheckout(name, installed, shown, content))
    else:
        spec = _module_in(edit["installed"], name)
        is_deleted = content is None and any(file in edit["in_source"] for file in files)
        if is_deleted or (not spec and _module_in(edit["checkout"], name)):  # the latter is left from a build
            raise ModuleNotFoundError(f"No module named '{name}': the checkout of {edit['name']} lacks it", name=name)
    if spec and spec.submodule_search_locations:  # so that code which lists a package's modules finds the new ones
        spec.submodule_search_locations.append(f"{edit['checkout']}/{stem}")
    return spec


def _module_in(root: str, name: str) -> ModuleSpec | None:
    """A namespace is none, since it may have parts elsewhere."""
    spec = PathFinder.find_spec(name, ["/".join([root, *name.split(".")[:-1]])])
    return spec if spec and spec.loader else None


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib would add to the start of every Python)
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


sys.meta_path.insert(0, _Finder(json.loads(_read(__file__.removesuffix(".py") + ".json") or b"[]")))
