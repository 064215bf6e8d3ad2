"""Writes an image, or its tests, as one file that appears whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from imgbuild.engine.engine import Engine
from imgbuild.engine.opened import EngineImage, ImageFile, open_image
from imgbuild.errors import UsageError
from imgbuild.release.image_files import OnBytes, require_tools, write_sif, write_sqsh
from imgbuild.release.tests_file import write_tests
from imgbuild.reports.releases import ExportReport

# Shows a task for as long as it lasts. It is given a title, and about how many bytes there are.
Meter = Callable[[str, int], AbstractContextManager[OnBytes]]

_WRITERS = {"sif": write_sif, "sqsh": write_sqsh}


def export_file(engine: Engine, name: str, form: str, file: Path, archs: tuple[str, ...], meter: Meter) -> ExportReport:
    if file.exists() and not file.is_file():
        raise UsageError("is not a regular file", place=str(file), remedy=f"Name the file to write, such as x.{form}.")
    if form in _WRITERS:
        require_tools(form)
    image = open_image(engine, name)
    if isinstance(image, ImageFile) and (form in _WRITERS or (file.exists() and file.samefile(name))):
        raise UsageError("is an exported file already", place=name, remedy="Name the engine's image, and another file.")
    with _drafted(file) as draft:
        if form in _WRITERS and isinstance(image, EngineImage):
            with meter(f"writing {file}", engine.images.unpacked_size(image.info)) as on_progress:
                _WRITERS[form](image, draft, on_progress)
        else:
            write_tests(image, draft, archs)
    return ExportReport(file=str(file), format=form, size=file.stat().st_size, image_id=image.info.id)


@contextmanager
def _drafted(file: Path) -> Iterator[Path]:
    """The draft has a folder of its own, on the same disk."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".imgbuild-", dir=file.parent) as folder:
        yield (draft := Path(folder, "draft"))
        with draft.open("rb") as stream:
            os.fsync(stream.fileno())
        draft.replace(file)
