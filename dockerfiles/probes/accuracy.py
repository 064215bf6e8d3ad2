"""Compares a kernel with the same operation done on the CPU in float64."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .verdict import Verdict, decide

if TYPE_CHECKING:
    from torch import Tensor

# bfloat16 rounds to 0.4%, and a kernel rounds several times. A wrong kernel is off by far more.
TOLERANCE = 0.02


def relative_error(actual: "Tensor", expected: "Tensor") -> float:
    """The largest difference as a share of the largest expected value. NaN if either holds one."""
    if actual.shape != expected.shape:
        raise ValueError(f"a result has shape {tuple(actual.shape)} instead of {tuple(expected.shape)}")
    return float((actual.detach().cpu().double() - expected.detach()).abs().max() / expected.detach().abs().max())


def measure(
    name: str, kernel: Callable[..., "Tensor"], reference: Callable[..., "Tensor"], **inputs: "Tensor"
) -> dict[str, float]:
    """The error of the output, and of the gradient of each input that requires one. Inputs are passed in order."""
    import torch

    exact = {key: value.detach().cpu().double().requires_grad_(value.requires_grad) for key, value in inputs.items()}
    actual, expected = kernel(*inputs.values()), reference(*exact.values())
    errors = {name: relative_error(actual, expected)}
    if expected.requires_grad:
        upstream = torch.randn_like(actual)
        actual.backward(upstream)
        expected.backward(upstream.cpu().double())
        for key, value in inputs.items():
            if value.requires_grad:
                errors[f"{name} d{key}"] = relative_error(value.grad, exact[key].grad)
    return errors


def judge(errors: Mapping[str, float], other_faults: Mapping[str, bool] | None = None) -> Verdict:
    faults = {f"{name} is off by {error:.1e}": not error <= TOLERANCE for name, error in errors.items()}
    return decide(
        f"largest relative error {max(errors.values()):.1e} in {len(errors)} results, limit {TOLERANCE}",
        {**faults, **(other_faults or {})},
        errors,
    )
