"""A matrix as people and their editors save it."""

import codecs
import json
from functools import cache
from pathlib import Path

import pytest

from imgbuild.documents.yaml_tree import MAX_BYTES, MAX_DEPTH
from imgbuild.matrix.definitions import MAX_EXTENDS
from support.matrices import keys, planned, refusal, write

CLEAN = """\
schema: 1
stacks:
  my-stack:
    extends: verl-bridge
    archs: [gfx942, gfx950]
    env: {TEAM: équipe}
    pins:
      flash-attn: 1234e56
      megatron-core: 0.20
"""

SAME = {
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "no last newline": CLEAN.rstrip(),
    "comments": "# à moi\n" + CLEAN.replace("\n", "  # déjà vu\n\n"),
    "document markers": f"%YAML 1.2\n---\n{CLEAN}...\n---\n",
    "quotes": CLEAN.replace("0.20", '"0.20"').replace("1234e56", "'1234e56'").replace(": 1\n", ': "1"\n'),
    "a standard tag": CLEAN.replace("0.20", "!!str 0.20"),
    "underscores and capitals": CLEAN.replace("-", "_").replace("flash", "Flash"),
    "archs as one text": CLEAN.replace("[gfx942, gfx950]", "MI355X;gfx942:xnack-"),
    "anchors and merge keys": "x-pins: &pins {flash-attn: 1234e56, megatron-core: 9}\n"
    + CLEAN.replace("flash-attn: 1234e56", "<<: *pins"),
    "empty sections": CLEAN + "components:\ntoolchains: {}\n",
}


@cache
def clean_keys():
    return keys("my-stack", "-f", write(CLEAN))


@pytest.mark.parametrize("variant", SAME)
def test_the_same_keys_as_a_clean_file(variant):
    assert keys("my-stack", "-f", write(SAME[variant])) == clean_keys()


@pytest.mark.parametrize("pin", ["3.10", "7.0", "0123456", "1234e56", "0x1F", "1_000", "1:30", "no", "2026-01-01"])
def test_a_pin_never_passes_through_a_number(pin):
    write(CLEAN.replace("1234e56", pin))
    assert planned("my-stack", "--set", f"aiter={pin}")["pins"].items() >= {"flash-attn": pin, "aiter": pin}.items()


def test_a_range_may_hold_spaces():
    write(CLEAN.replace("0.20", "'>= 0.18, <0.21'"))
    assert planned("my-stack")["pins"]["megatron-core"] == ">=0.18,<0.21"


def _laughs():
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["x-0: &a0 [ha]", *levels])


REFUSED = {
    "a tab": (CLEAN.replace("    archs", "\tarchs"), 5, "tab"),
    "a duplicate key": (CLEAN + "      flash-attn: main\n", 10, "first at matrix.yaml:8"),
    "two spellings of a key": (CLEAN + "      flash_attn: main\n", 10, "another spelling"),
    "empty": ("", 1, "is empty"),
    "only comments": ("# soon\n", 1, "is empty"),
    "a list at the top": ("- a\n", 1, "key: value"),
    "no schema": (CLEAN.replace("schema: 1", "#"), 1, "schema: 1"),
    "a newer schema": (CLEAN.replace("schema: 1", "schema: 2\nnovelty: x"), 1, "Upgrade imgbuild"),
    "an endless schema": (CLEAN.replace("schema: 1", "schema: " + "9" * 5000), 1, "schema: 1"),
    "a merge conflict": (CLEAN + "<<<<<<< HEAD\n      a: b\n=======\n      a: c\n>>>>>>> theirs\n", 10, "conflict"),
    "two documents": (f"{CLEAN}---\n{CLEAN}", 10, "second document"),
    "Latin-1": (CLEAN.encode("latin-1"), 6, "Save it as UTF-8"),
    "UTF-16 without a mark": ("schema: 1".encode("utf-16-le"), 1, "UTF-8"),
    "an open quote": (CLEAN.replace("verl-bridge", "'verl"), 10, "from line 4"),
    "an unquoted range": (CLEAN.replace("0.20", ">=0.20"), 9, "quote"),
    "an unquoted exclusion": (CLEAN.replace("0.20", "!=0.20"), 9, "Quote"),
    "an unquoted template": (CLEAN.replace("0.20", "{{ version }}"), 9, "quote"),
    "half a surrogate pair": (CLEAN.replace("équipe", r'"\ud800"'), 6, "no character"),
    "an escape beyond Unicode": (CLEAN.replace("équipe", r'"\UFFFFFFFF"'), 6, "not valid YAML"),
    "a future YAML": (f"%YAML 1.9\n---\n{CLEAN}", 1, "not valid YAML"),
    "a misspelt pin with no value": (CLEAN + "      vlm:\n", 10, "has no value"),
    "an ambiguous day": (CLEAN + "    cutoff: 01/02/2026\n", 10, "YYYY-MM-DD"),
    "no such day": (CLEAN + "    cutoff: 2026-16-06\n", 10, "YYYY-MM-DD"),
    "a cycle": (CLEAN.replace("verl-bridge", "b") + "  b: {extends: my-stack}\n", 10, "my-stack -> b -> my-stack"),
    "a stack that extends itself": (CLEAN.replace("verl-bridge", "my-stack"), 4, "cycle"),
    "an alias of itself": ("x-a: &a [*a]\n", 1, "no finished anchor"),
    "deep nesting": ("x-a: " + "[" * 100, 1, f"more than {MAX_DEPTH} levels"),
    "deep aliases": ("x-0: &a0 x\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 50)), 33, "levels"),
    "wide aliases": (_laughs(), 6, "once aliases are expanded"),
    "aliases of a long text": (f"x-a: &a {'x' * 5000}\nx-b: [{'*a, ' * 900}]", 2, "once aliases are expanded"),
    "a long line of extends": (
        json.dumps(
            {"schema": 1, "stacks": {f"s{n}" if n else "my-stack": {"extends": f"s{n + 1}"} for n in range(110)}}
        ),
        1,
        f"more than {MAX_EXTENDS} levels",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named_with_its_line(fault):
    text, line, says = REFUSED[fault]
    write(text)
    error = refusal("plan", "my-stack")
    assert error["place"] == f"matrix.yaml:{line}"
    assert says in error["message"]


def test_what_is_no_matrix_file():
    Path("folder").mkdir()
    Path("loop").symlink_to("loop")
    write("#" * (MAX_BYTES + 1), "large")
    for name, says in {"folder": "Is a directory", "loop": "symbolic links", "large": "is larger than"}.items():
        error = refusal("plan", "-f", name)
        assert error["place"] == name
        assert says in error["cause"]


def test_paths_start_at_the_matrix_file(every_field, monkeypatch):
    before = keys("mine")
    Path("local").rename("mon paquet é")
    write(every_field.read_text().replace("path: local", "path: mon paquet é"))
    monkeypatch.chdir("patches")
    assert keys("mine", "-f", "../matrix.yaml") == before
