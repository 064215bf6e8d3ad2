"""Awkward text, through the real Dockerfile parser and the real shell."""

import json

import pytest

from support.matrices import AWKWARD
from support.projects import Project, package
from support.repositories import write_files
from support.services import docker

pytestmark = pytest.mark.usefixtures("small_toolchain")

LINES = {f"TEXT_{number}": text for number, text in enumerate(AWKWARD) if "\n" not in text}
LINES |= {"TEXT_ALL": " ".join(LINES.values()), "TEXT_EMPTY": "", "TEXT_PADDED": "  a  ", "TEXT_ZZ": "last\\"}
FOLDER = "dossier é 'a' \"b\" $(id) `id` ${HOME} <<EOF #c"
COMMENT = "# {{ 7*7 }} ${pin} \\"
SCRIPT = f"""\
cat >record.py <<'EOF'
import os
{COMMENT}
print("ENV =", [item for item in os.environ.items() if item[0].startswith("TEXT_")])
print("FOLDER =", repr(os.getcwd()))
print("FILES =", [open(name).read() for name in ("-é notes", "../patched é", "record.py")])
EOF
python record.py >>odd.py
uv build -q --wheel --no-build-isolation -o "$WHEELS"
"""
PATCH = '--- "a/patched é"\n+++ "b/patched é"\n@@ -1 +1 @@\n-old\n+new\n'


def test_text_arrives_as_typed(tmp_path, tag):
    project = Project(tmp_path / 'projét, "mine" $HOME')
    files = {**package("odd"), "-é notes": "$(find)"}
    write_files(project.folder / "ma source é", {f"{FOLDER}/{name}": text for name, text in files.items()})
    write_files(project.folder, {"ma source é/patched é": "old\n", "- un patch é.diff": PATCH})
    project.pin(
        "odd",
        "any",
        path="ma source é",
        patches=[
            {"edit": f"{FOLDER}/-é notes", "find": "$(find)", "replace": "\n".join(AWKWARD)},
            {"file": "- un patch é.diff"},
        ],
        build={"env": LINES, "folder": FOLDER, "script": SCRIPT},
    )
    project.stack["env"] = LINES
    project("build", "--tag", tag, "--no-smoke")

    report = "import json, os, odd; print(json.dumps([dict(os.environ), odd.ENV, odd.FOLDER, *odd.FILES]))"
    printed = docker("run", "--rm", "--network=none", tag, "python", "-c", report)
    image_env, build_env, folder, edited, patched, script = json.loads(printed)
    assert {name: image_env[name] for name in LINES} == LINES
    assert dict(build_env) == LINES
    assert folder == f"/src/{FOLDER}"
    assert (edited, patched) == ("\n".join(AWKWARD), "new\n")
    assert f"\n{COMMENT}\n" in script
