"""--set with a folder or a fork, against real repositories."""

import subprocess
from pathlib import Path

import pytest

from imgbuild.lock.files import LockFiles
from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.matrices import in_process, keys, lock_with_stand_ins, refusal, write
from support.repositories import Repository, write_files


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def checkout(web):
    repository = Repository(web, "checkout")
    repository.commit({"requirements/rocm.txt": "", "code.py": "one\n", ".gitignore": "*.hip\n.venv/\n"})
    return repository


def version(stack, **pins):
    cell = select(Definitions(), Choice(stack, pins=pins))
    return LockFiles(Path("imgbuild.lock")).look_up(cell).versions().get("vllm")


def test_a_checkout_counts_with_its_uncommitted_changes_and_without_what_git_ignores(checkout):
    usual, trial = keys("verl"), ("verl", f"--set=vllm={checkout.folder}")
    first = keys(*trial)
    assert {name for name in usual if usual[name] != first[name]} <= {"vllm", "python-packages", "image"}
    write_files(checkout.folder, {"kernel.hip": "left by hipify", ".venv/big": ""})
    assert keys(*trial) == first
    for name in ("code.py", "untracked.py"):
        before = keys(*trial)["vllm"]
        write_files(checkout.folder, {name: "two\n"})
        assert keys(*trial)["vllm"] != before


def test_both_keep_the_recipe(checkout):
    def compile_step(*flags):
        in_process("render", "verl", "-o", "out", *flags)
        text = Path("out/Dockerfile").read_text().partition("AS compile-vllm")[2].partition("FROM scratch")[0]
        return [line for line in text.splitlines() if "VERSION_OVERRIDE" not in line and "TARGET_DEVICE" not in line]

    usual = compile_step()
    assert "TRITON_KERNELS_SRC_DIR" in str(usual)
    assert compile_step(f"--set=vllm={checkout.folder}") == usual
    assert compile_step(f"--set=vllm={checkout.url}@team/fix") == usual
    assert f"fetch git {checkout.url} team/fix" in Path("out/Dockerfile").read_text()


def test_a_checkout_has_the_version_of_its_tags_unless_the_pins_is_later(checkout):
    lock_with_stand_ins(write("schema: 1\nstacks: {mine: {extends: verl}}"))
    assert version("mine", vllm=str(checkout.folder)) == version("mine") == "1.0"
    checkout.git("tag", "v2.0")
    assert version("mine", vllm=str(checkout.folder)) == "2.0"


def test_without_tags_or_a_lock_it_has_the_version_that_is_known_of_the_pin_or_a_warning(checkout):
    assert version("verl", vllm=str(checkout.folder)) == "0.20.2rc1.dev253"
    write("schema: 1\nstacks: {mine: {extends: verl, pins: {vllm: main}}}")
    assert "has no tag" in in_process("plan", "mine", f"--set=vllm={checkout.folder}").stderr


def test_a_checkout_also_serves_the_components_that_take_their_patches_from_it(checkout):
    write("", f"{checkout.folder}/requirements.txt")
    trial = ("vime", f"--set=vime={checkout.folder}")
    before = keys(*trial)
    write("a change", f"{checkout.folder}/docker/fix.patch")
    assert keys(*trial)["megatron-lm"] != before["megatron-lm"]


@pytest.mark.parametrize("source", ["folder", "fork"])
def test_cherry_picks_still_come_from_the_recipes_repository(web, source):
    upstream, fork = Repository(web, "upstream"), Repository(web, "fork")
    start = upstream.commit({"a.py": "one\n"})
    subprocess.run(["git", "pull", "--quiet", upstream.folder], cwd=fork.folder, check=True)
    fork.commit({"b.py": "mine\n"})
    pick = upstream.commit({"a.py": "two\n"})
    write(f"""
        schema: 1
        toolchains: {{bare: {{pins: {{base: "{web.url[7:]}/base", rocm: 7.0.2, python: 3.12}}}}}}
        components:
          one:
            git: {upstream.url}
            patches: [{{cherry_pick: "{pick}"}}, {{edit: a.py, find: two}}, {{edit: b.py, find: mine}}]
        stacks: {{mine: {{toolchains: [bare], archs: [gfx950], pins: {{one: "{start}"}}}}}}
    """)
    value = fork.folder if source == "folder" else f"git+{fork.url}@main"
    checks = in_process("check", "mine", "--online", f"--set=one={value}", "--json", expect=None).named("checks")
    assert checks["patches:one"]["detail"] == "all 3 apply"


def test_a_submodule_that_is_not_checked_out_draws_a_warning(checkout):
    version_file = {"flash_attn/__init__.py": '__version__ = "2.8.3"'}
    checkout.commit(version_file, dict.fromkeys(["csrc/composable_kernel", "csrc/cutlass"], (checkout.url, "1" * 40)))
    warnings = in_process("plan", "verl", f"--set=flash-attn={checkout.folder}").stderr
    assert "submodule update --init --recursive csrc/composable_kernel\n" in warnings


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("vllm=./absent", "no file or folder './absent'"),
        ("rocm=.", "is no component"),
        ("vllm=https://example.invalid/vllm.git", "@REF"),
        ("vllm=git@example.invalid:me/vllm.git", "http(s)"),
        ("vllm=https://me:hunter2@example.invalid/vllm@main", "credentials"),
    ],
)
def test_a_wrong_source_is_refused(change, words):
    error = refusal("plan", "verl", f"--set={change}")
    assert error["place"] == f"--set {change.partition('=')[0]}"
    assert (words in error["message"], "hunter2" in error["message"]) == (True, False)
