"""Asks the image's own loader whether extensions will find their libraries, symbols and symbol versions.

The loader traces the image's Python with one package's libraries preloaded, and runs none of them. So the
interpreter's symbols resolve as they do on import, and so do those that a package's libraries take from each other.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from imgbuild.audit import tree
from imgbuild.audit.findings import Finding, counted, some, verdict
from imgbuild.audit.policy import matches, policy
from imgbuild.audit.survey import Python, Survey
from imgbuild.checks import Check
from imgbuild.engine.container import Completed

_TRACE = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
# LD_PRELOAD cannot quote a space or a colon.
_LIBRARY = re.compile(r"[^ :]+\.so(\.\d+)*")
_NO_LIBRARY = re.compile(r"^\t(\S+) => not found", re.MULTILINE)
_NO_VERSION = re.compile(r"(\S+): version `([^']+)' not found \(required by (\S+)\)")
_NO_SYMBOL = re.compile(r"^(?:undefined symbol: |symbol )([^\s,]+).*\t\((\S+)\)$", re.MULTILINE)
_REFUSED = re.compile(r"object '(\S+)' from LD_PRELOAD cannot be preloaded \((.*)\)")
_TORCH_SYMBOL = re.compile(r"_Z[A-Z]*(3c10|2at|5torch|6caffe2)|aoti_torch|torch_")
_LOADED_BY_TORCH = "import torch; print(open('/proc/self/maps').read())"
# The kernel allows one variable 128 KiB.
_PRELOAD_LIMIT = 400


class Torch(NamedTuple):
    libraries: list[str]  # that importing it loads
    error: str


def check_linking(survey: Survey) -> Check:
    if not (python := survey.python):
        return Check("linking", "not-run", survey.why_no_python)
    torch = import_torch(python) if survey.find_on_python_path("torch/__init__.py") else Torch([], "")
    findings = [Finding("fail", f"torch: it cannot be imported ({torch.error})")] if torch.error else []
    # Some of torch's libraries are optional, so a fault of theirs counts only if the import fails.
    essential = survey.built | ({"torch"} if torch.error else set())
    if not (packages := _libraries_by_package(survey, survey.built)):
        obstacle = "no extension holds GPU code or links torch or HIP"
    else:
        obstacle = (
            "" if "libc.so.6 =>" in python.run("", _TRACE).stdout else "the image's Python does not use glibc's loader"
        )
    if obstacle:
        return verdict("linking", findings, "") if findings else Check("linking", "not-run", obstacle)
    for package, libraries in packages.items():
        for start in range(0, len(libraries), _PRELOAD_LIMIT):
            batch = libraries[start : start + _PRELOAD_LIMIT]
            problems = list(_trace(survey, python, batch))
            if problems and torch.libraries:
                problems = list(_trace(survey, python, batch, after=torch.libraries))
            findings += [Finding("fail" if package in essential else "warn", f"{package}: {text}") for text in problems]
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


def import_torch(python: Python) -> Torch:
    done = python.run(_LOADED_BY_TORCH)
    mapped = (line.rpartition(" ")[2] for line in done.stdout.splitlines())
    libraries = {path for path in mapped if _LIBRARY.fullmatch(path) and posixpath.basename(path).startswith("lib")}
    last_words = (done.stderr.strip().splitlines() or [f"exit code {done.exit_code}"])[-1]
    return Torch(sorted(libraries), last_words if done.exit_code and not libraries else "")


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
        why = next(rule.why for rule in policy().missing_libraries if matches(missing, rule.names))
        yield f"{some(users) or 'a library that it links'} needs {missing}, which is not found: {why}"
    for library, version, user in _NO_VERSION.findall(output):
        explained.add(user)
        yield f"{user} needs {version}, which {library} lacks: it was built on a newer system than this image"
    undefined = defaultdict(set)
    for symbol, user in _NO_SYMBOL.findall(output):
        undefined[user].add(symbol)
    for user in undefined.keys() & set(libraries) - explained:
        of_torch = any(map(_TORCH_SYMBOL.match, undefined[user]))
        why = "it was built against another torch" if of_torch else "its build left a source or a library out"
        yield f"{user} has undefined symbols: {some(sorted(undefined[user]))}; most likely {why}"
