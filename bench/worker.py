"""Drives one store from Python, in a process of its own so that its costs can be counted.

Each line of input names a step and its seconds. The answer is a `Work`.
"""

import importlib
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import TypeVar

import msgspec

from bench.figures import Timing, timing
from bench.rows import Pages, Rows, key
from bench.stores import Row, Store

T = TypeVar("T")
R = TypeVar("R")

THREADS = 16
TIMESTAMP = 1_700_000_000_000_000


class Work(msgspec.Struct):
    timing: Timing
    # CPU seconds that went into making and checking rows, and are not the store's.
    overhead: float


class Worker:
    """A step is a generator, which yields the number of rows done after each round."""

    def __init__(self, store: Store, rows: Rows) -> None:
        self._store = store
        self._rows = rows
        self._random = random.Random(1)
        self._calls: list[float] = []
        self._busy = 0.0  # CPU time in those calls.
        self._elapsed = 0.0  # Their sum. Adding them up each round would empty the CPU's caches.

    def run(self, step: str, seconds: float) -> Work:
        self._calls, self._busy, self._elapsed = [], 0.0, 0.0
        started, count = time.thread_time(), 0
        for done in getattr(self, step)():
            count += done
            if self._elapsed > seconds:
                break
        return Work(timing(count, self._calls), time.thread_time() - started - self._busy)

    def load(self) -> Iterator[int]:
        for batch in self._batches(self._rows.shuffled()):
            self._put(batch, TIMESTAMP)
            yield len(batch)
        self._flush()

    def churn(self) -> Iterator[int]:
        """Delete a tenth of the rows, and replace three tenths."""
        changed = self._random.sample(range(self._rows.count), self._rows.count * 4 // 10)
        for batch in self._batches(changed):
            self._time(lambda keys: self._store.delete(keys, TIMESTAMP), [list(map(key, batch))])
            for index, row in enumerate(batch):
                self._rows.versions[row] = 2 if index % 4 else 0
            self._put([row for row in batch if self._rows.versions[row]], TIMESTAMP + 1000)
            yield len(batch)
        self._flush()

    def read(self) -> Iterator[int]:
        while True:
            yield self._read(self._random.choices(range(self._rows.count), k=200))

    def warm(self) -> Iterator[int]:
        """Read a row from every block."""
        yield self._read(list(range(0, self._rows.count, 3)))

    def scan(self) -> Iterator[int]:
        for first in cycle(range(0, self._rows.count, self._rows.batch)):
            rows = range(first, min(first + self._rows.batch, self._rows.count))
            bounds = (key(rows.start), key(rows.stop))
            [found] = self._time(lambda span: list(self._store.scan(*span)), [bounds])
            self._rows.check(rows, found)
            yield len(rows)

    def put_alone(self) -> Iterator[int]:
        while True:
            yield len(self._time(self._put_row, self._some_rows()))

    def put_together(self) -> Iterator[int]:
        """A call here is a round, in which each thread writes its rows one at a time."""

        def put_each(rows: list[Row]) -> None:
            for row in rows:
                self._put_row(row)

        with ThreadPoolExecutor(THREADS) as pool:
            while True:
                shares = [self._some_rows() for _ in range(THREADS)]
                self._time(lambda each: list(pool.map(put_each, each)), [shares])
                yield sum(map(len, shares))

    def _some_rows(self) -> list[Row]:
        """Writing these again changes nothing that a read should see."""
        rows = self._random.choices(range(self._rows.count), k=25)
        return [self._rows.row(row) for row in rows if self._rows.versions[row] == 1]

    def _put_row(self, row: Row) -> None:
        self._store.put_row(row, TIMESTAMP)

    def _batches(self, rows: list[int]) -> Iterator[list[int]]:
        return (
            rows[first : first + self._rows.batch]
            for first in range(0, len(rows), self._rows.batch)
        )

    def _put(self, rows: list[int], timestamp: int) -> None:
        self._time(lambda made: self._store.put(made, timestamp), [list(map(self._rows.row, rows))])

    def _flush(self) -> None:
        self._time(lambda store: store.flush(), [self._store])

    def _read(self, rows: list[int]) -> int:
        keys = list(map(key, rows))
        self._rows.check(rows, list(zip(keys, self._time(self._store.read, keys), strict=True)))
        return len(rows)

    def _time(self, call: Callable[[T], R], arguments: list[T]) -> list[R]:
        first = len(self._calls)
        results, clock, started = [], time.perf_counter, time.thread_time()
        for argument in arguments:
            began = clock()
            results.append(call(argument))
            self._calls.append(clock() - began)
        self._busy += time.thread_time() - started
        self._elapsed += sum(self._calls[first:])
        return results


def main(system: str, place: str, memory: str, source: str, size: str) -> None:
    store = importlib.import_module(f"bench.stores.{system}").open_store(place, int(memory))
    path = Path(source)
    rows = Pages(path, int(size)) if path.is_dir() else Rows(path.read_bytes(), int(size))
    worker = Worker(store, rows)
    print("ready", flush=True)
    for line in sys.stdin:
        work = worker.run(*msgspec.json.decode(line))
        print(msgspec.json.encode(work).decode(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
