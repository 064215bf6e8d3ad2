"""What to warn of when this image is started in this way."""

from collections.abc import Iterator

from ruamel.yaml import YAML

from imgbuild.engine.foreground import LocalImage
from imgbuild.files import DATA
from imgbuild.host.launch import INFINIBAND, Launch
from imgbuild.host.masks import HIP_MASK

# libibverbs loads the providers that these files name. The second folder is that of a build from source.
_RDMA_PROVIDERS = ("/etc/libibverbs.d/*.driver", "/usr/local/etc/libibverbs.d/*.driver")


def image_cautions(image: LocalImage, launch: Launch) -> Iterator[str]:
    if launch.gpus and launch.mask and image.manifest:
        effects = YAML(typ="safe").load(DATA / "mask-effects.yaml")
        for component, effect in effects.items():
            if component in image.manifest.components:
                yield f"this choice of GPUs needs {HIP_MASK}={launch.mask}, under which {effect}"
    if INFINIBAND in launch.devices and image.lacks(_RDMA_PROVIDERS):
        yield (
            "the image has no RDMA provider, so RCCL will fall back to TCP. "
            "Add ibverbs-providers, or the provider from the network card's maker, to the image."
        )
