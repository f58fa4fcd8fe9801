"""The planner: a pure function from the state of a cluster to what should change in it."""

from collections.abc import Iterable, Mapping

from ostraca.cluster.master.planner.assign import Assigner
from ostraca.cluster.master.planner.balance_by_count import balance_by_count
from ostraca.cluster.master.planner.balance_by_load import LoadRebalancer
from ostraca.cluster.master.planner.cluster_model import ClusterModel
from ostraca.cluster.master.planner.merge import merge
from ostraca.cluster.master.planner.pools import sort_into_pools
from ostraca.cluster.master.planner.state import (
    Decision,
    PlacementPolicy,
    PlannerNode,
    PlannerTablet,
)


def plan(
    nodes: Iterable[PlannerNode],
    tablets: Iterable[PlannerTablet],
    pools: Mapping[int, str],
    now: float,
    policy: PlacementPolicy,
    balancing: bool = True,
) -> list[Decision]:
    """One round of decisions, at most one for each tablet. They may be carried out in any order.

    `pools` names the pool of each table that has one. With `balancing` off, only tablets that
    would otherwise go unserved are placed.
    """
    model = ClusterModel(nodes, policy, now)
    for pool in sort_into_pools(model, tablets, pools):
        assigner = Assigner(model, pool)
        assigner.assign_orphans()
        assigner.empty_draining_nodes()
        if balancing:
            assigner.move_misplaced()
            if pool.busy:
                LoadRebalancer(model, pool).run()
            merge(model, pool)
            balance_by_count(model, pool)
    return model.decisions
