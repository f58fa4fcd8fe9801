from datetime import timedelta

import pytest

import ostraca


@pytest.fixture(autouse=True)
def _none_left_deleted(db):
    yield
    for at, deleted in enumerate(db.deleted_tables()):
        db.undelete_table(deleted.name, new_name=f"leftover{at}")


def test_deleting_a_namesake_spares_the_table_that_was_deleted_before(db, web):
    web.put("r", {"anchor:x": "precious"})
    db.delete_table("web")
    db.create_table("web", ["anchor"], exist_ok=True)
    db.delete_table("web")
    assert db.undelete_table("web").count() == 0
    with pytest.raises(ostraca.AlreadyExists, match="another name"):
        db.undelete_table("web")
    assert db.undelete_table("web", new_name="old").get("r", "anchor:x") == b"precious"
    assert (db.tables(), db.deleted_tables()) == (["old", "web"], [])


def test_purging_a_namesake_spares_it_too(db, web):
    web.put("r", {"anchor:x": "precious"})
    db.delete_table("web")
    db.create_table("web", ["anchor"])
    db.delete_table("web", purge=True)
    assert db.undelete_table("web").get("r", "anchor:x") == b"precious"


def test_deleted_tables_are_listed_newest_first_and_within_their_instance(db, web):
    web.put("r", {"anchor:x": "v"})
    db.delete_table("web")
    for name in ("web2", "web"):
        db.create_table(name)
        db.delete_table(name)
    listed = db.deleted_tables()
    assert [(it.name, it.size > 0) for it in listed] == [
        ("web", False),
        ("web2", False),
        ("web", True),
    ]
    assert listed[2].expires - listed[2].deleted == timedelta(days=7)
    assert ostraca.Database(db._backend, "local", "loc").deleted_tables() == []


def test_a_longer_name_is_not_taken_for_the_one_asked_for(db):
    db.create_table("web2")
    db.delete_table("web2")
    with pytest.raises(ostraca.NotFound):
        db.undelete_table("web")


def test_a_renamed_table_keeps_its_rows_tablets_and_settings(db):
    old = db.create_table("old", {"f": "maxversions=2"}, splits=["m"], deletion_protection=True)
    old.put("a", {"f:": "flushed"})
    old.flush()
    old.put("z", {"f:": "only in the log"})
    new = db.rename_table("old", "new")
    assert [row["f:"] for row in new.scan()] == [b"flushed", b"only in the log"]
    assert [tablet.start for tablet in new.tablets()] == [b"", b"m"]
    assert (new.families["f"].gc, new.deletion_protection) == ("maxversions=2", True)
    assert (db.tables(), db.deleted_tables()) == (["new"], [])
    with pytest.raises(ostraca.NotFound):
        old.put("b", {"f:": "lost"})


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("taken", ostraca.AlreadyExists),
        ("web", ostraca.AlreadyExists),
        ("a b", ostraca.InvalidArgument),
        ("", ostraca.InvalidArgument),
    ],
)
def test_a_new_name_that_is_refused_changes_nothing(db, web, name, error):
    db.create_table("taken")
    db.create_table("gone")
    db.delete_table("gone")
    with pytest.raises(error):
        db.rename_table("web", name)
    with pytest.raises(error):
        db.undelete_table("gone", new_name=name)
    web.put("r", {"anchor:x": "v"})
    assert [it.name for it in db.deleted_tables()] == ["gone"]
