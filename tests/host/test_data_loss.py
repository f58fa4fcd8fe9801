"""After a repair that loses data, nothing goes on relying on what was lost."""

import random
from contextlib import closing

import pytest

import ostraca
from ostraca.local.check import check
from ostraca.local.repair import repair
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.sites import InnerSite, cells
from tests.support.waiting import eventually

COUNTS = "SELECT SUBSTR(_key, 1, 1) AS c, COUNT(*) AS n FROM t GROUP BY c"


def fill(table, first=0):
    chance = random.Random(first)
    for start in range(first, first + 100, 10):
        with table.batch() as batch:
            for n in range(start, start + 10):
                batch.put(f"k{n:04}", {"f:v": chance.randbytes(500)})


def flip(file):
    data = bytearray(file.read_bytes())
    data[20] ^= 1  # In its first block of rows.
    file.write_bytes(data)


def file_of(folder, name):
    """The largest SSTable of a table, a view or a view's state."""
    tablets = folder.catalog.tablets(folder.admin.describe(name).id)
    files = [file for tablet in tablets for file in tablet.stored_files()]
    return folder.path / "sstables" / max(files, key=lambda file: file.size).name


def assert_views_agree(db):
    table, index = db.table("t"), db.index("i")
    db.materialized_view("v").wait(20)
    index.wait(20)
    assert [row.n for row in db.sql("SELECT n FROM v")] == [table.count()]
    assert db.table("i").count() == table.count()
    assert sorted(row.key for row in index.scan()) == [row.key for row in table.scan()]


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path / "db", "open", Options(background=False))) as place:
        for name in ("t", "other"):
            fill(place.db.create_table(name, ["f"], change_stream="1h"))
        place.db.create_materialized_view("v", COUNTS)
        place.db.create_index("i", "t", "f:v")
        yield place


@pytest.mark.parametrize("hurt", ["t", "v", "i", "the state of v", "the state of i"])
def test_a_view_is_filled_again_if_its_table_its_rows_or_its_state_lose_some(place, hurt):
    place.reopen()
    path = place.db.table(hurt[-1]).path
    file = file_of(place.folder, place.folder.table(path).view.state if " " in hurt else path)
    place.close()
    flip(file)
    effects = repair(place.path).effects
    assert check(place.path).problems == []
    emptied = {name for name in "vi" if any(f"tables/{name} is emptied" in e for e in effects)}
    assert emptied == ({"v", "i"} if hurt == "t" else {hurt[-1]})
    place.reopen()
    assert (place.db.table("t").count() < 100) == (hurt == "t")
    place.db.table("t").delete_prefix("k001")
    assert_views_agree(place.db)


def test_views_are_filled_again_after_a_hole_in_the_log(place):
    place.reopen()
    fill(place.db.table("t"), 100)
    assert_views_agree(place.db)
    place.folder.upkeep.stop(5)
    place.folder.tablet_server.abandon()
    place.folder.delete_garbage = lambda: None
    place.close()
    segment = min(f for f in place.path.glob("log/*") if b"k0150" in f.read_bytes())
    segment.write_bytes(segment.read_bytes().replace(b"k0150", b"!0150", 1))
    repair(place.path)
    place.reopen()
    assert place.db.table("t").count() == 190
    assert_views_agree(place.db)


def test_a_view_that_has_yet_to_read_a_damaged_journal_file_scans_again(place):
    place.folder.upkeep.stop(5)
    fill(place.db.table("t"), 100)
    place.folder.upkeep = None
    place.close()
    for file in place.path.glob("sstables/*.journal"):
        flip(file)
    assert repair(place.path).effects == []
    place.reopen()
    assert place.db.table("t").count() == 200
    assert_views_agree(place.db)


def test_a_rebuilt_catalog_does_not_pass_a_views_old_rows_off_as_a_table(place):
    place.close()
    for file in place.path.glob("catalog*"):
        file.unlink()
    repair(place.path)
    place.reopen()
    assert place.db.tables() == ["other", "t"]
    place.db.create_materialized_view("v", COUNTS)
    place.db.create_index("i", "t", "f:v")
    assert_views_agree(place.db)


def test_followers_of_a_table_that_lost_rows_are_told_and_its_changes_are_kept(place):
    tokens = {name: place.db.table(name).changes("now").token for name in ("t", "other")}
    place.reopen()
    file = file_of(place.folder, place.db.table("t").path)
    place.close()
    flip(file)
    repair(place.path)
    place.reopen()
    table = place.db.table("t")
    with pytest.raises(ostraca.FailedPrecondition, match="repair"):
        table.changes(tokens["t"])
    assert list(place.db.table("other").changes(tokens["other"])) == []
    changes = table.changes()
    next(changes)
    assert len(list(table.changes(changes.token))) == 99


def test_a_table_that_lost_rows_can_be_restored_to_a_moment_before(place):
    table = place.db.create_table("u", ["f"])
    table.set_change_stream("1h", restorable=True)
    fill(table)
    moment = table.changes("now").watermark
    place.reopen()
    file = file_of(place.folder, table.path)
    place.close()
    flip(file)
    repair(place.path)
    place.reopen()
    assert place.db.table("u").count() < 100
    assert place.db.restore_table("u", "whole", at=moment).count() == 100


def test_a_site_is_seeded_again_with_the_table_that_lost_rows_and_with_no_other(tmp_path):
    with closing(InnerSite(tmp_path, "a")) as a, closing(InnerSite(tmp_path, "b")) as b:
        for name in ("t", "other"):
            fill(a.db.create_table(name, ["f"]))
            a.share(name, b)
        b.db.create_materialized_view("v", COUNTS)
        b.db.create_index("i", "t", "f:v")
        file = file_of(b.host, b.db.table("t").path)
        b.stop()
        flip(file)
        effects = repair(b.path).effects
        b.start()
        assert ["tables/t " in effect for effect in effects if "seeded" in effect] == [True]
        eventually(lambda: b.db.replication.status("t").state == "ready")
        assert cells(b.db.table("t")) == cells(a.db.table("t"))
        assert b.db.table("t").count() == 100
        assert_views_agree(b.db)
