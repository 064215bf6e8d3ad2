"""`extends`, changes to components, null, and placeholders."""

import pytest

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.matrices import planned, refusal, write


@pytest.fixture
def child(every_field):
    """The cell of a stack that extends `mine` with these keys."""

    def child(*lines, **choice):
        write(every_field.read_text() + "\n    ".join(["  child:", "extends: mine", *lines]), "child.yaml")
        return select(Definitions(every_field.with_name("child.yaml")), Choice("child", **choice))

    return child


def test_mappings_merge_and_lists_grow(child):
    stack = child("env: {MORE: x}", "apt: [vim]").stack
    assert stack.env == {"TEAM": "training", "MORE": "x"}
    assert stack.apt == ("less", "vim")


def test_archs_are_replaced(child):
    assert child("archs: [gfx942]").archs == ("gfx942",)


def test_null_removes(child):
    cell = child("apt: null", "env: {TEAM: null}", "pins: {ready: null}", "indexes: {Private: null}")
    assert (cell.stack.apt, cell.stack.env) == ((), {})
    assert "private" not in cell.stack.indexes
    assert "ready" not in cell.components


def test_null_in_launch_env_unsets(child):
    assert child("launch_env: {KERNELS_CACHE: null}").gathered("launch_env")["KERNELS_CACHE"] is None


def test_a_stack_changes_a_component_for_itself_and_its_children(child):
    kernels = child("components: {kernels: {patches: null, env: {KERNELS: null}}}").components["kernels"]
    assert (kernels.patches, kernels.env) == ((), {"KERNELS_LOG": "quiet"})
    assert select(Definitions(), Choice("parent")).components["kernels"].env == {"KERNELS": "fast"}


def test_patches_come_after_the_inherited_ones(child):
    patches = child("components: {kernels: {patches: [{cherry_pick: abc1234}]}}").components["kernels"].patches
    assert [patch.cherry_pick for patch in patches] == [None, None, "1234e56", None, "abc1234"]


def test_a_new_source_replaces_one_of_another_kind(every_field, child):
    write(
        every_field.read_text().replace(
            "kernels: {env", "archive: {git: 'https://example.invalid/a'}\n      kernels: {env"
        )
    )
    archive = child("components: {archive: {path: local}}").components["archive"]
    assert (archive.sdist, archive.git, archive.path.name) == (None, None, "local")


def test_set_wins_over_the_file(child):
    assert child("pins: {kernels: v1}", pins={"Kernels": "pr/12"}).pins["kernels"] == "pr/12"


def test_placeholders_are_filled_except_in_scripts(child):
    build = "{env: {A: '${pin} ${python} ${archs} ${archs_comma} ${other}'}, script: 'echo ${pin}'}"
    kernels = child(f"components: {{kernels: {{build: {build}}}}}", archs=("gfx942", "gfx950")).components["kernels"]
    assert kernels.build.env["A"] == "0123456 3.10 gfx942;gfx950 gfx942,gfx950 ${other}"
    assert kernels.build.script == "echo ${pin}"


def test_a_stack_that_extends_its_own_name_changes_the_shipped_one():
    shipped = planned("verl")["pins"]
    write("schema: 1\nstacks: {verl: {extends: verl, pins: {vllm: main}}}")
    assert planned("verl")["pins"] == shipped | {"vllm": "main"}


def test_a_shipped_name_without_extends_is_told_what_to_add():
    write("schema: 1\nstacks: {verl: {pins: {vllm: main}}}")
    assert "Add `extends: verl`" in refusal("plan")["remedy"]


def test_a_list_of_archs_is_refused_where_the_base_differs(every_field):
    write(every_field.read_text().replace("base:1", "base:2", 1))
    assert planned("mine", "--arch", "gfx942")["pins"]["base"].endswith("base:2")
    assert "the base differs" in refusal("plan", "mine", "--arch", "gfx942,gfx950")["cause"]
