import json
from types import SimpleNamespace

import pytest

from imgbuild.engine.container import Completed
from imgbuild.errors import HostError
from imgbuild.host.gpus import require_gpu
from imgbuild.manifest import ManifestProbe
from imgbuild.smoke import subject
from imgbuild.smoke.portable.subject import Probe
from support.hosts import stand_in_host


def test_a_probe_of_a_manifest_that_does_not_say_gets_every_gpu():
    stored = ManifestProbe.model_validate_json('{"module": "all_reduce", "gpus": 2}')
    assert Probe(**dict(stored)).gpus_given(8) == 8


def test_without_a_manifest_probes_get_what_their_component_declares():
    listing = Completed(0, json.dumps({"packages": {"torch": "2.9.1"}}), "")
    container = SimpleNamespace(execute=lambda *_, **__: listing)
    probes = subject.subject_of(None, container, "python", ("gfx950",)).probes
    given = {name: probe.gpus_given(8) for name, probe in probes.items()}
    assert given == {"device-arch": 8, "matmul": 1, "all-reduce": 8, "gpu-load": 0}


def test_a_mask_that_hides_every_gpu_is_given_as_the_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "8")
    with pytest.raises(HostError, match="needs a gfx950 GPU, and ROCR_VISIBLE_DEVICES='8' hides every GPU"):
        require_gpu(("gfx950",), root=stand_in_host(tmp_path, "mi355x"))
