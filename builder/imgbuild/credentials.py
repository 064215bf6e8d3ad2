"""Finds and hides credentials that were written into a URL, an image's name or a variable."""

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
# Hidden in what is printed, but too often harmless to be refused in a matrix.
_LIKELY_CREDENTIALS = re.compile(
    r"""
      (?: (?<=[?&\#]) | (?<=&amp;) | (?<=\\u0026) )                      # in a URL, also as HTML and JSON write it
      (?: [\w-]{0,32} (?:token|password|secret|signature|key|credential) | sig | auth | jwt ) = [^\s&'"\\]+
    | (?<=:\\/\\/) [^\\/\s'"]+ (?=@)                                      # a login, with JSON's escapes
    | (?<=/t/) \w{2}-[\w-]{20,} (?=/)                                     # a conda channel's token
    | \b (?:hf|gh[posu]) _ [a-z0-9]{30,} \b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SIGNS = ("@", "?", "token=", "/t/", "hf_", "ghp_", "gho_", "ghs_", "ghu_")
# Not TOKENIZERS_PARALLELISM, MAX_TOKENS or a model's EOS_TOKEN.
_SECRET_NAME = re.compile(
    r"(?<!EOS_)(?<!BOS_)(?<!PAD_)(?<!UNK_)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|DB_PASS|CREDENTIALS?)$", re.IGNORECASE
)
_SECRET_WORD = re.compile(r"(^|_)(KEYS?|TOKEN|SECRETS?|PASSWORD|PASS)(_|$)", re.IGNORECASE)
ISSUED_TOKEN = re.compile(r"\b((hf|gh[pousr])_[A-Za-z0-9]{24,}|(github_pat_|glpat-|sk-)[\w-]{20,})")
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[^/\s]{12,}")
_PLAIN_SETTING = re.compile(r"|[01]|true|false|/[\w.-]+/[\w./-]*\.\w+|/run/secrets/\S+", re.IGNORECASE)


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def is_secret(variable: str, value: str) -> bool:
    """A switch, or the path of a file that holds the key, is none. HF_TOKEN_RO may be one, and MAX_TOKEN_LEN is not."""
    if is_secret_name(variable):
        return not _PLAIN_SETTING.fullmatch(value)
    return bool(ISSUED_TOKEN.fullmatch(value) or (_SECRET_WORD.search(variable) and _RANDOM_LOOKING.fullmatch(value)))


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)(?!git@)[^/]*@", "", url, count=1)


def holds_credentials(text: str) -> bool:
    return bool(_CREDENTIALS.search(text)) if _may_hold_any(text) else False


def without_credentials(text: str) -> str:
    return _LIKELY_CREDENTIALS.sub("***", _CREDENTIALS.sub("***", text)) if _may_hold_any(text) else text


def _may_hold_any(text: str) -> bool:
    """Every line of a build's log passes here, and few hold any of these."""
    return any(sign in text for sign in _SIGNS)
