import io
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imgbuild.audit.scan import inflate
from imgbuild.audit.scan.binary import read_binary
from imgbuild.audit.scan.span import Span
from support.binaries import MACHINES, bundle, code_object, compressed, elf, library

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
targets = st.lists(st.sampled_from([*MACHINES, "gfx90a:xnack+", "gfx942:sramecc+:xnack-"]), min_size=1, unique=True)
packings = st.none() | st.tuples(st.integers(1, 3), st.integers(0, 1))


@st.composite
def libraries(draw):
    sources = draw(st.lists(st.tuples(targets, packings, st.binary(max_size=40)), min_size=1, max_size=4))
    plain = [(bundle(*names, code=code), packing) for names, packing, code in sources]
    bundles = [compressed(data, *packing) if packing else data for data, packing in plain]
    return library(*bundles, padding=draw(st.integers(0, 5000))), {name for names, _, _ in sources for name in names}


def read(data, budget=1 << 30):
    return read_binary(Span(io.BytesIO(data), 0, len(data)), budget)


@pytest.fixture(params=["zstandard", "libzstd"])
def _each_decoder(request, monkeypatch):
    if request.param == "libzstd":
        monkeypatch.setattr(inflate, "zstandard", None)


@seeded
@given(libraries(), st.sampled_from([0, 1 << 30]))
def test_finds_exactly_the_targets_that_were_bundled(made, budget):
    data, expected = made
    contents = read(data, budget)
    assert (set(contents.targets), contents.damage) == (expected, "")
    assert sum(contents.targets.values()) <= len(data)


@seeded
@given(libraries(), st.data())
def test_a_truncated_library_is_damaged(made, data):
    assert read(made[0][: data.draw(st.integers(4, len(made[0]) - 1))]).damage


@seeded
@given(targets, packings, st.data())
def test_a_truncated_bundle_in_a_whole_library_is_damaged(names, packing, data):
    whole = compressed(bundle(*names), *packing) if packing else bundle(*names)
    # Eight bytes short, since zlib's own checksum comes after all the data.
    assert read(library(whole[: data.draw(st.integers(1, len(whole) - 8))], padding=0)).damage


@seeded
@given(libraries(), st.integers(0, 1 << 32))
def test_no_corruption_crashes_the_parser(made, seed):
    chance = random.Random(seed)
    for _ in range(10):
        data = bytearray(made[0])
        for _ in range(chance.randint(1, 6)):
            data[chance.choice((1, -1)) * chance.randrange(min(len(data), 400))] = chance.choice((0, 1, 127, 255))
        assert sum(read(bytes(data)).targets.values()) <= len(data) * len(MACHINES)


@pytest.mark.usefixtures("_each_decoder")
def test_one_wrong_byte_deep_in_a_compressed_bundle_is_found():
    packed = bytearray(compressed(bundle("gfx950", code=random.Random(0).randbytes(500_000))))
    assert not read(library(packed)).damage
    packed[400_000] ^= 1
    assert "hash" in read(library(packed)).damage
    assert read(library(packed), budget=0).unverified == 1
    packed[33] ^= 1
    assert "corrupt" in read(library(packed)).damage


@pytest.mark.usefixtures("_each_decoder")
@pytest.mark.parametrize(("claimed", "damage"), [(None, ""), (1 << 60, "claims"), (1000, "past the end")])
def test_a_bomb_takes_little_memory(claimed, damage):
    data = library(compressed(bundle("gfx950", code=bytes(16 << 20)), claimed_size=claimed))
    tracemalloc.start()
    found = read(data).damage
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20
    assert damage in found
    assert bool(found) == bool(damage)


@pytest.mark.parametrize(
    ("data", "damage"),
    [
        (library(bytes(9000)), "only zeros"),
        (library(bundle("gfx950"), b"junk"), "where a bundle should start"),
        (library(bundle("gfx942").replace(b"--gfx942", b"--gfx950")), "entry for gfx950 holds code for gfx942"),
        (library(bundle("gfx942").replace(b"\x7fELF", b"\0\0\0\0")), "not a code object"),
        (library(b"CCOB\x09\0\1\0" + bytes(40)), "unknown version 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(data, damage):
    assert damage in read(data).damage


def test_a_name_in_host_code_is_not_gpu_code():
    contents = read(elf({".rodata": bundle("gfx950")}))
    assert (contents.targets, contents.damage) == ({}, "")


def test_a_loose_code_object_gives_its_features():
    assert list(read(code_object("gfx90a:sramecc+:xnack-")).targets) == ["gfx90a:sramecc+:xnack-"]
