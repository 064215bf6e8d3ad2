"""What a job's launcher, such as srun or torchrun, tells each of its tasks through variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgbuild.errors import UsageError

NETWORK_VARIABLES = ("NCCL_*", "RCCL_*", "GLOO_*", "TORCH_NCCL_*")
RANK_VARIABLES = (
    *("MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "NODE_RANK", "NNODES"),
    *("GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE", "ROLE_NAME", "PET_*", "TORCHELASTIC_*"),
    "RAY_ADDRESS",
    # Not all of Slurm's: one of them may be a login token.
    *("SLURM_JOB_*", "SLURM_STEP_*", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_NODELIST"),
    *("SLURM_NNODES", "SLURM_NTASKS", "SLURM_NTASKS_PER_NODE", "SLURM_JOBID", "SLURM_RESTART_COUNT"),
)

# The first host of a list such as gpu[01-04,07],login2.
_FIRST_HOST = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")
_RANGE = re.compile(r"\[(\w+)[^\]]*\]")
_FIRST_PORT, _PORTS = 20_000, 10_000  # below those that Linux gives out by itself


@dataclass(frozen=True)
class Task:
    """One of the processes that a launcher has started."""

    rank: int
    world_size: int
    local_rank: int
    meeting_host: str
    meeting_port: str

    @property
    def variables(self) -> dict[str, str]:
        """As torch.distributed reads them."""
        numbers = {"RANK": self.rank, "WORLD_SIZE": self.world_size, "LOCAL_RANK": self.local_rank}
        meeting = {"MASTER_ADDR": self.meeting_host, "MASTER_PORT": self.meeting_port}
        return {name: str(number) for name, number in numbers.items()} | meeting


def matching(environ: Mapping[str, str], patterns: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in sorted(environ.items()) if any(fnmatchcase(name, one) for one in patterns)}


def is_one_of_several(environ: Mapping[str, str]) -> bool:
    """Whether a launcher has started this process and others."""
    return environ.get(_rank_names(environ)[1], "1") not in ("", "0", "1")


def task_of(environ: Mapping[str, str]) -> Task | None:
    """None unless the job has several tasks."""
    rank, world_size, local_rank = (_number(environ, name) for name in _rank_names(environ))
    if world_size < 2:
        return None
    first = _FIRST_HOST.match(environ.get("SLURM_STEP_NODELIST", ""))
    host = environ.get("MASTER_ADDR") or (first and _RANGE.sub(r"\1", first[0]))
    if not host:
        raise UsageError(f"this is one of {world_size} tasks, but MASTER_ADDR is not set", remedy="Name rank 0's host.")
    step = _number(environ, "SLURM_JOB_ID") * 10 + _number(environ, "SLURM_STEP_ID")
    return Task(rank, world_size, local_rank, host, environ.get("MASTER_PORT") or str(_FIRST_PORT + step % _PORTS))


def _rank_names(environ: Mapping[str, str]) -> tuple[str, str, str]:
    """A batch script has Slurm's rank too, but only a task of srun has a step."""
    if environ.get("RANK") and environ.get("WORLD_SIZE"):
        return "RANK", "WORLD_SIZE", "LOCAL_RANK"
    return "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"


def _number(environ: Mapping[str, str], name: str) -> int:
    try:
        return int(environ.get(name) or 0)
    except ValueError:
        raise UsageError(f"'{environ[name]}' is not a number", place=name, remedy="Correct it, or unset it.") from None
