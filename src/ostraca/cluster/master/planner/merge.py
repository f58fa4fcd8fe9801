"""Merges neighbours that are small and have long been cold."""

from ostraca.cluster.master.planner.ledger import Ledger
from ostraca.cluster.master.planner.pools import Pool
from ostraca.cluster.master.planner.state import Merge, Tablet

_REASON = "it and its neighbour are small and cold"


def merge(ledger: Ledger, pool: Pool) -> None:
    """Neighbours on two nodes are first brought together, and merged in a later round."""
    cold_since = ledger.now - ledger.policy.cold_after
    # A quarter of the size at which a node splits, so that a merge is not soon undone.
    limit = min(account.node.tablet_size for account in pool.accounts) // 4
    cold = {
        (tablet.table, tablet.start): tablet
        for account in pool.accounts
        for tablet in account.tablets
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
        if keys[0] in cold and keys[1] in cold and _join(ledger, left, right):
            del cold[keys[0]], cold[keys[1]]


def _join(ledger: Ledger, left: Tablet, right: Tablet) -> bool:
    moving, staying = (left, right) if left.size < right.size else (right, left)
    source, home = ledger.accounts[moving.owner], ledger.accounts[staying.owner]
    if not (ledger.may_move(source) and ledger.may_move(home)):
        return False
    if source is home:
        home.take(moving)
        home.count -= 1
        ledger.count_move(home)
        ledger.decisions.append(Merge(left, right, _REASON))
    elif moving.rests_until <= ledger.now:
        ledger.move(moving, home, f"{_REASON}, and will be merged")
    else:
        return False
    home.take(staying)
    return True
