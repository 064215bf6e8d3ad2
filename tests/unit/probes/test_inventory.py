"""The imports check, on a package whose modules are named as vLLM names its extensions."""

import json
import subprocess
import sys

import pytest

from imgbuild.matrix.definitions import shipped_components
from probes import inventory
from support.repositories import write_files

UP_TO_0_21 = ["_C", "_moe_C", "_rocm_C"]
FROM_0_24 = ["_C", "_C_stable_libtorch", "_moe_C_stable_libtorch", "_rocm_C"]


def failures(folder, modules, broken=None):
    files = {f"vllm/{name}.py": "raise ImportError('undefined symbol')" * (name == broken) for name in modules}
    write_files(folder, {"vllm/__init__.py": "", "torch.py": "", **files})
    command = [sys.executable, "-P", inventory.__file__, ",".join(shipped_components()["vllm"]["imports"])]
    done = subprocess.run(command, env={"PYTHONPATH": str(folder)}, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("modules", [UP_TO_0_21, [*UP_TO_0_21, "_C_stable_libtorch"], FROM_0_24])
def test_vllms_imports_fit_each_naming_of_its_extensions(tmp_path, modules):
    assert failures(tmp_path, modules) == []


@pytest.mark.parametrize("broken", FROM_0_24)
def test_every_module_that_matches_is_imported(tmp_path, broken):
    assert failures(tmp_path, FROM_0_24, broken) == [f"vllm.{broken}: ImportError: undefined symbol"]


def test_a_pattern_that_matches_nothing_fails(tmp_path):
    [failure] = failures(tmp_path, ["_C", "_rocm_C"])
    assert failure.startswith("vllm._moe_C*: ModuleNotFoundError")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import atexit, os; atexit.register(os.abort)", ["bad: the interpreter died with code -6"]),
        ("import atexit, os, torch; atexit.register(lambda: os.getpid() == torch.PID or os.abort())", []),
    ],
    ids=["always", "only in a fork"],
)
def test_a_crash_at_exit_fails_the_import(tmp_path, code, expected):
    write_files(tmp_path, {"bad.py": code, "torch.py": "import os; PID = os.getpid()"})
    command = [sys.executable, "-P", inventory.__file__, "bad"]
    done = subprocess.run(command, env={"PYTHONPATH": str(tmp_path)}, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout.splitlines()[-1]) == expected
