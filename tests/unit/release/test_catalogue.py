import pytest

from imgbuild.errors import UsageError
from imgbuild.references import checked_tag
from imgbuild.release.catalogue import find_released, released_images
from imgbuild.release.pull import choose
from support.cli import imgbuild

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent"}


@pytest.mark.parametrize(
    ("name", "arch", "ref"),
    [
        ("pytorch-training:v25.9", "gfx942", "rocm/pytorch-training:v25.9_gfx942"),
        ("rocm/pytorch-training:v25.9", "gfx950", "rocm/pytorch-training:v25.9_gfx950"),
        ("docker.io/rocm/primus:v26.4", "gfx950", "rocm/primus:v26.4"),
        ("miles", "gfx942", "rocm/sgl-dev:miles-rocm700-mi30x"),
        ("miles", "gfx950", "rocm/sgl-dev:miles-rocm720-mi35x"),
    ],
)
def test_a_name_and_an_arch_pick_the_tag(name, arch, ref):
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


def test_list_filters_by_arch_without_an_engine(tmp_path):
    refs = {
        image["ref"]
        for image in imgbuild("list", "--arch", "MI355X", "--json", cwd=tmp_path, env=NO_ENGINE).json["images"]
    }
    assert {ref for ref in refs if "pytorch-training" in ref} == {"rocm/pytorch-training:v25.9_gfx950"}
    assert "rocm/primus:v26.4" in refs
