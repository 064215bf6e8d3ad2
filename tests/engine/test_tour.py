"""Every command, in the tour that the first release played: each ends as it did, and prints all that it printed."""

import json
import re

import pytest

from support.released import TOUR, lost, sample
from support.tour import Tour, registry_answers


def without_keys(name):
    return re.sub(r"-[0-9a-f]{12}\b", "", str(name))


def evidence(answers):
    """Each document by its kind, with its media type."""
    layers = {
        path.rpartition(".")[2]: json.loads(manifest)["layers"][0]
        for path, manifest in answers.items()
        if path.startswith("manifests/sha256-")
    }
    return {
        kind: {layer["mediaType"]: json.loads(answers[f"blobs/{layer['digest']}"])} for kind, layer in layers.items()
    }


@pytest.mark.usefixtures("small_toolchain")
def test_nothing_is_lost_from_the_documents_or_the_evidence(tmp_path, web, registry):
    tour = Tour(tmp_path / "project", web, registry, tmp_path / "out")
    tour.play()
    released, today = (
        {without_keys(path.relative_to(folder)): json.loads(path.read_text()) for path in folder.rglob("*.json")}
        for folder in (TOUR, tour.out)
    )
    del released["command-line.json"]
    released["registry.json"] = evidence(sample("registry.json"))
    today["registry.json"] = evidence(registry_answers(tour.image))
    del released["registry.json"]["contents"]["application/vnd.imgbuild.contents.v1+json"]["manifest"][
        "apt"
    ]  # Debian's
    assert lost(released, today, values=False) == []
