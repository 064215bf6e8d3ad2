"""Changing any field of the models moves the keys that it should. A new field is held to the strictest rule."""

import typing

from hypothesis import given, settings
from hypothesis import strategies as st

from imgbuild.documents.models import Model
from imgbuild.documents.yaml_tree import read_yaml
from imgbuild.errors import UsageError
from imgbuild.matrix import component, kernels, schema
from imgbuild.matrix.component import Build, Component, Input, Override, Patch, Probe
from imgbuild.matrix.kernels import Batches, Census, Counted, Generator, KernelChoice, Premise
from imgbuild.matrix.schema import AptRepository, NewerPackages, Stack, Toolchain
from support.matrices import EVERY_FIELD, as_read, paths, plan_of, replaced, value_at

TREE = read_yaml(EVERY_FIELD)
KINDS = {"toolchains": Toolchain, "components": Component, "stacks": Stack}

SHAPE_NOTHING = {
    Toolchain: {"about", "archs", "hosts"},
    Component: {"about", "archs", "repository"},
    Build: {"memory_per_job", "weight"},
    Generator: {"census"},
    Override: {"reason"},
    Stack: {"about"},
}
# Only a means to reach or choose something else, which has a key of its own.
INDIRECT = {
    Toolchain: {"extends", "components", "base_by_arch"},
    Component: {"git", "version_file", "requirement_files", "version"},
    Input: {"git", "archs", "component"},
    Generator: {"choices"},
    KernelChoice: {"extends"},
    Probe: {"only_with"},
    Stack: {"extends", "toolchains", "components", "waive"},
}
# Any other field of a toolchain shapes the toolchain, and any other of a component shapes the component.
SHAPE_ONLY = {
    "image": {
        Toolchain: {"follows_apt", "rocm_torch", "index", "device_packages"},
        Component: {
            *("distribution", "requires", "no_deps", "leave_out", "overrides", "apt", "env", "launch_env", "jit"),
            *("imports", "gpu_imports", "probes", "for_versions"),
        },
    },
    "runtime": {Toolchain: {"kernel_folders"}},
    "build-tools": {Toolchain: {"build_apt", "ccache"}},
}
# For the fields that take no free text.
OTHER_VALUES = {
    "compiles": "host",
    "layers": "3",
    "archs": "gfx942",
    "cutoff": "2025-01-01",
    "files": "local",
    "path": "for-toolchain",
    "file": "local/pyproject.toml",
    "dockerfile": "last/other.Dockerfile",
    "script": "last/other.Dockerfile",
    "types": "fp16",
    "head_sizes": "64",
    "features": "dropout",
}


def fields_along(path):
    """Each model that the path enters, with its field."""
    model, found = KINDS.get(path[0]), []
    for step in path[2:]:
        if model and step in model.model_fields:
            found.append((model, step))
            model = model_in(model.model_fields[step].annotation)
    return found


def model_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(model_in, typing.get_args(annotation))), None)


def is_listed(table, fields):
    return any(name in table.get(model, ()) for model, name in fields)


def shaped_by(path):
    fields = fields_along(path)
    usual = {"toolchains": "toolchain", "components": path[1], "stacks": "image"}[path[0]]
    return next((name for name, table in SHAPE_ONLY.items() if is_listed(table, fields)), usual)


def keys_of(tree):
    return {name: artefact.key for name, artefact in plan_of(tree, locked=True).artefacts.items()}


def keys_after_changing(path, digit):
    old, (_, field) = value_at(TREE, path), fields_along(path)[-1]
    flipped = {"true": "false", "false": "true"}.get(old)
    longer = old.replace("-py3", f"{digit}-py3") if old.endswith(".whl") else old + digit
    for value in filter(None, [flipped, OTHER_VALUES.get(field), longer, f"{digit}.0"]):
        try:
            return keys_of(replaced(TREE, path, as_read(value)))
        except UsageError:
            continue
    raise AssertionError(f"give {field} another valid value in OTHER_VALUES")


VALUES = [path for path in paths(TREE) if isinstance(value_at(TREE, path), str) and fields_along(path)]


def test_the_matrix_gives_every_field_of_every_model_a_value():
    models = {Toolchain, AptRepository, NewerPackages, Stack, Component, Build, Batches, Input, Patch, Probe, Override}
    models |= {Generator, KernelChoice, Premise, Census, Counted, component.VersionSettings}
    defined = {model_in(one) for module in (schema, component, kernels) for one in vars(module).values()}
    assert defined - {None, Model, schema.MatrixFile} == models
    given_a_value = {field for path in VALUES for field in fields_along(path)}
    unused = {(model, name) for model in models for name in model.model_fields} - given_a_value
    assert [field for field in unused if not is_listed(INDIRECT, [field])] == []


@settings(derandomize=True, database=None, deadline=None, max_examples=2)
@given(st.integers(1, 99).map(str))
def test_each_field_moves_the_key_of_what_it_shapes(digit):
    before, wrong = keys_of(TREE), []
    for path in VALUES:
        if not is_listed(INDIRECT, fields := fields_along(path)):
            moved = {name for name, key in keys_after_changing(path, digit).items() if key != before[name]}
            is_right = not moved if is_listed(SHAPE_NOTHING, fields) else {shaped_by(path), "image"} <= moved
            wrong += [] if is_right else [(path, moved)]
    assert wrong == []
