"""Which sources share a batch."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from support.steps import load_step

split = load_step("batches").split
NAMES = ["_".join(words) for words in product(["batch", "group"], ["a", "a_b", "c"], "wxyz", ["on", "off"])]


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.sampled_from(NAMES), min_size=2), st.integers(1, 20), st.data())
def test_a_new_source_changes_only_the_batch_that_it_joins(names, most, data):
    new = data.draw(st.sampled_from(sorted(names)))
    before, after = ({tuple(batch) for batch in split(some, most)} for some in (names - {new}, names))
    assert sorted(name for batch in after for name in batch) == sorted(names)
    assert max(map(len, after)) <= most
    assert len(before - after) <= 1


def test_near_names_stay_together():
    assert [{name.split("_")[0] for name in batch} for batch in split(NAMES, 24)] == [{"batch"}, {"group"}]
