"""Secondary indexes and materialized views.

A client writes 10,000 rows a second to a server, in batches of 100, to keys drawn from 100,000.
Each row has a 100-byte cell and a new value in the indexed column. Another connection asks for the
lag ten times a second. Lookups are for values that one row has, at the best of five runs, against
reads of the same rows by their keys.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ostraca
from bench.figures import Reading
from bench.plan import DEFAULT_MEMORY, Plan
from bench.process import Failure
from bench.servers import start_ostraca

DEFAULT = False

_RATE = 10_000
_BATCH = 100
_WRITERS = 4
_TOTALS = """SELECT SUBSTR(f['email'], 1, 2) AS shard, COUNT(*) AS n, MAX(f['email']) AS last
    FROM t GROUP BY shard"""
_KINDS: dict[str, Callable[[ostraca.Database], ostraca.MaterializedView | None]] = {
    "No view": lambda db: None,
    "An index": lambda db: db.create_index("v", "t", "f:email"),
    "A GROUP BY of 256 groups": lambda db: db.create_materialized_view("v", _TOTALS),
}


def run(plan: Plan) -> Iterator[Reading]:
    if plan.python != Path(sys.executable).absolute():
        raise Failure("this suite measures its own process: run it with that Python, not --python")
    if plan.wants("lookups"):
        with plan.scratch() as folder, ostraca.open(folder / "data") as db:
            yield from _lookups(plan, db, "In a folder")
        with start_ostraca(plan, DEFAULT_MEMORY) as server, ostraca.connect(server.address) as db:
            yield from _lookups(plan, db, "Through a server")
    if plan.wants("lag"):
        for kind in _KINDS:
            yield from _lag(plan, kind)


def _cells(source: random.Random) -> dict[str, bytes]:
    return {"f:email": source.randbytes(10).hex().encode(), "f:rest": source.randbytes(100)}


def _lookups(plan: Plan, db: ostraca.Database, where: str) -> Iterator[Reading]:
    source, table = random.Random(1), db.create_table("t", ["f"])
    rows = {b"row%09d" % n: _cells(source) for n in range(plan.scaled(100_000))}
    with table.batch() as batch:
        for key, cells in rows.items():
            batch.put(key, cells)
    began = time.perf_counter()
    index = db.create_index("v", "t", "f:email")
    yield Reading(f"{where}: rows indexed a second", len(rows) / (time.perf_counter() - began))
    for name in ("t", "v"):
        db.table(name).compact()
    keys = source.choices(list(rows), k=plan.scaled(2000))
    values = [rows[key]["f:email"] for key in keys]
    if [row.key for value in values for row in index.lookup(value)] != keys:
        raise Failure("a lookup gave the wrong rows")

    def each(read: Callable[[bytes], object], arguments: list[bytes]) -> float:
        began = time.perf_counter()
        for argument in arguments:
            read(argument)
        return (time.perf_counter() - began) / len(arguments)

    runs = [(each(table.row, keys), each(index.lookup, values)) for _ in range(5)]
    by_key, by_index = map(min, zip(*runs, strict=True))
    yield Reading(f"{where}: a point read", by_key, "s")
    yield Reading(f"{where}: a lookup, in point reads", by_index / by_key, "x", at_most=3)


def _lag(plan: Plan, kind: str) -> Iterator[Reading]:
    batches = plan.scaled(15 * _RATE) // _BATCH or 1
    with (
        start_ostraca(plan, DEFAULT_MEMORY) as server,
        ostraca.connect(server.address) as db,
        ostraca.connect(server.address) as watcher,
        ThreadPoolExecutor(_WRITERS) as pool,
    ):
        table = db.create_table("t", {"f": "maxversions=1"})
        view = _KINDS[kind](watcher)
        began, cpu = time.perf_counter(), server.cpu()

        def write(number: int) -> None:
            source = random.Random(number)
            time.sleep(max(0.0, began + number * _BATCH / _RATE - time.perf_counter()))
            with table.batch() as batch:
                for _ in range(_BATCH):
                    batch.put(b"row%09d" % source.randrange(100_000), _cells(source))

        writes, lags = [pool.submit(write, number) for number in range(batches)], [0.0]
        while not writes[-1].done():
            time.sleep(0.1)
            lags += [view.status().lag] if view else []
        for each in writes:
            each.result()
        rate = batches * _BATCH / (time.perf_counter() - began)
        if view:
            view.wait()
        yield Reading(
            f"{kind}: server CPU for a write", (server.cpu() - cpu) / batches / _BATCH, "s"
        )
        if view:
            if sorted(db.sql("SELECT * FROM v")) != sorted(db.sql(view.query)):
                raise Failure("the view differs from its query")
            is_index = isinstance(view, ostraca.Index)
            yield Reading(
                f"{kind}: writes a second", rate, at_least=0.99 * _RATE if is_index else None
            )
            yield Reading(f"{kind}: median lag", sorted(lags)[len(lags) // 2], "s")
            yield Reading(f"{kind}: greatest lag", max(lags), "s", at_most=1 if is_index else None)
