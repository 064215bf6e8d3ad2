"""The programs in dockerfiles/steps, which import each other by their bare names."""

import runpy
import sys
from types import SimpleNamespace
from unittest.mock import patch

from imgbuild.files import DOCKERFILES


def load_step(name):
    with patch.object(sys, "path", [str(DOCKERFILES / "steps"), *sys.path]):
        return SimpleNamespace(**runpy.run_path(str(DOCKERFILES / f"steps/{name}.py")))
