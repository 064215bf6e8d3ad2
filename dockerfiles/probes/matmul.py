"""The BLAS libraries have kernels for this GPU, and they multiply correctly."""

from . import accuracy
from .verdict import Verdict, report


def probe(device: str = "cuda") -> Verdict:
    import torch

    torch.manual_seed(0)
    errors: dict[str, float] = {}
    for name in ("float32", "float16", "bfloat16"):
        a, b, bias = (
            torch.randn(shape, dtype=getattr(torch, name), device=device) for shape in [(192, 320), (320, 256), (256,)]
        )
        errors |= accuracy.measure(name, torch.matmul, lambda a, b: a @ b, a=a, b=b)
        # With a bias, torch may choose another library: hipBLASLt instead of rocBLAS.
        errors |= accuracy.measure(f"{name} with bias", torch.addmm, lambda c, a, b: c + a @ b, bias=bias, a=a, b=b)
    return accuracy.judge(errors)


if __name__ == "__main__":
    report(probe)
