"""A choice of kernels through Flash Attention's own setup.py, and its real functions called outside that choice."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.extended

KVCACHE = "csrc/flash_attn_ck/mha_fwd_kvcache.cpp"
PATCHES = [
    # Only the kernels that append to the cache, which are the cheapest.
    *(
        {"edit": "setup.py", "find": f'"-d", "{one}",', "replace": f'"-d", "{one}", "-f", "x@x",'}
        for one in ("fwd", "fwd_splitkv", "bwd")
    ),
    # So that tensors on the CPU get as far as the dispatchers.
    {"edit": "csrc/flash_attn_ck/flash_common.hpp", "find": "TORCH_CHECK(x.is_cuda(),", "replace": "TORCH_CHECK(true,"},
    {"edit": KVCACHE, "find": "at::cuda::CUDAGuard device_guard{q.device()};"},
    {
        "edit": KVCACHE,
        "find": "auto stream = at::cuda::getCurrentCUDAStream().stream();",
        "replace": "hipStream_t stream{};",
    },
]
SCRIPT = """
(
  cd csrc/flash_attn_ck
  sed -i '/m.def(/{/kvcache/!d}' flash_api.cpp
  cat flash_common.cpp mha_fwd_kvcache.cpp >>flash_api.cpp
  truncate --size=0 flash_common.cpp mha_*.cpp
)
python setup.py bdist_wheel --dist-dir "$WHEELS"
PYTHONPATH=$(echo build/lib.*) python -P - <<'END'
import torch
from flash_attn import flash_attn_with_kvcache
q = torch.zeros(1, 1, 2, 64, dtype=torch.float16)
for name, new in ("attending", {}), ("appending", {"k": q, "v": q, "cache_seqlens": 0}):
    try:
        flash_attn_with_kvcache(q, q.clone(), q.clone(), num_splits=1, **new)
    except RuntimeError as error:
        print(f"{name}: {error}")
END
"""


def test_a_kernel_that_was_left_out_raises_an_error_that_names_the_choice(project):
    project.stack = {"toolchains": ["debian-torch2.9"], "archs": ["gfx950"], "pins": {"flash-attn": "2.8.3"}}
    kernels = {"extends": "grpo", "head_sizes": [64]}
    project.components["flash-attn"] = {
        "sdist": "flash-attn",
        "patches": PATCHES,
        "kernels": kernels,
        "build": {"script": SCRIPT},
    }
    run = project("build", "--only=flash-attn", "--rebuild=flash-attn", timeout=3600)
    log = Path(run.named("artefacts")["flash-attn"]["log"]).read_text()
    message = "It was built with the kernel choice custom (types: bf16; head_sizes: 64; features: none)."
    for call in ("attending", "appending"):
        assert f"\n{call}: flash-attn has no kernel for these arguments. {message}" in log
    recorded = json.loads(re.findall(r"^imgbuild-report (.*\"kernels.*)", log, re.M)[-1])
    assert (recorded["kernels"]["sources"], recorded["kernels"]["kept"]) == (4 + 12, {})
    assert recorded["batches"] == {"batches": 1, "sources": 12, "checked": 1, "one_by_one": {}}
