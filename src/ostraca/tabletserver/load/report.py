"""Sums up a node's meters: the rates of every busy tablet, and the detail of the busiest."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ostraca.backend.placement import Band, HotRow, TabletLoad
from ostraca.model.key_orders import KeyOrder
from ostraca.model.limits import MIB
from ostraca.model.ranges import KeyRange, contains, single_key
from ostraca.tabletserver.load.bands import joined
from ostraca.tabletserver.load.meter import LoadMeter, LoadTally
from ostraca.tabletserver.load.sample import total_cost
from ostraca.tabletserver.load.split_points import find_cuts, find_quantiles

_HOT_ROWS = 20  # For a tablet with all of its table's load on this node, and fewer for others.
_PARTS = 256  # Into which a node tells its load apart, whatever the number of its tablets.
_BANDS = 48  # For each table's reads on each node, and as many for its writes.
_DETAILED = 32


class Metered(NamedTuple):
    table: int
    order: KeyOrder
    bounds: KeyRange
    meter: LoadMeter


class LoadReport(Struct, frozen=True):
    tablets: list[TabletLoad]  # Idle tablets are left out.
    load: float
    latest_load: float  # In the last interval alone.
    tablet_size: int = 256 * MIB  # Above this the node splits a tablet by itself.
    unflushed: int = 0  # Bytes in memtables, which the catalog's sizes leave out.


def roll_and_report(tablets: Iterable[Metered], seconds: float) -> LoadReport:
    """End an interval of `seconds` on each meter."""
    busy: list[Metered] = []
    tables: dict[int, float] = defaultdict(float)
    for tablet in tablets:
        tablet.meter.roll(seconds)
        if tablet.meter.load > 0:
            busy.append(tablet)
            tables[tablet.table] += tablet.meter.load
    total = sum(tables.values())
    # Its share of its table counts too, so that a quiet table beside a busy one gets detail.
    busy.sort(key=lambda t: t.meter.load / total + t.meter.load / tables[t.table] / 8, reverse=True)
    loads = []
    for rank, tablet in enumerate(busy):
        meter = tablet.meter
        share = meter.load / tables[tablet.table]
        loads.append(_in_detail(tablet, share) if rank < _DETAILED else _rates(tablet))
        meter.resolve(round(_PARTS * meter.load / total))
    return LoadReport(loads, total, sum(tablet.meter.latest_load for tablet in busy))


def _rates(tablet: Metered) -> TabletLoad:
    meter, reads, writes = tablet.meter, tablet.meter.reads, tablet.meter.writes
    rates = reads.requests, writes.requests, reads.traffic + writes.traffic, reads.cpu + writes.cpu
    fading = meter.latest_load < meter.load / 8
    return TabletLoad(tablet.table, *tablet.bounds, *rates, meter.load, meter.window, fading)


def _in_detail(tablet: Metered, share: float) -> TabletLoad:
    """`share` is the tablet's, of its table's load on this node."""
    _, order, bounds, meter = tablet
    spots = [spot for spot in meter.spots() if contains(bounds, spot.key)]
    if not spots:
        return _rates(tablet)
    scale = meter.load / total_cost(spots)
    hot = tuple(
        HotRow(spot.key, spot.own_requests * scale * 1e9, spot.own_cost * scale)
        for spot in heapq.nlargest(round(_HOT_ROWS * share**0.5), spots, key=attrgetter("own_cost"))
        if order.is_stored(spot.key)
    )
    cuts, hot_row = find_cuts(spots, bounds, order)
    dominant = bool(cuts) and hot_row is None and share > 0.5
    quantiles = find_quantiles(spots, bounds, order) if dominant else ()
    most = max(round(_BANDS * share), 2)
    bands = joined(_bands(meter.reads, False), most) + joined(_bands(meter.writes, True), most)
    detail = replace(_rates(tablet), hot=hot, cuts=cuts, hot_row=hot_row, quantiles=quantiles)
    return replace(detail, bands=tuple(bands))


def _bands(tally: LoadTally, written: bool) -> list[Band]:
    """One for each sampled key."""
    spots = tally.sample.spots()
    requests, cost = sum(spot.requests for spot in spots), total_cost(spots)
    bands = []
    for spot in spots:
        rate = tally.requests * spot.requests / requests
        rates = (0.0, rate) if written else (rate, 0.0)
        bands.append(Band(*single_key(spot.key), *rates, tally.load * spot.cost / cost))
    return bands
