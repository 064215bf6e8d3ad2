"""Finds and hides credentials that were written into a URL or an image's name."""

import re

_CREDENTIALS = re.compile(
    r"""
      (?<=://) (?!git@) [^/\s'"]+ (?=@)                                # TOKEN@ or USER:PASSWORD@
    | (?<=://) [^/\s:\[]{1,128} : (?!\d+/|\$\{) \S{1,512} (?=@)        # a password with a slash or a quote in it
    | (?<![^\s'"=]) [\w.-]{1,128} : (?!//) [^\s@]{1,512} (?=@(?!sha256:)[\w.:-]+/)  # USER:PASSWORD@REGISTRY/IMAGE
    | (?<=[?&]) [\w-]{0,32} (?:token|password|secret|signature) = [^\s&'"]+         # a signed link
    """,
    re.VERBOSE | re.IGNORECASE,
)


def holds_credentials(text: str) -> bool:
    return without_credentials(text) != text


def without_credentials(text: str) -> str:
    # Every line of a build's log passes here, and few hold any of these.
    return _CREDENTIALS.sub("***", text) if "@" in text or "?" in text else text
