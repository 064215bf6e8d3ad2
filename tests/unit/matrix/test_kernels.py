"""A stack's choice of kernels."""

import json

import pytest

from support.matrices import keys, planned, refusal, write


def choose(kernels, **changes):
    stacks = {"mine": {"extends": "verl", "components": {"flash-attn": {"kernels": kernels, **changes}}}}
    stacks["child"] = {"extends": "mine", "components": {"flash-attn": {"kernels": {"head_sizes": [256]}}}}
    write(json.dumps({"schema": 1, "stacks": stacks}, indent=1))


@pytest.mark.parametrize(
    ("kernels", "name", "sources"),
    [
        (None, "all", 2196),
        ("all", "all", 2196),
        ("grpo", "grpo", 340),
        ({"extends": "grpo", "head_sizes": [128]}, "custom", 116),
        ({"features": []}, "custom", 900),
    ],
)
def test_plan_counts_the_sources(kernels, name, sources):
    choose(kernels)
    count = {"choice": name, "sources": sources, "of": 2775, "counted_in": "2.8.3"}
    assert planned("mine")["kernels"] == {"flash-attn": count}


def test_a_childs_list_replaces_its_parents():
    choose({"extends": "grpo", "head_sizes": [64, 128]})
    assert planned("child")["kernels"]["flash-attn"]["sources"] == 116


def test_a_childs_list_narrows_a_choice_that_its_parent_only_names():
    choose("grpo")
    assert planned("child")["kernels"]["flash-attn"]["sources"] == 116


def test_the_choice_moves_the_components_key_and_its_order_does_not():
    found = []
    for kernels in (None, "grpo", {"head_sizes": [64, 128]}, {"head_sizes": [128, 64, 64]}):
        choose(kernels)
        found.append(keys("mine"))
    assert {name for name in found[0] if found[0][name] != found[1][name]} == {"flash-attn", "image"}
    assert found[1] != found[2] == found[3]


@pytest.mark.parametrize(
    ("kernels", "changes", "cause"),
    [
        ("grop", {}, "'grop' is none of its kernel choices: all, grpo"),
        ({"types": ["bfloat16"]}, {}, "bfloat16 is none of its kernels' types: bf16, fp16"),
        ({"head_sizes": [96]}, {}, "96 is none of its kernels' head_sizes: 32, 64, 128, 256"),
        ({"head_sizes": []}, {}, "kernels.head_sizes: must not be empty"),
        ({"head_sizes": 128}, {}, "expected a list"),
        ("grpo", {"wheel": "https://example.invalid/flash_attn-2-py3-none-any.whl"}, "needs a source to build"),
        ("a", {"build": {"generator": {"choices": {"a": {"extends": "a"}}}}}, "a extends itself"),
    ],
)
def test_a_wrong_choice_is_refused_at_its_line(kernels, changes, cause):
    choose(kernels, **changes)
    problem = refusal("plan", "mine")
    assert cause in problem["cause"]
    assert "matrix.yaml:" in problem["place"]
