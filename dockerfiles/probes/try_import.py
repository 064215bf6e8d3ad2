"""try_import.py MODULE...: imports them as the smoke test does, and says what was looked for in vain.

Each note is a line of `IMPORT-NOTE KIND TEXT`, written at once, because a bad extension may abort.
"""

import contextlib
import importlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .inventory import matching


def note(kind: str, text: str) -> None:
    os.write(1, f"\nIMPORT-NOTE {kind} {' '.join(text.split())[:1000]}\n".encode(errors="replace"))


class LastResort:
    """Python asks it only for what no other finder has, even where the caller hides the error."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name.partition(".")[0] not in sys.stdlib_module_names:
            note("sought", name)

    def find_distributions(self, context: Any = None) -> tuple[()]:
        if name := getattr(context, "name", None):
            note("sought", name)
        return ()


def lacked_by(error: BaseException) -> Iterator[str]:
    """The modules, libraries and files whose absence the error or its causes tell of."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            yield cause.name.rpartition(".")[2]
        if isinstance(cause, FileNotFoundError) and cause.filename:
            yield Path(os.fsdecode(cause.filename)).stem
        for library in re.findall(r"([\w+-]+)\.so[.\d]*: cannot open shared object", str(cause)):
            yield from (library, library.removeprefix("lib"))
        cause = cause.__cause__ or cause.__context__


def main() -> None:
    # Extensions find torch's libraries only once torch is loaded.
    with contextlib.suppress(Exception):
        importlib.import_module("torch")
    sys.meta_path.append(LastResort())
    for pattern in sys.argv[1:]:
        module = pattern  # to blame, if nothing matches
        try:
            for module in matching(pattern):
                importlib.import_module(module)
        except BaseException as error:
            note("error", f"{module}: {type(error).__name__}: {error}")
            for name in lacked_by(error):
                note("lacked", name)
            traceback.print_exc()
            os._exit(1)
    os._exit(0)  # without waiting for threads that an import started


if __name__ == "__main__":
    main()
