import pytest

from imgbuild.engine.foreground import LocalImage
from imgbuild.host.cautions import image_cautions
from imgbuild.host.launch import plan_launch
from imgbuild.manifest import Manifest, ManifestComponent
from support.hosts import stand_in_host, write


@pytest.fixture
def cautions(tmp_path):
    def cautions(component, **options):
        manifest = Manifest.model_construct(components={component: ManifestComponent(pin="any")})
        image = LocalImage("image", "id", manifest if component else None, shell=("false",))
        launch = plan_launch(image="image", environ={}, root=stand_in_host(tmp_path, "mi300x"), **options)
        return list(image_cautions(image, launch))

    return cautions


def test_a_mask_draws_a_warning_for_an_image_that_it_can_harm(cautions):
    [caution] = cautions("verl", gpus="2,5", shares_host=True)
    assert "HIP_VISIBLE_DEVICES=2,5, under which verl's" in caution


@pytest.mark.parametrize(
    ("component", "options"),
    [
        ("verl", {"gpus": "2,5"}),
        ("verl", {"gpus": "none", "shares_host": True}),
        ("verl", {"gpus": "5,2", "user_env": {"HIP_VISIBLE_DEVICES": "0"}}),
        ("nanochat", {"gpus": "5,2"}),
        (None, {"gpus": "5,2"}),
    ],
)
def test_otherwise_it_draws_none(cautions, component, options):
    assert not cautions(component, **options)


def test_an_image_that_cannot_be_asked_is_not_said_to_lack_rdma(cautions, tmp_path):
    write(tmp_path, "dev/infiniband/uverbs0")
    assert not cautions("verl", infiniband=True)
