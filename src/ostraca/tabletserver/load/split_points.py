"""Where to split a tablet so that its load can be shared."""

from bisect import bisect_left
from itertools import accumulate
from operator import attrgetter

from ostraca.model.key_orders import KeyOrder
from ostraca.model.ranges import KeyRange, contains, single_key
from ostraca.tabletserver.load.sample import Spot

_FEWEST_REQUESTS = 10  # One costly request does not make a row hot.
_QUANTILES = 60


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
    return tuple(key for key in cuts if _can_cut(key, bounds, order)), row


def find_quantiles(spots: list[Spot], bounds: KeyRange, order: KeyOrder) -> tuple[bytes, ...]:
    """For each sixtieth of the load, the nearest key to cut at. None if some have no such key."""
    totals = list(accumulate(spot.cost for spot in spots))
    middles = [total - spot.cost / 2 for total, spot in zip(totals, spots, strict=True)]
    places = [bisect_left(middles, totals[-1] * n / _QUANTILES) for n in range(1, _QUANTILES)]
    keys = tuple(spots[min(max(at, 1), len(spots) - 1)].key for at in places)
    return keys if all(_can_cut(key, bounds, order) for key in keys) else ()


def _can_cut(key: bytes, bounds: KeyRange, order: KeyOrder) -> bool:
    return bounds[0] < key and contains(bounds, key) and order.is_stored(key)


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
