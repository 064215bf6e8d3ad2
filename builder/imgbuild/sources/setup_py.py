"""What a setup.py says in so many words. It is parsed, never run."""

import ast
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from imgbuild.sources.source_files import SourceFiles


class SetupPy:
    def __init__(self, files: SourceFiles, folder: str) -> None:
        try:
            self._program = ast.parse(files.read_bytes(posixpath.join(folder, "setup.py")) or b"")
        except (SyntaxError, ValueError, RecursionError):
            self._program = ast.parse("")
        statements = (node for node in self._program.body if isinstance(node, ast.Assign))
        self._assigned = {ast.unparse(node.targets[0]): node.value for node in statements}

    @property
    def name(self) -> str | None:
        return next(
            (name for name in map(self._literal, self._arguments("name", "setup")) if isinstance(name, str)), None
        )

    @property
    def requires(self) -> list[str]:
        lists = (node for node in self._arguments("install_requires") if isinstance(node, ast.List | ast.Tuple))
        return [text for node in lists for text in map(self._literal, node.elts) if isinstance(text, str)]

    @property
    def extras(self) -> dict[str, Any]:
        tables = (node for node in self._arguments("extras_require") if isinstance(node, ast.Dict))
        pairs = (pair for table in tables for pair in zip(table.keys, table.values, strict=True))
        found = {str(name): self._literal(value) for key, value in pairs if key and (name := self._literal(key))}
        return {name: value for name, value in found.items() if value is not None}

    @property
    def strings(self) -> set[str]:
        constants = (node.value for node in ast.walk(self._program) if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, str)}

    def needs(self, package: str) -> bool:
        """Whether it imports the package, other than in a `try`."""
        optional = {inner for node in ast.walk(self._program) if isinstance(node, ast.Try) for inner in ast.walk(node)}
        required = [node for node in ast.walk(self._program) if node not in optional]
        modules = [alias.name for node in required if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module or "" for node in required if isinstance(node, ast.ImportFrom) and not node.level]
        return any(module.partition(".")[0] == package for module in modules)

    def _arguments(self, keyword: str, function: str = "") -> Iterator[ast.expr]:
        for call in ast.walk(self._program):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(function):
                yield from (self._written(given.value) for given in call.keywords if given.arg == keyword)

    def _written(self, node: ast.expr) -> ast.expr:
        return self._assigned.get(node.id, node) if isinstance(node, ast.Name) else node

    def _literal(self, node: ast.expr) -> Any:
        with suppress(ValueError, TypeError):
            return ast.literal_eval(self._written(node))
        return None
