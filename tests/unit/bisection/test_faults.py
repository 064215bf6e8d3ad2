import pytest

from imgbuild.bisection.faults import of_check, of_command
from imgbuild.checks import Check
from imgbuild.errors import HostError

NO_DNS = "socket.gaierror: [Errno -3] Temporary failure in name resolution"


@pytest.fixture
def failing(tmp_path):
    def fault(error, online=False):
        (log := tmp_path / "log").write_text(f'Traceback (most recent call last):\n  File "a.py", line 1\n{error}\n')
        return of_check("smoke", Check("grpo-trainer", "fail", "ended with exit code 1"), log, online=online)

    return fault


def test_a_probe_that_fails_with_another_error_is_not_alike(failing):
    assert failing("KeyError: 'rank 3'").is_like(failing("KeyError: 'rank 5'"))
    assert not failing("KeyError: 'rank 3'").is_like(failing("ModuleNotFoundError: No module named 'gone'"))


def test_a_fault_of_the_network_is_no_verdict_where_the_test_has_one(failing, tmp_path):
    assert failing(NO_DNS).finding.kind == "network"
    with pytest.raises(HostError):
        failing(NO_DNS, online=True)
    with pytest.raises(HostError):
        of_command(1, tmp_path / "log")
