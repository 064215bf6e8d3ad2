"""Ranks sum a tensor with one another: one for each GPU of this host, or the tasks that a launcher has started."""

import argparse
import json
import os
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import machine, transport
from .verdict import Verdict, decide, report

_ELEMENTS = 2**20
_TIMED_BYTES = {"nccl": 512 * machine.MIB, "gloo": 16 * machine.MIB}
_TIMED_ROUNDS = 5
_CPU_RANKS = 2
_PATIENCE = timedelta(minutes=2)


@dataclass(frozen=True)
class Seen:
    """By one rank."""

    wrong: int
    seconds: float  # for one sum of the timed size
    host: str
    log: str = ""  # RCCL's lines about its transport


def judge(seen: Mapping[int, Seen], ranks: int, backend: str, environ: Mapping[str, str]) -> Verdict:
    hosts = len({one.host for one in seen.values()})
    log = "\n".join(one.log for one in seen.values())
    used = transport.of_rccl(log, spans_hosts=hosts > 1) if backend == "nccl" else transport.of_gloo(environ)
    # The bus bandwidth of nccl-tests, which does not depend on the number of ranks.
    slowest = max((one.seconds for one in seen.values()), default=float("inf"))
    bandwidth = _TIMED_BYTES[backend] / slowest * 2 * (ranks - 1) / ranks / 1e9
    verdict = decide(
        f"{ranks} ranks on {hosts} host{'s' * (hosts != 1)} summed {_ELEMENTS} numbers over {backend}, "
        f"by {used}, at {bandwidth:.3g} GB/s",
        {
            **{f"rank {rank} did not report": rank not in seen for rank in range(ranks)},
            **{f"rank {rank} has {one.wrong} wrong sums": one.wrong > 0 for rank, one in sorted(seen.items())},
        },
        {"bus_gb_per_s": bandwidth, "ranks": ranks, "hosts": hosts},
    )
    is_slow = verdict.status == "pass" and hosts > 1 and transport.TCP in used
    if is_slow and (reason := transport.why_rdma_is_expected(transport.rccl_settings(environ))):
        advice = "`imgbuild doctor --image IMAGE` compares the cards with the image's providers"
        return replace(verdict, status="warn", detail=f"{reason}, but RDMA was not used: {verdict.detail}. {advice}")
    return verdict


def take_part(rank: int, ranks: int, device: int, backend: str, meeting: str) -> dict[int, Seen]:
    """Returns what every rank has seen."""
    with TemporaryDirectory() as folder:
        log = Path(folder, "log")
        os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="INIT,NET", NCCL_DEBUG_FILE=str(log))
        import torch
        from torch import distributed

        if backend == "nccl":
            torch.cuda.set_device(device % torch.cuda.device_count())
        distributed.init_process_group(backend, init_method=meeting, rank=rank, world_size=ranks, timeout=_PATIENCE)
        try:
            wrong, seconds = sum_with_others(rank, ranks, backend)
        finally:
            lines = log.read_text(errors="replace").splitlines() if log.exists() else []
            print(*lines, sep="\n")
    about_transport = "\n".join(line for line in lines if " via " in line or "Using network" in line)
    everyone: list[dict[str, Any]] = [{}] * ranks
    distributed.all_gather_object(everyone, vars(Seen(wrong, seconds, socket.gethostname(), about_transport)))
    distributed.destroy_process_group()
    return {number: Seen(**one) for number, one in enumerate(everyone)}


def sum_with_others(rank: int, ranks: int, backend: str) -> tuple[int, float]:
    """How many sums are wrong, and how long a large one takes."""
    import torch
    from torch import distributed

    place = "cuda" if backend == "nccl" else "cpu"
    # Small whole numbers add exactly in any order. They differ by rank and by place, so a misplaced part shows.
    pattern, weights = (torch.arange(_ELEMENTS) % 1021).float(), [number % 7 + 1 for number in range(ranks)]
    values = (pattern * weights[rank]).to(place)
    distributed.all_reduce(values)
    wrong = int((values.cpu() != pattern * sum(weights)).sum())
    large, ends = torch.zeros(_TIMED_BYTES[backend] // 4, device=place), []
    for _ in range(1 + _TIMED_ROUNDS):  # the first sets the connections up
        distributed.all_reduce(large)
        large[0].item()  # waits for the GPU
        ends.append(time.perf_counter())
    return wrong, (ends[-1] - ends[0]) / _TIMED_ROUNDS


def _local_rank(rank: int, ranks: int, backend: str, folder: str) -> None:
    seen = take_part(rank, ranks, rank, backend, f"file://{folder}/store")
    if rank == 0:
        Path(folder, "seen").write_text(json.dumps([vars(one) for one in seen.values()]))


def probe(backend: str | None) -> Verdict:
    import torch

    gpus, tasks = torch.cuda.device_count(), int(os.environ.get("WORLD_SIZE", 1))
    backend = backend or ("gloo" if tasks > 1 and not torch.distributed.is_nccl_available() else "nccl")
    if tasks > 1 and backend == "nccl" and not gpus:
        return Verdict("fail", f"torch sees no GPU on {socket.gethostname()}; --backend gloo needs none")
    if tasks > 1:
        rank, device = int(os.environ["RANK"]), int(os.environ.get("LOCAL_RANK", 0))
        return judge(take_part(rank, tasks, device, backend, "env://"), tasks, backend, os.environ)
    machine.stay_offline()
    ranks = gpus if backend == "nccl" else _CPU_RANKS
    if ranks < 2:
        return Verdict("not-run", f"needs two GPUs, and torch sees {ranks}")
    with TemporaryDirectory() as folder:
        try:
            torch.multiprocessing.spawn(_local_rank, args=(ranks, backend, folder), nprocs=ranks)
        except torch.multiprocessing.ProcessRaisedException as error:
            # Its message is a whole traceback, with the cause at the end.
            print(error)
            return Verdict("fail", f"rank {error.error_index}: {str(error).strip().splitlines()[-1]}")
        seen = {rank: Seen(**one) for rank, one in enumerate(json.loads(Path(folder, "seen").read_text()))}
    return judge(seen, ranks, backend, os.environ)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--backend", choices=["nccl", "gloo"], help="by default nccl, if torch has it; gloo needs no GPU"
    )
    arguments = parser.parse_args()
    report(lambda: probe(arguments.backend))
