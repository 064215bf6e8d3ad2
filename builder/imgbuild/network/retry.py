"""The one policy for trying again, which downloads, git and both ways to a registry share."""

import time
from collections.abc import Callable
from typing import TypeVar

from imgbuild.errors import HostError

T = TypeVar("T")

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_PAUSE_SECONDS = (1, 2, 3)  # a server's Retry-After is ignored, because it may ask for hours


def retried(attempt: Callable[[], T]) -> T:
    """Repeats an attempt that ends in a transient error, after each of the pauses."""
    for seconds in _PAUSE_SECONDS:
        try:
            return attempt()
        except HostError as error:
            if not error.transient:
                raise
        time.sleep(seconds)
    return attempt()
