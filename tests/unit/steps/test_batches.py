"""Which sources share a batch, and which call and share compiles it."""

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


schedule = load_step("schedule")
SETTINGS = {"batches": {"family": "[a-z]+(?=_)", "size": 4}, "seconds": {"*": 10, "slow_*": 60, "api": 100}}
SOURCES = ["api", *(f"{family}_{group}_{n}" for family in ("quick", "slow") for group in "abc" for n in range(4))]


def test_the_first_calls_by_name_take_the_longest_jobs_and_a_sample_follows_its_batch():
    jobs = schedule.jobs_by_call(SOURCES, SETTINGS)
    assert [(job.kind, job.sources[-1]) for _, job in sorted(jobs.items()) if job] == [
        ("alone", "api"),
        *[("batch", "slow_a_3"), ("sample", "slow_a_3"), ("batch", "slow_b_3"), ("batch", "slow_c_3")],
        *[("batch", "quick_a_3"), ("sample", "quick_a_3"), ("batch", "quick_b_3"), ("batch", "quick_c_3")],
    ]


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.sampled_from(SOURCES)), st.sets(st.sampled_from(SOURCES), max_size=3), st.integers(1, 9))
def test_each_source_is_in_one_object_and_each_job_in_one_share(names, unfit, count):
    jobs = schedule.jobs_by_call(names, SETTINGS, lambda name: None if name in unfit else "")
    assert jobs.keys() == names
    assert sorted(name for job in jobs.values() if job and job.kind != "sample" for name in job.sources) == sorted(
        names
    )
    shares = schedule.shares_by_call(jobs, count, "folder")
    assert shares.keys() == {name for name, job in jobs.items() if job}
    loads = [sum(jobs[name].seconds for name in shares if shares[name] == number + 1) for number in range(count)]
    assert max(loads) - min(loads) <= max((jobs[name].seconds for name in shares), default=0) + 1e-9
