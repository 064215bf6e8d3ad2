import pytest

from imgbuild.engine.buildx import collection_rules
from imgbuild.host.build_cache import check_collection

# As `docker buildx inspect` prints them for Docker 28.5 on a disk of 252 GB.
FOR_MOUNTS = """GC Policy rule#0:
 All:            false
 Filters:        type==source.local,type==exec.cachemount,type==source.git.checkout
 Keep Duration:  48h0m0s
 Max Used Space: 3.346GiB
"""
FOR_ALL = """GC Policy rule#1:
 All:            true
 Reserved Space: 24.21GiB
 Max Used Space: 188.1GiB
 Min Free Space: 47.5GiB
"""


@pytest.mark.parametrize(
    ("inspection", "free_gb", "status", "words"),
    [
        ("Name: default\n", 60, "pass", "does not collect"),
        (FOR_ALL, 200, "pass", "far from the limits"),
        (FOR_MOUNTS + FOR_ALL, 60, "warn", "at any age if less than 51.0 GB is free, and 60.0 GB is"),
        (FOR_MOUNTS + FOR_ALL, 200, "warn", "unused for 48h if it keeps more than 3.6 GB"),
        (FOR_MOUNTS.replace("type==exec.cachemount,", ""), 60, "pass", "does not collect"),
        ("GC Policy rule#0:\n All: true\n Keep Bytes: 20GiB\n", 900, "warn", "more than 21.5 GB"),
    ],
)
def test_it_warns_when_docker_may_collect_the_ccache(inspection, free_gb, status, words):
    check = check_collection(collection_rules(inspection), free_gb * 10**9)
    assert (check.status, words in check.detail) == (status, True), check.detail
