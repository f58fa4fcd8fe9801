"""Merges neighbours that are small and have long been cold."""

from ostraca.cluster.master.planner.cluster_model import ClusterModel
from ostraca.cluster.master.planner.pools import Pool
from ostraca.cluster.master.planner.state import MergeDecision, PlannerTablet

_REASON = "it and its neighbour are small and cold"


def merge(model: ClusterModel, pool: Pool) -> None:
    """Neighbours on two nodes are first brought together, and merged in a later round."""
    cold_since = model.now - model.policy.cold_after
    # A quarter of the size at which a node splits, so that a merge is not soon undone.
    limit = min(node.state.tablet_size for node in pool.nodes) // 4
    cold = {
        (tablet.table, tablet.start): tablet
        for node in pool.nodes
        for tablet in node.tablets
        if tablet.size <= limit and tablet.busy_at <= cold_since and tablet.seen_at <= cold_since
    }
    pairs = [
        (left, right)
        for left in cold.values()
        if left.end
        and (right := cold.get((left.table, left.end))) is not None
        and not right.fixed_start
        and left.size + right.size <= limit
    ]
    pairs.sort(key=lambda pair: pair[0].owner != pair[1].owner)
    for left, right in pairs:
        keys = (left.table, left.start), (right.table, right.start)
        if keys[0] in cold and keys[1] in cold and _join(model, left, right):
            del cold[keys[0]], cold[keys[1]]


def _join(model: ClusterModel, left: PlannerTablet, right: PlannerTablet) -> bool:
    moving, staying = (left, right) if left.size < right.size else (right, left)
    source, home = model.nodes[moving.owner], model.nodes[staying.owner]
    if not (model.may_move(source) and model.may_move(home)):
        return False
    if source is home:
        home.exclude(moving)
        home.count -= 1
        model.count_move(home)
        model.decisions.append(MergeDecision(left, right, _REASON))
    elif moving.rests_until <= model.now:
        model.move(moving, home, f"{_REASON}, and will be merged")
    else:
        return False
    home.exclude(staying)
    return True
