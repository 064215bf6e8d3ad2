"""What the manifest records where a toolchain follows apt."""

import pytest

from support.steps import load_step

follow_apt = load_step("record").follow_apt


@pytest.mark.parametrize(
    ("apt", "rocm", "torch"),
    [
        ({"hipcc": "7.0.2+dfsg-3", "python3-torch": "2.14.1+dfsg-1"}, "7.0.2", "2.14"),
        ({"hipcc": "7.2.4+dfsg-1~exp1", "python3-torch": "1:2.15.0~rc1-1"}, "7.2.4", "2.15"),
        ({"hipcc": "10.1-1"}, "10.1", "2.14"),
        ({"hipcc": "6.4.3-5", "python3-torch": "2.9.1-1"}, "7.0.2", "2.14"),
    ],
)
def test_a_newer_package_is_recorded_and_an_older_one_left_to_fail(apt, rocm, torch):
    manifest = {"rocm": "7.0.2", "components": {"torch": {"version": "2.14"}}, "apt": apt}
    follow_apt(manifest, {"rocm": "hipcc", "torch": "python3-torch"})
    assert (manifest["rocm"], manifest["components"]["torch"]["version"]) == (rocm, torch)
