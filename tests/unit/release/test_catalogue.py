import pytest

from imgbuild.errors import UsageError
from imgbuild.references import checked_tag
from imgbuild.release.catalogue import Released, find_released, released_images
from imgbuild.release.pull import choose
from support.matrices import in_process

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent"}


@pytest.fixture
def catalogue(monkeypatch):
    """The newest comes first."""
    entries = [
        ("train:v3", "team/train:v3", "gfx950"),
        ("train:v2", "team/train:v2_old-gpu", "gfx942"),
        ("train:v2", "team/train:v2_new-gpu", "gfx950"),
        ("train:v1", "team/train:v1", "gfx942"),
    ]
    images = tuple(Released(name=name, ref=ref, archs=[arch]) for name, ref, arch in entries)
    for reader in ("catalogue", "listing"):
        monkeypatch.setattr(f"imgbuild.release.{reader}.released_images", lambda: images)


@pytest.mark.parametrize(
    ("name", "arch", "ref"),
    [
        ("train:v2", "gfx942", "team/train:v2_old-gpu"),
        ("team/train:v2", "gfx950", "team/train:v2_new-gpu"),
        ("docker.io/team/train:v1", "gfx942", "team/train:v1"),
        ("train", "gfx942", "team/train:v2_old-gpu"),
        ("train", "gfx950", "team/train:v3"),
    ],
)
def test_a_name_and_an_arch_pick_the_newest_tag_that_fits(catalogue, name, arch, ref):
    assert choose(name, (arch,)).reference == ref


@pytest.mark.parametrize(
    ("name", "archs", "message"),
    [
        ("pytorch-training:v25.8", ("gfx950",), "no image for gfx950, only for gfx942\nprimus:.* has one"),
        ("rocm/pytorch-training:v25.9_gfx942", ("gfx950",), "no image for gfx950"),
        ("pytorch-training:v25.9", ("gfx942", "gfx950"), r"no image for gfx942\+gfx950"),
        ("pytorch-training:v25.9", (), "--arch gfx942 or --arch gfx950"),
        ("primus:26.4", (), "Did you mean 'primus:v26.4'"),
        ("team/Train:v1", (), "not an image name"),
    ],
)
def test_refusals(name, archs, message):
    with pytest.raises(UsageError, match=message):
        choose(name, archs)


def test_every_entry_is_coherent():
    for image in released_images():
        checked_tag(image.ref, place=image.name)
        assert find_released(image.name, image.archs) == image
        assert (image.digest is None) == (image.digest_source is None)
        assert not image.successor or not find_released(image.successor, image.archs).successor


def test_list_filters_by_arch(catalogue):
    images = in_process("list", "--arch", "MI355X", "--json").json["images"]
    assert [image["ref"] for image in images] == ["team/train:v3", "team/train:v2_new-gpu"]
