"""One I/O call after another fails, once or until the step is over."""

import errno
import os
import random

import pytest

import ostraca
from tests.durability.test_power_loss import recovered
from tests.durability.workload import Workload, assert_between, contents
from tests.support.simulated_disk import SimulatedDisk

SEEDS = int(os.environ.get("OSTRACA_SEEDS", 1))
# The short run takes a sample of the calls, and the long one all.
STRIDE = 1 if "OSTRACA_SEEDS" in os.environ else 7
WRITES = ("put", "delete", "increment")


class Fault:
    def __init__(self, first, lasting):
        self.left, self.lasting, self.struck = first, lasting, False

    def __call__(self, call, path):
        self.left -= 1
        if self.left == -1 or (self.struck and self.lasting and call not in ("open", "read")):
            self.struck = True
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def fail_once(workload, step, fault, chance):
    """Do a step on a failing disk, and see what is left of the promises."""
    disk, before, error = workload.disk, contents(workload.folder), None
    disk.before_call = fault
    try:
        step()
    except ostraca.Error as raised:
        error = raised
    disk.before_call = lambda call, path: None
    if error is not None:
        assert "No space left" in str(error)
        if step == workload.reopen:
            step()
    after = contents(workload.folder)
    if isinstance(error, ostraca.Unavailable) and step.__name__ in WRITES:
        assert after == before
        assert recovered(disk.after_power_cut(chance), chance) == before
    elif isinstance(error, ostraca.Unavailable) and step.__name__ == "drop_all":
        assert recovered(disk.after_power_cut(chance), chance) == before
    elif error is None:
        assert recovered(disk.after_power_cut(chance), chance) == after
    return before, after, error


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_failed_call_is_a_clear_error_and_loses_nothing(seed, lasting):
    """Each step is tried with its first call failing, then its second, until it succeeds."""
    chance, failures = random.Random(seed), 0
    workload = Workload(SimulatedDisk(), seed)
    for step in workload.steps():
        for first in range(chance.randrange(STRIDE), 10_000, STRIDE):
            fault = Fault(first, lasting)
            before, after, error = fail_once(workload, step, fault, chance)
            failures += fault.struck
            if error is None:
                break
            if step.__name__ not in (*WRITES, "batch", "drop_prefix", "drop_all"):
                assert_between(after, before, before)
    workload.put()
    final = contents(workload.folder)
    assert recovered(workload.disk.after_power_cut(chance), chance) == final
    assert failures > 20
    workload.folder.close()
