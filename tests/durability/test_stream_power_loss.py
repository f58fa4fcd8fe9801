"""The power fails at every I/O call of a workload, while a reader follows the table."""

import copy
import os
import random
from contextlib import closing

import pytest

import ostraca
from tests.durability.test_power_loss import cut_power_at_every_call
from tests.durability.workload import OPTIONS, Workload
from tests.support.followers import Follower, cells_of
from tests.support.simulated_disk import SimulatedDisk
from tests.support.world import FakeWorld

SEEDS = int(os.environ.get("OSTRACA_SEEDS", 1))


def resumed(disk, follower, chance):
    """The number of writes that a copy of the reader has seen, once it has rebuilt the table."""
    world = FakeWorld(chance.random())
    world.advance(10_000_000)  # Past the clock's stored horizon, which would be waited for.
    with closing(disk.open_folder(OPTIONS, world)) as folder:
        table = ostraca.Database(folder).table("t")
        follower = copy.deepcopy(follower).read(table)
        count = follower.count
        table.increment("counter", "a:n")
        assert follower.read(table).cells() == cells_of(table)
        return count


def crash_everywhere(disk, seed):
    chance, crashes, follower = random.Random(seed), 0, Follower()
    work = Workload(disk, seed)
    work.create()
    work.table.set_gc_policy("a", None)
    work.table.set_change_stream("1h")
    others = [work.flush, work.split, work.drop_prefix, work.compact, work.reopen, work.tidy]
    writes = [work.put, work.batch, work.delete, work.increment]
    images = cut_power_at_every_call(disk, chance)
    try:
        for other in others:
            for step in (*chance.choices(writes, k=2), other):
                before = copy.deepcopy(follower)
                step()
                follower.read(work.table)
                during, images[:] = images.copy(), []
                assert resumed(disk.after_power_cut(chance), before, chance) == follower.count
                for image in during:
                    assert before.count <= resumed(image, before, chance) <= follower.count
                crashes += len(during)
        assert resumed(disk.after_power_cut(chance), Follower(), chance) == follower.count
    finally:
        work.folder.close()
    return crashes


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_change_is_in_the_stream_exactly_if_it_is_in_the_table(seed, record_property):
    crashes = crash_everywhere(SimulatedDisk(), seed)
    record_property("crash points", crashes)
    assert crashes > 50


def test_leaving_out_the_sync_of_journal_files_is_caught():
    disk = SimulatedDisk()
    disk.skips = lambda call, path: call == "sync" and ".journal" in path.name
    with pytest.raises((AssertionError, ostraca.DataDamaged)):
        crash_everywhere(disk, 0)
