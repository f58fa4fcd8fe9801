"""Spreads idle tablets by count, so that load is likely to be even when it comes."""

from collections import Counter

from ostraca.cluster.master.planner.ledger import Account, Ledger, Receivers
from ostraca.cluster.master.planner.pools import Pool
from ostraca.cluster.master.planner.state import Tablet


def spread(ledger: Ledger, pool: Pool) -> None:
    receivers = Receivers(pool.accounts, pool.count_room)
    for account in sorted(pool.accounts, key=pool.count_room):
        while pool.count_room(account) < 0 and ledger.may_move(account):
            receiver = receivers.best(ledger.may_move)
            if receiver is None or not _uneven(account, receiver, ledger.policy.uneven):
                break
            idle = _spare(ledger, pool, account, receiver)
            if not idle:
                break
            ledger.move(
                _pick(idle, account, receiver),
                receiver,
                f"{account.node.address} has {account.count} tablets, "
                f"and {receiver.node.address} has {receiver.count}",
            )


def _spare(ledger: Ledger, pool: Pool, source: Account, receiver: Account) -> list[Tablet]:
    """The tablets whose moving would undo nothing that was done for the load."""
    policy, now = ledger.policy, ledger.now
    rested = [tablet for tablet in source.tablets if tablet.rests_until <= now]
    if (
        receiver.node.joined_at > now - policy.new_for
        and receiver.count < policy.starved * pool.count * receiver.capacity
    ):
        room = max(pool.load_room(receiver), 0)
        return [tablet for tablet in rested if not pool.busy or tablet.load <= room]
    idle_since = now - (policy.cold_after if pool.busy else policy.idle_after)
    return [t for t in rested if t.busy_at <= idle_since and not (pool.busy and t.load)]


def _uneven(source: Account, receiver: Account, ratio: float) -> bool:
    """Whether the two differ enough, and a move would not turn the difference around."""
    weight = receiver.capacity / source.capacity
    return (
        source.count * weight > ratio * receiver.count
        and (source.count - 1) * weight >= receiver.count + 1
    )


def _pick(idle: list[Tablet], source: Account, receiver: Account) -> Tablet:
    """Even out each table too; then prefer a warm cache, and then a small tablet."""
    surplus = Counter(tablet.table for tablet in source.tablets)
    surplus.subtract(tablet.table for tablet in receiver.tablets)
    return max(idle, key=lambda t: (surplus[t.table], t.warm == receiver.node.address, -t.size))
