"""Pools: sets of nodes, each balanced by itself. Every tablet belongs in exactly one."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from ostraca.cluster.master.planner.cluster_model import ClusterModel, NodeModel
from ostraca.cluster.master.planner.state import PlannerNode, PlannerTablet


class Pool:
    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[NodeModel] = []
        self.by_address: dict[str, NodeModel] = {}
        # These belong here, and are counted against no node.
        self.orphans: list[PlannerTablet] = []
        self.misplaced: list[PlannerTablet] = []  # On a node that is draining, or in another pool.
        # Fair shares of one unit of capacity.
        self.load = 0.0
        self.count = 0.0
        self.busy = False

    def load_room(self, node: NodeModel) -> float:
        return self.load * node.capacity - node.load

    def count_room(self, node: NodeModel) -> float:
        return self.count * node.capacity - node.count

    def work_out_shares(self, least_load: float) -> None:
        arriving = self.orphans + self.misplaced
        capacity = sum(node.capacity for node in self.nodes)
        arriving_load = sum(tablet.load for tablet in arriving)
        load = sum(node.load for node in self.nodes) + arriving_load
        self.count = (sum(node.count for node in self.nodes) + len(arriving)) / capacity
        self.busy = arriving_load > least_load or any(
            node.state.sustained and node.load > least_load for node in self.nodes
        )
        # A row cannot be shared. One that outweighs its node's share gets that node to itself,
        # and the other nodes share what is left.
        for node in sorted(self.nodes, key=attrgetter("load"), reverse=True)[:-1]:
            share = load / capacity * node.capacity
            if node.load > share:
                rows = [
                    tablet.load
                    for tablet in node.tablets
                    if tablet.load > share and tablet.hot_row is not None and not tablet.cuts
                ]
                if rows:
                    load -= max(rows)
                    capacity -= node.capacity
        self.load = max(load, least_load * len(self.nodes)) / capacity


def describe_pool(name: str) -> str:
    return f"pool {name!r}" if name else "the unnamed pool"


def fallback_pool(nodes: Iterable[PlannerNode]) -> str:
    """Serves the tables whose pool has no node: the unnamed pool, or else the largest."""
    capacities: dict[str, float] = {}
    for node in nodes:
        if not node.draining:
            capacities[node.pool] = capacities.get(node.pool, 0) + node.capacity
    return min(capacities, key=lambda name: (name != "", -capacities[name], name), default="")


def sort_into_pools(
    model: ClusterModel, tablets: Iterable[PlannerTablet], wanted: Mapping[int, str]
) -> list[Pool]:
    """Enter every tablet in the model. `wanted` names the pools of tables that have one."""
    nodes = model.nodes
    pools: dict[str, Pool] = {}
    pool_of: dict[NodeModel | None, Pool] = {}
    for member in nodes.values():
        if not member.state.draining:
            pool = pool_of[member] = pools.setdefault(member.state.pool, Pool(member.state.pool))
            pool.nodes.append(member)
            pool.by_address[member.state.address] = member
    if not pools:
        return []
    fallback = pools[fallback_pool(node.state for node in nodes.values())]
    homes = {table: pools.get(name, fallback) for table, name in wanted.items()}

    for tablet in tablets:
        home = homes.get(tablet.table, fallback)
        node = nodes.get(tablet.owner)
        if node is None:
            home.orphans.append(tablet)
        elif tablet.bound_for:
            target = nodes.get(tablet.bound_for, node)
            target.add(tablet)
            target.waiting |= tablet.load > 0
            model.count_move(*{node, target})
        elif pool_of.get(node) is home:
            node.tablets.append(tablet)
        else:
            home.misplaced.append(tablet)

    for node in nodes.values():
        node.count += len(node.tablets)
        node.load += sum([tablet.load for tablet in node.tablets])
        node.evidence += sum([tablet.evidence for tablet in node.tablets])
    for pool in pools.values():
        pool.work_out_shares(model.policy.least_load)
    return list(pools.values())
