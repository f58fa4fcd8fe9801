"""What a folder does by itself: flushing, compacting, splitting, merging and freeing space."""

import random
from contextlib import closing

import pytest
from msgspec.structs import replace

import ostraca
from ostraca.model.errors import StorageFailed
from ostraca.model.limits import KIB, MIB
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.waiting import eventually
from tests.support.world import DAY, FakeWorld


@pytest.fixture
def place(tmp_path):
    options = Options(memory=8 * MIB, tablet_size=2 * MIB, idle=0.1)
    with closing(Place(tmp_path, "open", options, FakeWorld())) as place:
        yield place


def load(table, rows, column="f:", seed=0):
    chance = random.Random(seed)
    with table.batch() as batch:
        for n in chance.sample(range(rows), rows):
            batch.put(f"{n:06}", {column: chance.randbytes(KIB)})


def stored(place):
    """Bytes on disk, a second later."""
    place.world.advance(1_000_000)
    folders = (place.path / "sstables", place.path / "log")
    try:
        return sum(file.stat().st_size for folder in folders for file in folder.iterdir())
    except FileNotFoundError:
        return stored(place)


def test_data_larger_than_memory_splits_and_merges_again_when_it_shrinks(place):
    table = place.db.create_table("t", ["f"], splits=["zz"])
    load(table, 16_000)
    eventually(lambda: stored(place) and max(t.size for t in table.tablets()) <= 2 * MIB)
    stats = place.folder.tablet_server.stats()
    assert stats.tablets > 8
    assert table.count() == 16_000
    assert stats.memtable_bytes + place.folder.tablet_server.stats().cache_bytes < 8 * MIB
    table.delete_prefix("0")
    eventually(lambda: [tablet.start for tablet in table.tablets()] == [b"", b"zz"])
    eventually(lambda: stored(place) == 0)


@pytest.mark.parametrize(
    ("policy", "make_garbage"),
    [
        ("maxage=1d", lambda place, table: place.world.advance(2 * DAY)),
        (
            "maxversions=1",
            lambda place, table: [table.put(r.key, {"f:": ""}) for r in table.scan()],
        ),
        (None, lambda place, table: [table.delete(row.key) for row in table.scan()]),
        (None, lambda place, table: table.delete_family("f")),
        (None, lambda place, table: table.set_gc_policy("f", "maxage=1s")),
        (None, lambda place, table: [table.delete_prefix(f"000{n}") for n in (0, 1, 2)]),
        (None, lambda place, table: (place.db.delete_table("t"), place.world.advance(8 * DAY))),
    ],
)
def test_space_comes_back_in_a_table_that_nobody_writes_to(place, policy, make_garbage):
    table = place.db.create_table("t", {"f": policy})
    load(table, 310)
    table.compact()
    assert stored(place) > 300 * KIB
    make_garbage(place, table)
    eventually(lambda: stored(place) < 30 * KIB)


def test_a_scan_of_one_locality_group_reads_nothing_of_another(place):
    table = place.db.create_table("t", {"f": None, "big": ostraca.Family(locality_group="big")})
    load(table, 300, "big:")
    table.put("000100", {"f:": "small"})
    table.compact()
    assert [row["f:"] for row in table.scan(columns="f")] == [b"small"]
    assert place.folder.tablet_server.stats().cache_bytes < 10 * KIB


def test_an_in_memory_group_outlasts_scans_of_other_data(place):
    groups = [ostraca.LocalityGroup("default", in_memory=True)]
    hot = place.db.create_table("hot", ["f"], locality_groups=groups)
    cold = place.db.create_table("cold", ["f"])
    for table, rows in ((hot, 500), (cold, 9000)):
        load(table, rows)
        table.compact()
    assert (hot.count(), cold.count(), cold.count()) == (500, 9000, 9000)
    misses = place.folder.tablet_server.stats().cache_misses
    assert hot.count() == 500
    assert place.folder.tablet_server.stats().cache_misses - misses < 10


def test_an_in_memory_group_leaves_a_reservation_its_room(place):
    groups = [ostraca.LocalityGroup("default", in_memory=True)]
    greedy = place.db.create_table("greedy", ["f"], locality_groups=groups)
    reserved, cold = (place.db.create_table(name, ["f"]) for name in ("reserved", "cold"))
    reserved.set_cache_reservation(MIB)
    for table, rows in ((greedy, 4000), (reserved, 500), (cold, 4000)):
        load(table, rows)
        table.compact()
    assert [table.count() for table in (greedy, reserved, cold, greedy)] == [4000, 500, 4000, 4000]
    misses = place.folder.tablet_server.stats().cache_misses
    assert reserved.count() == 500
    assert place.folder.tablet_server.stats().cache_misses - misses < 10


def test_a_range_dropped_in_part_is_not_reported_as_untouched(place, monkeypatch):
    table = place.db.create_table("t", ["f"], splits=["a5"])
    for key in ("a1", "a7", "b"):
        table.put(key, {"f:": "v"})

    creations = iter([place.folder.files.create])

    def refuse(name):
        raise StorageFailed("the disk is full")

    monkeypatch.setattr(place.folder.files, "create", lambda name: next(creations, refuse)(name))
    with pytest.raises(ostraca.OutcomeUnknown, match="only some"):
        table.delete_prefix("a")
    assert [row.key for row in table.scan()] == [b"a7", b"b"]


def test_a_split_copies_no_data(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False))) as place:
        table = place.db.create_table("t", ["f"])
        load(table, 300)
        table.flush()
        before = set(place.folder.files.names())
        table.split("000150")
        assert set(place.folder.files.names()) == before
        assert [round(tablet.size / (150 * KIB)) for tablet in table.tablets()] == [1, 1]


def test_processes_that_each_write_once_leave_few_files(tmp_path):
    for n in range(30):
        with ostraca.open(tmp_path) as db:
            db.create_table("t", ["f"], exist_ok=True).put(str(n), {"f:": "v"})
    assert len(list((tmp_path / "sstables").iterdir())) <= 8
    assert list((tmp_path / "log").iterdir()) == []


def test_dropped_ranges_leave_a_bounded_number_of_parts(tmp_path):
    with closing(Place(tmp_path, "open", Options(idle=1e6), FakeWorld())) as place:
        place.folder.tablet_server._compactions.task.stop()  # As if it could not keep up.
        table = place.db.create_table("t", ["f"])
        load(table, 500)
        for n in range(1, 440, 2):
            table.delete_prefix(f"{n:06}")
        assert table.tablets()[0].files <= 200
        assert table.count() == 280


def test_an_idle_tablet_is_not_read_again_and_again(tmp_path, caplog):
    options = Options(background=False, idle=1e6)
    with closing(Place(tmp_path, "open", options, FakeWorld())) as place:
        table = place.db.create_table("t", ["f"])
        for rows in (5000, 100):
            load(table, rows)
            table.flush()
        place.tidy()
        assert table.tablets()[0].files == 2
        place.folder.files.close()
        for file in (tmp_path / "sstables").iterdir():
            file.write_bytes(b"")
        place.world.elapsed += 1e6
        place.tidy()
        assert not caplog.records


def test_a_table_imported_from_the_future_does_not_age_the_others(place):
    table = place.db.create_table("t", {"f": "maxage=1d"})
    table.put("row", {"f:": "fresh"})
    entry = place.folder.table(table.path)
    [tablet] = place.folder.catalog.tablets(entry.id)
    future = replace(tablet, files=(), clock=place.world.wall + 365 * DAY)
    place.folder.backups.import_table(replace(entry, name=table.path + "2"), [future], [])
    assert table.get("row", "f:") == b"fresh"


def test_a_small_table_whose_cells_age_slowly_is_not_rewritten_for_each(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False), FakeWorld())) as place:
        table = place.db.create_table("t", {"f": "maxage=1d"})
        with table.batch() as batch:
            for minute in range(1440):
                batch.put(f"{minute}", {"f:": ""}, timestamp=place.world.wall - minute * 60_000_000)
        table.compact()
        [tablet] = place.folder.tablet_server.tablets()
        eventually(
            lambda: place.world.advance(1) or place.folder.tablet_server._flushes.idle_for(tablet)
        )
        for _ in range(100):
            place.world.advance(60_000_000)
            place.tidy()
        assert place.folder.tablet_server.stats().compactions in (2, 3)
