"""The cases of the storage suite: `python -m bench.storage FOLDER CASE MEMORY` runs one."""

import json
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

import ostraca

Figures = dict[str, float]

_KB = 1000
_TIMES_MEMORY = 7
_JOBS = 200_000

_chance = random.Random(0)


def _put(table: ostraca.Table, rows: Iterable[int], size: int) -> float:
    """The values do not compress. Returns the longest that one call took."""
    longest = 0.0
    with table.batch() as batch:
        for row in rows:
            key, value, began = b"%08d" % row, _chance.randbytes(size), time.monotonic()
            batch.put(key, {"f:": value})
            longest = max(longest, time.monotonic() - began)
    return longest


def _settle(db: ostraca.Database, table: ostraca.Table) -> None:
    table.flush()
    db._backend.tablet_server.catch_up()


def _written() -> int:
    return int(psutil.Process().io_counters().write_chars)


def _stored() -> int:
    total = 0
    for file in Path(sys.argv[1], "sstables").iterdir():
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


@contextmanager
def _watching(sizes: list[int]) -> Iterator[None]:
    """On a thread of its own, to see the times when the writer waits too."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(_stored())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def load(size: int, shuffled: bool, db: ostraca.Database, memory: int) -> Figures:
    table, count = db.create_table("t", ["f"]), _TIMES_MEMORY * memory // size
    before = _written()
    wait = _put(table, _chance.sample(range(count), count) if shuffled else range(count), size)
    _settle(db, table)
    return {"written": (_written() - before) / (count * (size + 8)), "wait": wait}


def overwrite(size: int, db: ostraca.Database, memory: int) -> Figures:
    table, count = db.create_table("t", {"f": "maxversions=1"}), 2 * memory // size
    _put(table, range(count), size)
    table.compact()
    live = _stored()
    sizes = [live]
    with _watching(sizes):
        wait = _put(table, (_chance.randrange(count) for _ in range(4 * count)), size)
    return {"peak": max(sizes) / live, "mean": sum(sizes) / len(sizes) / live, "wait": wait}


def queues(count: int, reverse: bool, db: ostraca.Database, memory: int) -> Figures:
    """CPU time for each job of the last fifth, over that of the first."""
    table, prefixes = db.create_table("t", ["f"]), [b"%02d" % n for n in range(count)]
    with table.batch() as batch:
        for job in range(min(_JOBS, memory // 100)):
            batch.put(prefixes[job % count] + b"%08d" % job, {"f:": bytes(100)})
    times = [time.process_time()]
    while rows := [r for p in prefixes for r in table.scan(prefix=p, reverse=reverse, limit=10)]:
        with table.batch() as batch:
            for row in rows:
                batch.delete(row.key)
        times.append(time.process_time())
    fifth = len(times) // 5
    return {"growth": (times[-1] - times[-1 - fifth]) / (times[fifth] - times[0])}


CASES: dict[str, Callable[[ostraca.Database, int], Figures]] = {
    "load-large": partial(load, 200 * _KB, True),
    "load-shuffled": partial(load, _KB, True),
    "load-in-order": partial(load, _KB, False),
    "overwrite-small": partial(overwrite, _KB),
    "overwrite-large": partial(overwrite, 200 * _KB),
    "queue-from-its-end": partial(queues, 1, True),
    "many-queues": partial(queues, 32, False),
}

if __name__ == "__main__":
    with ostraca.open(sys.argv[1], memory=int(sys.argv[3])) as database:
        print(json.dumps(CASES[sys.argv[2]](database, int(sys.argv[3]))))
