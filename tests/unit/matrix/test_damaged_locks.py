import json
from pathlib import Path

import pytest

from support.matrices import keys, lock_with_stand_ins, planned, refusal, write


@pytest.fixture
def lock(every_field):
    return lock_with_stand_ins(every_field).read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_that_windows_saved(lock, encoding):
    before = keys("mine")
    write(lock.replace("\n", "\r\n").encode(encoding), "imgbuild.lock")
    assert keys("mine") == before
    assert planned("mine")["locked"]


@pytest.mark.parametrize(
    ("right", "wrong", "says"),
    [
        (' "stacks"', '<<<<<<< HEAD\n "stacks"', "merge conflict"),
        ('"schema": 1', '"schema": 2', "Upgrade imgbuild"),
        ('"schema": 1,', '"schema": 1,,', "is damaged"),
        ('"commit": "', '"commit": "--upload-pack=id ', "is damaged"),
        ('"digest": "', '"digest": "\\nRUN id ', "is damaged"),
        ('"filename": "', '"filename": "../', "is damaged"),
        ('"version": "', '"version": "1 --index-url ', "is damaged"),
    ],
)
def test_damage_is_named_with_its_line(lock, right, wrong, says):
    write(lock.replace(right, wrong, 1), "imgbuild.lock")
    error = refusal("plan", "mine")
    assert error["place"] == f"imgbuild.lock:{lock[: lock.index(right)].count(chr(10)) + 1}"
    assert says in error["message"]


@pytest.mark.parametrize(
    "text", ["", "[]", "null", "\0\xff", "[" * 100_000, '{"schema": ' + "9" * 5000 + "}"], ids=lambda text: text[:12]
)
def test_what_is_no_lock(text):
    write(text, "imgbuild.lock")
    assert refusal("plan")["place"] == "imgbuild.lock:1"


def test_a_folder_in_the_locks_place():
    Path("imgbuild.lock").mkdir()
    assert refusal("plan")["place"] == "imgbuild.lock"


@pytest.mark.parametrize("requirement", ["--index-url x", "a b c", "$(id)"])
def test_a_requirement_in_the_lock_must_be_one(lock, requirement):
    write(lock.replace('"stand-in>=1"', json.dumps(requirement)), "imgbuild.lock")
    assert refusal("plan", "mine")["place"].startswith("imgbuild.lock:")
