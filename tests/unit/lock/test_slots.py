import pytest

from imgbuild.lock.slots import Slot


@pytest.mark.parametrize(
    ("text", "slot", "pin"),
    [
        ("vllm", Slot("vllm"), "vllm"),
        ("base@gfx942+gfx950", Slot("base", archs=("gfx942", "gfx950")), "base"),
        ("toolchain/torch", Slot("toolchain", "torch"), "torch"),
        ("te/inputs/aotriton@gfx950", Slot("te", "inputs/aotriton", ("gfx950",)), "te"),
        ("vllm/cherry-picks/fix@team/1", Slot("vllm", "cherry-picks/fix@team/1"), "vllm"),
    ],
)
def test_a_slot_is_written_as_locks_have_it(text, slot, pin):
    assert (Slot.parse(text), str(slot), slot.pin) == (slot, text, pin)
