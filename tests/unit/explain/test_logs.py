"""logs/ holds the output of real tools, named KIND.TOOL.log, with host names and local paths replaced.

Only healthy.training.log is made up, of the alarming lines that the libraries' sources print in sound runs.
"""

import gzip
import io
import re
import tracemalloc
from pathlib import Path

import pytest

from imgbuild.errors import UsageError
from imgbuild.explain.logs import explain_file, explain_stream
from imgbuild.explain.signatures import Signature, load_catalogue
from support.cli import imgbuild

LOGS = Path(__file__).parent / "logs"
KILLED = "c++: fatal error: Killed signal terminated program cc1plus"

# Messages from public reports, and other tools' words for the same faults.
MESSAGES = {
    "abi": [
        "ImportError: /opt/venv/vllm/_C.abi3.so: undefined symbol: _ZN3c103hip19getCurrentHIPStreamEa",
        "python: /lib/libc.so.6: version `GLIBC_2.33' not found (required by /.singularity.d/libs/libdrm.so.2)",
        "ImportError: libstdc++.so.6: version 'GLIBCXX_3.4.32' not found",
        "ld.lld: error: undefined symbol: hipLaunchKernel",
        "RuntimeError: operator torchvision::nms does not exist",
        "ValueError: numpy.dtype size changed, may indicate binary incompatibility",
    ],
    "checkpoint": ["RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory"],
    "collective": [
        "RuntimeError: Detected mismatch between collectives on ranks. Rank 1 is running collective: ALLREDUCE",
        "ncclUnhandledCudaError: Call to CUDA function failed.",
    ],
    "interface": ["node-a:1:1 [0] NCCL WARN Bootstrap : no socket interface found"],
    "jit": ["ModuleNotFoundError: No module named 'aiter.jit.module_aiter_core'", "failed jit build [module_norm]"],
    "jit-cache": ["FileNotFoundError: [Errno 2] No such file or directory: '/home/me/.triton/cache/AB/kernel.hsaco'"],
    "jit-tools": [
        "/tmp/tmp0/main.c:4:10: fatal error: Python.h: No such file or directory",
        "RuntimeError: Failed to find C compiler. Please specify via CC environment variable.",
    ],
    "model": [
        "ValueError: Asking to pad but the tokenizer does not have a padding token.",
        "ValueError: The checkpoint you are trying to load has model type `new` but Transformers does not recognize "
        "this architecture.",
        "OSError: one/two is not a local folder and is not a valid model identifier",
    ],
    "nan": ["RuntimeError: Rank 0: found NaN in local forward loss calculation"],
    "rdma": [
        "NCCL WARN NET/IB: Got completion from peer 192.0.2.2<40000> with status=12 opcode=0 len=0 vendor err 129",
        "NCCL WARN Call to ibv_modify_qp failed with 110 Connection timed out, on dev bnxt_re0:1",
    ],
    "read-only": ["OSError: [Errno 30] Read-only file system: '/scratch/env'"],
    "rendezvous": [
        "DistStoreError: Timed out after 601 seconds waiting for clients. 8/16 clients joined.",
        "NCCL WARN socketPollConnect: connect returned Connection refused, exceeded error retry count (35)",
    ],
    "sleep": [
        "AssertionError: Expandable segments are not compatible with memory pool.",
        "ValueError: Sleep mode is only supported on CUDA devices.",
        "CUDA Error: invalid argument at /app/vllm/csrc/cumem_allocator.cpp:62",
    ],
    "autograd": ["RuntimeError: Expected to mark a variable ready only once. This error is caused by one of"],
    "dtype": ["RuntimeError: expected mat1 and mat2 to have the same dtype, but got: float != c10::BFloat16"],
    "overflow": ["RuntimeError: input tensor must fit into 32-bit index math"],
    "quantisation": ["ValueError: Weight output_partition_size = 96 is not divisible by weight quantization block_n"],
    "ray": ["ray.exceptions.RuntimeEnvSetupError: Failed to set up runtime environment."],
    "weights": ["AssertionError: Attempted to load weight (torch.Size([8])) into parameter (torch.Size([4]))"],
    "access": ["wandb: ERROR api_key not configured (no-tty)", "ERROR: pull access denied, repository does not exist"],
    "arch": [
        "HIP runtime error: invalid device function",
        "[WARNING] offload-arch failed with return code 1",
        "AssertionError: One of GPU archs of ['gfx908'] is invalid or not supported by Flash-Attention",
        '"hipErrorNoBinaryForGpu: Unable to find code object for all current devices!" at hip_code_object.cpp',
        "rocBLAS error: Cannot read /opt/rocm/lib/rocblas/library/TensileLibrary.dat: Illegal seek",
    ],
    "checksum": ["Hash Sum mismatch", "ERROR: digest mismatch sha256:aa: sha256:bb", "Hash mismatch for `demo==1.0`"],
    "device": ["Unable to open /dev/kfd read-write: Permission denied", "ROCk module is NOT loaded, possibly no GPU"],
    "disk": ["OSError: [Errno 122] Disk quota exceeded", "E: You don't have enough free space in /var/cache/apt/."],
    "driver": [
        "RuntimeError: Failed getting available memory: invalid argument",
        "NCCL WARN HSA_NO_SCRATCH_RECLAIM=1 must be set",
        "libibverbs: Warning: Driver ionic does not support the kernel ABI of 4 (supports 1 to 1)",
    ],
    "engine": ["the --mount option requires BuildKit"],
    "gpu-fault": ["Memory access fault by GPU node-2 (Agent handle: 0x55) on address 0x7f"],
    "gpu-mask": [
        "RuntimeError: Please use HIP_VISIBLE_DEVICES instead of ROCR_VISIBLE_DEVICES",
        "ValueError: Inconsistent values found. Please use either HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES.",
        "ValueError: Inconsistent GPU visibility env vars: HIP_VISIBLE_DEVICES='0,1' vs CUDA_VISIBLE_DEVICES='0'.",
        "RuntimeError: No HIP GPUs are available",
        "RuntimeError: HIP error: invalid device ordinal",
    ],
    "gpu-memory": [
        "Sleep mode freed 2.03 GiB memory, 178.23 GiB memory is still in use.",
        "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB",
    ],
    "gpu-override": ["HSA_OVERRIDE_GFX_VERSION gfx942 is invalid"],
    "jit-lock": ["[aiter] waiting for baton release at /cache/jit/aiter/build/lock_module_rmsnorm"],
    "memory": [
        KILLED,
        "clang++: error: unable to execute command: Killed",
        "cc1plus: out of memory allocating 65536 bytes after a total of 3 bytes",
        "train.sh: line 4:   812 Killed                  python train.py",
        "Killed",
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0",
    ],
    "module": ["ModuleNotFoundError: No module named 'torch'"],
    "network": [
        "fatal: unable to access 'https://host.example/a/': Could not resolve host: host.example",
        "error: RPC failed; curl 92 HTTP/2 stream 5 was not closed cleanly",
        "ERROR: failed to do request: dial tcp 192.0.2.1:443: i/o timeout",
        "toomanyrequests: You have reached your pull rate limit",
        "E: Failed to fetch http://host.example/a.deb  502  Bad Gateway",
    ],
    "not-found": [
        "ERROR: failed to resolve source metadata for host.example/a:1: host.example/a:1: not found",
        "E: Failed to fetch http://host.example/a.deb  404  Not Found",
    ],
    "package": [
        "ERROR: No matching distribution found for torch==2.6.0.dev20241113+rocm6.2",
        "error: invalid command 'dist_info'",
    ],
    "path": ["PermissionError: [Errno 13] Permission denied: 'nvcc'"],
    "repository": ["E: The repository 'https://host.example/amdgpu noble Release' does not have a Release file."],
    "shared-memory": [
        "RuntimeError: unable to write to file </torch_18_37>: No space left on device (28)",
        "ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).",
    ],
    "tls": ["ERROR: failed to do request: tls: x509: certificate signed by unknown authority"],
    "worker": ["RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer"],
    "wrong-package": [
        "AssertionError: Expected a ROCm torch wheel but got: 2.12.1+cu130.",
        "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory",
    ],
}

PRINTED = [line.split(None, 2) for line in Path(__file__).with_name("printed.txt").read_text().splitlines()[1:]]


def explain_lines(lines):
    content = "".join(line.removesuffix("\n") + "\n" for line in lines).encode(errors="replace")
    return explain_stream(io.BufferedReader(io.BytesIO(content)), name="the log")


def kinds(*lines):
    return [finding.kind for finding in explain_lines(lines)]


@pytest.mark.parametrize(("kind", "message"), [(kind, text) for kind, texts in MESSAGES.items() for text in texts])
def test_messages(kind, message):
    assert kinds("before", message, "after") == [kind]


@pytest.mark.parametrize(("kind", "report", "line"), PRINTED, ids=[report for _, report, _ in PRINTED])
def test_a_reported_line_in_a_run_that_ends_with_it(kind, report, line):
    start = (LOGS / "healthy.training.log").read_text().partition("step:2")[0]
    ending = "ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task."
    assert kinds(start, f"(WorkerDict pid=7) {line}", ending) == [kind, "worker"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ImportError: vllm/_C.abi3.so: undefined symbol: _Z18cutlass_mla_decodeRKN2at6TensorE", "of its own"),
        ("ImportError: vllm/_C.abi3.so: undefined symbol: _ZN3c103hip19getCurrentHIPStreamEa", "another version"),
        ("-->Attributeerror: module 'torch._C' has no attribute '_PYBIND11_COMPILER_TYPE'", "does not fit this torch"),
        ("NCCL WARN NET/IB: Got completion from peer 192.0.2.2<4> with status=12 opcode=0", "out of retries"),
        ("ValueError: No dot product attention backend is available for the provided inputs.", "TransformerEngine"),
        ("topk_impl.cuh:27:10: fatal error: 'cooperative_groups.h' file not found", "only CUDA has"),
        ("_pickle.UnpicklingError: Weights only load failed. This file can still be loaded", "other than tensors"),
        ("TypeError: mha_fwd(): incompatible function arguments. The following argument types", "pybind11"),
    ],
)
def test_a_family_has_narrower_causes(line, words):
    assert words in explain_lines([line])[0].cause


@pytest.mark.parametrize("log", sorted(LOGS.iterdir()), ids=lambda log: log.stem)
def test_real_logs(log):
    kind = log.name.partition(".")[0]
    found = [finding.kind for finding in explain_file(log)]
    assert found[:1] == ([] if kind == "healthy" else [kind])
    assert kind == "network" or "network" not in found, "the build would retry in vain"


def test_every_kind_has_an_example():
    examples = {*MESSAGES, *(kind for kind, _, _ in PRINTED)} | {log.name.partition(".")[0] for log in LOGS.iterdir()}
    assert {signature.kind for signature in load_catalogue().signatures} == examples - {"healthy"}


@pytest.mark.parametrize(
    ("written", "anchors"),
    [
        (r"error.*(no kernel|bad \| code)", ["error, no kernel", " code, bad , error"]),
        ("(hip|cuda) (failure|error)", ["hip failure", "hip error", "cuda failure", "cuda error"]),
        (r"killed(?! (by|at))( hard)?", ["killed"]),
    ],
)
def test_each_way_to_read_a_pattern_has_its_own_anchors(written, anchors):
    signature = Signature(kind="", cause="", fix="", patterns=[written])
    assert [b", ".join(sorted(pattern.anchors)).decode() for pattern in signature.patterns] == anchors


def test_patterns_are_lower_case_and_keep_alternatives_in_groups_and_have_an_anchor():
    for signature in load_catalogue().signatures:
        for pattern in (*signature.patterns, *signature.cleared_by):
            source = re.sub(rb"\\[SW|]", b"", pattern.regex.pattern)
            assert source == source.lower()
            assert b"|" not in source.partition(b"(")[0] + source.rpartition(b")")[2]
            assert max(map(len, pattern.anchors)) >= 4, source


@pytest.mark.parametrize(
    "lines",
    [
        ["Segmentation fault in a way that nobody has seen"],
        ["Sleep mode freed 176.10 GiB memory, 4.16 GiB memory is still in use."],
        [f"#7 [stage 2/3] RUN {'true && ' * 200} ! grep 'undefined symbol: x' log"],
        ['#7 ERROR: process "/bin/sh -c echo \\"No space left on device\\"" did not complete successfully'],
        ["#7 0.31 + grep -q 'invalid device function' out.txt"],
        ['    raise RuntimeError("No HIP GPUs are available")'],
        ["tests/test_io.py::test_errors[No space left on device] PASSED"],
        ["WARNING Found ulimit of 65530. This can cause fd limit errors like `[Errno 24] Too many open files`"],
        ["WARNING could not ask nvcc: [Errno 2] No such file or directory: 'nvcc'"],
        ["/src/triton/llvm-project/llvm/include/llvm/ADT/Sequence.h:275:3: warning: unused variable"],
        ["[429/503] Building CXX object killed.cpp.o", "step:404 - loss:0.137"],
        ["[aiter] waiting for baton release at /b/lock_module_a", "[aiter] finish build [module_a], cost 9s"],
        ["WARNING: Retrying (Retry(total=4)) after 'Connection reset by peer'", "Successfully installed a-1"],
    ],
)
def test_no_false_alarm(lines):
    assert kinds(*lines) == []


def test_a_fault_after_a_recovery_counts():
    waiting = "waiting for baton release at /b/lock"
    assert [found.line for found in explain_lines([waiting, "finish build [a]", waiting, waiting])] == [3]


def test_causes_come_before_symptoms_and_then_in_order():
    symptom = "a.cpp:1:2: error: expected ';'"
    assert kinds(symptom, "No space left on device", KILLED) == ["disk", "memory", "compile"]


@pytest.mark.parametrize(
    "dressed",
    [
        "#12 345.6 {}",
        "\x1b[1;31m{}\x1b[0m\r\n",
        "build\tRun imgbuild\t2026-01-02T03:04:05.6789012Z ##[error]#12 3.4 {}",
        "\x1b[36m(Worker pid=31, ip=192.0.2.1)\x1b[0m [rank3]: {}",
        " 10%\r 20%\r{}",
    ],
)
def test_colours_and_prefixes_come_off(dressed):
    (finding,) = explain_lines(["", dressed.format(KILLED.replace("fatal", "\x1b[01m\x1b[Kfatal"))])
    assert (finding.line, finding.text) == (2, KILLED)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("https://ada:sesame@host.example/a", "https://***@host.example/a"),
        (f"https://aws:{'sesame' * 300}@host.example/a", "https://***@host.example/a"),
        ("https://host.example/a?token=sesame", "https://host.example/a?***"),
        ("https://host.example/a?b=1&amp;accessKey=sesame", "https://host.example/a?b=1&amp;***"),
        ("https://host.example/a#access_token=sesame", "https://host.example/a#***"),
    ],
    ids=["password", "long token", "signed link", "in HTML", "in a fragment"],
)
def test_a_credential_is_not_repeated(written, shown):
    (finding,) = explain_lines([f"ERROR: HTTP error 403 while getting {written}"])
    assert finding.text.endswith(shown)


@pytest.mark.parametrize("offset", [-70, -30, 0, 5])
@pytest.mark.parametrize("filler", [b"\xff\x00 ", b"abc\n"])
def test_a_fault_is_found_across_blocks(tmp_path, filler, offset):
    before = (filler * (1 << 19))[: (1 << 19) + offset]
    (tmp_path / "log").write_bytes(before + KILLED.encode() + filler * 1000)
    assert [found.line for found in explain_file(tmp_path / "log")] == [before.count(b"\n") + 1]


def test_memory_stays_flat_on_one_endless_line(tmp_path):
    (tmp_path / "log").write_bytes(gzip.compress(b" " * (16 << 20) + KILLED.encode(), 1))
    load_catalogue()
    tracemalloc.start()
    try:
        assert len(explain_file(tmp_path / "log")) == 1
        assert tracemalloc.get_traced_memory()[1] < 6 << 20
    finally:
        tracemalloc.stop()


def test_a_cut_gzip_is_read_and_a_corrupt_one_refused(tmp_path):
    packed = gzip.compress(f"{KILLED}\n{list(range(9999))}".encode())
    (tmp_path / "cut").write_bytes(packed[:2000])
    (tmp_path / "corrupt").write_bytes(packed[:10] + b"\xff" * 99)
    assert len(explain_file(tmp_path / "cut")) == 1
    with pytest.raises(UsageError, match="corrupt: cannot read"):
        explain_file(tmp_path / "corrupt")


def test_the_command(tmp_path):
    (finding,) = imgbuild("explain", "-", "--json", stdin=f"one\n{KILLED}").json["findings"]
    assert (finding["line"], finding["kind"]) == (2, "memory")
    assert "--max-jobs" in finding["fix"]
    assert "the cause is unknown" in imgbuild("explain", stdin="").stdout
    assert "Is a directory" in imgbuild("explain", tmp_path, expect=2).stderr
