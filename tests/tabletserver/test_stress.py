"""Threads write, read and reshape one table while tiny tablets flush, compact, split and merge.

`OSTRACA_SEEDS=50 pytest tests/tabletserver/test_stress.py` is the long run.
"""

import logging
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

import ostraca
from ostraca.local.check import check
from ostraca.model.limits import KIB, MIB
from ostraca.tabletserver.options import Options
from tests.support.places import Place

WRITERS = 3
STEPS = 250
OPTIONS = Options(memory=8 * MIB, tablet_size=48 * KIB, log_size=256 * KIB, idle=0.02)
FAMILIES = {
    "a": "maxversions=1",
    "b": ostraca.Family(max_versions=2, locality_group="apart"),
    "n": "maxversions=1",
}


def values(table, **where):
    """Each row's value, which it must have in both locality groups."""
    rows = list(table.scan(columns=["a", "b"], **where))
    keys = [row.key for row in rows]
    assert keys == sorted(set(keys), reverse=where.get("reverse", False))
    assert all(row["a:"] == row["b:"] for row in rows)
    return {row.key: row["a:"] for row in rows}


def write(table, writer, chance):
    """Nobody else writes this writer's rows, so it knows what each read must give."""
    rows = {}
    for step in range(STEPS):
        key, dice = b"%d/%02d" % (writer, chance.randrange(100)), chance.random()
        if dice < 0.8:
            rows[key] = chance.randbytes(2 * KIB)
            table.put(key, {"a:": rows[key], "b:": rows[key]})
        elif dice < 0.95:
            table.delete(key)
            rows.pop(key, None)
        else:
            table.delete_prefix(key[:-1])
            rows = {other: rows[other] for other in rows if not other.startswith(key[:-1])}
        assert table.get(key, "b:") == rows.get(key)
        table.increment("shared", "n:")
        if step % 25 == 0:
            assert values(table, prefix=f"{writer}/") == rows
    return rows


def reshape(place, table, chance, done):
    def restore():
        place.folder.backups.create_snapshot(table.path, "backup", 1 << 62, {})
        place.folder.backups.restore_snapshot("backup", f"{place.db.path}/tables/copy", [])
        place.folder.backups.delete_snapshot("backup")
        values(place.db.table("copy"))
        place.db.delete_table("copy", purge=chance.random() < 0.5)

    def alter():
        table.create_family("brief")
        table.delete_family("brief")

    def split():
        key = b"%d/%02d" % (chance.randrange(WRITERS), chance.randrange(100))
        place.folder.tablet_server.split(place.folder.table(table.path), key)

    actions = [table.flush, table.compact, restore, alter, split, split]
    while not done.wait(0.01):
        with suppress(ostraca.Conflict):  # A compaction gives up on a table that keeps changing.
            chance.choice(actions)()
        values(table, reverse=chance.random() < 0.5)


@pytest.mark.parametrize("seed", range(int(os.environ.get("OSTRACA_SEEDS", 1))))
def test_every_answer_is_right_while_background_work_runs(tmp_path, caplog, seed):
    done = threading.Event()
    with (
        closing(Place(tmp_path, "open", OPTIONS)) as place,
        ThreadPoolExecutor(WRITERS + 1) as pool,
    ):
        table = place.db.create_table("t", FAMILIES)
        reshaper = pool.submit(reshape, place, table, random.Random(seed), done)
        try:
            writers = [
                pool.submit(write, table, n, random.Random(f"{seed}/{n}")) for n in range(WRITERS)
            ]
            rows = {key: value for one in writers for key, value in one.result().items()}
        finally:
            done.set()
        reshaper.result()
        assert place.folder.tablet_server.stats().compactions > 0
        for reopen in (place.crash, place.reopen):
            reopen()
            assert values(place.db.table("t")) == rows
            assert place.db.table("t").increment("shared", "n:", 0) == WRITERS * STEPS
    assert not check(tmp_path).problems
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_threads_switch_safely_while_a_read_lets_go_of_a_compacted_file(tmp_path):
    """Freeing a long row of such a file runs Python code, in the middle of compiled code."""

    def scan():
        for _ in range(1200):
            assert table.count(columns="f:00001") == 201

    usual = sys.getswitchinterval()
    with ostraca.open(tmp_path) as db, ThreadPoolExecutor(6) as pool, ExitStack() as stack:
        table = db.create_table("t", ["f"])
        with table.batch() as batch:
            batch.put("wide", {f"f:{n:05}": bytes(100) for n in range(1500)})
            for n in range(200):
                batch.put(f"k{n}", {"f:00001": "v"})
        stack.callback(sys.setswitchinterval, usual)
        sys.setswitchinterval(20e-6)
        scans = [pool.submit(scan) for _ in range(6)]
        while not all(each.done() for each in scans):
            table.compact()
        for each in scans:
            each.result()
