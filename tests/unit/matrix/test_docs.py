"""The manual's examples work, and its reference is whole."""

import json
import os
import re
import shlex
import shutil
from textwrap import dedent

import click
import pytest

from imgbuild.cli.main import cli
from imgbuild.documents import yaml_tree
from imgbuild.documents.models import Model
from imgbuild.matrix import component, kernels, schema
from support.cli import REPOSITORY
from support.flags import flags_page
from support.matrices import EVERY_FIELD, paths, planned, refusal, write

PAGES = {page.name: page.read_text() for page in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]}
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
# Where a command starts: at the line's start or after a pipe, behind any variables.
COMMAND = re.compile(r"(?:^|[|&(] ?)\s*(?:\$ )?(?:\w+=\S+ )*imgbuild( .*)?$", re.M)
FIELDS = {
    field.alias or name
    for module in (schema, component, kernels)
    for model in vars(module).values()
    if isinstance(model, type) and issubclass(model, Model)
    for name, field in model.model_fields.items()
}


def yaml_examples():
    for page, text in PAGES.items():
        for block in FENCED.finditer(text):
            if block[1] == "yaml":
                yield pytest.param(dedent(block[2]), id=f"{page}:{text.count(chr(10), 0, block.start()) + 1}")


def command_lines():
    for page, text in PAGES.items():
        fenced = [code for language, code in FENCED.findall(text) if language in ("", "sh", "bash", "console")]
        prose = FENCED.sub("", text).replace("\\\n", " ")
        inline = [code.replace("\n", " ") for code in re.findall(r"`([^`]+)`", prose)]
        for code in (*fenced, *re.findall(r"^    .*", prose, re.M), *inline):
            yield from ((page, line) for line in COMMAND.findall(code.replace("\\\n", " ")))


@pytest.mark.parametrize("example", list(yaml_examples()))
def test_a_yaml_example_can_be_planned(example):
    tree = yaml_tree.read_yaml(write(example))
    assert tree
    if not tree.keys() & {"stacks", "components", "toolchains"}:
        return  # not a matrix
    write(example if "schema" in tree else f"schema: 1\n{example}")
    for key, name in re.findall(r"\b(file|dockerfile|script|path): ([\w./-]+)", example):
        write("", name) if key != "path" else shutil.copytree(REPOSITORY / "examples/hip-cmake", name)
    for stack in tree.get("stacks") or ["verl"]:
        assert planned(stack)["stack"] == stack


def left_over(line):
    """The words that the command does not take. Values may be placeholders, so they are not converted."""
    line = re.split(r" (?:[|#>;]|&&|2>)|\)\"?$", line)[0]
    words = shlex.split(re.sub(r"[\[\]]|\.\.\.", "", line))
    if words and words[0] in ("--version", "--help", "COMMAND"):
        return []
    name, *rest = words if words and not words[0].startswith("-") else ["build", *words]
    if not (command := cli.get_command(click.Context(cli), name)):
        return [name]
    try:
        parser = command.make_parser(click.Context(command, **command.context_settings))
        return parser.parse_args([word for word in rest if word != "--debug"])[1]
    except click.UsageError as error:
        return [error.format_message()]


def test_every_command_line_parses():
    lines = list(command_lines())
    assert len(lines) > 20
    assert not [(page, line, wrong) for page, line in lines if (wrong := left_over(line))]


@pytest.mark.parametrize("line", [" biuld", " plan --arhc gfx950", " plan verl starter", " plan --arch"])
def test_a_wrong_command_line_would_be_noticed(line):
    assert left_over(line)


def test_every_link_leads_somewhere():
    def exists(page, target):
        path, _, anchor = target.partition("#")
        file = REPOSITORY / ("" if page == "README.md" else "docs") / (path or page)
        if not (anchor and file.exists()):
            return file.exists()
        headings = re.findall(r"^#+ (.*)", FENCED.sub("", file.read_text()), re.M)
        return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = [(page, target) for page, text in PAGES.items() for target in re.findall(r"\]\((?!http)(.*?)\)", text)]
    assert links
    assert not [link for link in links if not exists(*link)]


def test_the_page_of_flags_is_up_to_date():
    """After a change to a command's options or help, run this with UPDATE_GOLDEN=1 and read the diff."""
    page = REPOSITORY / "docs/flags.md"
    if os.environ.get("UPDATE_GOLDEN"):
        page.write_text(flags_page())
    assert page.read_text() == flags_page()


def test_the_reference_names_every_command():
    first_column = " ".join(re.findall(r"^\| (.*?) \|", PAGES["commands.md"], re.M))
    assert not set(cli.list_commands(click.Context(cli))) - set(re.findall(r"`(\w+)`", first_column))


def test_the_readme_leads_to_every_page():
    assert {"README.md", *re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"])} == set(PAGES)


def test_the_reference_names_every_field():
    assert not FIELDS - set(re.findall(r"`(\w+)[`:]", PAGES["matrix.md"]))


def test_the_sweeps_use_every_field():
    assert not FIELDS - {path[-1] for path in paths(yaml_tree.read_yaml(EVERY_FIELD))}


TOO_MUCH = {
    "a matrix file": ("matrix.yaml", lambda: "#" * 2**21),
    "nested": ("matrix.yaml", lambda: "x-a: " + "[" * 1000),
    "aliases expanded": ("matrix.yaml", lambda: f"x-a: &a {'x' * 5000}\nx-b: [{'*a, ' * 9000}]"),
    "a name, pin or URL": ("matrix.yaml", lambda: matrix_of(verl={"extends": "verl", "pins": {"vllm": "v" * 9000}})),
    "`extends`": (
        "matrix.yaml",
        lambda: matrix_of(verl={"extends": "s0"}, **{f"s{n}": {"extends": f"s{n + 1}"} for n in range(200)}),
    ),
    "a lock file": ("imgbuild.lock", lambda: " " * 2**27),
}


def matrix_of(**stacks):
    return json.dumps({"schema": 1, "stacks": stacks})


@pytest.mark.parametrize("subject", TOO_MUCH)
def test_too_much_is_refused_at_the_limit_that_the_reference_states(subject):
    name, content = TOO_MUCH[subject]
    write(content().encode(), name)
    enforced = {int(number) for number in re.findall(r"(?:than|or) (\d+) ", refusal("plan")["cause"])}
    [row] = [
        line
        for line in PAGES["matrix.md"].partition("## Limits")[2].partition("\n## ")[0].splitlines()
        if subject in line
    ]
    stated = {
        int(number.replace(",", "")) << (20 if unit else 0) for number, unit in re.findall(r"(\d[\d,]*)( MiB)?", row)
    }
    assert enforced
    assert enforced <= stated
