"""Our client, against Google's Python client.

Both talk to our server. CPU and memory are the client's alone. A `get` or a `put` is of one cell
of 100 bytes, and one call follows another.
"""

import sys
from collections.abc import Iterator
from itertools import product

import msgspec

import ostraca
from bench.figures import OSTRACA, Figure, Target, Timing
from bench.plan import CACHED, Plan
from bench.point_calls import ROWS, TABLE, VALUE
from bench.process import Process
from bench.programs import LOAD, SCAN, run_program
from bench.servers import start_ostraca

_WARMING_SECONDS = 0.1

TARGETS = [
    Target("Scan", 5, [SCAN], ["google"]),
    Target("Bulk load", 5, [LOAD], ["google"]),
    Target("`get` and `put`, blocking and with asyncio", 10, ["get-*", "put-*"], ["google"]),
]


def run(plan: Plan) -> Iterator[Figure]:
    for system in filter(plan.includes, [OSTRACA, "google"]) if CACHED in plan.states else ():
        with start_ostraca(plan, plan.cached.memory) as server:
            yield from run_program(plan, system, server.address, plan.cached)
            yield from _point_calls(plan, system, server.address)


def _point_calls(plan: Plan, system: str, address: str) -> Iterator[Figure]:
    with ostraca.connect(address) as database, database.create_table(TABLE, ["f"]).batch() as batch:
        for row in range(ROWS):
            batch.put(b"%d" % row, {"f:c": VALUE})
    python = plan.python if system == OSTRACA else sys.executable
    for name, style in product(("get", "put"), ("blocking", "asyncio")):
        if plan.wants(workload := f"{name}-{style}"):
            with Process([python, "-m", "bench.point_calls", system, style, address]) as client:
                client.ask([name, _WARMING_SECONDS])
                with client.watched(plan.attach, f"{workload}-{system}"):
                    before = client.cpu()
                    timing = msgspec.json.decode(client.ask([name, plan.seconds]), type=Timing)
                    cpu = client.cpu() - before
                yield Figure(CACHED, workload, system, "call", timing, cpu, client.memory())
