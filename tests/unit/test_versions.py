import pytest

from imgbuild.versions import is_version


@pytest.mark.parametrize(
    ("actual", "pinned", "expected"),
    [
        ("2.1", "2.1.0", True),
        ("2.1.0", "2.1", True),
        ("3.12.4", "3.12", True),
        ("2.14.1+debian", "2.14.1", True),
        ("3.120", "3.12", False),
        ("", "1.0", False),
    ],
)
def test_the_audit_and_the_smoke_tests_share_one_rule(actual, pinned, expected):
    assert is_version(actual, pinned, prefix=True) is expected
