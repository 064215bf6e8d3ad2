"""What --rebuild outdates.

A rebuilt artefact keeps its key, so every artefact also carries the times of the rebuilds that it holds. A copy that
lacks one is out of date, whichever stack, engine or store has it.
"""

import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from imgbuild.digests import digest
from imgbuild.engine.artefacts import REBUILDS_LABEL, Rebuilds, rebuilds_in
from imgbuild.errors import HostError
from imgbuild.files import cache_dir, write_atomically
from imgbuild.network.site import Site
from imgbuild.plan.artefact import Artefact, argument_for

_REMEMBERED = "rebuilds.json"
_NOTICE_TAG = "has-rebuilds"  # in a store


def latest(all_of: Iterable[Rebuilds]) -> Rebuilds:
    return dict(sorted(item for rebuilds in all_of for item in rebuilds.items()))


def new_rebuild(name: str, *, after: Rebuilds) -> Rebuilds:
    """Later than the one before, even if that was by a clock which runs ahead."""
    return {name: max(time.time_ns() // 1_000_000, after.get(name, 0) + 1)}


def lacking(held: Rebuilds, wanted: Rebuilds) -> list[str]:
    return [name for name, moment in wanted.items() if held.get(name, 0) < moment]


def remembered() -> Rebuilds:
    """This user's own rebuilds. BuildKit's cache may outlast every artefact that tells of them."""
    with suppress(OSError, ValueError):
        return rebuilds_in({REBUILDS_LABEL: (cache_dir() / _REMEMBERED).read_text(encoding="utf-8")})
    return {}


def remember(rebuilds: Iterable[Rebuilds]) -> None:
    write_atomically(cache_dir() / _REMEMBERED, json.dumps(latest([remembered(), *rebuilds])))


def build_arguments(artefacts: Mapping[str, Artefact], known: Rebuilds) -> dict[str, str]:
    """Each stays until the next rebuild, or a later build would find the older result in BuildKit's cache.

    They do the work of --no-cache, which would also empty ccache's mount.
    """
    values: dict[str, str] = {}
    for name, artefact in artefacts.items():
        below = [values[need] for need in artefact.needs if artefacts[need].kind not in ("component", "share")]
        values[name] = digest([known.get(name), below]) if name in known or any(below) else ""
    return {argument_for(name, "REBUILT"): value for name, value in values.items() if value}


def announce_rebuilds(site: Site) -> None:
    """Reading a label from Docker Hub costs a pull, so the labels of a store are read only once it has this tag."""
    from imgbuild.registry.client import Repository
    from imgbuild.registry.content import Content

    assert site.store
    with suppress(HostError):  # then no label can be read either
        if not store_has_rebuilds(site):
            notice = Content("application/vnd.imgbuild.notice.v1+json", b'{"has_rebuilds": true}')
            Repository(site.store, site).put_document(_NOTICE_TAG, notice)


def store_has_rebuilds(site: Site) -> bool:
    from imgbuild.registry.client import Repository

    assert site.store
    with suppress(HostError):
        return bool(Repository(site.store, site).digest_of(_NOTICE_TAG))
    return False


def rebuilds_in_store(site: Site, image_digest: str) -> Rebuilds:
    """The engine cannot read a label without pulling. Empty where only the engine can reach the store."""
    kept = cache_dir() / "store-labels" / digest(image_digest)
    with suppress(OSError, ValueError):
        return rebuilds_in(json.loads(kept.read_bytes()))
    from imgbuild.registry.client import Repository

    assert site.store
    with suppress(HostError):
        repository = Repository(site.store, site)
        if manifest := repository.manifest(image_digest):
            labels = repository.image_config(manifest).labels
            with suppress(OSError):
                write_atomically(kept, json.dumps(labels))
            return rebuilds_in(labels)
    return {}
