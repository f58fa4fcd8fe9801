"""Where to split a tablet so that its load can be shared."""

from operator import attrgetter

from ostraca.model.key_orders import KeyOrder
from ostraca.model.ranges import KeyRange, contains, single_key
from ostraca.tabletserver.load.meter import Spot

_FEWEST_REQUESTS = 10  # One costly request does not make a row hot.


def find_cuts(
    spots: list[Spot], bounds: KeyRange, order: KeyOrder
) -> tuple[tuple[bytes, ...], bytes | None]:
    """The keys to cut at; and if one row has most of the load, that row, which they isolate.

    Each is the stored form of some row key, so a user can name every tablet's bounds.
    """
    top = max(spots, key=attrgetter("own_cost"))
    cost = sum(spot.cost for spot in spots)
    row = top.key if top.own_cost > cost / 2 and top.own_requests >= _FEWEST_REQUESTS else None
    cuts = _halfway(spots) if row is None else _around(row, spots, cost, order)
    return tuple(
        k for k in cuts if bounds[0] < k and contains(bounds, k) and order.is_stored(k)
    ), row


def _around(row: bytes, spots: list[Spot], cost: float, order: KeyOrder) -> tuple[bytes, ...]:
    """In most key orders no key comes straight after another, so the next busy one stands in."""
    if order.is_stored(single_key(row)[1]):
        return single_key(row)
    after = [spot for spot in spots if spot.key > row]
    return (row, after[0].key) if sum(spot.cost for spot in after) > cost / 20 else (row,)


def _halfway(spots: list[Spot]) -> tuple[bytes, ...]:
    """The key at which the earlier load halves, if the latest load fell on both sides of it.

    Otherwise the load is travelling, as it does when keys are written in order. A split would
    only leave a cold tablet behind it.
    """
    latest = sum(spot.latest for spot in spots)
    earlier = sum(spot.cost for spot in spots) - latest
    best, miss, latest_below_best = b"", earlier / 3, 0.0
    earlier_below = latest_below = 0.0
    for spot in spots:
        if abs(earlier_below - earlier / 2) < miss:
            best, miss, latest_below_best = spot.key, abs(earlier_below - earlier / 2), latest_below
        earlier_below += spot.cost - spot.latest
        latest_below += spot.latest
    return (best,) if best and 0.1 * latest < latest_below_best < 0.9 * latest else ()
