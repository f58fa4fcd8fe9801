"""A hot range on three real nodes.

One tablet takes Zipfian reads and updates on 2,000 neighbouring rows, through one node, with no
retries; any failed call fails the run. Then the range jumps, then a fourth node starts, and then
nothing changes. Each phase lasts 30 s. A node's load here is the requests that its tablets serve.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from bench.clusters import start_cluster
from bench.driver import Driver, drive
from bench.figures import OSTRACA, Reading, Timing
from bench.plan import UNTIL_DONE, Plan
from bench.servers import Server
from bench.workloads import LOAD, Shape, Workload
from ostraca.backend.placement import Overview
from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.client.connection import Connection
from ostraca.client.placement import OVERVIEW, SET_BALANCING

DEFAULT = False
BOUND = 1.25
PHASE = 30
TABLE = Shape("hotspot", columns=1, size=1000, rows=50_000)
HOT = Workload("hot", {"read": 98, "update": 2}, "zipfian", "latest", 16, hot=2000, first=10_000)


def run(plan: Plan) -> Iterator[Reading]:
    with start_cluster(plan, 3) as cluster:
        address = cluster.nodes[0].address
        with (
            drive(plan, Server(OSTRACA, address, [])) as driver,
            closing(Connection([address], patience=30)) as connection,
            closing(EtcdClient(EtcdSettings(cluster.etcd.address))) as etcd,
        ):
            connection.call(SET_BALANCING, False)
            driver.run((TABLE, LOAD, UNTIL_DONE))
            time.sleep(10)  # For the load of loading to be forgotten.
            connection.call(SET_BALANCING, True)

            def overview() -> Overview:
                return connection.call(OVERVIEW, None)

            def revision() -> int:
                return EtcdKeyValues(etcd).snapshot("master/")[0]

            jumped = replace(HOT, first=40_000)
            yield from _readings("At first", 3, *_phase(driver, HOT, overview))
            yield from _readings("After the jump", 3, *_phase(driver, jumped, overview))
            joined = _phase(driver, jumped, overview, lambda: cluster.add_nodes([0]))
            yield from _readings("With a fourth node", 4, *joined)
            decisions, first_revision = len(overview().decisions), revision()
            yield from _readings("Steady", 4, *_phase(driver, jumped, overview))
            yield Reading("Steady: decisions", len(overview().decisions) - decisions, at_most=0)
            yield Reading("Steady: writes to etcd", revision() - first_revision)
            yield Reading("Decisions in all", len(overview().decisions))


def _phase(
    driver: Driver,
    workload: Workload,
    overview: Callable[[], Overview],
    meanwhile: Callable[[], object] = lambda: None,
) -> tuple[Timing, list[list[float]]]:
    """The driver's result, and each node's requests at the end of each second."""
    with ThreadPoolExecutor() as pool:
        began = time.monotonic()
        job, other = pool.submit(driver.run, (TABLE, workload, PHASE)), pool.submit(meanwhile)
        samples = []
        for second in range(1, PHASE + 1):
            time.sleep(max(began + second - time.monotonic(), 0))
            samples.append([node.reads + node.writes for node in overview().nodes])
        other.result()
        return job.result()[0], samples


def _readings(
    when: str, nodes: int, timing: Timing, samples: list[list[float]]
) -> Iterator[Reading]:
    peaks = [max(rates) * nodes / sum(rates) if sum(rates) else nodes for rates in samples]
    uneven = [second for second, peak in enumerate(peaks, 1) if peak > BOUND]
    yield Reading(f"{when}: busiest node in the last 5 s", max(peaks[-5:]), "x", at_most=BOUND)
    if uneven:
        yield Reading(f"{when}: within {BOUND} after", uneven[-1] + 1, "s", at_most=PHASE)
    yield Reading(f"{when}: requests", timing.count / timing.seconds, "a second")
    yield Reading(f"{when}: p99", timing.p99, "s")
