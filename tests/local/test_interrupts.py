"""Ctrl-C straight after a commit to the catalog leaves the database in working order."""

import signal
from contextlib import closing

import pytest

from ostraca.tabletserver.options import Options
from tests.support.places import Place

CALLS = {
    "flush": lambda db, table: table.flush(),
    "compact": lambda db, table: db.table("flushed").compact(),
    "split": lambda db, table: table.split("m"),
    "drop": lambda db, table: table.delete_prefix("other"),
    "alter": lambda db, table: table.create_family("g"),
    "create": lambda db, table: db.create_table("new", ["f"]),
    "delete": lambda db, table: db.delete_table("flushed", purge=True),
}


@pytest.fixture
def default_handler():
    """A job that a shell runs in the background starts out ignoring Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("default_handler")
@pytest.mark.parametrize("call", CALLS)
def test_memory_and_catalog_still_agree(tmp_path, call):
    def commit_and_interrupt(expected, changes):
        del store.commit
        store.commit(expected, changes)
        signal.raise_signal(signal.SIGINT)

    with closing(Place(tmp_path, "open", Options(background=False))) as place:
        db, store = place.db, place.folder.catalog.store
        for name in ("flushed", "t"):
            db.create_table(name, ["f"]).put("row", {"f:": "before"})
        db.table("flushed").flush()
        store.commit = commit_and_interrupt
        with pytest.raises(KeyboardInterrupt):
            CALLS[call](db, db.table("t"))
        assert len(place.folder.tablet_server.tablets()) == len(store.scan("tablets/"))
        for table in map(db.table, db.tables()):
            table.create_family("later")
            table.put("row", {"later:": "after"})
            table.compact()
            assert table.get("row", "later:") == b"after"
