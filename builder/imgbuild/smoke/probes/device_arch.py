"""Every visible GPU is of an arch that the image was built for."""

import argparse
import os
from collections.abc import Sequence

from . import machine
from .verdict import Verdict, decide, report


def judge(gpus: Sequence[str], image_archs: Sequence[str], *, disguised: bool) -> Verdict:
    found = ", ".join(f"{gpus.count(arch)} x {arch}" for arch in sorted(set(gpus)))
    return decide(
        f"found {found or 'nothing'}; built for {', '.join(image_archs)}",
        {
            "torch sees no GPU": not gpus,
            "HSA_OVERRIDE_GFX_VERSION hides the real arch": disguised,
            **{f"the image has no code for {arch}": arch not in image_archs for arch in gpus},
        },
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archs", nargs="+", metavar="ARCH", help="the image's archs")
    archs = ";".join(parser.parse_args().archs).split(";")
    report(lambda: judge(machine.gpu_archs(), archs, disguised=bool(os.environ.get("HSA_OVERRIDE_GFX_VERSION"))))
