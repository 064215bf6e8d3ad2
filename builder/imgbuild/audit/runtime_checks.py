"""Will the image's environment serve whoever runs it?"""

import posixpath
import stat
from collections.abc import Iterator

from imgbuild.audit import tree
from imgbuild.audit.findings import Finding, Severity, counted, some, verdict
from imgbuild.audit.policy import VariableRule, matches, policy
from imgbuild.audit.survey import Survey
from imgbuild.checks import Check


def check_compilers(survey: Survey) -> Check:
    needs: dict[str, tuple[Severity, tuple[str, ...]]] = {
        name: ("warn", tools) for name, tools in policy().compile_at_run_time.items() if survey.installed(name)
    }
    for name, component in survey.manifest.components.items() if survey.manifest else ():
        if component.jit:
            needs[component.distribution or name] = ("fail", policy().jit_tools)
    findings = [
        Finding(severity, f"{name} compiles at run time and needs {tool}, which is not on PATH", survey.inherits(name))
        for name, (severity, tools) in needs.items()
        for tool in tools
        if not any(tree.which(survey.snapshot, program, survey.path) for program in policy().tools[tool])
    ]
    detail = f"present for {some(sorted(needs))}" if needs else "nothing is known to compile at run time"
    return verdict("compilers", findings, detail)


def check_variables(survey: Survey) -> Check:
    findings = []
    for name, value in survey.variables.items():
        if rule := next((rule for rule in policy().variables if _applies(rule, name, value, survey)), None):
            # The value stays out of the report: it may be a credential.
            findings.append(Finding(rule.status, f"{name} is set: {rule.why}", survey.base.sets(name, value)))
    return verdict("variables", findings, f"nothing harmful among {counted(len(survey.variables), 'variable')}")


def _applies(rule: VariableRule, name: str, value: str, survey: Survey) -> bool:
    if not matches(name, rule.names) or not rule.value.search(value):
        return False
    program = value.replace(";", " ").strip().partition(" ")[0]
    return not rule.absent_program or not tree.which(survey.snapshot, program, survey.path)


def check_path(survey: Survey) -> Check:
    return verdict("path-access", _closed_folders(survey), "any uid can search PATH")


def _closed_folders(survey: Survey) -> Iterator[Finding]:
    """A closed folder turns "not found" into "permission denied", even for a program that is nowhere."""
    places = [(f"{folder} is on PATH", folder, folder) for folder in survey.path]
    if python := tree.which(survey.snapshot, "python3", survey.path):
        places.append((f"{python} is the image's Python", posixpath.dirname(python), python))
    for role, folder, place in places:
        for step in tree.visited(survey.snapshot, place):
            mode = tree.mode(survey.snapshot, step)
            if mode and not mode & stat.S_IXOTH:
                text = f"{role}, but {step} (mode {stat.S_IMODE(mode):o}) is closed to other uids"
                yield Finding("fail", text, folder in survey.base.path and step in survey.base.closed)
                break
