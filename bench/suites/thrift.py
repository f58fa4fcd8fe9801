"""HBase's Thrift API, against HBase standalone.

Ostraca is driven by happybase, from eight threads, and syncs its writes. HBase is driven by its
own Java client, from as many threads and with no Thrift server in between, and is warmed as in
the suite `hbase`. CPU is the server's alone. Rows have ten 100-byte cells. This suite needs
happybase, and for HBase Java 17 and Maven.
"""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from typing import Any

from msgspec.structs import replace

from bench.figures import OSTRACA, Figure, Target, timing
from bench.plan import CACHED, Plan
from bench.process import HOST, Failure, free_port
from bench.rows import Rows, key
from bench.servers import start_ostraca
from bench.stores import FAMILY, TABLE
from bench.suites import hbase
from bench.text import text_file
from bench.workloads import ROWS, TABLES

DEFAULT = False
TARGETS = [Target("Each workload", 1, peers=[hbase.HBASE])]

_THREADS = 8


def run(plan: Plan) -> Iterator[Figure]:
    names = [name for name in ("point-read", "scan", "point-write") if plan.wants(name)]
    if plan.includes(OSTRACA):
        yield from _through_happybase(plan, names)
    workloads = [
        replace(workload, callers=min(workload.callers, _THREADS))
        for workload in TABLES[ROWS]
        if workload.name in names
    ]
    figures = hbase.measure_hbase(plan, ROWS.holding(plan.cached.size), workloads)
    yield from (figure for figure in figures if figure.workload in names)


def _through_happybase(plan: Plan, names: list[str]) -> Iterator[Figure]:
    import happybase

    port, rows = free_port(), Rows(text_file(plan.folder).read_bytes(), plan.cached.size)
    fresh = count(rows.count)

    def read(table: Any) -> int:
        row = random.randrange(rows.count)
        rows.check([row], [(key(row), table.row(key(row)))])
        return 1

    def scan(table: Any) -> int:
        if (found := sum(1 for _ in table.scan())) != rows.count:
            raise Failure(f"a scan gave {found} rows of {rows.count}")
        return found

    def write(table: Any) -> int:
        row = next(fresh)
        table.put(key(row), rows.row(row % rows.count)[1])
        return 1

    def repeat(work: Callable[[Any], int], end: float) -> list[tuple[int, float]]:
        calls = []
        with closing(happybase.Connection(HOST, port)) as connection:
            while (began := time.perf_counter()) < end or not calls:
                calls.append((work(connection.table(TABLE)), time.perf_counter() - began))
        return calls

    with start_ostraca(plan, plan.cached.memory, ["--thrift-port", port]) as server:
        with closing(happybase.Connection(HOST, port)) as connection:
            connection.create_table(TABLE, {FAMILY: {}})
            with connection.table(TABLE).batch(batch_size=5000) as batch:
                for row in range(rows.count):
                    batch.put(*rows.row(row))
        server.settle(TABLE)
        repeat(scan, 0)
        for name in names:
            work = {"point-read": read, "scan": scan, "point-write": write}[name]
            threads, unit = (1, "row") if work is scan else (_THREADS, "call")
            before, began = server.cpu(), time.perf_counter()
            with ThreadPoolExecutor(threads) as pool:
                end = began + hbase.LENGTH * plan.seconds
                jobs = [pool.submit(repeat, work, end) for _ in range(threads)]
                units, seconds = zip(*(call for job in jobs for call in job.result()), strict=True)
            taken = replace(timing(sum(units), seconds), seconds=time.perf_counter() - began)
            if work is write:
                server.settle(TABLE)
            cpu = server.cpu() - before
            yield Figure(CACHED, name, OSTRACA, unit, taken, cpu, server.memory(), server.disk())
