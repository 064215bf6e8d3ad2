"""Image files, with the real Apptainer and squashfs-tools. enroot is on no package registry, and has not run."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from imgbuild.engine.apptainer import exec_words
from support.cli import IMGBUILD, imgbuild
from support.repositories import write_files
from support.services import conda_forge, wait_until

SHOW = "import json, os; print(json.dumps([dict(os.environ), os.getcwd()]))"
OWN_TEST = """
def test_inside(host):
    assert host.environment()["LAUNCHED"] == "yes"
    assert "eth0" not in host.file("/proc/net/dev").content_string
"""


def statuses(run):
    return {name: check["status"] for name, check in run.named("checks").items()}


def only(folder, *programs):
    """A PATH with no other programs."""
    folder.mkdir()
    for name in programs:
        (folder / name).symlink_to(
            shutil.which(name, path=f"{conda_forge('apptainer', 'squashfs-tools')}:{os.defpath}")
        )
    return {"PATH": str(folder)}


def test_plain_apptainer_gives_the_variables_and_launch_settings(exported, on_a_node, awkward):
    env = os.environ | on_a_node | {"UNWANTED": "1", "PLAIN": "the host's", "OTHER": "kept"}
    command = [*exec_words(), "--env", "LAUNCHED=twice", exported("sif"), "python", "-c", SHOW]
    seen, _ = json.loads(subprocess.check_output(command, env=env))
    assert (seen["AWKWARD"], seen["PLAIN"], seen["OTHER"], seen["LAUNCHED"]) == (awkward, "a b", "kept", "twice")
    assert "UNWANTED" not in seen
    assert "imgbuild.stack: mine" in subprocess.check_output(
        ["unshare", "-r", "apptainer", "inspect", exported("sif")], env=env, text=True
    )


def test_the_file_for_enroot_starts_as_its_format_says(exported, on_a_node, awkward):
    """A stand-in for enroot: the variables of /etc/environment, and then /etc/rc in a login shell."""
    env, file = os.environ | on_a_node, exported("sqsh")
    listed = subprocess.check_output(["unsquashfs", "-cat", file, "etc/environment"], env=env, text=True).splitlines()
    assert {"PLAIN=a b", "LAUNCHED=yes"} <= set(listed)
    assert not [line for line in listed if "${" in line]
    start = ["/usr/bin/env", "-i", "UNWANTED=1", *listed, "/bin/sh", "-l", "/etc/rc", "python", "-c", SHOW]
    script = ["--no-eval", file, *start]
    seen, folder = json.loads(subprocess.check_output([*exec_words(), *script], env=env))
    assert (seen["AWKWARD"], seen["PATH"].split(":")[0], folder) == (awkward, "/opt/venv/bin", "/srv/work")
    assert "UNWANTED" not in seen


@pytest.mark.parametrize("form", ["sif", "sqsh"])
def test_the_audit_of_a_file_is_that_of_its_image(form, exported, teams_image, on_a_node):
    of_image, of_file = (
        imgbuild("audit", teams_image, "--json"),
        imgbuild("audit", exported(form), "--json", env=on_a_node),
    )
    assert statuses(of_file) == statuses(of_image)
    assert of_file.named("checks")["manifest-versions"] == of_image.named("checks")["manifest-versions"]


def test_without_apptainer_the_audit_reads_the_files_and_says_what_it_could_not_run(exported, tmp_path):
    checks = imgbuild("audit", exported("sif"), "--json", env=only(tmp_path / "bin", "unsquashfs", "tar")).named(
        "checks"
    )
    assert (checks["manifest-versions"]["status"], checks["linking"]["status"]) == ("pass", "not-run")
    assert "apptainer is not on PATH" in checks["linking"]["detail"]


def test_smoke_gives_the_same_report_for_a_sif_and_runs_the_teams_tests(exported, in_docker, on_a_node, tmp_path):
    write_files(tmp_path, {"tests/test_own.py": OWN_TEST})
    report = imgbuild("smoke", exported("sif"), "--tests", tmp_path / "tests", "--json", env=on_a_node).json
    *checks, own = report["checks"]
    assert (report["image_id"], checks) == (in_docker["image_id"], in_docker["checks"])
    assert (own["name"], own["status"]) == ("test_own.py::test_inside", "pass")


def test_run_takes_a_sif_and_passes_on_the_jobs_settings_and_the_exit_code(exported, on_a_node):
    script = 'echo "$LAUNCHED $NCCL_DEBUG ${UNWANTED-unset}"; exit 7'
    env = on_a_node | {"NCCL_DEBUG": "WARN", "UNWANTED": "1"}
    assert imgbuild("run", exported("sif"), "--", "sh", "-c", script, env=env, expect=7).stdout == "yes WARN unset\n"
    assert "is a file for enroot" in imgbuild("run", exported("sqsh"), env=env, expect=125).stderr


@pytest.mark.parametrize("command", ["audit", "smoke"])
@pytest.mark.parametrize(
    ("kept", "cause"), [(1 << 20, "is cut short"), (100, "holds no squashfs"), (None, "no such file")]
)
def test_a_file_that_was_not_copied_whole_is_refused(command, kept, cause, exported, on_a_node, tmp_path):
    if kept:
        with exported("sif").open("rb") as whole:
            (tmp_path / "part.sif").write_bytes(whole.read(kept))
    assert f"part.sif: {cause}" in imgbuild(command, "part.sif", cwd=tmp_path, env=on_a_node, expect=2).stderr


@pytest.mark.parametrize(("form", "package"), [("sif", "apptainer"), ("sqsh", "squashfs-tools")])
def test_a_missing_program_is_named_by_its_package(form, package, teams_image, tmp_path):
    run = imgbuild("export", teams_image, "--as", form, "-o", tmp_path / "x", env=only(tmp_path / "bin"), expect=3)
    assert f"Install the package {package}." in run.stderr


def test_an_interrupted_export_leaves_the_earlier_file_and_nothing_else(teams_image, with_apptainer, tmp_path):
    (file := tmp_path / "team.sqsh").write_text("earlier")
    command = [*IMGBUILD, "export", teams_image, "--as", "sqsh", "-o", file]
    with subprocess.Popen(command, env=os.environ | with_apptainer) as export:
        wait_until(lambda: any(draft.stat().st_size > 1000 for draft in tmp_path.glob(".*/draft")))
        export.send_signal(signal.SIGTERM)
    assert (export.returncode, list(tmp_path.iterdir()), file.read_text()) == (130, [file], "earlier")


@pytest.mark.slow
def test_a_full_disk_is_named_and_leaves_nothing(teams_image, with_apptainer, tmp_path):
    script = 'mount -t tmpfs -o size=5m none "$0" && { "$@"; echo $?; ls -A "$0"; }'
    program = ("unshare", "--mount", "sh", "-c", script, tmp_path, sys.executable, "-m", "imgbuild")
    run = imgbuild("export", teams_image, "--as", "sqsh", "-o", tmp_path / "x", env=with_apptainer, program=program)
    assert (run.stdout, "No space left" in run.stderr) == ("3\n", True)


@pytest.mark.slow
def test_starter_passes_as_a_sif(starter_build, starter_image, with_apptainer, on_a_node, tmp_path):
    imgbuild("export", starter_image, "--as", "sif", "-o", file := tmp_path / "starter.sif", env=with_apptainer)
    found = statuses(imgbuild("audit", file, "--json", env=on_a_node))
    found |= statuses(imgbuild("smoke", file, "--json", env=on_a_node))
    assert found.items() <= statuses(starter_build[1]).items()
    assert (found["gpu-load"], found["linking"]) == ("pass", "pass")
