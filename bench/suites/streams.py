"""Change streams.

Rows have ten cells of 100 bytes. Tables with and without a stream are written in alternate rounds,
and a write's cost is the processor time of the process that stores it, with its flush. A follower's
delay counts from the start of the write, and so includes the sync.
"""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import ostraca
from bench.figures import OSTRACA, Reading
from bench.plan import DEFAULT_MEMORY, Plan
from bench.servers import start_ostraca

ROUNDS = 5
STALLED_READERS = 200
_CHANCE = random.Random(0)


def run(plan: Plan) -> Iterator[Reading]:
    if not plan.includes(OSTRACA):
        return
    with plan.scratch() as folder, ostraca.open(folder / "data") as db:
        yield from _measure(plan, "Library", db, time.process_time)
    with start_ostraca(plan, DEFAULT_MEMORY) as server, ostraca.connect(server.address) as db:
        yield from _measure(plan, "Server", db, server.cpu)
        table = db.table("streamed")
        for _ in range(20):  # Until the heap has grown to what a page needs.
            table.changes()
        before = server.memory()
        stalled = [table.changes() for _ in range(plan.scaled(STALLED_READERS))]
        growth = max(0, server.memory() - before) / len(stalled)
        yield Reading("Server: bytes held for each stalled reader", growth)


def _measure(
    plan: Plan, where: str, db: ostraca.Database, cpu: Callable[[], float]
) -> Iterator[Reading]:
    plain = db.create_table("plain", ["f"])
    streamed = db.create_table("streamed", ["f"], change_stream="1d")
    for name, write, count in (("a batch", _load, 10_000), ("a single write", _put, 1000)):
        ratios = []
        for round in range(ROUNDS):
            rows = {f"{name}/{round}/{n:08}": _cells() for n in range(plan.scaled(count))}
            ratios.append(_cost(cpu, write, streamed, rows) / _cost(cpu, write, plain, rows))
        yield Reading(f"{where}: cost of {name} with a stream", median(ratios), "x", 1.3)
    scans, reads = [], []
    for _ in range(ROUNDS):
        scans.append(_rate(lambda: (row.cells for row in streamed.scan())))
        reads.append(_rate(lambda: (change.mutations for change in streamed.changes())))
    yield Reading(f"{where}: changes a second while catching up", median(reads))
    ratio = median(reads) / median(scans)
    yield Reading(f"{where}: catching up, against a scan", ratio, "x", at_least=0.5)
    delay = median(_delays(streamed, plan.scaled(300)))
    yield Reading(f"{where}: median delay of a follower", delay, "s", 0.01)


Rows = dict[str, dict[str, bytes]]


def _cells() -> dict[str, bytes]:
    return {f"f:{column}": _CHANCE.randbytes(100) for column in range(10)}


def _load(table: ostraca.Table, rows: Rows) -> None:
    with table.batch() as batch:
        for key, cells in rows.items():
            batch.put(key, cells)


def _put(table: ostraca.Table, rows: Rows) -> None:
    for key, cells in rows.items():
        table.put(key, cells)


def _cost(
    cpu: Callable[[], float],
    write: Callable[[ostraca.Table, Rows], None],
    table: ostraca.Table,
    rows: Rows,
) -> float:
    before = cpu()
    write(table, rows)
    table.flush()
    return max(cpu() - before, 1e-6)


def _rate(read: Callable[[], Iterator[object]]) -> float:
    began = time.perf_counter()
    return sum(1 for _ in read()) / (time.perf_counter() - began)


def _delays(table: ostraca.Table, count: int) -> Iterator[float]:
    changes = table.changes("now", follow=True)

    def arrival() -> float:
        next(changes)
        return time.perf_counter()

    with ThreadPoolExecutor(1) as pool:
        for _ in range(count):
            arrived, cells = pool.submit(arrival), _cells()
            time.sleep(0.002)  # So that the follower is waiting.
            began = time.perf_counter()
            table.put("followed", cells)
            yield arrived.result() - began
