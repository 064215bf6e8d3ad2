"""Has the image's own HIP runtime load every kernel of its extensions, on a null GPU of each arch. None is executed.

gpu_load.py [--archs ARCH...] [--owners DISTRIBUTION_OR_FOLDER...]

It fails only for what a real GPU would refuse too. Whatever the null GPU may be to blame for is left unjudged.
"""

import argparse
import contextlib
import ctypes
import importlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from . import hip_loading, null_gpu
from .extensions import Extension, archs_known_to, find_extensions
from .load_attempts import Attempt, Refusal, attempt
from .verdict import Verdict, report

_LIBRARY = Path("null_gpu.so").absolute()
_USUAL_ARCHS = ("gfx942", "gfx950")
# In the name of a kernel that its library launches on some archs only, as Composable Kernel's `gfx9_t`.
_ARCH_TAG = re.compile(r"gfx(?:90a|[0-9]+)")
_NAME_LENGTH = 160
_FINDINGS_SHOWN = 12


class Finding(NamedTuple):
    status: Literal["fail", "warn", "not-run"]
    text: str


def probe() -> Verdict:
    parser = argparse.ArgumentParser()
    parser.add_argument("--archs", nargs="*")
    parser.add_argument("--owners", nargs="*")
    asked = parser.parse_args()
    if os.environ.get("HSA_MODEL_LIB") != str(_LIBRARY):
        if not _LIBRARY.exists():
            null_gpu.build(_LIBRARY)
        os.execve(sys.executable, sys.orig_argv, null_gpu.environment(_LIBRARY))
    if not (extensions := find_extensions(asked.owners)):
        return Verdict("not-run", "no extension holds GPU code")
    # Extensions count on torch's libraries, and on the HIP runtime that it may bring.
    with contextlib.suppress(Exception):
        importlib.import_module("torch")

    findings: list[Finding] = []
    resolved: dict[str, int] = {}
    not_started: dict[tuple[str, str], Attempt] = {}
    for extension in extensions:
        if not (runtime := hip_loading.find_runtime(extension.path)):
            findings.append(Finding("not-run", f"{extension.path} finds no HIP runtime"))
            continue
        own = [arch for arch in _USUAL_ARCHS if any(target.startswith(arch) for target in extension.targets)]
        for arch in asked.archs or own:
            tried = not_started.get((runtime, arch)) or attempt(runtime, arch, extension.path)
            if tried.stage == "starting":
                not_started[runtime, arch] = tried
            findings += _judge(extension, runtime, arch, tried, is_required=bool(asked.archs))
            if tried.resolved:
                resolved[arch] = resolved.get(arch, 0) + tried.resolved
    return summarise(findings, resolved, len(extensions))


def summarise(findings: Sequence[Finding], resolved: dict[str, int], libraries: int) -> Verdict:
    statuses = {finding.status for finding in findings}
    lines = [finding.text for finding in sorted(set(findings))]
    if len(lines) > _FINDINGS_SHOWN:
        print("\n".join(lines), file=sys.stderr)
        lines[_FINDINGS_SHOWN:] = [f"and {len(lines) - _FINDINGS_SHOWN} more"]
    if not resolved and "fail" not in statuses:
        *first, last = lines or ["name the archs to load it for with --arch"]
        return Verdict("not-run", last, findings=first)
    counts = ", ".join(f"{count} on a null {arch}" for arch, count in resolved.items()) or "none"
    detail = f"kernels resolved in {libraries} {'library' if libraries == 1 else 'libraries'}: {counts}; none was run"
    metrics = {"libraries": libraries, **{f"kernels_{arch}": count for arch, count in resolved.items()}}
    return Verdict("fail" if "fail" in statuses else "warn" if statuses else "pass", detail, metrics, lines)


def _judge(extension: Extension, runtime: str, arch: str, tried: Attempt, *, is_required: bool) -> list[Finding]:
    if not tried.has_model_mode and tried.stage == "starting":
        return [Finding("not-run", f"the HSA runtime under {runtime} has no model mode, so it takes no null GPU")]
    if tried.stage == "starting":
        if not (tried.died or tried.hung) and (known := archs_known_to(runtime)) and arch not in known:
            text = f"{runtime} does not know {arch}, so no kernel loads there ({tried.error}): install a newer one"
            return [Finding("fail" if is_required else "not-run", text)]
        return [Finding("not-run", f"the null {arch} does not start: {tried.error}")]
    findings = list(faults(extension, arch, tried))
    if any(finding.status == "fail" for finding in findings) and (reason := _cannot_load_anything(runtime, arch)):
        return [Finding("not-run", f"the null {arch} does not load even the runtime's own kernels: {reason}")]
    return findings


@cache
def _cannot_load_anything(runtime: str, arch: str) -> str:
    return attempt(runtime, arch, None).error


def faults(extension: Extension, arch: str, tried: Attempt) -> Iterator[Finding]:
    subject = f"{extension.path} on {arch}"
    if tried.error:
        step = f"loading {_readable(tried.kernel)}" if tried.kernel else "opening it"
        # The audit judges a library that the dynamic loader refuses. One that waits may be waiting for a real GPU.
        yield Finding("fail" if tried.crashed else "not-run", f"{subject}: {step}: {tried.error}")
    if absent := [name for name in tried.absent if not _is_for_other_archs(name, arch)]:
        cause = "its host code is there but not its GPU code, so a launch aborts with 'Cannot find Symbol'"
        yield Finding("fail", f"{subject}: {_some(absent)}: {cause}. Look for an #if on the arch around it")
    by_cause: dict[Finding, list[str]] = defaultdict(list)
    for refusal in tried.refused:
        by_cause[_why_refused(refusal, arch, others_load=bool(tried.resolved))] += refusal.kernels
    for (status, cause), kernels in by_cause.items():
        yield Finding(status, f"{subject}: {_some(kernels)}: {cause}")


def _why_refused(refusal: Refusal, arch: str, *, others_load: bool) -> Finding:
    fitting = [target for target in refusal.targets if target.startswith(arch) or "generic" in target]
    only = f"{refusal.error}, since it was compiled only for {', '.join(refusal.targets)}"
    if not fitting:
        # A library may compile some of its sources for one arch, and choose among them when it runs.
        return Finding("warn" if others_load else "fail", only)
    if all("xnack+" in target or "sramecc-" in target for target in fitting):
        return Finding("warn" if others_load else "fail", f"{only}, and a GPU's default is sramecc+:xnack-")
    hint = (
        "" if "undefined" in refusal.logged else "; its code object may be of a version that the runtime does not know"
    )
    return Finding("fail", f"{refusal.error} ({refusal.logged}){hint}")


def _is_for_other_archs(kernel: str, arch: str) -> bool:
    tags = _ARCH_TAG.findall(kernel)
    return bool(tags) and arch not in tags


def _some(kernels: Sequence[str]) -> str:
    return f"kernel {_readable(kernels[0])}" + (f" and {len(kernels) - 1} more" if len(kernels) > 1 else "")


def _readable(kernel: str) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle  # the HIP runtime needs that library too
    demangle.restype = ctypes.c_char_p
    name = (demangle(kernel.encode(), None, None, None) or kernel.encode()).decode()
    return name if len(name) <= _NAME_LENGTH else f"{name[:_NAME_LENGTH]}..."


if __name__ == "__main__":
    report(probe, on_exception="not-run")
