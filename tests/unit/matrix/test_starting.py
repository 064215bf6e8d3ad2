"""A team's first steps: init, the default stack, show, and a `docker build` line typed from habit."""

import json
import re
import shlex
from pathlib import Path
from string import Template

import jsonschema
import pytest
from ruamel.yaml import YAML

from imgbuild.files import SHIPPED_MATRIX
from imgbuild.matrix.definitions import Definitions
from support.matrices import in_process, lock_with_stand_ins, planned, refusal, write

SHIPPED_STACKS = list(Definitions(SHIPPED_MATRIX).names("stacks"))


def shown(*args):
    return in_process("show", "--json", *args).json["settings"]


@pytest.mark.parametrize("parent", SHIPPED_STACKS)
def test_a_first_matrix_plans_as_it_is_and_with_every_hint_taken(parent):
    in_process("init", "team", "--extends", parent)
    assert (planned()["stack"], planned()["pins"]) == ("team", planned(parent)["pins"])
    text = re.sub(r"(?m)^    # ", "    ", Path("matrix.yaml").read_text())
    for name in ("team.Dockerfile", "my_check.py"):
        write("", name)
    write(text)
    assert ("variable", "NCCL_DEBUG", "WARN") in [(one["kind"], one["name"], one["value"]) for one in shown()]
    [schema] = re.findall(r"\$schema=(.*)", text)
    jsonschema.validate(YAML(typ="base").load(text) | {"schema": 1}, json.loads(Path(schema).read_text()))


@pytest.mark.parametrize(
    ("words", "stack", "parent"),
    [
        ([], "mine", "verl"),
        (["My_Team"], "my-team", "verl"),
        (["starter"], "starter", "starter"),
        (["null"], "null", "verl"),
    ],
)
def test_init_chooses_the_names_that_it_is_not_given(words, stack, parent):
    assert in_process("init", *words, "--json").json == {
        "schema": 1,
        "matrix": "matrix.yaml",
        "stack": stack,
        "extends": parent,
    }
    assert planned()["stack"] == stack


@pytest.mark.parametrize("name", ["matrix.yaml", "matrix.schema.json"])
def test_init_overwrites_nothing(name):
    write("mine", name)
    assert refusal("init")["place"] == name
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "mine"}


def test_init_can_be_repeated_once_the_matrix_is_gone():
    in_process("init")
    Path("matrix.yaml").unlink()
    in_process("init", "again")
    assert planned()["stack"] == "again"


@pytest.mark.parametrize(("words", "hint"), [(["a b"], "lower-case letters"), (["--extends=vrel"], "'verl'")])
def test_init_writes_nothing_after_a_mistake(words, hint):
    assert hint in refusal("init", *words)["message"]
    assert not list(Path().iterdir())


def test_the_default_is_verl_unless_the_matrix_names_another():
    stacks = "stacks: {my-team: {extends: starter}}\n"
    write(f"schema: 1\n{stacks}")
    assert planned()["stack"] == "verl"
    write(f"schema: 1\ndefault: My_Team\n{stacks}")
    assert (planned()["stack"], planned("verl")["stack"]) == ("my-team", "verl")
    assert in_process("list", "--json").json["default"] == "my-team"
    write(f"schema: 1\ndefault: my-taem\n{stacks}")
    error = refusal("plan")
    assert (error["place"], "'my-team'" in error["remedy"]) == ("matrix.yaml:2", True)


def test_show_gives_the_line_whose_value_counts():
    write("""
        schema: 1
        stacks:
          below:
            extends: verl
            env: {TEAM: old, KEPT: "1"}
            pip: [rich]
          mine:
            extends: below
            pins: {vllm: main, cupy-rocm: null}
            env: {TEAM: new, MIOPEN_DEBUG_CONV_DIRECT: "1"}
            launch_env: {WANDB_API_KEY: hunter2, GONE: null}
            components:
              vllm:
                patches: [{edit: setup.py, find: a, replace: b}]
            probes: {own: {module: matmul, gpus: 2}}
    """)
    settings = shown("mine", "--set=aiter=v1", "--arch=gfx950")
    own = {(one["name"], one["value"].split(" from ")[0], one["place"]) for one in settings if "/" not in one["place"]}
    assert own == {
        ("name", "mine < below < verl", "matrix.yaml:7"),
        ("archs", "gfx950", "--arch"),
        ("aiter", "v1", "--set aiter"),
        ("vllm", "main", "matrix.yaml:9"),
        ("vllm", "edit setup.py", "matrix.yaml:14"),
        ("rich", "pip of mine", "matrix.yaml:6"),
        ("KEPT", "1", "matrix.yaml:5"),
        ("TEAM", "new", "matrix.yaml:10"),
        ("MIOPEN_DEBUG_CONV_DIRECT", "1", "matrix.yaml:10"),
        ("GONE", "unset (at launch)", "matrix.yaml:11"),
        ("WANDB_API_KEY", "*** (at launch)", "matrix.yaml:11"),
        ("own", "matmul (GPUs: 2)", "matrix.yaml:15"),
    }
    assert "cupy-rocm" not in {one["name"] for one in settings}
    assert re.search(r"^TEAM +new +matrix.yaml:10$", in_process("show", "mine").stdout, re.M)


@pytest.mark.parametrize("stack", SHIPPED_STACKS)
def test_each_place_that_show_gives_holds_its_setting(stack):
    pins = planned(stack)["pins"]
    for one in shown(stack):
        file, _, number = one["place"].rpartition(":")
        line = Template(Path(file).read_text().splitlines()[int(number) - 1]).safe_substitute(pins)
        line = line.lower().replace("_", "-")
        words = [one["name"], *re.split(r"[ ,]+", one["value"])]
        assert any(word.lower().replace("_", "-") in line for word in words if word), one


def test_show_gives_packages_with_the_toolchains_pins_filled_in():
    assert "python3.14-dev" in {one["name"] for one in shown("starter")}


def test_show_gives_the_commit_at_which_a_branch_is_locked():
    lock = lock_with_stand_ins(write("schema: 1\nstacks: {mine: {extends: verl, pins: {vllm: main}}}"))
    [vllm] = [one["value"] for one in shown("mine") if (one["kind"], one["name"]) == ("pin", "vllm")]
    assert re.fullmatch(r"main \((\w{40})\) from https://.*", vllm)[1] in lock.read_text()


DOCKERS = "-f docker/rocm/Dockerfile.rocm --build-arg GPU_ARCH=gfx942 --build-arg MAX_JOBS=64 -t verl-rocm:mi300 ."
OURS = "imgbuild build verl --arch gfx942 --max-jobs 64 --tag verl-rocm:mi300"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((f"{start} {DOCKERS}", OURS) for start in ("", "build", "docker build", "buildx build --no-cache")),
        ("build -t mine .", "imgbuild build verl --tag mine"),
        (
            "build --file=Dockerfile --build-arg 'GPU_ARCH=gfx942;gfx950' --build-arg VLLM_TAG=main --build-arg X=1",
            "imgbuild build verl --arch 'gfx942;gfx950' --set vllm=main",
        ),
    ],
)
def test_a_docker_line_is_answered_with_the_command_that_does_its_job(typed, meant):
    for name in ("Dockerfile", "docker/rocm/Dockerfile.rocm"):
        write("FROM ubuntu:22.04\n", name)
    assert f"\n  {meant}\n" in refusal(*shlex.split(typed))["remedy"]
    assert planned(*shlex.split(meant.partition(" --tag")[0])[2:])["stack"] == "verl"


@pytest.mark.parametrize("typed", ["build absent --report-dir .", "build -f Dockerfile.yaml", "audit ./absent"])
def test_another_mistake_is_not_taken_for_a_docker_line(typed):
    assert "takes no Dockerfile" not in refusal(*typed.split())["message"]
