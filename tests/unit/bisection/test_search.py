from math import ceil, log2

import pytest

from imgbuild.bisection.search import first_bad, first_bad_length


@pytest.mark.parametrize("culprit", [1, 2, 33, 63, 64])
def test_it_takes_about_the_logarithm(culprit):
    tried = []
    found = first_bad_length(64, lambda length: tried.append(length) or ("bad" if length >= culprit else "good"))
    assert (found, len(tried)) == ([culprit], ceil(log2(64)))


def test_what_cannot_be_tested_leaves_a_range():
    assert first_bad_length(9, lambda n: "skip" if n in (2, 5, 6) else "bad" if n >= 6 else "good") == [5, 6, 7]


def test_a_single_entry_needs_no_test():
    assert first_bad_length(1, pytest.fail) == [1]


@pytest.mark.parametrize("culprit", ["a", "side 1", "side 2", "b", "merge", "last"])
def test_it_follows_merges(culprit):
    history = {"a": ["good"], "side 1": ["older"], "side 2": ["side 1"], "b": ["a"], "merge": ["b", "side 2"]}
    history["last"] = ["merge"]

    def holds(commit):
        return commit == culprit or any(map(holds, history.get(commit, ())))

    assert first_bad(history, lambda commit: "bad" if holds(commit) else "good") == [culprit]
