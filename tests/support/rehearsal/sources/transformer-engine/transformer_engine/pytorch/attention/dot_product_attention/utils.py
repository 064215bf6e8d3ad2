from packaging.version import Version as PkgVersion


class FlashAttentionUtils:
    version_required = PkgVersion("2.1.1")
    max_version = PkgVersion("2.8.3")
