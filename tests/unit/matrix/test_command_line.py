"""The command line's contract, for the commands that need no engine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from imgbuild import __version__
from imgbuild.cli import output
from imgbuild.cli.main import cli
from support.cli import imgbuild
from support.matrices import in_process, lock_with_stand_ins, planned, refusal, write

MINE = """
    schema: 1
    stacks:
      mine:
        extends: verl
        archs: [gfx950]
        pins:
          vllm: 18d87a87dc39c1a50f452b218fdcc3aeec48d18e
          megatron-core: 0.18.0
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line", "nearest"),
    [
        ("stacks:", "stack:", 2, "stacks"),
        ("extends: verl", "extends: verll", 4, "verl"),
        ("archs:", "arch:", 5, "archs"),
        ("gfx950", "gfx95", 5, "gfx950"),
        ("archs: [gfx950]", "toolchains: [rocm7.0.2x]", 5, "rocm7.0.2"),
        ("vllm:", "vlm:", 7, "vllm"),
        ("stacks:", "components: {vlm: {apt: [less]}}\nstacks:", 2, "vllm"),
        ("stacks:", "components: {vllm: {build: {scrpit: make}}}\nstacks:", 2, "script"),
    ],
)
def test_an_unknown_name_in_the_matrix(right, wrong, line, nearest):
    write(write(MINE).read_text().replace(right, wrong))
    error = refusal("plan", "mine")
    assert error["place"] == f"matrix.yaml:{line}"
    assert f"Did you mean '{nearest}'?" in error["remedy"]


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("plan startr", "Did you mean 'starter'?"),
        ("plan --arch gfx95", "Did you mean 'gfx950'?"),
        ("plan --toolchain rocm7.0.2x", "Did you mean 'rocm7.0.2'?"),
        ("plan --set vlm=main", "Did you mean 'vllm'?"),
        ("plan --set vllm", "expected NAME=VALUE"),
        ("plan --set vllm=", "--set vllm"),
        ("plan --set megatron-core=main", "must be a version"),
        ("plan --build-arg VLM_TAG=main", "Did you mean 'VLLM_TAG'?"),
        ("plan --max-jobs 0", "--max-jobs"),
        ("plan --arhc gfx950", "--arch"),
        ("plan verl starter", "starter"),
        ("plan -f absent.yaml", "absent.yaml: cannot be read"),
        ("plna", "Did you mean 'plan'?"),
        ("starter", "imgbuild build STACK"),
        ("--arch gfx950 plan", "A command comes before its options"),
        ("render", "--output"),
        ("--arch gfx95", "Did you mean 'gfx950'?"),
    ],
)
def test_bad_usage_gives_one_document_and_exit_2(args, says):
    run = in_process(*args.split(), "--json", expect=2)
    assert run.json["schema"] == 1
    assert says in run.json["error"]["message"]
    assert says in run.stderr


def test_without_json_an_error_leaves_stdout_empty():
    run = in_process("plan", "startr", expect=2)
    assert not run.stdout
    assert "Traceback" not in run.stderr
    assert "Traceback" in in_process("plan", "startr", "--debug", expect=2).stderr


def test_options_alone_mean_build():
    assert "imgbuild build --help" in refusal("--arch", "gfx950", "--max-jobs", "many")["remedy"]


def test_version_and_help():
    assert in_process("--version").stdout == f"imgbuild {__version__}\n"
    assert "Commands:" in in_process("--help").stdout


def test_the_stack_is_verl_and_the_archs_are_the_stacks_own():
    report = planned()
    assert (report["stack"], report["archs"]) == ("verl", ["gfx942", "gfx950"])
    pins = {"rocm", "python", "torch", "triton", "flash-attn", "transformer-engine", "vllm", "aiter", "megatron-core"}
    assert pins | {"verl"} <= report["pins"].keys()
    assert "megatron-bridge" in planned("verl-bridge")["pins"]


def test_the_matrix_is_the_flags_else_the_working_directorys():
    write(MINE)
    write(MINE.replace("gfx950", "gfx942"), "other folder/théirs.yaml")
    assert planned("mine")["archs"] == ["gfx950"]
    assert planned("mine", "-f", "other folder/théirs.yaml")["archs"] == ["gfx942"]
    assert in_process("list", "--json").named("stacks")["mine"]["archs"] == ["gfx950"]


def test_a_repeated_arch_flag_adds_up():
    assert planned("--arch", "MI355X", "--arch", "gfx942:sramecc+:xnack-")["archs"] == ["gfx942", "gfx950"]


def test_planning_writes_nothing(tmp_path):
    write(MINE)
    planned("mine", "--set", "vllm=pr/123")
    assert [path.name for path in tmp_path.iterdir()] == ["matrix.yaml"]


def test_without_an_engine_a_locked_artefact_is_unknown(every_field):
    assert {artefact["action"] for artefact in planned("mine")["artefacts"]} == {"build"}
    lock_with_stand_ins(every_field)
    verdicts = {(artefact["action"], artefact["reason"][:24]) for artefact in planned("mine")["artefacts"]}
    assert verdicts == {("unknown", "no Docker engine answers")}


@pytest.mark.parametrize("args", ["plan", "render -o out", "check", "list"])
def test_no_network_and_no_other_program_is_needed(args, monkeypatch):
    def refuse(*reached, **_):
        pytest.fail(f"reached for {reached}")

    monkeypatch.setattr("socket.getaddrinfo", refuse)
    monkeypatch.setattr("subprocess.Popen", refuse)
    assert "error" not in in_process(*args.split(), "--json").json


def test_a_real_process_keeps_stdout_for_the_document():
    run = imgbuild("plan", "startr", "--json", expect=2)
    assert run.json["error"]["cause"] == "unknown stack 'startr'"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("pla", ["plan"]),
        ("plan sta", ["starter"]),
        ("plan -f own.yaml min", ["mine"]),
        ("plan -f broken.yaml min", []),
        ("plan --arch gfx95", ["gfx950"]),
        ("--arch gfx942,gfx95", ["gfx942,gfx950"]),
        ("plan --toolchain debian-f", ["debian-forky"]),
    ],
)
def test_completion(line, offered):
    write(MINE, "own.yaml")
    write("[", "broken.yaml")
    *args, typed = line.split()
    assert [item.value for item in ShellComplete(cli, {}, "imgbuild", "").get_completions(args, typed)] == offered


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_a_completion_script(shell, monkeypatch, capfd):
    monkeypatch.setenv("_IMGBUILD_COMPLETE", f"{shell}_source")
    with pytest.raises(SystemExit):
        cli.main([], prog_name="imgbuild")
    assert f"_IMGBUILD_COMPLETE={shell}_complete" in capfd.readouterr().out


def test_completion_in_a_real_bash():
    script = """
        eval "$(_IMGBUILD_COMPLETE=bash_source imgbuild)"
        COMP_WORDS=(imgbuild ren) COMP_CWORD=1
        _imgbuild_completion imgbuild
        echo "${COMPREPLY[@]}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True)
    assert done.stdout == b"render\n"


def test_a_terminal_gets_the_same_table_as_a_pipe(monkeypatch):
    rows = [("one", "pass", ""), ("the second", "fail", "two\nlines")]
    monkeypatch.setenv("COLUMNS", "80")
    output.console.cache_clear()
    piped = ["check       status  detail", "one         pass", "the second  fail    two", "                    lines"]
    for lines in (
        output._aligned([("check", "status", "detail"), *rows]),
        output._wrapped(("check", "status", "detail"), rows),
    ):
        assert [line.rstrip() for line in lines] == piped
    output.console.cache_clear()


def test_a_fault_of_the_settings_or_the_lock_is_no_cells_failure():
    assert "absent.pem" in refusal("build", "--all", "--ca-bundle=absent.pem")["cause"]
    write("{", "imgbuild.lock")
    assert refusal("build", "--all")["place"] == "imgbuild.lock:1"


def test_an_offline_smoke_test_reads_no_settings(monkeypatch):
    monkeypatch.setenv("IMGBUILD_CA_BUNDLE", "absent.pem")
    assert "no Docker engine answers" in in_process("smoke", "image", expect=3).stderr
    assert "absent.pem" in refusal("smoke", "image", "--online")["cause"]
