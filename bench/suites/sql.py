"""SQL, against the same reads without it.

Lookups go to a server, for rows of ten 100-byte cells, and compare its CPU time for each row.
Whole tables are read in a folder, from the cache, and compare CPU time at the best of three runs.
A bare scan is a Python loop over `table.scan()` that looks at nothing. SQLite has the same cells
in one clustered index, and gets the faster of two ways to write each query.
Sharing is the latency of gets, and the growth of the server, while it runs hard queries.
"""

import math
import random
import sqlite3
import struct
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path

import ostraca
from bench.figures import Reading, best_of_three
from bench.plan import DEFAULT_MEMORY, Plan
from bench.process import Failure, Process
from bench.servers import go_program, start_ostraca

DEFAULT = False

_DELAY = "CAST(CAST(f['delay'] AS STRING) AS INT64)"
_JOINED = (
    "(SELECT c.row, c.value AS carrier, CAST(d.value AS INT) AS delay FROM cells d "
    "CROSS JOIN cells c ON c.row = d.row AND c.name = 'carrier' WHERE d.name = 'delay')"
)
_PIVOTED = (
    "(SELECT row, MAX(value) FILTER (WHERE name = 'carrier') AS carrier, "
    "CAST(MAX(value) FILTER (WHERE name = 'delay') AS INT) AS delay FROM cells "
    "WHERE name IN ('carrier', 'delay') GROUP BY row)"
)
_QUESTIONS = {
    "A filter": (
        f"SELECT _key, f['carrier'] FROM t WHERE {_DELAY} > 100",
        "SELECT row, carrier FROM {} WHERE delay > 100",
    ),
    "GROUP BY": (
        f"SELECT f['carrier'], COUNT(*), SUM({_DELAY}) FROM t GROUP BY 1",
        "SELECT carrier, COUNT(*), SUM(delay) FROM {} GROUP BY 1",
    ),
}
_PAIRS = "FROM UNNEST(GENERATE_ARRAY(1, 1000)) a, UNNEST(GENERATE_ARRAY(1, {})) b"
_LONG_QUERIES = {
    "a long GROUP BY": f"SELECT a, SUM(b) {_PAIRS.format(5000)} GROUP BY 1",
    "many regular expressions": (
        f"SELECT COUNTIF(REGEXP_CONTAINS(CAST(a * b AS STRING), '7.7')) {_PAIRS.format(200)}"
    ),
    "a sort and a window": (
        f"SELECT MAX(s) FROM (SELECT SUM(a) OVER (ORDER BY b ROWS 9 PRECEDING) s "
        f"{_PAIRS.format(50)})"
    ),
}
_HUGE_SORT = f"SELECT REPEAT(CAST(a AS STRING), 333) {_PAIRS.format(10_000)} ORDER BY 1"
_SMALL_MEMORY = 256 << 20


def run(plan: Plan) -> Iterator[Reading]:
    if plan.python != Path(sys.executable).absolute():
        raise Failure("this suite measures its own process: run it with that Python, not --python")
    parts = {"lookups": _lookups, "tables": _whole_tables, "vectors": _vectors, "sharing": _sharing}
    for name, part in parts.items():
        if plan.wants(name):
            yield from part(plan)


def _load(db: ostraca.Database, rows: int, cells: Callable[[], dict[str, bytes]]) -> ostraca.Table:
    table = db.create_table("t", ["f"])
    with table.batch() as batch:
        for row in range(rows):
            batch.put(b"row%09d" % row, {f"f:{name}": value for name, value in cells().items()})
    table.compact()
    return table


def _lookups(plan: Plan) -> Iterator[Reading]:
    rows, source = plan.scaled(10_000), random.Random(1)
    with start_ostraca(plan, DEFAULT_MEMORY) as server:
        with ostraca.connect(server.address) as db:
            _load(db, rows, lambda: {f"field{n}": source.randbytes(100) for n in range(10)})
        with Process([go_program("lookups"), server.address]) as driver:

            def cost(way: str, callers: int, calls: int) -> float:
                job = {"way": way, "rows": rows, "callers": callers, "calls": plan.scaled(calls)}
                before = server.cpu()
                count = int(driver.ask(job))
                return (server.cpu() - before) / count

            cost("read", 32, 1000)
            for who, callers, calls in (("32 callers", 32, 1000), ("one caller", 1, 5000)):
                ways = ("read", "execute", "prepare")
                rounds = [[cost(way, callers, calls) for way in ways] for _ in range(3)]
                read, execute, prepare = map(min, zip(*rounds, strict=True))
                yield Reading(f"ReadRows of one key, {who}", read, "s")
                yield Reading(f"A prepared lookup, {who}", execute / read, "x", at_most=1.5)
                yield Reading(f"Prepare and execute, {who}", prepare / read, "x", at_most=3)


def _whole_tables(plan: Plan) -> Iterator[Reading]:
    rows, source = plan.scaled(200_000), random.Random(2)
    made: list[dict[str, bytes]] = []

    def cells() -> dict[str, bytes]:
        row = {f"c{n}": b"%d" % source.randrange(10**6) for n in range(8)}
        row["carrier"] = b"C%d" % source.randrange(16)
        row["delay"] = b"%d" % (source.expovariate(1 / 30) - 10)
        made.append(row)
        return row

    with plan.scratch() as folder, ostraca.open(folder / "data") as db:
        table = _load(db, rows, cells)
        scan = _seconds(lambda: deque(table.scan(), 0))
        yield Reading("A bare scan of rows of ten short cells", rows / scan, "rows/s")
        with closing(sqlite3.connect(folder / "cells.db")) as peer:
            _load_sqlite(peer, made)
            made.clear()
            for name, (ours, theirs) in _QUESTIONS.items():
                ways = [theirs.format(cells) for cells in (_JOINED, _PIVOTED)]
                if any(sorted(peer.execute(way)) != sorted(db.sql(ours)) for way in ways):
                    raise Failure(f"SQLite has another answer to {ours}")
                own = _seconds(partial(_drain, db.sql, ours))
                other = min(_seconds(partial(_drain, peer.execute, way)) for way in ways)
                yield Reading(name, rows / own, "rows/s")
                yield Reading(f"{name}, against the bare scan", scan / own, "x", at_least=0.5)
                yield Reading(f"{name}, against SQLite", other / own, "x", at_least=2)


def _load_sqlite(peer: sqlite3.Connection, rows: list[dict[str, bytes]]) -> None:
    peer.executescript(f"""
        PRAGMA page_size = 8192;
        PRAGMA cache_size = -{DEFAULT_MEMORY // 1024};
        PRAGMA mmap_size = {1 << 40};
        PRAGMA temp_store = MEMORY;
        CREATE TABLE cells (
            row BLOB, name TEXT, time INTEGER, value BLOB, PRIMARY KEY (row, name, time)
        ) WITHOUT ROWID;
    """)
    cells = ((b"row%09d" % n, *cell) for n, row in enumerate(rows) for cell in sorted(row.items()))
    with peer:
        peer.executemany("INSERT INTO cells VALUES (?, ?, 1000, ?)", cells)


def _vectors(plan: Plan) -> Iterator[Reading]:
    rows, source = max(plan.scaled(100_000), 10), random.Random(3)
    numbers = struct.pack(">100000f", *(source.gauss() for _ in range(100_000)))

    def vector() -> dict[str, bytes]:
        starts = [4 * source.randrange(100_000 - 96) for _ in range(8)]
        return {"e": b"".join(numbers[start : start + 4 * 96] for start in starts)}

    with plan.scratch() as folder, ostraca.open(folder, memory="1GiB") as db:
        table = _load(db, rows, vector)
        wanted = struct.unpack(">768f", table.get("row000000007", "f:e"))
        query = (
            f"SELECT _key, COSINE_DISTANCE(TO_VECTOR32(f['e']), {list(wanted)}) AS distance "
            "FROM t ORDER BY distance LIMIT 10"
        )
        key, distance = next(iter(db.sql(query)))
        if key != b"row000000007" or not math.isclose(distance, 0, abs_tol=1e-9):
            raise Failure("a vector is not the nearest to itself")
        scan = _seconds(lambda: deque(table.scan(), 0))
        # A comment makes each text new, as LangChain's are, so that planning counts.
        search = _seconds(lambda: _drain(db.sql, f"{query} -- {source.random()}"))
        yield Reading(f"The ten nearest of {rows:,} vectors of 768 floats", search, "s")
        yield Reading("The same, against a bare scan of them", search / scan, "x", at_most=2)


def _sharing(plan: Plan) -> Iterator[Reading]:
    with (
        start_ostraca(plan, _SMALL_MEMORY) as server,
        ostraca.connect(server.address) as reader,
        ostraca.connect(server.address, patience=0) as analyst,
        ThreadPoolExecutor(8) as threads,
    ):
        table = _load(reader, 10, lambda: {"v": bytes(100)})
        _drain(analyst.sql, "SELECT 1")
        for name, query in _LONG_QUERIES.items():
            running, waits = threads.submit(_drain, analyst.sql, query), []
            while not running.done():
                began = time.perf_counter()
                table.get("row000000007", "f:v")
                waits.append(time.perf_counter() - began)
                time.sleep(0.001)
            running.result()
            yield Reading(
                f"p99 of a get, during {name}", sorted(waits)[len(waits) * 99 // 100], "s"
            )
        before = most = server.memory()
        sorts = [threads.submit(_drain, analyst.sql, _HUGE_SORT) for _ in range(8)]
        while wait(sorts, 0.01).not_done:
            most = max(most, server.memory())
        if not all(isinstance(each.exception(), ostraca.Error) for each in sorts):
            raise Failure("a sort that is larger than the memory was not refused")
        growth = (most - before) / _SMALL_MEMORY
        yield Reading("Growth under eight sorts of 10 GB, against --memory", growth, "x", at_most=1)


def _drain(ask: Callable[[str], Iterator[object]], query: str) -> None:
    deque(ask(query), 0)


def _seconds(work: Callable[[], object]) -> float:
    return best_of_three(work, time.process_time)
