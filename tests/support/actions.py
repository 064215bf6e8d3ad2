"""A stand-in for GitHub Actions. It plays this repository's workflow files, one job after another.

Every `run` step really runs, in a fresh clone. Stand-ins take the place of other people's actions, and of uv, gh and
cosign, whose calls are only written down. It knows just the part of the workflow syntax that the files use.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from support.cli import IMGBUILD, REPOSITORY

_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|!|[A-Za-z_][\w.-]*")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "!=": "!="}
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_INSTALLERS = ("actions/setup-python", "astral-sh/setup-uv", "docker/login-action", "sigstore/cosign-installer")


def _read(path):
    return YAML(typ="safe").load((REPOSITORY / path).read_text())


def evaluate(expression, context, *, failed=False):
    functions = {"fromJSON": json.loads, "format": str.format, "cancelled": lambda: False, "failure": lambda: failed}
    functions["always"] = lambda: True

    def translate(match):
        token = match[0]
        if token in _OPERATORS or token in functions or token.startswith("'"):
            return _OPERATORS.get(token, token)
        first, *rest = token.split(".")
        value = context[first]
        for key in rest:
            value = (value or {}).get(key, "")
        return repr(value)

    return eval(_TOKEN.sub(translate, expression).strip(), functions)


def _filled(values, context):
    return {
        name: _EXPRESSION.sub(lambda match: str(evaluate(match[1], context)), str(value))
        for name, value in (values or {}).items()
    }


def _is_due(part, context, *, failed):
    condition = _EXPRESSION.sub(r"\1", part.get("if", ""))
    if failed and not re.search(r"(always|cancelled|failure)\(\)", condition):
        return False
    return not condition or bool(evaluate(condition, context, failed=failed))


def _assignments(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


@dataclass
class WorkflowRun:
    origin: Path  # the git repository
    folder: Path
    variables: dict
    env: dict
    ref: str = "main"
    results: dict = field(default_factory=dict)  # by JOB/JOB/MATRIX-ID
    log: str = ""

    def play(self, workflow):
        programs = self.folder / "bin"
        programs.mkdir(parents=True)
        scripts = {name: f'echo "{name} $*" >>{shlex.quote(str(self.folder))}/calls' for name in ("uv", "gh", "cosign")}
        for name, script in (scripts | {"imgbuild": f'exec {shlex.join(IMGBUILD)} "$@"'}).items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        self._workflow(f".github/workflows/{workflow}.yml", {}, "")
        return self

    @property
    def failed(self):
        return sorted(name for name, result in self.results.items() if result == "failure")

    @property
    def summary(self):
        return (self.folder / "summary.md").read_text()

    def calls(self, program):
        return [line for line in (self.folder / "calls").read_text().splitlines() if line.startswith(program)]

    def report(self, name):
        (path,) = self.folder.glob(f"uploads/run-*/{name}.json")
        return json.loads(path.read_text())

    def _workflow(self, path, inputs, prefix):
        github = {"repository": "team/fork", "actor": "someone", "token": "stand-in", "ref_name": self.ref}
        github |= {"event_name": "workflow_dispatch", "event": {"repository": {"default_branch": "main"}}}
        workflow, done = _read(path), {}
        env = _filled(workflow.get("env"), {"github": github})
        for name, job in workflow["jobs"].items():
            needs = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
            context = {"inputs": inputs, "vars": self.variables, "secrets": {}, "github": github, "env": env}
            context["needs"] = {other: done[other] for other in needs}
            if not _is_due(job, context, failed=any(done[other]["result"] != "success" for other in needs)):
                done[name] = {"result": "skipped"}
            elif "uses" in job:
                done[name] = self._workflow(job["uses"], _filled(job["with"], context), f"{prefix}{name}/")
            elif "strategy" in job:
                cells = evaluate(_EXPRESSION.fullmatch(job["strategy"]["matrix"]["include"])[1], context)
                assert cells, "GitHub refuses an empty matrix"
                assert job["strategy"]["fail-fast"] is False
                done[name] = _worst(
                    [self._job(job, context | {"matrix": one}, f"{prefix}{name}/{one['id']}") for one in cells]
                )
            else:
                done[name] = self._job(job, context, prefix + name)
        return _worst(done.values())

    def _job(self, job, context, name):
        with tempfile.TemporaryDirectory(dir=self.folder) as temp:
            (workspace := Path(temp, "workspace")).mkdir()
            context = context | {"runner": {"temp": temp}, "steps": {}}
            env = os.environ | self.env | context["env"] | _filled(job.get("env"), context)
            env |= {
                "PATH": f"{self.folder / 'bin'}:{env['PATH']}",
                "RUNNER_TEMP": temp,
                "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
                "GITHUB_SERVER_URL": "https://example.invalid",
                "GITHUB_REPOSITORY": "team/fork",
                "GITHUB_REF_NAME": self.ref,
                "GITHUB_SHA": subprocess.check_output(["git", "rev-parse", "main"], cwd=self.origin, text=True).strip(),
            }
            self.log += f"==== {name}\n"
            self.results[name] = "success" if self._steps(job["steps"], context, env, workspace) else "failure"
        return {"result": self.results[name], "outputs": _filled(job.get("outputs"), context)}

    def _steps(self, steps, context, env, workspace):
        failed = False
        for step in steps:
            context["steps"][step.get("id")] = state = {"outcome": "skipped"}
            if _is_due(step, context, failed=failed):
                if "run" in step:
                    passed, state["outputs"] = self._script(step, context, env, workspace)
                else:
                    passed = self._action(step, context, env, workspace)
                state["outcome"] = "success" if passed else "failure"
                failed |= not (passed or step.get("continue-on-error"))
        return not failed

    def _script(self, step, context, env, workspace):
        files = {name: Path(env["RUNNER_TEMP"], name) for name in ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH")}
        for path in files.values():
            path.write_text("")
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace,
            env=env | files | _filled(step.get("env"), context),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += done.stdout
        env |= _assignments(files["GITHUB_ENV"])
        return done.returncode == 0, _assignments(files["GITHUB_OUTPUT"])

    def _action(self, step, context, env, workspace):
        action, given = step["uses"].partition("@")[0], _filled(step.get("with"), context)
        if action.startswith("./"):
            own = _read(f"{action}/action.yml")
            inputs = {name: one.get("default", "") for name, one in own["inputs"].items()} | given
            return self._steps(own["runs"]["steps"], context | {"inputs": inputs, "steps": {}}, env, workspace)
        if action == "actions/checkout":
            subprocess.run(["git", "clone", "--quiet", self.origin, workspace], check=True)
            (workspace / ".github").symlink_to(REPOSITORY / ".github")
        elif action == "actions/upload-artifact":
            if (source := workspace / given["path"]).exists():
                shutil.copytree(source, self.folder / "uploads" / given["name"])
        elif action == "actions/download-artifact":
            for upload in (self.folder / "uploads").glob(given["pattern"]):
                shutil.copytree(upload, workspace / given["path"], dirs_exist_ok=True)
        else:
            assert action in _INSTALLERS, f"there is no stand-in for {action}"
        return True


def _worst(jobs):
    return {"result": "failure" if any(job["result"] == "failure" for job in jobs) else "success"}
