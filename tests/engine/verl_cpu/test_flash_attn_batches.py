"""Flash Attention's own setup.py with the shipped batches, on one whole batch of each kind of kernel."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.extended

KINDS = {
    "fmha_bwd_convert_dq_d128_bf16": "*",
    "fmha_bwd_d128_bf16": "_batch_*_iglp_npad_*",
    "fmha_bwd_dot_do_o_d128_bf16": "*",
    "fmha_fwd_appendkv_d128_bf16": "*",
    "fmha_fwd_d128_bf16": "_group_*_nlogits_*",
    "fmha_fwd_splitkv_combine_d128_bf16": "*",
    "fmha_fwd_splitkv_d128_bf16": "_group_*_nlogits_*",
}
# The library lacks most kernels and its bindings, so it is only compiled and linked.
CHOSEN = [f"build/{kind}{rest}.cu" for kind, rest in KINDS.items()] + ["build/fmha_fwd_appendkv_api.cu"]
PATCHES = [
    {"edit": "setup.py", "find": "sources=renamed_sources,", "replace": f"sources=sum(map(glob.glob, {CHOSEN}), []),"}
]


def test_every_kind_gives_the_same_code_in_a_batch(project):
    project.stack = {"toolchains": ["debian-torch2.9"], "archs": ["gfx950"], "pins": {"flash-attn": "2.8.3"}}
    project.components["flash-attn"] = {"sdist": "flash-attn", "patches": PATCHES, "build": {"env": {"OPT_DIM": "128"}}}
    run = project("build", "--only=flash-attn", "--rebuild=flash-attn", timeout=3600)
    log = Path(run.named("artefacts")["flash-attn"]["log"]).read_text()
    outcome = json.loads(re.findall(r'^imgbuild-report ({"batches".*)', log, re.M)[-1])["batches"]
    assert (outcome["one_by_one"], outcome["checked"]) == ({}, len(KINDS))
