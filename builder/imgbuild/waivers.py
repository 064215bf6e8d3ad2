"""What a waiver can name besides the rules of `check`, and what it does to a failure."""

from collections.abc import Collection, Iterable

from imgbuild.checks import Check

WAIVED = "waived: "
DISK_CHECK = "disk"
GPU_LOAD_CHECK = "gpu-load"
SMOKE_CHECKS = frozenset({GPU_LOAD_CHECK})  # any other is a probe, which a stack can remove
AUDIT_CHECKS = frozenset(
    {
        "amdsmi-fit",
        "compilers",
        "cuda-wheels",
        "duplicates",
        "gpu-code",
        "hip-runtime",
        "integrity",
        "linking",
        "manifest-versions",
        "path-access",
        "size",
        "torch-build",
        "unused-archs",
        "variables",
    }
)


def with_waivers(checks: Iterable[Check], waived: Collection[str]) -> list[Check]:
    """Each failure that is waived becomes a warning that says so."""
    return [
        Check(check.name, "warn", WAIVED + check.detail) if check.status == "fail" and check.name in waived else check
        for check in checks
    ]
