"""What an image's prebuilt base came with, as dockerfiles/steps/base.py recorded it."""

import hashlib
from contextlib import suppress

from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, ValidationError

from imgbuild.audit import tree
from imgbuild.audit.packages import Distribution
from imgbuild.audit.scan.snapshot import Snapshot

BASE_RECORD_PATH = "/opt/imgbuild/base.json"


class Base(BaseModel):
    """Empty for an image without a prebuilt base, which inherits nothing."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    packages: tuple[tuple[str, str], ...] = ()  # the name and version of each copy
    variables: dict[str, str] = {}  # the SHA-256 of each value
    path: frozenset[str] = frozenset()
    closed: frozenset[str] = frozenset()  # the folders above those of `path` that other uids may not enter

    def versions_of(self, package: str) -> list[str]:
        """The version of each copy of the package that the base has."""
        return [version for name, version in self.packages if canonicalize_name(name) == package]

    def holds(self, package: Distribution | None) -> bool:
        return package is not None and package.version in self.versions_of(package.name)

    def sets(self, variable: str, value: str) -> bool:
        return self.variables.get(variable) == hashlib.sha256(value.encode(errors="replace")).hexdigest()


def read_base(snapshot: Snapshot) -> Base:
    with suppress(ValidationError):  # With a damaged record, no fault is blamed on the base.
        return Base.model_validate_json(tree.read_text(snapshot, BASE_RECORD_PATH) or "{}")
    return Base()
