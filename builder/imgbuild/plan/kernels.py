"""A component's choice of kernels, as its build step and `plan` need it."""

from dataclasses import asdict
from typing import Any

from imgbuild.matrix.cell import Cell
from imgbuild.matrix.component import Component
from imgbuild.reports.matrix import KernelCount


def generator_settings(name: str, component: Component) -> dict[str, Any] | None:
    """For steps/generator.py."""
    generator, kernels = component.build.generator, component.chosen_kernels
    if not (generator and kernels):
        return None
    return {
        **generator.model_dump(include={"script", "callers", "dispatch", "unreachable"}),
        "choice": asdict(kernels),
        "not_chosen": generator.not_chosen(kernels),
        "message": f"{name} has no kernel for these arguments. It was built with the kernel choice {kernels}.",
    }


def kernel_counts(cell: Cell) -> dict[str, KernelCount]:
    return {
        name: KernelCount(kernels.name, generator.sources(kernels), generator.census.total, generator.census.version)
        for name, component in cell.built.items()
        if (kernels := component.chosen_kernels) and (generator := component.build.generator) and generator.census
    }
