"""What each node will carry once the decisions of this round so far are carried out."""

import heapq
from collections.abc import Callable, Iterable

from ostraca.cluster.master.planner.state import (
    AssignDecision,
    Decision,
    MoveDecision,
    PlacementPolicy,
    PlannerNode,
    PlannerTablet,
)


class NodeModel:
    __slots__ = ("capacity", "count", "evidence", "load", "moves", "state", "tablets", "waiting")

    def __init__(self, state: PlannerNode) -> None:
        self.state = state
        self.capacity = state.capacity
        self.load = 0.0
        self.evidence = 0.0
        self.count = 0
        self.moves = 0
        self.waiting = False  # For an earlier decision about one of its busy tablets.
        # Those that it serves now, that belong in its pool, and that no decision is about yet.
        self.tablets: list[PlannerTablet] = []

    def add(self, tablet: PlannerTablet, sign: int = 1) -> None:
        self.load += sign * tablet.load
        self.evidence += sign * tablet.evidence
        self.count += sign

    def exclude(self, tablet: PlannerTablet) -> None:
        """Keep further decisions of this round away from `tablet`."""
        self.tablets = [other for other in self.tablets if other is not tablet]


class ClusterModel:
    def __init__(self, nodes: Iterable[PlannerNode], policy: PlacementPolicy, now: float) -> None:
        self.nodes = {node.id: NodeModel(node) for node in nodes}
        self.policy = policy
        self.now = now
        self.moves = 0
        self.decisions: list[Decision] = []

    def may_move(self, node: NodeModel) -> bool:
        return node.moves < self.policy.moves_per_node and self.moves < self.policy.moves

    def count_move(self, *ends: NodeModel) -> None:
        self.moves += 1
        for node in ends:
            node.moves += 1

    def assign(self, tablet: PlannerTablet, to: NodeModel, reason: str) -> None:
        to.add(tablet)
        self.decisions.append(AssignDecision(tablet, to.state, reason))

    def move_in(self, tablet: PlannerTablet, to: NodeModel, reason: str) -> None:
        """Move a tablet that is not counted against its owner, because it does not belong there."""
        to.add(tablet)
        self.count_move(self.nodes[tablet.owner], to)
        self.decisions.append(MoveDecision(tablet, to.state, reason))

    def move(self, tablet: PlannerTablet, to: NodeModel, reason: str) -> None:
        source = self.nodes[tablet.owner]
        source.add(tablet, -1)
        source.exclude(tablet)
        self.move_in(tablet, to, reason)


class Receivers:
    """Finds the node with the most room, among many, while their room shrinks."""

    def __init__(self, nodes: Iterable[NodeModel], room: Callable[[NodeModel], float]) -> None:
        self.room = room
        self._heap = [(-room(node), rank, node) for rank, node in enumerate(nodes)]
        heapq.heapify(self._heap)

    def best(self, willing: Callable[[NodeModel], bool] | None = None) -> NodeModel | None:
        """A node that is not `willing` once is never offered again."""
        while self._heap:
            known, rank, node = self._heap[0]
            if willing is not None and not willing(node):
                heapq.heappop(self._heap)
            elif (room := self.room(node)) != -known:
                heapq.heapreplace(self._heap, (-room, rank, node))
            else:
                return node
        return None
