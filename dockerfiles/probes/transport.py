"""Which network the ranks of a job have used, and which the job asked for."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

TCP = "TCP"

_RDMA_DEVICES = Path("/dev/infiniband")
# As RCCL logs them with NCCL_DEBUG=INFO. It names its network even where every rank is on one host.
_NETWORK = re.compile(r"Using network (.+)")
_OVER_NETWORK = re.compile(r" via NET/(.+?)/\d")
_WITHIN_HOST = re.compile(r" via (P2P|SHM)/")


def of_rccl(log: str, *, spans_hosts: bool) -> str:
    networks = set(_OVER_NETWORK.findall(log) or (_NETWORK.findall(log) if spans_hosts else ()))
    names = {TCP if name.strip() == "Socket" else name.strip() for name in networks} or set(_WITHIN_HOST.findall(log))
    return " and ".join(sorted(names)) or "an unknown transport"


def of_gloo(environ: Mapping[str, str]) -> str:
    chosen = environ.get("GLOO_DEVICE_TRANSPORT", TCP)
    return chosen if chosen == "IBVERBS" else TCP


def rccl_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables, over the user's file, over the site's."""
    files = (Path("/etc/rccl.conf"), Path(environ.get("NCCL_CONF_FILE") or f"{environ.get('HOME', '')}/.rccl.conf"))
    texts = (file.read_text(errors="replace") for file in files if os.access(file, os.R_OK) and file.is_file())
    return {**dict(pair for text in texts for pair in re.findall(r"^(\w+)=(.*)", text, re.M)), **environ}


def why_rdma_is_expected(environ: Mapping[str, str], devices: Path = _RDMA_DEVICES) -> str | None:
    network, is_disabled = environ.get("NCCL_NET", ""), environ.get("NCCL_IB_DISABLE", "0") != "0"
    if network:
        return None if network.lower() == "socket" else f"NCCL_NET is {network}"
    if is_disabled:
        return None
    if setting := min((name for name in environ if name.startswith("NCCL_IB_")), default=None):
        return f"{setting} is set"
    return f"the container has {devices}" if devices.is_dir() else None
