"""Tags, links, records and a run's bookkeeping, without an engine."""

import pytest

from imgbuild.errors import UsageError
from imgbuild.manifest import Manifest
from imgbuild.release.changes import compare_link
from imgbuild.release.naming import is_immutable, release_tag
from imgbuild.release.promote import moving_tag
from imgbuild.reports.base import ChecksReport


def test_a_release_tag_reads_like_amds():
    versions = {"torch": "2.9.1.dev20251204+rocm7.0.2", "vllm": "0.20.2+rocm702", "triton": "3.5.1"}
    components = {name: {"pin": "any", "version": version} for name, version in versions.items()}
    facts = {
        "imgbuild": "1",
        "toolchain": "t",
        "archs": ["gfx950"],
        "rocm": "7.0.2",
        "python": "3.12",
        "rocm_torch": True,
    }
    tag = release_tag(Manifest(stack="verl", components=components, **facts), "a" * 32)
    assert tag == "verl_rocm7.0.2_py3.12_torch2.9.1_vllm0.20.2_gfx950_aaaaaaaaaaaa"
    longest = release_tag(Manifest(stack="x" * 200, components={}, **facts), "a" * 32)
    assert len(longest) == 128
    assert is_immutable(longest)


@pytest.mark.parametrize(
    ("tag", "message"),
    [
        ("verl_rocm7.0.2_gfx950_0123456789ab", "never moves"),
        (f"sha256-{'0' * 64}.audit", "never moves"),
        ("other/images:stable", "only within the image's repository"),
        ("a/b", "not a tag"),
    ],
)
def test_tags_that_promote_must_not_move(tag, message):
    with pytest.raises(UsageError, match=message):
        moving_tag(tag, "team/images:v1")


@pytest.mark.parametrize(
    ("repository", "link"),
    [
        ("https://me:secret@git.example/a/b.git", "https://git.example/a/b/compare/1...2"),
        ("https://gitlab.example/a/b", "https://gitlab.example/a/b/-/compare/1...2"),
        ("git://git.example/a/b", None),
    ],
)
def test_compare_links(repository, link):
    assert compare_link(repository, "1", "2") == link


def test_a_newer_record_is_refused():
    with pytest.raises(UsageError, match="upgrade imgbuild"):
        ChecksReport.parse('{"schema": 2, "checks": []}', place="somewhere")
