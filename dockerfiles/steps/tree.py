"""tree.py PLACE NAME VERSION: keeps the source as a tree, with a wheel that puts the current folder on the Python path.

The wheel holds nothing else, so the tree can be edited in a container as after `pip install -e`.
"""

import os
import shutil
import sys
import zipfile
from email.parser import HeaderParser
from pathlib import Path

SOURCE = Path("/src")
TREE = Path("/out/tree")


def take_version(folder: Path) -> str | None:
    """From an .egg-info that the build left. It is removed, or Python would find the package twice."""
    version = None
    for record in folder.glob("*.egg-info"):
        version = HeaderParser().parsestr((record / "PKG-INFO").read_text())["Version"]
        shutil.rmtree(record)
    return version


def write_wheel(folder: Path, name: str, version: str, python_path: Path) -> None:
    stem = f"{name.replace('-', '_')}-{version}"
    files = {
        f"{stem}.pth": f"{python_path}\n",
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in (*files, record))
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(zipfile.ZipInfo(path), text)


def main() -> None:
    place, name, locked_version = sys.argv[1:]
    built_version = take_version(Path.cwd())
    python_path = place / Path.cwd().relative_to(SOURCE)
    write_wheel(Path(os.environ["WHEELS"]), name, locked_version or built_version or "0", python_path)
    shutil.copytree(SOURCE, f"{TREE}{place}", symlinks=True, ignore=shutil.ignore_patterns(".git", "__pycache__"))


if __name__ == "__main__":
    main()
