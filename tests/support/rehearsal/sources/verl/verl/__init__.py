"""A stand-in."""

import numpy  # noqa: F401
import tensordict  # noqa: F401
