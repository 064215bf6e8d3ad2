import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imgbuild.archs import KNOWN_ARCHS, parse_archs
from imgbuild.errors import UsageError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.mark.parametrize(
    ("written", "archs"),
    [
        ("GFX950", "gfx950"),
        ("MI355X", "gfx950"),
        ("mi300x", "gfx942"),
        ("gfx942:sramecc+:xnack-", "gfx942"),
        ("gfx950;gfx942", "gfx942 gfx950"),
        ("gfx950, gfx90a,", "gfx90a gfx950"),
        ("gfx942;MI325X", "gfx942"),
    ],
)
def test_spellings(written, archs):
    assert parse_archs([written]) == tuple(archs.split())


@pytest.mark.parametrize("written", ["", ";", "native", "gfx", "gfx942:fast", "sm_90", "gfx950$(id)"])
def test_what_names_no_arch(written):
    with pytest.raises(UsageError, match="--arch"):
        parse_archs([written])


@seeded
@given(st.lists(st.sampled_from(KNOWN_ARCHS), min_size=1), st.randoms())
def test_order_case_features_and_separators_mean_nothing(archs, random):
    flags = [""]
    for arch in archs:
        flags[-1] += random.choice([arch, arch.upper()]) + random.choice(["", ":xnack-", ":sramecc+:xnack+"])
        if separator := random.choice([";", ",", ", ", None]):
            flags[-1] += separator
        else:
            flags.append("")
    assert parse_archs(flags) == tuple(sorted(set(archs)))


@seeded
@given(st.lists(st.text(string.printable + "é") | st.sampled_from([*KNOWN_ARCHS, ",", ":", "xnack+"])).map("".join))
def test_any_text_gives_known_archs_or_a_usage_error(text):
    try:
        archs = parse_archs([text])
    except UsageError:
        return
    assert set(archs) <= set(KNOWN_ARCHS)
    assert parse_archs(archs) == archs
