"""The host's RDMA cards, read from sysfs, and whether an image can use them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from imgbuild.checks import Check
from imgbuild.engine.foreground import LocalImage
from imgbuild.files import DATA
from imgbuild.host.gpus import read_sysfs
from imgbuild.host.launch import INFINIBAND

# libibverbs loads the providers that these files name. The second folder is that of a build from source.
_LIST_PROVIDERS = "cat /etc/libibverbs.d/*.driver /usr/local/etc/libibverbs.d/*.driver 2>/dev/null; true"
_PROVIDER_ADVICE = "Add ibverbs-providers, or the provider from the network card's maker, to the image."


@dataclass(frozen=True)
class Card:
    provider: str
    link: str  # such as "Ethernet, 400 Gb/sec (4X NDR)"
    is_active: bool


def find_cards(root: Path = Path("/")) -> list[Card]:
    """One for each port."""
    providers, cards = YAML(typ="safe").load(DATA / "rdma-providers.yaml"), []
    for port in sorted((root / "sys/class/infiniband").glob("*/ports/*")):
        device = port.parents[1]
        # A card that is made in software has no driver, and is named after its provider, as rxe0 is.
        driver = (
            link.resolve().name if (link := device / "device/driver").exists() else device.name.rstrip("_0123456789")
        )
        described = f"{read_sysfs(port / 'link_layer')}, {read_sysfs(port / 'rate')}"
        cards.append(Card(providers.get(driver, driver), described, read_sysfs(port / "state").endswith(": ACTIVE")))
    return cards


def check_cards(cards: Sequence[Card], root: Path) -> Check:
    if not cards:
        return Check("rdma", "not-run", "this host has no RDMA card; between hosts, RCCL uses TCP")
    kinds = Counter(f"{card.provider} ({card.link if card.is_active else 'down'})" for card in cards)
    found = ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
    if not any(card.is_active for card in cards):
        return Check("rdma", "warn", f"{found}; no port is up, so RCCL will use TCP")
    if not (root / INFINIBAND.lstrip("/")).is_dir():
        return Check("rdma", "warn", f"{found}, but there is no {INFINIBAND}. Load the ib_uverbs module.")
    return Check("rdma", "pass", found)


def check_providers(image: LocalImage, cards: Sequence[Card]) -> Check:
    name = "rdma-provider"
    if (listing := image.ask(_LIST_PROVIDERS)) is None:
        return Check(name, "not-run", "no shell could be run in the image")
    # Each line is `driver NAME`, or gives the path of the library without its ending.
    held = {line.split()[-1].rpartition("/lib")[2] for line in listing.splitlines() if line.startswith("driver")}
    needed = {card.provider for card in cards if card.is_active} or {card.provider for card in cards}
    if not held or needed - held:
        lacks = f"no RDMA provider{' for ' * bool(needed)}{', '.join(sorted(needed - held))}"
        return Check(name, "warn", f"the image has {lacks}, so RCCL will fall back to TCP. {_PROVIDER_ADVICE}")
    return Check(name, "pass", f"the image has the provider {', '.join(sorted(needed or held))}")
