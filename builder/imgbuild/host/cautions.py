"""What to warn of when this image is started in this way."""

import os
from collections.abc import Iterator

from ruamel.yaml import YAML

from imgbuild.engine.foreground import LocalImage
from imgbuild.files import DATA
from imgbuild.host.launch import INFINIBAND, Launch
from imgbuild.host.masks import HIP_MASK
from imgbuild.host.rdma import check_providers, find_cards


def image_cautions(image: LocalImage, launch: Launch, *, as_its_user: bool = False) -> Iterator[str]:
    if as_its_user and image.user and (uid := _uid(image)) not in ("", "0", str(os.getuid())):
        yield (
            f"the image runs as {image.user} with uid {uid}, who may be unable to write to your folders and caches. "
            f"To run as yourself: --user {os.getuid()}:{os.getgid()}"
        )
    if launch.gpus and launch.mask and image.manifest:
        effects = YAML(typ="safe").load(DATA / "mask-effects.yaml")
        for component, effect in effects.items():
            if component in image.manifest.components:
                yield f"this choice of GPUs needs {HIP_MASK}={launch.mask}, under which {effect}"
    if INFINIBAND in launch.devices and (found := check_providers(image, find_cards())).status == "warn":
        yield found.detail


def _uid(image: LocalImage) -> str:
    name = image.user.partition(":")[0]
    return name if name.isdigit() else (image.ask("id -u") or "").strip()
