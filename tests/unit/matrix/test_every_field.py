"""Odd shapes and awkward text, in each field of a matrix that uses them all."""

import os
import re
import shlex
from pathlib import Path

import pytest

from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import UsageError
from support.matrices import AWKWARD, EVERY_FIELD, as_read, in_process, paths, plan_of, refusal, replaced, value_at

TREE = read_yaml(EVERY_FIELD)
TEXTS = [path for path in paths(TREE) if isinstance(value_at(TREE, path), str)]
FREE_TEXT = {"about", "env", "launch_env", "script", "find", "replace", "reason", "args", "downloads", "family"}
FREE_TEXT |= {"dispatch", "each", "has"}
SOURCE_PATHS = {"submodules", "version_file", "folder", "edit", "requirement_files", "exclude", "callers"}
MAY_HOLD_SPACES = {"conda"}  # a match spec, such as "pytorch ==2.9.1 cpu*"
GOLDEN = EVERY_FIELD.with_name("Dockerfile.golden")


def test_the_rendered_dockerfile(every_field):
    """After a deliberate change to a template, run this with UPDATE_GOLDEN=1 and read the diff."""
    in_process("render", "mine", "-o", "out")
    rendered = re.sub(
        r"TOOLS_DIGEST=\w+", "TOOLS_DIGEST=...", Path("out/Dockerfile").read_text()
    )  # any step may move it
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(rendered)
    assert rendered == GOLDEN.read_text()


def outcome(path, value):
    try:
        return plan_of(replaced(TREE, path, value))
    except UsageError as error:
        return error


def thoroughly(values):
    return [pytest.param(value, marks=pytest.mark.extended, id=repr(value)[:20]) for value in values]


@pytest.mark.parametrize(
    "shape", [None, [["x"]], *thoroughly(["", "x", "inf", "~no-such-user/x", "x" * 5000, [], [None], {}, {"x": "y"}])]
)
def test_an_odd_shape_is_planned_or_refused_with_a_place(shape):
    value = as_read(shape)
    for path in set(paths(TREE)) - {("stacks",)}:
        result = outcome(path, value)
        assert not isinstance(result, UsageError) or re.search(r"\.yaml:\d+$", result.place), path


def instructions_of(dockerfile):
    """The keywords, and the text with one instruction on each line and no scripts."""
    text = re.sub(r"(?ms)<<'(\w+)'\n.*?^\1$|^#[^\n]*", "", dockerfile).replace("\\\n", "")
    return [line.split()[0] for line in text.splitlines() if line], text


ALL_AT_ONCE = " ".join(text for text in AWKWARD if "\n" not in text)


@pytest.mark.parametrize("text", [ALL_AT_ONCE, "--upload-pack=id", AWKWARD[-1], *thoroughly(AWKWARD)])
def test_awkward_text_is_refused_with_its_place_or_stays_text(text):
    instructions, _ = instructions_of(plan_of(TREE).dockerfile())
    value = as_read(text)
    for path in TEXTS:
        result = outcome(path, value)
        if isinstance(result, UsageError):
            assert result.place == value.place or (result.place and text in result.cause), path
            continue
        assert {*path} & (FREE_TEXT | SOURCE_PATHS | (MAY_HOLD_SPACES if text == "a b" else set())), path
        found, dockerfile = instructions_of(result.dockerfile())
        assert found == instructions, path
        if before := "/src/" if "folder" in path else "--submodule=" if "submodules" in path else "":
            assert before + text in shlex.split(dockerfile), path


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text_is_no_pin_tag_or_name(text):
    assert refusal("plan", "--set", f"vllm={text}")["place"] == "--set vllm"
    assert refusal("build", "starter", f"--tag={text}")["place"] == "--tag"


def test_markup_is_printed_as_typed(every_field):
    every_field.write_text(every_field.read_text().replace("about: every field", "about: '[bold]x[/red] :smile:'"))
    assert "[bold]x[/red] :smile:" in in_process("list").stdout


@pytest.mark.parametrize("requirement", ['a; os_name == "x --pre"', 'a; os_name == "${HOME}"', "-e .", "a @ file:///a"])
def test_a_requirement_carries_no_option_for_pip(requirement):
    assert isinstance(outcome(("stacks", "mine", "pip", 0), as_read(requirement)), UsageError)


def test_an_index_url_carries_no_variable_for_pip():
    url = as_read("https://private.example.invalid/${HTTPS_PROXY}")
    assert isinstance(outcome(("stacks", "mine", "indexes", "private"), url), UsageError)


def test_credentials_are_refused_in_every_field_and_never_repeated():
    value = as_read("https://me:hunter2@example.invalid/a")
    for path in TEXTS:
        error = outcome(path, value)
        assert (error.place, "credentials" in error.cause, "hunter2" in str(error)) == (value.place, True, False), path
