"""Spreads idle tablets by count, so that load is likely to be even when it comes."""

from collections import Counter

from ostraca.cluster.master.planner.cluster_model import ClusterModel, NodeModel, Receivers
from ostraca.cluster.master.planner.pools import Pool
from ostraca.cluster.master.planner.state import PlannerTablet


def balance_by_count(model: ClusterModel, pool: Pool) -> None:
    receivers = Receivers(pool.nodes, pool.count_room)
    for node in sorted(pool.nodes, key=pool.count_room):
        while pool.count_room(node) < 0 and model.may_move(node):
            receiver = receivers.best(model.may_move)
            if receiver is None or not _uneven(node, receiver, model.policy.uneven):
                break
            idle = _spare(model, pool, node, receiver)
            if not idle:
                break
            model.move(
                _pick(idle, node, receiver),
                receiver,
                f"{node.state.address} has {node.count} tablets, "
                f"and {receiver.state.address} has {receiver.count}",
            )


def _spare(
    model: ClusterModel, pool: Pool, source: NodeModel, receiver: NodeModel
) -> list[PlannerTablet]:
    """The tablets whose moving would undo nothing that was done for the load."""
    policy, now = model.policy, model.now
    rested = [tablet for tablet in source.tablets if tablet.rests_until <= now]
    if (
        receiver.state.joined_at > now - policy.new_for
        and receiver.count < policy.underloaded * pool.count * receiver.capacity
    ):
        room = max(pool.load_room(receiver), 0)
        return [tablet for tablet in rested if not pool.busy or tablet.load <= room]
    idle_since = now - (policy.cold_after if pool.busy else policy.idle_after)
    return [t for t in rested if t.busy_at <= idle_since and not (pool.busy and t.load)]


def _uneven(source: NodeModel, receiver: NodeModel, ratio: float) -> bool:
    """Whether the two differ enough, and a move would not turn the difference around."""
    weight = receiver.capacity / source.capacity
    return (
        source.count * weight > ratio * receiver.count
        and (source.count - 1) * weight >= receiver.count + 1
    )


def _pick(idle: list[PlannerTablet], source: NodeModel, receiver: NodeModel) -> PlannerTablet:
    """Even out each table too; then prefer a warm cache, and then a small tablet."""
    surplus = Counter(tablet.table for tablet in source.tablets)
    surplus.subtract(tablet.table for tablet in receiver.tablets)
    return max(idle, key=lambda t: (surplus[t.table], t.warm == receiver.state.address, -t.size))
