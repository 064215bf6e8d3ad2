"""Asks the image's own loader whether extensions will find their libraries, symbols and symbol versions.

The loader traces the image's Python with one package's libraries preloaded, and runs none of them. So the
interpreter's symbols resolve as they do on import, and so do those that a package's libraries take from each other.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

from imgbuild.audit import tree
from imgbuild.audit.findings import Finding, counted, some, verdict
from imgbuild.audit.policy import matches, policy
from imgbuild.audit.survey import Python, Survey
from imgbuild.checks import Check
from imgbuild.engine.containers import Completed

_TRACE = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
# LD_PRELOAD cannot quote a space or a colon.
_LIBRARY = re.compile(r"[^ :]+\.so(\.\d+)*")
_NO_LIBRARY = re.compile(r"^\t(\S+) => not found", re.MULTILINE)
_NO_VERSION = re.compile(r"(\S+): version `([^']+)' not found \(required by (\S+)\)")
_NO_SYMBOL = re.compile(r"^(?:undefined symbol: |symbol )([^\s,]+).*\t\((\S+)\)$", re.MULTILINE)
_REFUSED = re.compile(r"object '(\S+)' from LD_PRELOAD cannot be preloaded \((.*)\)")
_LOADED_BY_TORCH = "import torch; print(open('/proc/self/maps').read())"
# The kernel allows one variable 128 KiB.
_PRELOAD_LIMIT = 400


def check_linking(survey: Survey) -> Check:
    if not (python := survey.python):
        return Check("linking", "not-run", "the image has no working Python")
    ours = survey.built
    if not (packages := _libraries_by_package(survey, ours)):
        return Check("linking", "not-run", "no extension holds GPU code or links torch or HIP")
    if "libc.so.6 =>" not in python.run("", _TRACE).stdout:
        return Check("linking", "not-run", "the image's Python does not use glibc's loader")
    torch_libraries = cache(partial(loaded_by_torch, python))
    findings = []
    for package, libraries in packages.items():
        for start in range(0, len(libraries), _PRELOAD_LIMIT):
            batch = libraries[start : start + _PRELOAD_LIMIT]
            problems = list(_trace(survey, python, batch))
            # Importing torch takes seconds, so what it would have loaded is asked only when something is missing.
            if problems and torch_libraries():
                problems = list(_trace(survey, python, batch, after=torch_libraries()))
            findings += [Finding("fail" if package in ours else "warn", f"{package}: {text}") for text in problems]
    count = counted(sum(map(len, packages.values())), "file")
    return verdict(
        "linking", findings, f"libraries, symbols and versions resolve for {count} of {some(list(packages))}"
    )


def _libraries_by_package(survey: Survey, ours: frozenset[str]) -> dict[str, list[str]]:
    sites = tuple(tree.resolve(survey.snapshot, folder) + "/" for folder in survey.python_path)
    libraries, watched = defaultdict(list), set(ours)
    for path, contents in sorted(survey.snapshot.binaries.items()):
        importable = (path.startswith(sites) and ".whl/" not in path) or survey.owners.get(path) in ours
        if contents.needed is None or contents.damage or not importable or not _LIBRARY.fullmatch(path):
            continue
        package = survey.owners.get(path) or posixpath.dirname(path)
        libraries[package].append(path)
        if contents.targets or any(matches(needed, policy().watched_links) for needed in contents.needed):
            watched.add(package)
    return {package: paths for package, paths in libraries.items() if package in watched}


def loaded_by_torch(python: Python) -> list[str]:
    mapped = (line.rpartition(" ")[2] for line in python.run(_LOADED_BY_TORCH).stdout.splitlines())
    libraries = {path for path in mapped if _LIBRARY.fullmatch(path) and posixpath.basename(path).startswith("lib")}
    return sorted(libraries)


def trace_loading(survey: Survey, python: Python, libraries: Sequence[str]) -> Completed:
    # Extensions are imported after torch, and count on its libraries being loaded already.
    search = filter(None, (survey.find_on_python_path("torch/lib"), survey.variables.get("LD_LIBRARY_PATH")))
    return python.run("", _TRACE | {"LD_PRELOAD": ":".join(libraries), "LD_LIBRARY_PATH": ":".join(search)})


def _trace(survey: Survey, python: Python, libraries: Sequence[str], after: Sequence[str] = ()) -> Iterator[str]:
    traced = trace_loading(survey, python, [*after, *libraries])
    output = f"{traced.stdout}\n{traced.stderr}"
    if traced.exit_code:
        yield f"the loader stops with exit code {traced.exit_code}: {traced.stderr.strip()[-300:]}"
    for path, reason in _REFUSED.findall(output):
        yield f"{path} cannot be loaded: {reason}"
    # When a library or a version is missing, all its symbols are too, so they are not listed.
    explained = set()
    for missing in set(_NO_LIBRARY.findall(output)):
        users = [path for path in libraries if missing in (survey.snapshot.binaries[path].needed or ())]
        explained.update(users)
        yield f"{some(users) or 'a library that it links'} needs {missing}, which is not found"
    for library, version, user in _NO_VERSION.findall(output):
        explained.add(user)
        yield f"{user} needs {version}, which {library} lacks"
    undefined = defaultdict(set)
    for symbol, user in _NO_SYMBOL.findall(output):
        undefined[user].add(symbol)
    for user in undefined.keys() & set(libraries) - explained:
        yield f"{user} has undefined symbols: {some(sorted(undefined[user]))}"
