"""Sums up a node's meters: the rates of every busy tablet, and the detail of the busiest."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from ostraca.backend.placement import HotRow, TabletLoad
from ostraca.model.key_orders import KeyOrder
from ostraca.model.limits import MIB
from ostraca.model.ranges import KeyRange, contains, single_key
from ostraca.tabletserver.load.meter import LoadMeter, Spot
from ostraca.tabletserver.load.split_points import find_cuts

_HOT_ROWS = 20  # For a tablet with all of its table's load on this node, and fewer for others.
_PARTS = 256  # Into which a node tells its load apart, whatever the number of its tablets.
_SHAPE_PARTS = 32  # For each table on each node.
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
        meter.resolve(round(_PARTS * meter.load / total))
        spots = meter.spots() if rank < _DETAILED else []
        loads.append(_tablet_load(tablet, spots, meter.load / tables[tablet.table]))
    return LoadReport(loads, total, sum(tablet.meter.latest_load for tablet in busy))


def _tablet_load(tablet: Metered, spots: list[Spot], share: float) -> TabletLoad:
    table, order, bounds, meter = tablet
    start, end = bounds
    fading = meter.latest_load < meter.load / 8
    rates = meter.reads, meter.writes, meter.traffic, meter.cpu, meter.load, meter.window, fading
    spots = [spot for spot in spots if contains(bounds, spot.key)]
    cost = sum(spot.cost for spot in spots)
    if cost == 0:
        return TabletLoad(table, start, end, *rates)
    scale = meter.load / cost
    hot = tuple(
        HotRow(spot.key, spot.own_requests * scale * 1e9, spot.own_cost * scale)
        for spot in heapq.nlargest(round(_HOT_ROWS * share**0.5), spots, key=attrgetter("own_cost"))
        if order.is_stored(spot.key)
    )
    shape = _shape(spots, cost, round(_SHAPE_PARTS * share))
    return TabletLoad(table, start, end, *rates, hot, shape, *find_cuts(spots, bounds, order))


def _shape(spots: list[Spot], cost: float, parts: int) -> tuple[tuple[bytes, float], ...]:
    """About `parts` steps of equal load. A last step of none marks where the load ends."""
    steps: list[tuple[bytes, float]] = []
    for spot in spots:
        share = spot.cost / cost
        if steps and (steps[-1][1] + share) * parts <= 1:
            steps[-1] = (steps[-1][0], steps[-1][1] + share)
        else:
            steps.append((spot.key, share))
    return (*steps, (single_key(spots[-1].key)[1], 0.0))
