"""Finds a node for each tablet that has none, or that is on the wrong one."""

from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter

from ostraca.cluster.master.planner.cluster_model import ClusterModel, NodeModel, Receivers
from ostraca.cluster.master.planner.pools import Pool, describe_pool
from ostraca.cluster.master.planner.state import PlannerTablet


class Assigner:
    def __init__(self, model: ClusterModel, pool: Pool) -> None:
        self._model = model
        self._pool = pool
        self._by_load = Receivers(pool.nodes, pool.load_room)
        self._by_count = Receivers(pool.nodes, pool.count_room)

    def assign_orphans(self) -> None:
        new: dict[int, list[PlannerTablet]] = defaultdict(list)
        for tablet in _heaviest_first(self._pool.orphans):
            if not (tablet.owner or tablet.warm or tablet.load):
                new[tablet.table].append(tablet)
            elif choice := self._choose(tablet):
                self._model.assign(tablet, choice[0], f"it lost its node; {choice[1]}")
        for tablets in new.values():
            self._assign_new(tablets)

    def empty_draining_nodes(self) -> None:
        """These moves are not rationed: the node is waiting to stop."""
        for tablet in _heaviest_first(self._pool.misplaced):
            if self._model.nodes[tablet.owner].state.draining and (choice := self._choose(tablet)):
                self._model.move_in(tablet, choice[0], f"its node is stopping; {choice[1]}")

    def move_misplaced(self) -> None:
        home = describe_pool(self._pool.name)
        for tablet in _heaviest_first(self._pool.misplaced):
            source = self._model.nodes[tablet.owner]
            if (
                not source.state.draining
                and self._model.may_move(source)
                and (choice := self._choose(tablet, self._model.may_move))
            ):
                self._model.move_in(tablet, choice[0], f"its table belongs in {home}; {choice[1]}")

    def _choose(
        self, tablet: PlannerTablet, willing: Callable[[NodeModel], bool] | None = None
    ) -> tuple[NodeModel, str] | None:
        pool = self._pool
        loaded = pool.busy and tablet.load > 0
        warm = pool.by_address.get(tablet.warm)
        if warm is not None and (willing is None or willing(warm)):
            limit = self._model.policy.relieved * pool.load * warm.capacity
            if warm.load + tablet.load <= limit if loaded else pool.count_room(warm) > 0:
                return warm, "this one served it before"
        best = (self._by_load if loaded else self._by_count).best(willing)
        if best is None:
            return None
        return best, "this one has the least load" if loaded else "this one has the fewest tablets"

    def _assign_new(self, tablets: list[PlannerTablet]) -> None:
        """A new table's load is unknown, so each node gets one tablet before any gets two."""
        dealt: set[NodeModel] = set()
        fresh = Receivers(self._pool.nodes, self._pool.count_room) if len(tablets) > 1 else None
        for tablet in tablets:
            best = fresh and fresh.best(lambda node: node not in dealt)
            if node := best or self._by_count.best():
                dealt.add(node)
                self._model.assign(tablet, node, "it is new; spread by count")


def _heaviest_first(tablets: list[PlannerTablet]) -> list[PlannerTablet]:
    return sorted(tablets, key=attrgetter("load"), reverse=True)
