"""A cluster that exists only as numbers, on which the real planner runs."""

import math
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from ostraca.cluster.master.balancer import OFFLOADING_SECONDS
from ostraca.cluster.master.planner.planner import plan
from ostraca.cluster.master.planner.state import (
    AssignDecision,
    Decision,
    MoveDecision,
    PlacementPolicy,
    PlannerNode,
    PlannerTablet,
    SplitDecision,
)

GB = 10**9
TABLETS_PER_TABLE = 1000
EVIDENCE_PER_CORE = 100_000  # The requests behind a report of one core's load.
REST = 5.0
_WIDTH = 1 << 40  # Keys in each tablet at the start.


@dataclass
class Settling:
    """What happened between a change and the first round that found nothing to do."""

    rounds: int = 0
    slowest: float = 0.0  # CPU seconds.
    decisions: Counter[str] = field(default_factory=Counter)

    @property
    def moved(self) -> int:
        return self.decisions["AssignDecision"] + self.decisions["MoveDecision"]


class Simulation:
    """A round is a second, and a move takes two. The planner sees load with sampling noise.

    Nodes come in three sizes. Tablets are about 1 GB, and their load is log-normal. It is also
    skewed by node, and one tablet in 10,000 alone outweighs a node.
    """

    def __init__(self, nodes: int, tablets: int, seed: int) -> None:
        self._chance = chance = random.Random(seed)
        self.now = 0.0
        self._offloaded_at: dict[str, float] = {}
        self.nodes = {
            f"n{n}": PlannerNode(f"n{n}", f"node-{n}:8086", chance.choice((1, 1, 2, 4)))
            for n in range(nodes)
        }
        skew = {name: chance.lognormvariate(0, 0.3) for name in self.nodes}
        capacities = [node.capacity for node in self.nodes.values()]
        typical = 0.5 * sum(capacities) / tablets / math.exp(0.5)
        self.tablets: list[PlannerTablet] = []
        self._loads: dict[int, float] = {}  # The true ones, by the identity of the tablet.
        for n, owner in enumerate(chance.choices(list(self.nodes), capacities, k=tablets)):
            table, place = divmod(n, TABLETS_PER_TABLE)
            size = round(chance.uniform(0.5, 1.5) * GB)
            load = typical * skew[owner] * chance.lognormvariate(0, 1)
            tablet = PlannerTablet(
                table, _key(place * _WIDTH), _key((place + 1) * _WIDTH), owner, size
            )
            self._add(tablet, chance.uniform(1, 3) if n % 10_000 == 0 else load)

    def lose(self, share: float) -> None:
        for name in self._chance.sample(sorted(self.nodes), round(share * len(self.nodes))):
            del self.nodes[name]

    def add_nodes(self, count: int) -> None:
        for n in range(count):
            self.nodes[f"new{n}"] = PlannerNode(f"new{n}", f"new-{n}:8086", 2)

    def peak(self) -> float:
        """The most that any node carries, as a multiple of its share. Infinite with orphans."""
        held, mean = self._held()
        return max(
            sum(loads) / (mean * self.nodes[owner].capacity) if owner in self.nodes else math.inf
            for owner, loads in held.items()
        )

    def least_moves(self, peak: float) -> int:
        """A lower bound on the tablets that any plan must move to get within `peak`.

        Orphans all move, and each other node gives up its heaviest until it is within bounds,
        as if there were always room for them elsewhere.
        """
        held, mean = self._held()
        moves = 0
        for owner, loads in held.items():
            if owner not in self.nodes:
                moves += len(loads)
                continue
            excess = sum(loads) - peak * mean * self.nodes[owner].capacity
            loads.sort()
            while excess > 0:
                excess -= loads.pop()
                moves += 1
        return moves

    def settle(self, most_rounds: int = 200) -> Settling:
        result = Settling()
        moving: list[MoveDecision] = []
        last_move = self.now - REST
        while result.rounds < most_rounds:
            nodes = [
                replace(
                    node,
                    offloading=self.now
                    < self._offloaded_at.get(name, -math.inf) + OFFLOADING_SECONDS,
                )
                for name, node in self.nodes.items()
            ]
            began = time.process_time()
            decisions = plan(nodes, self.tablets, {}, self.now, PlacementPolicy())
            result.slowest = max(result.slowest, time.process_time() - began)
            if not decisions and not moving and self.now >= last_move + REST:
                break
            result.rounds += 1
            self.now += 1
            for move in moving:
                self._arrive(move)
                last_move = self.now
            moving = [decision for decision in decisions if isinstance(decision, MoveDecision)]
            for decision in decisions:
                self._begin(decision, result)
        return result

    def measure_again(self) -> None:
        for tablet in self.tablets:
            self._measure(tablet)

    def _begin(self, decision: Decision, result: Settling) -> None:
        result.decisions[type(decision).__name__] += 1
        tablet = decision.tablet
        self._offloaded_at[tablet.owner] = self.now
        if isinstance(decision, SplitDecision):
            self._split(tablet, decision.keys[0])
            return
        assert isinstance(decision, AssignDecision | MoveDecision), (
            "no tablet here is small enough to merge"
        )
        if isinstance(decision, AssignDecision):
            self._arrive(decision)
        else:
            tablet.bound_for = decision.to.id

    def _arrive(self, decision: AssignDecision | MoveDecision) -> None:
        tablet = decision.tablet
        if tablet.owner in self.nodes:
            tablet.warm = self.nodes[tablet.owner].address
        tablet.owner, tablet.bound_for = decision.to.id, ""
        tablet.rests_until = self.now + REST
        self._measure(tablet)

    def _split(self, tablet: PlannerTablet, key: bytes) -> None:
        load, share = self._loads[id(tablet)], self._chance.uniform(0.45, 0.55)
        tablet.size //= 2
        self._add(
            PlannerTablet(tablet.table, key, tablet.end, tablet.owner, tablet.size), load * share
        )
        tablet.end = key
        self._loads[id(tablet)] = load * (1 - share)
        self._measure(tablet)

    def _add(self, tablet: PlannerTablet, load: float) -> None:
        self.tablets.append(tablet)
        self._loads[id(tablet)] = load
        tablet.busy_at = math.inf
        self._measure(tablet)

    def _measure(self, tablet: PlannerTablet) -> None:
        load = self._loads[id(tablet)]
        tablet.evidence = load * EVIDENCE_PER_CORE
        tablet.load = load * max(0.01, self._chance.gauss(1, tablet.evidence**-0.5))
        if load > 0.01:
            tablet.cuts = (_key((int.from_bytes(tablet.start) + int.from_bytes(tablet.end)) // 2),)

    def _held(self) -> tuple[dict[str, list[float]], float]:
        """The true loads by owner, and the mean load of a unit of capacity."""
        held: dict[str, list[float]] = defaultdict(list)
        for tablet in self.tablets:
            held[tablet.owner].append(self._loads[id(tablet)])
        return held, sum(self._loads.values()) / sum(n.capacity for n in self.nodes.values())


def _key(number: int) -> bytes:
    return number.to_bytes(8)
