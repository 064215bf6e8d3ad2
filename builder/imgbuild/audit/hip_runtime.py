"""Does the image's HIP runtime know its archs?

The runtime looks each GPU up by name in a table that is compiled into it, and ignores a GPU that it does not find. A
generic target such as gfx9-4-generic is in that table too, but it names code and never a GPU, so it does not count.
"""

import re
from collections.abc import Sequence

from imgbuild.audit import tree
from imgbuild.audit.findings import Finding, Severity, some, verdict
from imgbuild.audit.linking import import_torch, trace_loading
from imgbuild.audit.scan.binary import HIP_RUNTIME
from imgbuild.audit.survey import Survey
from imgbuild.checks import Check

_NAME = "hip-runtime"
_FOUND_BY_LOADER = re.compile(r" => (/\S+)")


def check_hip_runtime(survey: Survey, archs: Sequence[str]) -> Check:
    binaries = survey.snapshot.binaries.items()
    runtimes = {
        path: contents.known_archs for path, contents in binaries if contents.known_archs and ".whl/" not in path
    }
    if not runtimes:
        return Check(_NAME, "not-run", "the image has no HIP runtime with a list of archs")
    if not archs:
        return Check(_NAME, "not-run", "name the archs that it must know with --arch")
    lacking = {path: missing for path, known in runtimes.items() if (missing := sorted(set(archs) - set(known)))}
    used = set(runtimes)
    severity: Severity = "fail"
    # Finding the copy that is loaded takes seconds, and matters only if some copies know the archs and some do not.
    if lacking and len(lacking) < len(runtimes):
        loaded = used & _loaded(survey)
        used, severity = (loaded, "fail") if loaded else (used, "warn")
    findings = [
        Finding(severity, f"{path} does not know {', '.join(missing)}, so it ignores such a GPU: install a newer one")
        for path, missing in lacking.items()
        if path in used
    ]
    return verdict(_NAME, findings, f"{', '.join(archs)} known to {some(sorted(used))}")


def _loaded(survey: Survey) -> set[str]:
    """The libraries that torch loads, and then those that imgbuild's components would add."""
    if not (python := survey.python):
        return set()
    first = import_torch(python).libraries
    users = [
        path
        for path, contents in survey.snapshot.binaries.items()
        if survey.owners.get(path) in survey.built and any(map(HIP_RUNTIME.match, contents.needed or ()))
    ]
    traced = trace_loading(survey, python, [*first, *users]).stdout if users else ""
    return {tree.resolve(survey.snapshot, path) for path in (*first, *_FOUND_BY_LOADER.findall(traced))}
