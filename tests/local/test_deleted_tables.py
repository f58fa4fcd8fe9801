from contextlib import closing

import pytest
from msgspec.structs import replace

import ostraca
from ostraca.catalog.tables import Snapshot
from ostraca.local.folder import open_folder
from ostraca.tabletserver.options import Options
from tests.support.world import DAY, FakeWorld


@pytest.fixture
def folder(tmp_path):
    with closing(open_folder(tmp_path, Options(), world=FakeWorld(1))) as folder:
        yield folder


def make_and_delete(db, value):
    db.create_table("t", ["f"]).put("r", {"f:": value})
    db.delete_table("t")


def test_namesakes_come_back_newest_first_also_if_the_clock_stood_still(folder):
    db = ostraca.Database(folder)
    for value in "abcde":
        make_and_delete(db, value)
    folder.delete_garbage()
    tables = [db.undelete_table("t", new_name=f"t{n}") for n in range(5)]
    assert b"".join(table.get("r", "f:") for table in tables) == b"edcba"


def test_each_namesake_has_its_own_seven_days(folder):
    db = ostraca.Database(folder)
    for value in "ab":
        make_and_delete(db, value)
        folder.world.advance(4 * DAY)
    folder.admin.remove_expired()
    assert db.undelete_table("t").get("r", "f:") == b"b"
    assert db.deleted_tables() == []


def test_a_table_that_the_first_release_deleted_comes_back_behind_a_later_one(folder):
    db = ostraca.Database(folder)
    make_and_delete(db, "old")
    [kept] = folder.catalog.scan(Snapshot)
    folder.catalog.change([kept], [replace(kept, name=f"deleted/{kept.table.name}")])
    make_and_delete(db, "new")
    assert db.undelete_table("t").get("r", "f:") == b"new"
    assert db.undelete_table("t", new_name="old").get("r", "f:") == b"old"
