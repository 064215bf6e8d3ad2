"""What a failed import tells of the components that are not built yet. The real step runs on this Python."""

import subprocess
import sys

import pytest

from imgbuild.engine.container import Completed
from imgbuild.files import DOCKERFILES
from imgbuild.lock.resolution import Resolution
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from imgbuild.pipeline.imports import read_failure
from support.projects import package
from support.repositories import write_files

HIDDEN = "try:\n    {}\nexcept Exception:\n    pass\nraise RuntimeError('no back end')"


def failure_of(code, folder, module="subject"):
    (folder / "subject.py").write_text(code)
    command = [sys.executable, "-B", "-m", "probes.try_import", module]
    done = subprocess.run(command, cwd=folder, env={"PYTHONPATH": str(DOCKERFILES)}, capture_output=True, text=True)
    exit_code = done.returncode if done.returncode >= 0 else 128 - done.returncode  # as an engine reports it
    return read_failure(Completed(exit_code, done.stdout, done.stderr), ["subject"])


@pytest.mark.parametrize(
    ("code", "points_to_it"),
    [
        ("import flash_attn_2_cuda", True),
        (HIDDEN.format("import flash_attn.ops"), True),
        (HIDDEN.format("import importlib.metadata as m; m.version('flash-attn')"), True),
        ("raise OSError('install flash-attn first')", True),
        ("import transfer_queue", False),
        ("raise ImportError('undefined symbol: x')", False),
    ],
)
def test_an_import_that_may_only_miss_a_sibling(tmp_path, code, points_to_it):
    assert failure_of(code, tmp_path).points_to(select(Definitions(), Choice("verl")), "flash-attn") == points_to_it


@pytest.mark.parametrize(
    ("code", "lacked"),
    [
        ("import transfer_queue.client", {"transfer_queue"}),
        (HIDDEN.format("import kernels_of_a_sibling"), {"kernels_of_a_sibling"}),
        ("import ctypes; ctypes.CDLL('libsibling.so.1')", {"libsibling", "sibling"}),
        ("open('/opt/sibling/table.bin')", {"table"}),
        ("1 / 0", set()),
    ],
)
def test_what_the_siblings_sources_are_searched_for(tmp_path, code, lacked):
    assert failure_of(code, tmp_path).lacked == lacked


def test_a_crash_is_a_failure_and_a_kill_says_nothing(tmp_path):
    crash, kill = (failure_of(f"import os; os.kill(os.getpid(), {signal})", tmp_path) for signal in (15, 9))
    assert (crash.detail, crash.cut_short) == ("subject: the interpreter died with code -15", False)
    assert kill.cut_short


def test_an_import_waits_for_the_built_components_that_it_requires(project):
    project.add("top", package("top", dependencies=["middle", "six"]))
    project.add("middle", requires=["bottom", "top"])
    project.add("bottom")
    project.add("apart")
    project.save()
    resolution = Resolution(select(Definitions(project.folder / "matrix.yaml"), Choice("mine")))
    assert resolution.needs.to_run("top") == {"top", "middle", "bottom"}


def test_a_pattern_imports_each_module_that_it_matches(tmp_path):
    write_files(tmp_path, {"package/__init__.py": "", "package/_C.py": "", "package/_C_new.py": "raise OSError('bad')"})
    assert failure_of("", tmp_path, "package._C*").detail == "package._C_new: OSError: bad"
