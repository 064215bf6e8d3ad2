"""Resolving git pins, against real repositories on loopback."""

import pytest

from imgbuild.errors import UsageError
from imgbuild.sources.base import MetadataFiles
from imgbuild.sources.git import GitSource
from imgbuild.sources.tag_versions import version_after_tag
from support.sources import access


def resolved(repository, pin, **more):
    return GitSource(repository=repository.url, pin=pin, **more).resolve(access(), place="matrix.yaml:7")


def test_every_kind_of_pin(repository):
    first, tagged, proposed = (repository.commit({"file": text}) for text in "abc")
    repository.git("tag", "--annotate", "--message=release", "v1.0", tagged)
    repository.git("update-ref", "refs/pull/12/head", proposed)
    repository.git("reset", "--hard", tagged)
    head = repository.commit({"file": "d"})
    expected = {first[:7]: first, "v1.0": tagged, "main": head, "pr/12": proposed, proposed: proposed}
    assert {pin: resolved(repository, pin).commit for pin in expected} == expected


def test_a_tag_cannot_stand_for_a_full_commit(repository):
    pinned, other = repository.commit({"file": "a"}), repository.commit({"file": "b"})
    repository.git("tag", pinned, other)
    assert resolved(repository, pinned).commit == pinned


@pytest.mark.parametrize("pin", ["v9", "pr/9", "abcdef0", "a" * 40])
def test_a_pin_that_is_not_there(repository, pin):
    repository.commit({"file": "a"})
    with pytest.raises(UsageError, match=f"matrix.yaml:7: .* has no one commit, tag, branch or pull request '{pin}'"):
        resolved(repository, pin)


def test_submodules_are_locked_at_the_commit_not_at_the_branch(repository, web):
    links = {"deps/near": ("../near.git", "1" * 40), "deps/far": ("https://example.invalid/far.git", "2" * 40)}
    pin = repository.commit({}, links)
    repository.commit({}, {"deps/near": ("../near.git", "3" * 40)})
    found = resolved(repository, pin).submodules
    assert {path: (one.repository, one.commit) for path, one in found.items()} == links | {
        "deps/near": (f"{web.url}/team/near.git", "1" * 40)
    }
    assert list(resolved(repository, pin, submodules=("deps/far",)).submodules) == ["deps/far"]
    with pytest.raises(UsageError, match="has no submodule deps/gone"):
        resolved(repository, pin, submodules=("deps/gone",))


def test_the_version_and_requirements_follow_the_commit(repository):
    files = {"needs/rocm.txt": "-r common.txt\n--extra-index-url x\nb==1", "needs/common.txt": "a>=1  # why\n"}
    repository.git("tag", "v0.20.2rc0", repository.commit(files))
    later = repository.commit({"needs/common.txt": "a>=2"})
    reading = MetadataFiles(version_from_tags=True, requirement_files=("needs/rocm.txt",))
    at_tag, after = (resolved(repository, pin, reading=reading).metadata for pin in ("v0.20.2rc0", later))
    assert (at_tag.version, at_tag.requires) == ("0.20.2rc0", ("a>=1", "b==1"))
    assert (after.version, after.requires) == (f"0.20.2rc1.dev1+g{later[:9]}", ("a>=2", "b==1"))


def test_locking_runs_none_of_the_sources_code(repository, tmp_path):
    repository.commit({"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')", "v.py": '__version__ = "2.8.4"\n'})
    assert resolved(repository, "main", reading=MetadataFiles(version_file="v.py")).metadata.version == "2.8.4"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("tag", "distance", "version"),
    [
        ("v1.2.3", 0, "1.2.3"),
        ("v1.2.3", 4, "1.2.4.dev4+gabcdef012"),
        ("v0.1.12.post1", 217, "0.1.12.post2.dev217+gabcdef012"),
        ("v2.0.dev0", 3, "2.0.dev3+gabcdef012"),
        (None, 5, "0.1.dev5+gabcdef012"),
    ],
)
def test_versions_between_tags(tag, distance, version):
    assert version_after_tag(tag, distance, "abcdef0123456789") == version


@pytest.mark.parametrize(
    ("tags", "version"),
    [
        (["v0.5.6", "gateway-v0.3.1"], "0.5.7.dev2"),
        (["1.2.3", "gateway-v0.3.1"], "1.2.4.dev2"),
        (["v1.0", "1.2.3"], "1.2.4.dev1"),
        (["release-2.0"], "2.1.dev1"),
    ],
)
def test_a_tag_with_a_name_in_it_counts_only_where_there_is_no_plain_one(repository, tags, version):
    for tag in tags:
        repository.git("tag", tag, repository.commit({"file": tag}))
    head = repository.commit({"file": "later"})
    assert (
        resolved(repository, head, reading=MetadataFiles(version_from_tags=True)).metadata.version
        == f"{version}+g{head[:9]}"
    )
