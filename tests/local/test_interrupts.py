"""Ctrl-C leaves the database in working order."""

import linecache
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from ostraca.local.check import check
from ostraca.model.limits import MIB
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


# Lines at which Ctrl-C is only noted are much alike, so the short run takes a sample of those.
DEFERRED_STRIDE = 1 if "OSTRACA_SEEDS" in os.environ else 200


class Interrupt:
    """Ctrl-C arrives just before the first line that, with its caller's, is not in `tried`.

    Compiled modules have no lines to stop at, so they are passed over where they are interpreted.
    So is the end of a `with` block, where Python looks for no signal before `__exit__`.
    """

    def __init__(self, tried):
        self.struck = False
        self._tried = tried

    def __enter__(self):
        sys.settrace(self._call)
        return self

    def __exit__(self, kind, *_):
        sys.settrace(None)
        return kind is KeyboardInterrupt

    def _call(self, frame, event, argument):
        name = frame.f_code.co_filename
        skipped = name == __file__ or linecache.getline(name, 1).startswith("# Compiled")
        return None if skipped else partial(self._line, set())

    def _line(self, entered, frame, event, argument):
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        if event != "line" or self.struck:
            return
        if line.lstrip().startswith("with "):
            entered ^= {frame.f_lineno}
            if frame.f_lineno not in entered:
                return
        place = tuple((each.f_code, each.f_lineno) for each in (frame, frame.f_back))
        if place not in self._tried:
            self._tried.add(place)
            deferred = signal.getsignal(signal.SIGINT) is not signal.default_int_handler
            if not deferred or len(self._tried) % DEFERRED_STRIDE == 0:
                self.struck = True
                signal.raise_signal(signal.SIGINT)
        return


def load(db, table):
    """Enough to wake the thread that flushes, and to wait for it."""
    with table.batch() as batch:
        for n in range(4):
            batch.put(f"large{n}", {"f:": bytes(MIB)}, timestamp=1)


EVERY_LINE = {
    "put": lambda db, table: table.put("row", {"f:": "during"}),
    "increment": lambda db, table: table.increment("counter", "f:"),
    "load": load,
    "scan": lambda db, table: list(table.scan(end="b")),
    "flush": lambda db, table: table.flush(),
    "compact": lambda db, table: db.table("small").compact(),
    "split": lambda db, table: table.split("m"),
    "drop": lambda db, table: table.delete_prefix("row"),
    "alter": lambda db, table: table.set_gc_policy("f", "maxversions=1"),
    "create and delete": lambda db, table: db.delete_table(
        db.create_table("new", ["f"], exist_ok=True).name, purge=True
    ),
}


@pytest.mark.usefixtures("default_handler")
@pytest.mark.parametrize("call", EVERY_LINE)
def test_ctrl_c_at_any_line_leaves_no_lock_held_and_nothing_half_done(tmp_path, call):
    def attempt():
        table.put("row", {"f:": "before"})
        small.put("row", {"f:": "before"})
        with Interrupt(tried) as interrupt:
            EVERY_LINE[call](db, table)
        # On another thread, since this one could take its own re-entrant locks again.
        pool.submit(use).result(60)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        return interrupt.struck

    def use():
        count = table.increment("uses", "f:")
        table.flush()
        db.table("small").set_deletion_protection(False)
        assert table.get_counter("uses", "f:") == count
        assert len(place.folder.tablet_server.tablets()) == len(store.scan("tablets/"))

    pool, tried = ThreadPoolExecutor(1), set()
    with closing(Place(tmp_path, "open", Options(memory=8 * MIB, merges=False))) as place:
        db, store = place.db, place.folder.catalog.store
        table, small = (db.create_table(name, {"f": "maxversions=1"}) for name in ("t", "small"))
        table.put("a", {"f:": "on disk"})
        while any(attempt() for _ in range(8)):  # Its path depends on what other threads are doing.
            pass
    assert len(tried) > 5  # A write runs few lines that are not compiled.
    assert check(tmp_path).problems == []
