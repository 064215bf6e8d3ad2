"""describe.py NAME DISTRIBUTION TREE MODULE...: prints how a package lies in this image, for `run --edit`.

TREE is empty for a package that was installed from a wheel. It prints null if there is no such package.
"""

import base64
import csv
import hashlib
import importlib.metadata
import importlib.util
import json
import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def from_record(name: str) -> dict[str, Any] | None:
    try:
        distribution = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return None
    rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    files = {
        path: base64.urlsafe_b64decode(checksum.partition("=")[2] + "==").hex()[:16]
        for path, checksum, _ in rows
        if checksum and not path.startswith(("../", "__editable__"))
    }
    packages = sorted({path.partition("/")[0].removesuffix(".py") for path in files if path.endswith(".py")})
    root = str(distribution.locate_file(""))
    return {"root": root, "python_path": root, "packages": packages, "files": files} if packages else None


def from_folders(tree: str, modules: Iterable[str]) -> dict[str, Any] | None:
    """For a source that was kept, or installed as editable."""
    specs = filter(None, map(importlib.util.find_spec, modules))
    found = [Path(place) for spec in specs for place in spec.submodule_search_locations or () if place.startswith(tree)]
    if not (found or tree):
        return None
    python_path = found[0].parent if found else Path(tree)
    folders = [folder for folder in found if folder.parent == python_path]
    root = Path(tree or python_path)
    paths = (
        Path(parent, name)
        for top in ([root] if tree else folders)
        for parent, _, names in os.walk(top)
        for name in names
    )
    files = {
        str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        for path in paths
        if path.suffix != ".pyc" and path.is_file()
    }
    packages = [folder.name for folder in folders]
    return {
        "root": str(root),
        "python_path": str(python_path),
        "packages": packages,
        "files": files,
        "is_tree": bool(tree),
    }


def main() -> None:
    name, distribution, tree, *modules = sys.argv[1:]
    sys.path.remove("")  # the image's working folder
    if found := (None if tree else from_record(distribution)) or from_folders(tree, modules):
        source = Path(f"/opt/imgbuild/sources/{name}.json")
        found |= {
            "site": sysconfig.get_path("purelib"),
            "source": json.loads(source.read_text()) if source.exists() else None,
        }
    print(f"\n{json.dumps(found)}")


if __name__ == "__main__":
    main()
