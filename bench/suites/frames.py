"""Data frames, asyncio and Dask.

Rows have ten cells of ten bytes, in SSTables. Each rate is by the clock, at the best of three
runs. Dask has two worker processes, which read eight tablets from a server.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.figures import Reading, best_of_three
from bench.plan import DEFAULT_MEMORY, Plan
from bench.process import Failure
from bench.servers import start_ostraca

DEFAULT = False
COLUMNS = [f"f:c{number}" for number in range(10)]


def run(plan: Plan) -> Iterator[Reading]:
    import pyarrow as pa

    import ostraca

    if plan.python != Path(sys.executable).absolute():
        raise Failure("this suite measures its own process: run it with that Python, not --python")
    rows = plan.scaled(200_000)
    values = [str(10**9 + 7919 * row) for row in range(rows)]
    keys = [f"row{row:09}" for row in range(rows)]
    frame = pa.table({"key": keys} | dict.fromkeys(COLUMNS, values))
    with plan.scratch() as folder, ostraca.open(folder) as db:
        table = db.create_table("t", {"f": "maxversions=1"})
        yield _rate("Folder: write_frame", 10 * rows, partial(table.write_frame, frame))
        table.compact()
        yield from _frames(table, 10 * rows)
        small = table.scan(limit=10)
        yield Reading("Folder: to_arrow of ten rows", _seconds(small.to_arrow), "s")
        yield Reading("Folder: to_pandas of ten rows", _seconds(small.to_pandas), "s")
        yield from _asyncio(table, keys)
    with start_ostraca(plan, DEFAULT_MEMORY) as server, ostraca.connect(server.address) as db:
        table = db.create_table("t", {"f": "maxversions=1"}, splits=keys[:: rows // 8 + 1][1:])
        table.write_frame(frame)
        table.compact()
        yield _rate("Server: wide to_arrow", 10 * rows, table.scan().to_arrow)
        yield from _dask(table, 10 * rows)


def _frames(table, cells: int) -> Iterator[Reading]:
    scan = table.scan()
    for name, work in {
        "wide to_arrow": scan.to_arrow,
        "wide to_arrow, of named columns": table.scan(columns=COLUMNS).to_arrow,
        "long to_arrow": partial(scan.to_arrow, "long"),
        "wide to_pandas, as bytes": scan.to_pandas,
        "wide to_pandas, as integers": partial(scan.to_pandas, types={"key": str, "f": int}),
        "long to_pandas, as text": partial(scan.to_pandas, "long", types=str),
        "wide stream, listing its columns first": lambda: sum(map(len, scan.stream().batches())),
    }.items():
        yield _rate(f"Folder: {name}", cells, work, at_least=1e6)


def _asyncio(table, keys: list[str]) -> Iterator[Reading]:
    from ostraca import aio

    twin, some = aio.Table(table), keys[:2000]

    async def gets() -> None:
        for key in some:
            await twin.get(key, COLUMNS[0])

    async def scan() -> None:
        async for _ in twin.scan():
            pass

    yield Reading("Folder: asyncio get", _seconds(lambda: asyncio.run(gets())) / len(some), "s")
    yield _rate("Folder: asyncio scan", 10 * len(keys), lambda: asyncio.run(scan()))


def _dask(table, cells: int) -> Iterator[Reading]:
    from distributed import Client

    from ostraca.integrations.dask import read_frame, write_frame

    def read(**where):
        return read_frame(table.scan(columns=COLUMNS, **where), types={"f": int})

    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        yield _rate("Dask: sum of a frame", cells, lambda: read()[COLUMNS].sum().compute())
        yield _rate("Dask: read and write back", cells, lambda: write_frame(read(), table))
        yield Reading("Dask: a job of ten rows", _seconds(lambda: read(limit=10).compute()), "s")


def _rate(claim: str, cells: int, work: Callable[[], object], at_least=None) -> Reading:
    return Reading(claim, cells / _seconds(work), "cells/s", at_least=at_least)


def _seconds(work: Callable[[], object]) -> float:
    return best_of_three(work, time.perf_counter)
