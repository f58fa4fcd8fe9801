"""A failed commit is `Unavailable` only if it can never appear."""

import errno
import os
import random

import pytest

from ostraca.model.errors import OutcomeUnknown, Unavailable
from tests.durability.test_power_loss import recovered
from tests.durability.workload import Workload, contents
from tests.support.simulated_disk import SimulatedDisk

CHANGES = ["change_family", "drop_all", "back_up", "delete_table"]


@pytest.fixture
def workload():
    workload = Workload(SimulatedDisk(), 0)
    workload.create()
    workload.batch()
    yield workload
    workload.folder.close()


def fail_syncs(workload, count):
    """The catalog's next syncs fail, each after its write has reached the disk."""
    left = iter(range(count))

    def before_call(call, path):
        if (call, path.name) == ("sync", "catalog") and next(left, None) is not None:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    workload.disk.before_call = before_call


def assert_any_restart_shows(workload, expected):
    assert contents(workload.folder) == expected
    for chance in map(random.Random, range(6)):
        assert recovered(workload.disk.after_power_cut(chance), chance) == expected


@pytest.mark.parametrize("change", CHANGES)
def test_a_commit_that_could_be_undone_never_appears(workload, change):
    workload.flush()
    before = contents(workload.folder)
    fail_syncs(workload, 1)
    with pytest.raises(Unavailable):
        getattr(workload, change)()
    assert_any_restart_shows(workload, before)


@pytest.mark.parametrize("change", CHANGES)
def test_a_commit_that_may_be_on_disk_has_an_unknown_outcome_until_the_next(workload, change):
    before = contents(workload.folder)
    fail_syncs(workload, 2)
    with pytest.raises(OutcomeUnknown, match="may appear after a restart"):
        getattr(workload, change)()
    assert contents(workload.folder) == before
    workload.flush()
    assert_any_restart_shows(workload, before)


def test_a_write_that_never_reached_the_log_is_unavailable(workload):
    workload.reopen()  # The next write starts a segment, which the catalog must list first.
    before = contents(workload.folder)
    fail_syncs(workload, 2)
    with pytest.raises(Unavailable):
        workload.put()
    assert_any_restart_shows(workload, before)
