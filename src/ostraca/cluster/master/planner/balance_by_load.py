"""Moves and splits tablets until nodes carry load in proportion to their capacity.

Under steady load this comes to rest. Each move leaves its receiver below where its source was,
and tablets are split only while they are too heavy for every other node.
"""

from fractions import Fraction
from math import sqrt
from operator import attrgetter

from ostraca.cluster.master.planner.cluster_model import ClusterModel, NodeModel, Receivers
from ostraca.cluster.master.planner.pools import Pool
from ostraca.cluster.master.planner.state import PlannerTablet, SplitDecision
from ostraca.model.limits import MIB

_SIGMAS = 3  # An excess that chance explains is no excess.
_NEGLIGIBLE = 0.02  # Of a node's share. Lighter tablets move only if together they are enough.
_MOST_UNCERTAINTY = 0.6  # Of a share. It is reached once two thirds of the load have just moved.
_GAIN = 0.9  # A move that overloads its receiver must bring the peak down to this.

_load = attrgetter("load")


class LoadRebalancer:
    def __init__(self, model: ClusterModel, pool: Pool) -> None:
        self._model = model
        self._policy = model.policy
        self._pool = pool
        self._evidence = sum(node.evidence for node in pool.nodes) / len(pool.nodes)
        self._widest = max(map(self._room, pool.nodes))

    def run(self) -> None:
        pool = self._pool
        donors = [a for a in pool.nodes if a.state.sustained and pool.load_room(a) < 0]
        donors.sort(key=self._level, reverse=True)
        overloaded = [node for node in donors if self._overloaded(node)]
        receivers = Receivers(pool.nodes, self._room)
        for node in overloaded:
            self._relieve(node, receivers)
        self._widest = max(map(self._room, pool.nodes))
        # What lies between `relieved` and `overloaded` is worth a move, but not a split. Nor is
        # an excess that may vanish once the tablets that have moved are measured again.
        worth_a_split = self._policy.overloaded + (self._uncertainty() if overloaded else 0)
        for node in overloaded:
            over = self._overloaded(node) and self._level(node) > worth_a_split
            if over and not node.waiting:
                self._split_heavy(node, receivers)
        underloaded = Receivers(filter(self._underloaded, pool.nodes), pool.load_room)
        for node in donors:
            self._fill_underloaded(node, underloaded)

    def _uncertainty(self) -> float:
        """The more load has moved, the more of it is estimated, and the more its pace changes."""
        nodes = self._pool.nodes
        estimated = sum(t.load for node in nodes for t in node.tablets if t.estimated)
        moved = estimated / sum(node.load for node in nodes)
        return _MOST_UNCERTAINTY * min(1.5 * moved, 1) ** 2

    def _share(self, node: NodeModel) -> float:
        return self._pool.load * node.capacity

    def _level(self, node: NodeModel) -> float:
        return node.load / self._share(node)

    def _room(self, node: NodeModel) -> float:
        return self._policy.relieved * self._share(node) - node.load

    def _noise(self, load: float, evidence: float) -> float:
        return _SIGMAS * load / sqrt(max(evidence, 1))

    def _overloaded(self, node: NodeModel) -> bool:
        need, noise = -self._room(node), self._noise(node.load, node.evidence)
        if node.state.offloading:
            return need > noise / _SIGMAS
        return need > noise and self._level(node) > self._policy.overloaded

    def _underloaded(self, node: NodeModel) -> bool:
        share = self._share(node)
        return node.load + self._noise(share, self._evidence) < self._policy.underloaded * share

    def _movable(self, node: NodeModel) -> list[PlannerTablet]:
        now = self._model.now
        return [t for t in node.tablets if t.load > 0 and t.rests_until <= now]

    def _why(self, node: NodeModel) -> str:
        return f"{node.state.address} carries {self._level(node):.2f} times its share of load"

    def _relieve(self, node: NodeModel, receivers: Receivers) -> None:
        model = self._model
        while (need := -self._room(node)) > 0 and model.may_move(node):
            receiver = receivers.best(model.may_move)
            if receiver is None:
                return
            room = self._room(receiver)
            fitting = [t for t in self._worth_moving(node, self._movable(node)) if t.load <= room]
            if not fitting:
                return
            tablet = self._pick(fitting, need, -self._pool.load_room(node))
            model.move(tablet, self._former_owner(tablet) or receiver, self._why(node))

    def _worth_moving(self, node: NodeModel, tablets: list[PlannerTablet]) -> list[PlannerTablet]:
        """Those that some node has room for, unless one split or one wait would save many moves."""
        need = -self._room(node)
        fitting = [tablet for tablet in tablets if tablet.load <= self._widest]
        heaviest = max([t.load for t in tablets if t.cuts or t.load <= self._widest], default=0)
        least = min(need, heaviest) / 4
        if sum(map(_load, fitting)) < need:
            least = max(least, _NEGLIGIBLE * self._share(node))
        return [tablet for tablet in fitting if tablet.load >= least]

    def _pick(self, tablets: list[PlannerTablet], need: float, excess: float) -> PlannerTablet:
        """Of those that do the job in the fewest moves, the one that leaves least cache behind."""
        enough = [tablet for tablet in tablets if tablet.load >= need]
        if enough:
            ceiling = max(excess, min(map(_load, enough)))
            shortlist = [tablet for tablet in enough if tablet.load <= ceiling]
        else:
            floor = 0.8 * max(map(_load, tablets))
            shortlist = [tablet for tablet in tablets if tablet.load >= floor]
        return max(
            shortlist,
            key=lambda t: (self._former_owner(t) is not None, t.load / (t.size + 64 * MIB)),
        )

    def _former_owner(self, tablet: PlannerTablet) -> NodeModel | None:
        warm = self._pool.by_address.get(tablet.warm)
        if warm is None or not self._model.may_move(warm) or self._room(warm) < tablet.load:
            return None
        return warm if warm.state.id != tablet.owner else None

    def _split_heavy(self, node: NodeModel, receivers: Receivers) -> None:
        """Deal with the tablets that no other node has room for."""
        need = -self._room(node) - sum(map(_load, self._worth_moving(node, node.tablets)))
        too_heavy = [tablet for tablet in node.tablets if tablet.load > self._widest]
        for tablet in sorted(too_heavy, key=_load, reverse=True):
            if need > 0 and tablet.cuts:
                cuts, how = self._cuts(tablet, node)
                node.exclude(tablet)
                self._model.decisions.append(
                    SplitDecision(tablet, cuts, f"{self._why(node)}; {how}")
                )
                need -= tablet.load
        if need > 0:
            self._move_whole(node, receivers)

    def _cuts(self, tablet: PlannerTablet, node: NodeModel) -> tuple[tuple[bytes, ...], str]:
        """Halving never gives three equal parts, so an odd number of shares is cut off centre."""
        if tablet.hot_row is not None:
            return tablet.cuts, "isolate a hot row"
        cuts, part = tablet.cuts, Fraction(1, 2)
        if tablet.quantiles:
            shares = max(round(tablet.load / self._share(node)), 2)
            part = Fraction(shares // 2, shares)
            cuts = (tablet.quantiles[round((len(tablet.quantiles) + 1) * part) - 1],)
        return cuts, "cut where its load halves" if 2 * part == 1 else f"cut at {part} of its load"

    def _move_whole(self, node: NodeModel, receivers: Receivers) -> None:
        """A tablet that cannot be split may overload its receiver, which then offloads others."""
        model = self._model
        receiver = receivers.best(model.may_move)
        heavy = [tablet for tablet in self._movable(node) if tablet.load > self._widest]
        if receiver is None or not heavy or not model.may_move(node):
            return
        tablet = min(heavy, key=_load)
        if (receiver.load + tablet.load) / self._share(receiver) < _GAIN * self._level(node):
            model.move(tablet, receiver, f"{self._why(node)}; the tablet cannot be split")

    def _fill_underloaded(self, node: NodeModel, underloaded: Receivers) -> None:
        """In a large pool a new node can stay empty without any other being overloaded."""
        model, pool = self._model, self._pool
        while pool.load_room(node) < 0 and model.may_move(node):
            receiver = underloaded.best(
                lambda other: model.may_move(other) and self._underloaded(other)
            )
            if receiver is None:
                return
            room = min(pool.load_room(receiver), node.load - _GAIN * self._share(node))
            fitting = [tablet for tablet in self._movable(node) if tablet.load <= room]
            if sum(map(_load, fitting)) < _NEGLIGIBLE * self._share(node):
                return
            level = self._level(receiver)
            reason = f"{receiver.state.address} carries only {level:.2f} of its share of load"
            model.move(self._pick(fitting, room, room), receiver, reason)
