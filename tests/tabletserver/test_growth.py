"""The work that an operation does, counted and not timed, does not grow with what is around it."""

import tracemalloc
from contextlib import closing

import pytest

import ostraca
from ostraca.model import filters as f
from ostraca.model.limits import MIB
from ostraca.model.mutations import APPEND, Mutation
from ostraca.model.ranges import EVERYTHING, with_prefix
from ostraca.storage.read_options import uncached
from ostraca.tabletserver.options import Options
from tests.support import requests
from tests.support.places import Place


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False))) as place:
        yield place


def blocks_read(place, read):
    before = place.folder.tablet_server.stats().cache_misses
    assert read()
    return place.folder.tablet_server.stats().cache_misses - before


def test_one_cell_of_a_wide_or_deep_row_costs_a_few_blocks(place):
    table = place.db.create_table("t", ["f"])
    table.put("wide", {f"f:{n:05}": "v" * 20 for n in range(20_000)})
    table.mutate("deep", [ostraca.mutations.set_cell("f:", "v" * 20, n) for n in range(20_000)])
    table.flush()
    assert blocks_read(place, lambda: table.get("wide", "f:12345")) <= 3
    assert blocks_read(place, lambda: table.get("deep", "f:", at=777)) <= 3
    assert blocks_read(place, lambda: table.row("deep")) <= 2
    assert blocks_read(place, lambda: table.row("wide", filter=f.FirstCells(5))) <= 2


def test_a_queue_does_not_walk_over_what_it_has_deleted(place):
    table = place.db.create_table("t", ["f"])
    with table.batch() as batch:
        for n in range(1000):
            batch.put(f"{n:04}", {"f:": "job"})
    entry = place.folder.table(table.path)
    for n in range(0, 900, 10):
        page = requests.read(place.folder.data, entry, [EVERYTHING], f.PASS_ALL, False, 10, 1 << 20)
        assert page.keys[0] == b"%04d" % n
        assert page.rows_seen <= 80
        with table.batch() as batch:
            for key in page.keys:
                batch.delete(key)
    table.put("0005", {"f:": "late"})
    assert requests.read(
        place.folder.data, entry, [EVERYTHING], f.PASS_ALL, False, 1, 1 << 20
    ).keys == [b"0005"]


@pytest.mark.parametrize("reverse", [False, True])
def test_many_queues_stay_flat_from_either_end_while_jobs_are_added(place, reverse):
    table, queues = place.db.create_table("t", ["f"]), [b"%02d" % n for n in range(32)]
    with table.batch() as batch:
        for n in range(32 * 300):
            batch.put(queues[n % 32] + b"%04d" % (n // 32), {"f:": "job"})
    entry = place.folder.table(table.path)
    for round in range(10):
        with table.batch() as batch:
            for queue in queues:
                bounds = [with_prefix(queue)]
                page = requests.read(place.folder.data, entry, bounds, f.PASS_ALL, reverse, 25, MIB)
                assert len(page.keys) == 25
                assert page.rows_seen <= 110
                for key in page.keys:
                    batch.delete(key)
                batch.put(queue + b"%04d" % (300 + round), {"f:": "job"})
    assert table.count() == 32 * 60


def test_interleaves_that_multiply_cells_are_refused(place):
    table = place.db.create_table("t", ["f"])
    table.put("r", {"f:": "v"})
    tenfold = f.Interleave([f.PassAll()] * 10)
    assert len(table.cells("r", filter=f.Chain([tenfold] * 3))) == 1000
    with pytest.raises(ostraca.RowTooLarge, match="copies"):
        table.row("r", filter=f.Chain([tenfold] * 30))


def test_a_filter_nested_past_the_stack_is_refused(place):
    filter = f.PassAll()
    for _ in range(50_000):
        filter = f.Chain([filter, f.BlockAll()])
    with pytest.raises(ostraca.InvalidArgument, match="deep"):
        place.db.create_table("t", ["f"]).row("r", filter=filter)


@pytest.mark.parametrize("member", [f.SkipCells(0), f.Sink()])
def test_a_wide_interleave_is_refused_before_it_has_made_its_copies(place, member):
    table = place.db.create_table("t", ["f"])
    table.put("r", {f"f:{n}": "" for n in range(5000)})
    tracemalloc.start()
    try:
        with pytest.raises(ostraca.RowTooLarge, match="copies"):
            table.row("r", filter=f.Interleave([member] * 2000))
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()


def test_many_appends_to_a_large_value_are_refused(place):
    table = place.db.create_table("t", ["f"])
    table.put("r", {"f:": bytes(1 << 20)})
    with pytest.raises(ostraca.InvalidArgument, match="appends"):
        table.mutate("r", [Mutation(APPEND, "f", b"", 0, b"!")] * 1000)
    assert len(table.get("r", "f:")) == 1 << 20


def test_long_keys_do_not_fill_the_part_of_the_index_that_stays_in_memory(place):
    table = place.db.create_table("t", ["f"])
    with table.batch() as batch:
        for n in range(500):
            batch.put(f"{n:04096}", {"f:": ""})
    table.flush()
    [tablet] = place.folder.tablet_server.tablets()
    assert tablet.version.sstables[0].root(uncached()).size < 500 * 4096 / 25
