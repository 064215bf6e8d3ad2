"""Will the image's environment serve whoever runs it?"""

import posixpath
import stat
from collections.abc import Iterator, Sequence
from string import Template

from imgbuild.audit import tree
from imgbuild.audit.findings import Finding, counted, some, verdict
from imgbuild.audit.policy import VariableRule, matches, policy
from imgbuild.audit.survey import Survey
from imgbuild.checks import Check

_INCLUDE_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


def check_compilers(survey: Survey) -> Check:
    known = policy().compile_at_run_time
    needs = {name: tools for name, tools in known.items() if survey.installed(name)}
    for name, component in survey.manifest.components.items() if survey.manifest else ():
        if component.jit:
            needs.setdefault(component.distribution or name, known.get(name, policy().jit_tools))
    findings = [
        Finding(
            "warn" if name in policy().compile_optionally else "fail",
            f"{name} compiles at run time and needs {lack}",
            survey.is_unused_part_of_base(name),
        )
        for name, tools in needs.items()
        for lack in _lacking(survey, tools)
    ]
    detail = f"present for {some(sorted(needs))}" if needs else "nothing is known to compile at run time"
    return verdict("compilers", findings, detail)


def _lacking(survey: Survey, tools: Sequence[str]) -> Iterator[str]:
    for tool in tools:
        commands = (Template(command).safe_substitute(survey.variables).split() for command in policy().tools[tool])
        if not any(words and tree.which(survey.snapshot, words[0], survey.path) for words in commands):
            yield f"{tool}, which is not on PATH: the image may hold only the run-time part of its toolchain"
    if (python := survey.python) and python.headers:
        folders = [
            *python.headers,
            *(folder for name in _INCLUDE_PATHS for folder in survey.variables.get(name, "").split(":")),
        ]
        if not any(tree.mode(survey.snapshot, tree.resolve(survey.snapshot, f"{one}/Python.h")) for one in folders):
            package = f"python{python.version.rpartition('.')[0]}-dev"
            yield f"Python's headers, but there is no {python.headers[0]}/Python.h: install {package}"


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
                is_users_own = survey.user and f"{step}/".startswith(f"/home/{survey.user}/")
                yield Finding(
                    "warn" if is_users_own else "fail", text, folder in survey.base.path and step in survey.base.closed
                )
                break
