"""The planner: a pure function from the state of a cluster to what should change in it."""

from collections.abc import Iterable, Mapping

from ostraca.cluster.master.planner.assign import Housing
from ostraca.cluster.master.planner.balance_by_count import spread
from ostraca.cluster.master.planner.balance_by_load import Shedding
from ostraca.cluster.master.planner.ledger import Ledger
from ostraca.cluster.master.planner.merge import merge
from ostraca.cluster.master.planner.pools import sort_into_pools
from ostraca.cluster.master.planner.state import Decision, Node, Policy, Tablet


def plan(
    nodes: Iterable[Node],
    tablets: Iterable[Tablet],
    pools: Mapping[int, str],
    now: float,
    policy: Policy,
    balancing: bool = True,
) -> list[Decision]:
    """One round of decisions, at most one for each tablet. They may be carried out in any order.

    `pools` names the pool of each table that has one. With `balancing` off, only tablets that
    would otherwise go unserved are placed.
    """
    ledger = Ledger(nodes, policy, now)
    for pool in sort_into_pools(ledger, tablets, pools):
        housing = Housing(ledger, pool)
        housing.assign_orphans()
        housing.empty_draining_nodes()
        if balancing:
            housing.gather_strays()
            if pool.busy:
                Shedding(ledger, pool).run()
            merge(ledger, pool)
            spread(ledger, pool)
    return ledger.decisions
