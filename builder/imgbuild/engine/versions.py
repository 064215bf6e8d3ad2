"""Versions of Docker's programs, which distributions decorate in many ways."""

import re


def is_older(version: str, oldest: str) -> bool:
    """By major and minor number, so that 28.5.2+dfsg4 counts as 28.5."""
    return _release(version) < _release(oldest)


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
