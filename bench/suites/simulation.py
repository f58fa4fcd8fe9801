"""Placement on 5,000 simulated nodes.

The real planner runs on 1,000,000 tablets of about 1 GB, with skewed load and noisy reports;
the nodes are only numbers. First it balances a skewed start. Then a tenth of the nodes are lost
at once. Moves are compared with a lower bound on what any plan needs to get within 1.15.
The master's whole round also follows the catalog and takes in a report from every node.
"""

import random
import time
from collections.abc import Iterator
from itertools import chain

from bench import made_up_catalog as made_up
from bench.figures import Reading
from bench.plan import Plan
from bench.simulation import Simulation
from ostraca.backend.placement import TabletLoad
from ostraca.catalog.catalog import encode, key_of
from ostraca.cluster.master.balancer import Balancer
from ostraca.cluster.master.catalog_view import CatalogView
from ostraca.runtime.world import RealWorld
from ostraca.tabletserver.load.report import LoadReport

DEFAULT = False
BOUND = 1.15


def run(plan: Plan) -> Iterator[Reading]:
    nodes = max(plan.scaled(5000), 50)
    cluster = Simulation(nodes, 200 * nodes, seed=1)
    yield Reading("Simulated nodes", nodes)
    yield Reading("Simulated tablets", len(cluster.tablets))
    yield Reading("Skewed start: busiest node, against its share", cluster.peak(), "x")
    yield from _settle(cluster, "Skewed start")
    cluster.lose(0.1)
    yield from _settle(cluster, "A tenth lost")
    cluster.measure_again()
    yield Reading("Same load, measured again: tablets moved", cluster.settle().moved)
    del cluster
    yield Reading("The master's whole round, CPU", _master_round(200 * nodes), "s", at_most=5)


def _settle(cluster: Simulation, when: str) -> Iterator[Reading]:
    least = cluster.least_moves(BOUND)
    settling = cluster.settle()
    yield Reading(f"{when}: slowest planning round, CPU", settling.slowest, "s", at_most=5)
    yield Reading(f"{when}: rounds until at rest", settling.rounds)
    yield Reading(f"{when}: busiest node at rest", cluster.peak(), "x", at_most=BOUND)
    yield Reading(f"{when}: tablets moved", settling.moved)
    yield Reading(f"{when}: moved, against the least", settling.moved / least, "x", at_most=2)


def _master_round(tablets: int) -> float:
    """The slowest of four, by when load has lasted long enough to be acted on."""
    view, chance, world = CatalogView(), random.Random(1), _StillWorld()
    records = chain(made_up.members(tablets), made_up.tables(tablets), made_up.entries(tablets, 0))
    view.apply(1, {key_of(record): encode(record) for record in records})
    balancer = Balancer(world)
    balancer.plan(view)
    slowest = 0.0
    for _ in range(4):
        for node, owned in view.owned.items():
            most = chance.uniform(0.003, 0.007)
            loads = [
                TabletLoad(entry.table, *entry.bounds, 100, 0, 1e5, 0, chance.uniform(0, most), 3)
                for entry in map(view.tablets.__getitem__, owned)
            ]
            balancer.reports[node] = LoadReport(loads, 0.5, 0.5)
        began = time.process_time()
        balancer.plan(view)
        slowest = max(slowest, time.process_time() - began)
    return slowest


class _StillWorld(RealWorld):
    """Rounds seem to take no time, so the balancer skips none."""

    def monotonic(self) -> float:
        return 0.0
