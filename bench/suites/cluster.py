"""A cluster, against the single server.

Two nodes on etcd and MinIO, with balancing paused, serve cached data. `ostraca-owner` is sent to
the node that has the table, and counts its CPU time. `ostraca-forwarded` is sent to the other
node, and counts both.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import ostraca
from bench.clusters import start_cluster
from bench.driver import compare, drive
from bench.figures import OSTRACA, Figure, Target
from bench.plan import CACHED, UNTIL_DONE, Plan
from bench.process import Failure, Usage, environment
from bench.servers import Server, flush_table, start_ostraca
from bench.workloads import LOAD, ROWS, TABLES

OWNER, FORWARDED = "ostraca-owner", "ostraca-forwarded"
READS = [w for w in TABLES[ROWS] if w.name in ("scan", "point-read", "multi-get", "short-range")]
_NAMES = [workload.name for workload in READS]

TARGETS = [
    Target("Cached reads and scans sent to the owner", 0.9, _NAMES, [OSTRACA], system=OWNER),
    Target("The same, forwarded by another node", 0.45, _NAMES, [OWNER], system=FORWARDED),
]


def run(plan: Plan) -> Iterator[Figure]:
    workloads = [workload for workload in READS if plan.wants(workload.name)]
    if not workloads or CACHED not in plan.states:
        return
    if plan.includes(OWNER) or plan.includes(FORWARDED):
        shape = ROWS.holding(plan.cached.size)
        with _paused_nodes(plan) as nodes, drive(plan, nodes[0]) as driver:
            driver.create(shape)
            routes = _routes(nodes, shape.name)
            driver.server = routes[0]
            yield driver.measure(CACHED, shape, LOAD, UNTIL_DONE)
            for driver.server in (route for route in routes if plan.includes(route.name)):
                driver.warm(shape, LOAD)
                yield from (driver.measure(CACHED, shape, workload) for workload in workloads)
            if _routes(nodes, shape.name)[0].address != routes[0].address:
                raise Failure("the table moved while it was measured")
    if plan.includes(OSTRACA):
        single = partial(start_ostraca, plan)
        yield from compare(plan, [single], [plan.cached], {ROWS: [LOAD, *workloads]})


@contextmanager
def _paused_nodes(plan: Plan) -> Iterator[list[Server]]:
    with start_cluster(plan, 2) as cluster:
        pause = [str(plan.python), "-m", "ostraca", "balancing", "pause"]
        pause += ["--server", cluster.nodes[0].address]
        subprocess.run(pause, env=environment(), stdout=subprocess.DEVNULL, check=True)
        yield [Server(OSTRACA, node.address, [Usage(node.child.pid)]) for node in cluster.nodes]


def _routes(nodes: list[Server], table: str) -> list[Server]:
    with ostraca.connect(nodes[0].address) as database:
        database.table(table).row("any")  # Waits until the table is served.
        owners = {tablet.owner for tablet in database.table(table).tablets()}
    owner, other = sorted(nodes, key=lambda node: node.address not in owners)
    if owners != {owner.address}:
        raise Failure(f"one node should have the whole table, but {sorted(owners)} have it")
    return [
        Server(OWNER, owner.address, owner.processes, flush=partial(flush_table, owner.address)),
        Server(FORWARDED, other.address, other.processes + owner.processes),
    ]
