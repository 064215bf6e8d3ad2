"""What `run --edit` finds to differ between a checkout and an image. The engine's tests run the result."""

import hashlib

import pytest

from imgbuild.errors import UsageError
from imgbuild.host.checkouts import Checkout, Installed
from imgbuild.host.mounts import current_folder
from support.repositories import write_files

SOURCE = {
    "python/kit/__init__.py": "",
    "python/kit/model.py": "built",
    "python/kit/patched.py": "before",
    "python/kit/config.yaml": "built",
    "python/kit/NOTES.md": "not shipped",
    "csrc/kernel.hip": "built",
    "third-party/library.h": "a submodule",
}
INSTALLED = {name.removeprefix("python/"): text for name, text in SOURCE.items() if name.endswith(("py", "yaml"))}
INSTALLED |= {"kit/patched.py": "after", "kit/_C.so": "", "kit/_version.py": ""}


def marks(files):
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in files.items()}


def checkout(folder, changes, *, below="", source=SOURCE):
    own = {name: text for name, text in SOURCE.items() if not name.startswith("third-party")}
    write_files(folder, own | {".gitignore": "*_hip.h\n_version.py\n"} | changes)
    return Checkout(
        folder / below, Installed("/site", "/site", "/site", ["kit"], marks(INSTALLED), source and marks(source))
    )


def test_leftovers_and_submodules_are_no_change(tmp_path):
    leftovers = ["csrc/kernel_hip.h", "python/kit/_version.py", "python/kit/_C.so", "cutlass/cute.h"]
    found = checkout(tmp_path, dict.fromkeys([*leftovers, "python/build/lib/kit/model.py"], "other"))
    assert (found.prefix, list(found.changed()), found.changed_native(), found.unpatched()) == ("python/", [], [], [])


@pytest.mark.parametrize(("below", "native"), [("", ["csrc/kernel.hip"]), ("python", [])])
def test_changes_are_found_from_the_top_or_from_a_folder_in_it(tmp_path, below, native):
    names = ["config.yaml", "model.py", "new.json", "new/deep.py", "patched.py"]
    changes = dict.fromkeys([*(f"python/kit/{name}" for name in names), "csrc/kernel.hip", "python/setup.py"], "mine")
    found = checkout(tmp_path, changes, below=below)
    assert list(found.changed()) == [f"kit/{name}" for name in names]
    assert (found.changed_native(), found.unpatched()) == (native, [f"{found.prefix}kit/patched.py"])


def test_without_a_list_of_the_source_it_is_compared_with_what_is_installed(tmp_path):
    found = checkout(tmp_path, {}, source=None)
    assert (list(found.changed()), found.changed_native()) == (["kit/patched.py"], None)


def test_here_hides_nothing_of_the_image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert str(current_folder(["/opt/lab"])) == f"{tmp_path}:{tmp_path}"
    with pytest.raises(UsageError, match="would hide"):
        current_folder([f"{tmp_path}/lab"])
    monkeypatch.chdir("/")
    with pytest.raises(UsageError, match="would hide"):
        current_folder([])
