"""One process per GPU sums a tensor with the others."""

import argparse
from collections.abc import Mapping
from datetime import timedelta
from multiprocessing.queues import SimpleQueue
from tempfile import TemporaryDirectory

from . import machine
from .verdict import Verdict, decide, report

_ELEMENTS = 2**20
_CPU_RANKS = 2


def judge(wrong_by_rank: Mapping[int, int], ranks: int, backend: str) -> Verdict:
    return decide(
        f"{ranks} ranks summed {_ELEMENTS} numbers over {backend}",
        {
            **{f"rank {rank} did not report": rank not in wrong_by_rank for rank in range(ranks)},
            **{f"rank {rank} has {wrong} wrong sums": wrong > 0 for rank, wrong in sorted(wrong_by_rank.items())},
        },
    )


def run_rank(rank: int, ranks: int, backend: str, folder: str, results: "SimpleQueue[tuple[int, int]]") -> None:
    import torch
    from torch import distributed

    if backend == "nccl":
        torch.cuda.set_device(rank)
    distributed.init_process_group(
        backend, init_method=f"file://{folder}/store", rank=rank, world_size=ranks, timeout=timedelta(minutes=2)
    )
    # Small whole numbers add exactly in any order. They differ by rank and by place, so a misplaced part shows.
    pattern = (torch.arange(_ELEMENTS) % 1021).float()
    values = (pattern * (rank + 1)).to("cuda" if backend == "nccl" else "cpu")
    distributed.all_reduce(values)
    results.put((rank, int((values.cpu() != pattern * sum(range(1, ranks + 1))).sum())))
    distributed.destroy_process_group()


def probe(backend: str) -> Verdict:
    machine.stay_offline()
    import torch

    ranks = torch.cuda.device_count() if backend == "nccl" else _CPU_RANKS
    if ranks < 2:
        return Verdict("not-run", f"needs two GPUs, and torch sees {ranks}")
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with TemporaryDirectory() as folder:
        try:
            torch.multiprocessing.spawn(run_rank, args=(ranks, backend, folder, results), nprocs=ranks)
        except torch.multiprocessing.ProcessRaisedException as error:
            # Its message is a whole traceback, with the cause at the end.
            print(error)
            return Verdict("fail", f"rank {error.error_index}: {str(error).strip().splitlines()[-1]}")
    return judge(dict(results.get() for _ in range(ranks) if not results.empty()), ranks, backend)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["nccl", "gloo"], default="nccl", help="gloo runs on the CPU")
    arguments = parser.parse_args()
    report(lambda: probe(arguments.backend))
