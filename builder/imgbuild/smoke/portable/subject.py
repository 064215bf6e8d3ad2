"""What there is to test in an image."""

from dataclasses import dataclass, replace
from typing import Any

MODEL_CHECK = "grpo-reference"

_MODEL_SECONDS = 1800


@dataclass(frozen=True)
class Probe:
    module: str = ""  # in dockerfiles/probes
    script: str | None = None  # in place of a module: a team's own, by its path in the image
    args: tuple[str, ...] = ()
    gpus: int = 0
    all_gpus: bool = True
    timeout: int = 300
    downloads: tuple[str, ...] = ()

    def gpus_given(self, available: int) -> int:
        return available if self.all_gpus else min(self.gpus, available)


@dataclass(frozen=True)
class Subject:
    archs: tuple[str, ...]
    expected: dict[str, str] | None  # versions by package, `python` and `rocm`; None without a manifest
    found: dict[str, str]  # the versions of the components, where there is no manifest
    imports: dict[str, list[str]]  # by check: groups of modules, each joined by commas
    probes: dict[str, Probe]  # by check
    waived: tuple[str, ...]

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Subject":
        """From what `asdict` gave."""
        return replace(cls(**fields), probes={name: Probe(**probe) for name, probe in fields["probes"].items()})

    @property
    def checks(self) -> list[str]:
        return ["versions", *self.imports, *self.probes]

    def narrowed_to(self, checks: tuple[str, ...]) -> "Subject":
        imports = {name: groups for name, groups in self.imports.items() if name in checks}
        return replace(self, imports=imports, probes={name: one for name, one in self.probes.items() if name in checks})

    def with_probe(self, name: str, probe: Probe) -> "Subject":
        return replace(self, probes={**self.probes, name: probe})

    def with_model(self, folder: str) -> "Subject":
        """The reference GRPO run trains this model in place of its tiny one."""
        probe = replace(self.probes[MODEL_CHECK], args=("--model", folder), timeout=_MODEL_SECONDS)
        return self.with_probe(MODEL_CHECK, probe)
