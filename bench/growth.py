"""The cases of the growth suite: `python -m bench.growth FOLDER CASE SIZE` runs one."""

import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import ostraca
from bench.process import peak_memory

MEMORY = 64 << 20
_CALLS = 2000

_chance = random.Random(0)
_figures: dict[str, float] = {}


@contextmanager
def _timed(step: str, count: int) -> Iterator[None]:
    began = time.process_time()
    yield
    _figures[step] = (time.process_time() - began) / count


def _sample(step: str, size: int, call: Callable[[int], object]) -> None:
    with _timed(step, _CALLS):
        for _ in range(_CALLS):
            call(_chance.randrange(size))


def _load(table: ostraca.Table, rows: int, size: int) -> None:
    with table.batch() as batch:
        for n in range(rows):
            batch.put(f"{n * 7919 % rows:08}", {"f:": _chance.randbytes(size)})


def big_table(db: ostraca.Database, rows: int) -> None:
    """A table of ten times the memory, against one that just fills it."""
    table = db.create_table("t", ["f"])
    with _timed("loading a row", rows):
        _load(table, rows, 1000)
        table.flush()
        db._backend.tablet_server.catch_up()  # Compaction is part of the load.
    _sample("reading a row", rows, lambda n: table.row(f"{n:08}"))
    with _timed("scanning a row", rows):
        assert table.count() == rows


def wide_row(db: ostraca.Database, columns: int) -> None:
    """A row of a million columns."""
    table = db.create_table("t", ["f"])
    with _timed("loading a cell", columns), table.batch() as batch:
        for n in range(columns):
            batch.put("r", {f"f:{n * 7919 % columns:07}": "value"})
    table.compact()
    _sample("writing a cell", columns, lambda n: table.put("r", {f"f:{n:07}": "other"}))
    _sample("reading a cell", columns, lambda n: table.get("r", f"f:{n:07}"))


def deep_cell(db: ostraca.Database, versions: int) -> None:
    """A cell with a million versions."""
    table = db.create_table("t", ["f"])
    with _timed("loading a version", versions), table.batch() as batch:
        for n in range(versions):
            batch.put("r", {"f:": n.to_bytes(8)}, timestamp=n)
    table.compact()
    _sample("reading as of a time", versions, lambda n: table.get("r", "f:", at=n))
    _sample("an increment", versions, lambda n: table.increment("r", "f:"))


def queue(db: ostraca.Database, jobs: int) -> None:
    """A queue of 200,000 jobs, read from its start."""
    table = db.create_table("t", ["f"])
    _load(table, jobs, 100)
    with _timed("taking a job", jobs):
        while rows := list(table.scan(limit=10)):
            with table.batch() as batch:
                for row in rows:
                    batch.delete(row.key)


def many_tables(db: ostraca.Database, count: int) -> None:
    """1,000 tables."""
    with _timed("creating one", count):
        tables = [db.create_table(f"t{n}", ["f"]) for n in range(count)]
    _sample("writing a row", count, lambda n: tables[n].put("r", {"f:": "v"}))
    _sample("reading a row", count, lambda n: tables[n].row("r"))


def many_ranges(db: ostraca.Database, count: int) -> None:
    """10,000 ranges in a request."""
    table = db.create_table("t", ["f"])
    _load(table, 20_000, 100)
    table.flush()
    keys = [f"{n:08}" for n in _chance.sample(range(20_000), count)]
    with _timed("a range", 20 * count):
        for _ in range(20):
            assert table.count(keys=keys) == count


CASES: dict[str, tuple[Callable[[ostraca.Database, int], None], int]] = {
    "big-table": (big_table, 10 * MEMORY // 1000),
    "wide-row": (wide_row, 1_000_000),
    "deep-cell": (deep_cell, 1_000_000),
    "queue": (queue, 200_000),
    "many-tables": (many_tables, 1000),
    "many-ranges": (many_ranges, 10_000),
}

if __name__ == "__main__":
    with ostraca.open(sys.argv[1], memory=MEMORY) as database:
        CASES[sys.argv[2]][0](database, int(sys.argv[3]))
    print(json.dumps(_figures | {"memory": peak_memory(os.getpid())}))
