"""Every visible GPU is of an arch that the image was built for, and has a name."""

import argparse
import os
from collections.abc import Sequence

from . import machine
from .verdict import Verdict, decide, report

# What HIP calls a GPU that libdrm's table lacks.
_NO_NAMES = ("", "AMD Radeon Graphics")


def judge(gpus: Sequence[str], image_archs: Sequence[str], *, disguised: bool, names: Sequence[str] = ()) -> Verdict:
    found = ", ".join(f"{gpus.count(arch)} x {arch}" for arch in sorted(set(gpus)))
    verdict = decide(
        f"found {found or 'nothing'}; built for {', '.join(image_archs)}",
        {
            "torch sees no GPU": not gpus,
            "HSA_OVERRIDE_GFX_VERSION hides the real arch": disguised,
            **{f"the image has no code for {arch}": arch not in image_archs for arch in gpus},
        },
    )
    if verdict.status == "pass" and (nameless := [name for name in names if name.strip() in _NO_NAMES]):
        return Verdict(
            "warn",
            f"torch calls a GPU '{nameless[0]}', so FLOPS figures and tuned kernels that go by its name will miss it. "
            f"The image needs an amdgpu.ids that lists it, as AMD's libdrm brings ({verdict.detail})",
        )
    return verdict


def probe(image_archs: Sequence[str]) -> Verdict:
    disguised = bool(os.environ.get("HSA_OVERRIDE_GFX_VERSION"))
    return judge(machine.gpu_archs(), image_archs, disguised=disguised, names=machine.gpu_names())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archs", nargs="+", metavar="ARCH", help="the image's archs")
    archs = ";".join(parser.parse_args().archs).split(";")
    report(lambda: probe(archs))
