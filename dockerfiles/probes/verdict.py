"""How a probe reports: after any other output, one line of `PROBE-RESULT` and a JSON object."""

import json
import math
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NoReturn

MARKER = "PROBE-RESULT "
_LINE_LENGTH = 600


@dataclass(frozen=True)
class Verdict:
    status: Literal["pass", "warn", "fail", "not-run"]
    detail: str
    metrics: Mapping[str, float] = field(default_factory=dict)
    findings: Sequence[str] = ()  # each is a line above the detail


def decide(figures: str, faults: Mapping[str, bool], metrics: Mapping[str, float] | None = None) -> Verdict:
    """Passes unless a fault is present. `faults` maps each description to whether it was seen."""
    seen = [description for description, present in faults.items() if present]
    if seen:
        return Verdict("fail", f"{'; '.join(seen)} ({figures})", metrics or {})
    return Verdict("pass", figures, metrics or {})


def report(probe: Callable[[], Verdict], on_exception: Literal["fail", "not-run"] = "fail") -> NoReturn:
    """Runs a probe, prints its result and exits: 1 for `fail`, and otherwise 0."""
    try:
        verdict = probe()
    except Exception as error:
        traceback.print_exc()
        verdict = Verdict(on_exception, f"{type(error).__name__}: {error}")
    lines = (" ".join(line.split())[:_LINE_LENGTH] for line in (*verdict.findings, verdict.detail))
    result: dict[str, object] = {"status": verdict.status, "detail": "\n".join(lines)}
    if verdict.metrics:
        # JSON has no NaN.
        result["metrics"] = {name: value if math.isfinite(value) else None for name, value in verdict.metrics.items()}
    # A progress bar may have left its line open.
    print(f"\n{MARKER}{json.dumps(result)}", flush=True)
    sys.exit(1 if verdict.status == "fail" else 0)
