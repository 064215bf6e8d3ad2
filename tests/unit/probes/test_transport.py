"""The log lines are made from the format strings in RCCL's source."""

import pytest

from probes import all_reduce, transport

CHANNEL = "gpu1:7:9 [0] NCCL INFO Channel 00/0 : 0[5000] -> 8[5000] "
SOCKET = f"NCCL INFO Using network Socket\n{CHANNEL}[send] via NET/Socket/0"
RDMA = f"NCCL INFO Using network IB\n{CHANNEL}[send] via NET/IB/3/GDRDMA\n{CHANNEL}via P2P/IPC"


@pytest.mark.parametrize(
    ("log", "hosts", "environ", "status", "words"),
    [
        (RDMA, "ab", {"NCCL_IB_HCA": "mlx5"}, "pass", "by IB, at 53.7 GB/s"),
        (SOCKET, "ab", {}, "pass", "by TCP"),
        (SOCKET, "ab", {"NCCL_IB_HCA": "mlx5"}, "warn", "NCCL_IB_HCA is set, but RDMA was not used"),
        (SOCKET, "ab", {"NCCL_IB_HCA": "mlx5", "NCCL_IB_DISABLE": "1"}, "pass", "by TCP"),
        ("NCCL INFO Using network AWS Libfabric", "ab", {}, "pass", "by AWS Libfabric"),
        (f"Using network Socket\n{CHANNEL}via P2P/IPC", "aa", {"NCCL_IB_HCA": "mlx5"}, "pass", "on 1 host summed"),
    ],
)
def test_it_reports_the_transport(log, hosts, environ, status, words):
    seen = {rank: all_reduce.Seen(0, 0.01, host, log) for rank, host in enumerate(hosts)}
    verdict = all_reduce.judge(seen, 2, "nccl", environ)
    assert (verdict.status, words in verdict.detail) == (status, True), verdict.detail


def test_passing_the_devices_in_asks_for_rdma(tmp_path):
    assert transport.why_rdma_is_expected({}, tmp_path) == f"the container has {tmp_path}"
    assert transport.why_rdma_is_expected({"NCCL_NET": "socket"}, tmp_path) is None


def test_rccls_file_counts_and_the_variables_win(tmp_path):
    (tmp_path / ".rccl.conf").write_text("# the site's cards\nNCCL_IB_HCA=mlx5\nNCCL_IB_DISABLE=1\n")
    settings = transport.rccl_settings({"HOME": str(tmp_path), "NCCL_IB_DISABLE": "0"})
    assert (settings["NCCL_IB_HCA"], settings["NCCL_IB_DISABLE"]) == ("mlx5", "0")
