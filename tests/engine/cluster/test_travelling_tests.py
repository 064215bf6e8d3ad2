import json
import subprocess

import pytest

from support.cli import imgbuild
from support.repositories import write_files


@pytest.fixture
def inside(exported, tmp_path):
    """Runs the file in a plain container with a read-only root, as a user whom the image does not know."""
    tmp_path.chmod(0o777)

    def run(image, *args, flags=()):
        mounts = ["-v", f"{exported('tests')}:/tests.pyz", "-v", f"{tmp_path}:/out", "--read-only", "--tmpfs=/tmp:exec"]
        command = ["docker", "run", "--rm", "--network=none", "--user=4242", *mounts, *flags, image]
        return subprocess.run([*command, "python", "-IS", "/tests.pyz", *args], capture_output=True, text=True)

    return run


def test_it_writes_the_report_of_smoke_and_push_takes_it(inside, teams_image, in_docker, store, tmp_path):
    done = inside(teams_image, "-o", "/out/smoke.json")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "smoke.json").read_text())
    assert report == {key: value for key, value in in_docker.items() if key not in ("image", "reports")}
    assert {"name": "own", "status": "pass", "detail": "yes in /srv/work"} in report["checks"]
    assert (
        "smoke-cpu"
        in imgbuild("push", teams_image, "--to", store, "--smoke", tmp_path / "smoke.json", "--json").json["attached"]
    )


def test_a_failure_is_in_the_report_and_the_exit_code_and_a_part_is_no_evidence(inside, teams_image, store, tmp_path):
    done = inside(teams_image, "own", "-o", "-", flags=["-e", "FAIL=1"])
    found = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    assert (done.returncode, found["own"], found["imports"]) == (1, "fail", "not-run")
    (report := tmp_path / "smoke.json").write_text(done.stdout)
    assert "results of only own" in imgbuild("push", teams_image, "--to", store, "--smoke", report, expect=2).stderr


@pytest.mark.parametrize("change", [{"env": {"PLAIN": "other"}}, {"dockerfile": "other.Dockerfile"}], ids=str)
def test_neither_it_nor_its_report_serves_another_image(
    change, inside, teams_project, teams_image, tag, store, tmp_path
):
    write_files(teams_project.folder, {"other.Dockerfile": "WORKDIR /srv/other\n"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(teams_project, "stack", teams_project.stack | change)
        teams_project("build", "--no-smoke", "--tag", tag)
    done = inside(tag, "-o", "/out/smoke.json")
    assert (done.returncode, "this is not that image" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])
    assert inside(teams_image, "versions", "-o", "/out/smoke.json").returncode == 0
    assert "another image" in imgbuild("push", tag, "--to", store, "--smoke", tmp_path / "smoke.json", expect=2).stderr


@pytest.mark.parametrize(
    ("args", "flags", "code", "message"),
    [
        (["-o", "/smoke.json"], [], 2, "/smoke.json: cannot be written: Read-only file system"),
        (["-o", "/dev/null"], [], 2, "is not a regular file"),
        (["import"], [], 2, "Did you mean 'imports'?"),
        (["--require-gpu"], [], 3, "needs a gfx950 GPU"),
        ([], ["-e", "SLURM_STEP_NUM_TASKS=8", "-e", "SLURM_STEP_NODELIST=a"], 2, "Start one task"),
    ],
)
def test_what_cannot_work_is_refused_before_any_check(args, flags, code, message, inside, teams_image):
    done = inside(teams_image, *args, flags=flags)
    assert (done.returncode, message in done.stderr, "versions  " in done.stderr) == (code, True, False), done.stderr
