"""A step's words move no key, and what it does moves them."""

import shutil

import pytest

from imgbuild.digests import digest
from imgbuild.files import DOCKERFILES
from imgbuild.plan import steps
from support.matrices import EVERY_FIELD, keys

WORDS = {
    "a comment": ("compile.py", "def main() -> None:\n", "def main() -> None:  # why\n\n"),
    "a docstring": ("compile.py", "def main() -> None:\n", 'def main() -> None:\n    """Why."""\n'),
    "the layout": ("compile.py", "WHEELS.mkdir(parents=True)", "WHEELS.mkdir(\n        parents=True,\n    )"),
    "a new message": ("compile.py", "    WHEELS.mkdir(", '    log.say(f"in {args.folder}")\n    WHEELS.mkdir('),
    "a first message": ("tree.py", "def main() -> None:\n", 'import log\ndef main() -> None:\n    log.say("hi")\n'),
    "an error's words": ("compile.py", "the build left no wheel", "there is no wheel"),
    "how the log is kept": ("log.py", "KEPT_DAYS = 2", "KEPT_DAYS = 3"),
    "how jobs are counted": ("jobs.py", "GIB = 2**30", "GIB = 10**9"),
    "a shell comment": ("launcher.sh", "unset CCACHE_DEPEND", "# why\n\nunset CCACHE_DEPEND"),
    "a shell message": ("launcher.sh", "this component compiles HIP code", "HIP code is compiled here"),
}
DEEDS = {
    "a value": ("compile.py", '"CCACHE_NOHASHDIR": "1"', '"CCACHE_NOHASHDIR": "0"'),
    "a text that looks like a comment": ("compile.py", "#!/bin/sh", "#!/bin/bash"),
    "a failure that becomes a message": ("patch.py", "log.fail(", "log.say("),
    "what is printed into a file": ("install.py", "print(requirement, file=file", "print(requirement, 1, file=file"),
    "an indentation": ("keep.py", "        return\n", "    return\n"),
    "a module that a step imports": ("common.py", "sys.exit(code)", "sys.exit(1)"),
    "how a source is fetched": ("large_files.py", '"--skip-repo"', '"--force"'),
    "how apt installs": ("apt.sh", "install --yes --no-install-recommends", "install --yes"),
    "a step that a shell step runs": ("conda.py", '"conda-forge"', '"other"'),
    "a shell command": ("launcher.sh", "unset CCACHE_DEPEND", "export CCACHE_DEPEND=1"),
    "a shell's first line": ("launcher.sh", "#!/bin/sh", "#!/bin/bash"),
}


@pytest.fixture
def keys_after(tmp_path, monkeypatch):
    shutil.copytree(DOCKERFILES / "steps", tmp_path / "steps")
    monkeypatch.setattr(steps, "DOCKERFILES", tmp_path)

    def edited(name, old, new):
        text = (path := tmp_path / "steps" / name).read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        steps._behaviour_of_step.cache_clear()
        return keys("mine", "-f", EVERY_FIELD)

    yield edited
    steps._behaviour_of_step.cache_clear()


@pytest.mark.parametrize("change", [*WORDS, *DEEDS])
def test_only_what_a_step_does_moves_a_key(keys_after, change):
    before = keys("mine", "-f", EVERY_FIELD)
    assert (keys_after(*(WORDS | DEEDS)[change]) != before) == (change in DEEDS)


def test_a_team_gets_the_same_keys_whatever_python_each_has():
    """Python 3.11, 3.12 and 3.13 gave this digest. They differ in how they parse and dump such code."""
    source = 'class A:\n    def f(self, *, b=()) -> None:\n        return f"{b!r:>{9}} {b:.1f}", lambda: 0\n'
    assert digest(steps.behaviour("step.py", source)) == "ad259d91006843b610fb56c9ae8c58c0"
