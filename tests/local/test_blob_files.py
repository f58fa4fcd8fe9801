"""Large values lie in blob files, which every job that handles files must know."""

import random
from contextlib import closing

import pytest

import ostraca
from ostraca.integrations.backups.manifests import list_entries, read_manifest
from ostraca.integrations.backups.media import open_medium
from ostraca.integrations.backups.restoring import restore_table
from ostraca.integrations.backups.saving import Saver, temporary_snapshot
from ostraca.local.check import check
from ostraca.local.repair import repair
from ostraca.model import filters as f
from ostraca.model.limits import KIB, MIB
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.world import DAY, FakeWorld

SIZE = 50 * KIB
ROWS = 100


@pytest.fixture
def place(tmp_path):
    options = Options(background=False)
    with closing(Place(tmp_path / "data", "open", options, FakeWorld())) as place:
        place.db.create_table("t", {"f": "maxversions=1 or maxage=9d"})
        yield place


def load(place, rows=range(ROWS), seed=0):
    chance, table = random.Random(seed), place.db.table("t")
    values = {b"%03d" % n: chance.randbytes(SIZE) for n in rows}
    with table.batch() as batch:
        for key, value in values.items():
            batch.put(key, {"f:": value, "f:name": key})
    table.flush()
    return values


def contents(table):
    return {row.key: row.to_dict().get(b"f:") for row in table.scan()}


def blob_files(place):
    return sorted((place.path / "sstables").glob("*.blob"))


def values_on_disk(place):
    place.tidy()
    return sum(file.stat().st_size for file in blob_files(place)) // SIZE


def test_compactions_and_splits_move_only_keys(place):
    expected = {}
    for first in range(5):
        expected |= load(place, range(first, ROWS, 5), first)
    before, table = blob_files(place), place.db.table("t")
    table.split("025")
    place.tidy()
    assert place.folder.tablet_server.stats().compactions > 0
    assert blob_files(place) == before
    assert [round(tablet.size / (25 * SIZE)) for tablet in table.tablets()] == [1, 3]
    assert contents(table) == expected


def test_a_read_that_wants_no_large_value_opens_no_blob_file(place):
    load(place)
    blob_files(place)[0].unlink()
    table = place.db.table("t")
    assert table.get("007", "f:name") == b"007"
    assert len(list(table.scan(filter=f.StripValue()))) == ROWS
    with pytest.raises(ostraca.DataDamaged, match=r"blob file .*\.blob is damaged in row b'007'"):
        table.row("007")


def test_a_tablet_of_large_values_splits_by_their_size(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False, tablet_size=3 * MIB))) as place:
        table = place.db.create_table("t", ["f"])
        load(place)
        place.tidy()
        assert [round(tablet.size / (50 * SIZE)) for tablet in table.tablets()] == [1, 1]


GARBAGE = {
    "overwritten": (lambda place, table: load(place, range(60), 1), ROWS),
    "deleted": (lambda place, table: [table.delete(f"{n:03}") for n in range(60)], 40),
    "dropped": (lambda place, table: [table.delete_prefix(f"0{n}") for n in range(6)], 40),
    "expired": (lambda place, table: place.world.advance(10 * DAY), 0),
    "its family is deleted": (lambda place, table: table.delete_family("f"), 0),
}


@pytest.mark.parametrize(("make_garbage", "left"), GARBAGE.values(), ids=GARBAGE)
def test_space_comes_back(place, make_garbage, left):
    load(place)
    table = place.db.table("t")
    make_garbage(place, table)
    table.flush()
    expected = contents(table)
    assert values_on_disk(place) == left
    assert contents(table) == expected


def test_one_deleted_value_stays_on_disk_for_six_hours_at_most(place):
    load(place)
    place.db.table("t").delete("050")
    place.db.table("t").flush()
    assert values_on_disk(place) == ROWS
    place.world.advance(DAY // 4 + 1_000_000)
    assert values_on_disk(place) == ROWS - 1


def test_a_snapshot_keeps_its_blob_files_until_it_is_deleted(place):
    expected, table = load(place), place.db.table("t")
    place.folder.backups.create_snapshot(table.path, "b", place.world.wall + DAY, {})
    table.delete_all_rows()
    assert values_on_disk(place) == ROWS
    place.folder.backups.restore_snapshot("b", table.path + "2", [])
    place.folder.backups.delete_snapshot("b")
    assert values_on_disk(place) == ROWS
    assert contents(place.db.table("t2")) == expected
    place.db.table("t2").delete_all_rows()
    assert values_on_disk(place) == 0


def test_a_backup_copies_each_value_once_and_restores_it(place, tmp_path):
    medium, table, expected = open_medium(str(tmp_path / "backup")), place.db.table("t"), {}
    for first in range(4):
        expected |= load(place, range(first, ROWS, 4), first)
        place.tidy()
        with temporary_snapshot(place.folder, table.path) as snapshot:
            assert Saver(place.folder, medium).save(snapshot).copied // SIZE == ROWS // 4
    [entries] = list_entries(medium).values()
    assert b'"format":2' in (tmp_path / "backup" / entries[-1].path).read_bytes()
    restore_table(place.folder, medium, read_manifest(medium, entries[-1]), table.path + "2")
    table.delete_all_rows()
    assert values_on_disk(place) == ROWS
    place.reopen()
    assert contents(place.db.table("t2")) == expected
    place.db.table("t2").compact()
    assert contents(place.db.table("t2")) == expected


def test_repair_loses_only_the_damaged_value(place):
    expected = load(place)
    [file] = blob_files(place)
    place.close()
    data = bytearray(file.read_bytes())
    data[10 * SIZE + SIZE // 2] ^= 1
    file.write_bytes(data)
    [problem] = check(place.path).problems
    assert file.name in problem
    [lost] = repair(place.path).lost
    assert "row b'010'" in lost
    assert check(place.path).problems == []
    place.reopen()
    assert contents(place.db.table("t")) == expected | {b"010": None}


def test_a_rebuilt_catalog_finds_the_blob_files(place):
    expected = load(place)
    place.close()
    for name in ("catalog.db", "catalog-spare.db"):
        (place.path / name).unlink()
    assert len(repair(place.path).lost) == 1
    place.reopen()
    assert contents(place.db.table("t")) == expected


def test_a_record_lists_a_bounded_number_of_blob_files(place):
    expected = {}
    for n in range(140):
        expected |= load(place, [n], n)
        place.folder.tablet_server.catch_up()
    assert values_on_disk(place) == 140
    assert len(blob_files(place)) <= 128
    assert contents(place.db.table("t")) == expected
