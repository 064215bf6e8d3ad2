"""Jinja, as the Dockerfile's templates and the rules of `check` use it."""

from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError

import jinja2
from jinja2.bccache import Bucket
from jinja2.sandbox import SandboxedEnvironment

from imgbuild import __version__
from imgbuild.files import cache_dir


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling takes a fifth of a `render`. A cache that cannot be used only makes that slower."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


def sandbox(loader: jinja2.BaseLoader) -> SandboxedEnvironment:
    # Jinja itself notices a changed template or Python, but not a changed compiler or changed options.
    compiled = cache_dir() / "templates" / f"{__version__}-{jinja2.__version__}"
    return SandboxedEnvironment(
        loader=loader,
        bytecode_cache=_CompiledTemplates(str(compiled)),
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
