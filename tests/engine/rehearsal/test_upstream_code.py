"""Upstream's own build code, from its sdists, through the shipped component files and down its ROCm branches.

The toolchain is Debian's hipcc, and its CPU torch made to call itself a ROCm build. Nothing can be linked against
that torch, so a recorder in ccache's place stops each compiling build once it has seen a HIP compile.
"""

import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

from imgbuild.digests import digest
from imgbuild.engine.store import local_reference
from imgbuild.lock.downloads import download, find_on_index
from imgbuild.lock.wants import IndexWant
from imgbuild.settings import load_site
from support.rehearsal.base import starter_tools
from support.repositories import Repository
from support.services import docker

pytestmark = pytest.mark.extended

# It really compiles the one small kernel, and leaves empty objects until that kernel's turn has come.
RECORDER = r"""#!/bin/bash
real=/usr/bin/ccache
[[ " $* " == *" -c "* && "$*" == *offload-arch* && "$*" != *CMakeScratch* && "$*" != *CMakeHIP* ]] || exec $real "$@"
[ ! -e /tmp/recorded ] || exit 1
[[ "$*" =~ \ -o\ \"?([^\ \"]+) ]] && object=${BASH_REMATCH[1]}
if [[ "$*" == *composable_kernel/example/ck_tile/01_fmha* && "$*" == *flash_attn_2_cuda* ]]; then
  [[ $object == *convert_dq* ]] || exec touch "$object"
  $real "$@" && echo "COMPILED $(/usr/lib/llvm-*/bin/llvm-objdump --offloading "$object" | xargs)"
fi
touch /tmp/recorded
echo "RECORDED $*" >&2
exit 1
"""
BASE = """
FROM {tools}
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
COPY --chmod=755 <<'EOF' /usr/local/bin/ccache
{recorder}EOF
COPY --chmod=755 <<'EOF' /opt/rocm/bin/hipcc
#!/bin/sh
exec /usr/bin/hipcc "$@"
EOF
# AMD's prints the bare number.
COPY --chmod=755 <<'EOF' /opt/rocm/bin/hipconfig
#!/bin/sh
/usr/bin/hipconfig "$@" | sed 's/^HIP version: //'
EOF
COPY <<'EOF' /usr/lib/python3/dist-packages/torch/share/cmake/Torch/TorchConfig.cmake
set(HIP_FOUND TRUE)
add_library(torch INTERFACE IMPORTED)
target_compile_definitions(torch INTERFACE USE_ROCM __HIP_PLATFORM_AMD__)
EOF
RUN rm -r /opt/build-tools && cd /opt/rocm && mkdir .info lib && echo 7.0.2 >.info/version \\
 && ln -s /usr/lib/x86_64-linux-gnu/libamdhip64.so lib/ \\
 && cd /usr/lib/python3/dist-packages/torch && echo "hip = '6.4.43484'" >>version.py \\
 && sed -i 's/torch.cuda._is_compiled() and torch.version.hip/torch.version.hip/' utils/cpp_extension.py
ENV PATH=/opt/rocm/bin:$PATH
"""


@pytest.fixture(scope="module")
def base():
    dockerfile = BASE.format(tools=starter_tools(), recorder=RECORDER)
    name = f"imgbuild-test/claims-hip:{digest(dockerfile)[:12]}"
    docker("buildx", "build", "--network=host", "--provenance=false", "--tag", name, "-", stdin=dockerfile)
    yield name
    docker("rmi", name)


@pytest.fixture
def build(project, base):
    project.toolchain = {
        "prebuilt": True,
        "pins": {"base": base, "rocm": "7.0.2", "python": "3.14", "torch": "2.14"},
        "env": {"ROCM_HOME": "/opt/rocm"},
        "components": {"torch": {"requires": ["filelock", "jinja2", "networkx", "sympy", "typing-extensions"]}},
    }

    def run(name, version, *flags, expect, **changes):
        # Only the build is in question, and its run-time packages need not exist for this Python.
        changes |= {"no_deps": True, "requires": None, "overrides": None}
        project.stack |= {"pins": {name: version}, "components": {name: changes}}
        return project("build", "--only", name, "--max-jobs=1", *flags, expect=expect)

    return run


def recorded(run, name):
    """The log, and the archs of the HIP compiles that reached ccache."""
    log = Path(run.json["logs"], f"{name}.log").read_text()
    commands = re.findall(r"RECORDED .*", log)
    assert commands, log[-5000:]
    return log, set(re.findall(r"--offload-arch=\"?(\w+)", " ".join(commands)))


def wheels_of(run, name):
    container = docker("create", local_reference(name, run.named("artefacts")[name]["key"]), "unused")
    with tempfile.TemporaryDirectory() as folder:
        docker("cp", f"{container}:/wheels/.", folder)
        docker("rm", container)
        return [path.name for path in Path(folder).iterdir()]


def test_flash_attn_compiles_a_kernel_for_the_arch(build):
    one_head_size = {"env": {"OPT_DIM": "32"}}
    log, archs = recorded(build("flash-attn", "2.8.3", sdist="flash-attn", build=one_head_size, expect=1), "flash-attn")
    assert archs == {"gfx950"}
    assert re.search(r"COMPILED .*amdgcn-amd-amdhsa--gfx950", log)


def test_vllm_configures_and_compiles_for_the_arch(build, web):
    triton = Repository(web, "triton-lang/triton")
    triton.git("tag", "v3.6.0", triton.commit({"python/triton_kernels/triton_kernels/__init__.py": ""}))
    run = build("vllm", "0.21.0", f"--mirror=https://github.com/={web.url}/", sdist="vllm", expect=1)
    assert recorded(run, "vllm")[1] == {"gfx950"}


@pytest.fixture(scope="module")
def aiter_checkout(tmp_path_factory):
    """Its sdist keeps under aiter_meta/ what its setup.py looks for both there and at the top."""
    folder, site = tmp_path_factory.mktemp("aiter"), load_site({})
    want = IndexWant(package="amd-aiter", specifier="==0.1.7.post2.dev18", python="3.14", sdist=True)
    download(find_on_index(want, site, place="")[0], folder / "sdist", site, place="")
    with tarfile.open(folder / "sdist") as tar:
        tar.extractall(folder, filter="data")
    [source] = folder.glob("amd_aiter-*")
    for part in list((source / "aiter_meta").iterdir()):
        shutil.copytree(part, source / part.name)
    return str(source)


def test_aiter_builds_whole(build, aiter_checkout):
    run = build("aiter", "any", path=aiter_checkout, expect=0)
    assert wheels_of(run, "aiter") == ["amd_aiter-0.1.7.post2.dev18-py3-none-any.whl"]


def test_aiters_own_builder_compiles_for_the_arch(build, aiter_checkout):
    prebuilding = {"compiles": "gpu", "env": {"PREBUILD_KERNELS": "1"}}
    assert recorded(build("aiter", "any", path=aiter_checkout, build=prebuilding, expect=1), "aiter")[1] == {"gfx950"}


def test_verl_builds_whole(build):
    assert wheels_of(build("verl", "0.9.1", sdist="verl", expect=0), "verl") == ["verl-0.9.1-py3-none-any.whl"]
