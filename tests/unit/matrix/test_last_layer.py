"""A stack's fragment of Dockerfile: what its key covers, what is rendered, and how mistakes are told."""

import subprocess
from pathlib import Path

import pytest

from support.matrices import in_process, keys, refusal, write

FRAGMENT = """\
RUN useradd \\
  # a comment within
  trainer
COPY site.conf tools/*.sh /etc/team/
COPY conf /etc/conf
RUN <<EOF
# a comment that the script holds
FROM here on it is text
EOF
"""
FILES = ("site.conf", "tools/a.sh", "conf/deep/b.conf", "tools/notes.txt", "unrelated.txt")


@pytest.fixture(autouse=True)
def _team():
    write("""
        schema: 1
        default: mine
        components: {app: {path: .}}
        stacks:
          mine: {extends: starter, dockerfile: last/team.Dockerfile}
          with-app: {extends: mine, pins: {app: any}}
          without: {extends: mine, dockerfile: null}
    """)
    write(FRAGMENT, "last/team.Dockerfile")
    for name in FILES:
        write("one", f"last/{name}")


def moved(change, *stack):
    before = keys(*stack)
    change()
    return {name for name, key in keys(*stack).items() if key != before[name]}


def edit(old, new):
    return lambda: write(FRAGMENT.replace(old, new), "last/team.Dockerfile")


def rendered():
    run = in_process("render", "-o", "out")
    files = sorted(str(path.relative_to("out/last-layer")) for path in Path("out/last-layer").rglob("*.*"))
    return files, run.stderr


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (edit("trainer", "other"), True),
        (edit("that the script holds", "of the script"), True),
        (edit("COPY conf", "COPY --chown=trainer conf"), True),
        (edit("a comment within", "another\n\n"), False),
        (edit("COPY conf", "\n# why\ncopy conf"), False),
        *((lambda name=name: write("two", f"last/{name}"), name.endswith(("conf", "sh"))) for name in FILES),
        (lambda: write("new", "last/tools/new.sh"), True),
        (lambda: Path("last/tools/a.sh").chmod(0o755), True),
        (lambda: write(b"\xef\xbb\xbf" + FRAGMENT.replace("\n", "\r\n").encode(), "last/team.Dockerfile"), False),
    ],
)
def test_the_images_key_covers_the_instructions_and_what_they_copy(change, counts):
    assert moved(change) == ({"image"} if counts else set())


def test_it_is_no_source_of_a_component_whose_folder_holds_it():
    assert moved(edit("trainer", "other"), "with-app") == {"image"}


def test_a_stack_can_drop_the_one_that_it_inherits():
    assert moved(edit("trainer", "other"), "without") == set()


def test_a_rendering_holds_only_what_is_copied():
    assert rendered()[0] == ["conf/deep/b.conf", "site.conf", "tools/a.sh"]
    assert FRAGMENT.partition("<<EOF")[2] in Path("out/Dockerfile").read_text()


def test_copying_a_folder_leaves_out_what_is_ignored_and_credentials_unless_they_are_named():
    write("COPY . /app", "last/team.Dockerfile")
    write("*.txt\n./conf/deep\n", "last/.dockerignore")
    write(".env\n", ".gitignore")
    write("KEY=1", "last/.env")
    subprocess.run(["git", "init", "--quiet"], check=True)
    files, warnings = rendered()
    assert files == [".dockerignore", "site.conf", "tools/a.sh", "tools/notes.txt"]
    assert 'credentials: .env. To keep one, list "!NAME" in .dockerignore' in warnings
    write("COPY .env /app/", "last/team.Dockerfile")
    assert rendered()[0] == [".env"]


def test_a_link_brings_what_it_leads_to():
    Path("last/current.conf").symlink_to("conf/deep/b.conf")
    write("COPY current.conf /etc/", "last/team.Dockerfile")
    rendered()
    assert Path("out/last-layer/current.conf").read_text() == "one"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("FROM ubuntu", "takes no FROM"),
        ("ADD a /b", "Use COPY"),
        ("RUNN true", "Did you mean 'RUN'"),
        ("  && make", "backslash"),
        ("USER", "lacks an argument"),
        ("COPY site.conf", "lacks an argument"),
        ("COPY absent.conf /etc/", "there is no 'absent.conf'"),
        ("COPY ../matrix.yaml /etc/", "lies outside"),
        ("COPY $NAME /etc/", "Write it out"),
        ('COPY "a b" /etc/', "with a space"),
        ("COPY --from=ubuntu /etc /etc", "no key can cover"),
        ("RUN --mount=target=/src true", "no key can cover"),
        ("RUN <<END\ntrue\nEND ", "never ends"),
        ("LABEL a=b imgbuild.stack=other", "imgbuild's own"),
        ("ENV NAME=caf\udce9", "Save it as UTF-8"),
        ("USER nobody".encode("utf-16-le").decode(), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_told_with_its_file_and_line(line, words):
    write(f"# ours\nRUN true \\\n  && true\n{line}\n".encode(errors="surrogateescape"), "last/team.Dockerfile")
    error = refusal("check")
    assert (error["place"], words in error["message"]) == (f"{Path.cwd()}/last/team.Dockerfile:4", True)


def test_a_named_file_that_is_left_out_is_an_error():
    write("site.conf", "last/.dockerignore")
    assert refusal("plan")["place"].endswith("team.Dockerfile:4")


def test_a_login_in_it_draws_a_warning_that_does_not_repeat_it():
    write("RUN pip install -i https://me:hunter2@example.invalid/simple rich", "last/team.Dockerfile")
    warnings = in_process("plan").stderr
    assert ("team.Dockerfile:1: this looks like a login" in warnings, "hunter2" in warnings) == (True, False)
