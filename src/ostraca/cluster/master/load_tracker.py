"""Keeps the planner's picture of every tablet, from the catalog and from load reports."""

from collections.abc import Iterable, Iterator

from ostraca.backend.placement import TabletLoad
from ostraca.catalog.records import TabletEntry
from ostraca.cluster.master.catalog_view import CatalogView
from ostraca.cluster.master.planner.state import PlannerTablet
from ostraca.cluster.orders import MergeAction, MoveAction, Order
from ostraca.model.ranges import before_end
from ostraca.tabletserver.load.meter import KEEP
from ostraca.tabletserver.load.report import LoadReport

_TRICKLE = 5.0  # Requests a second.
# A new owner's first reports stand on too little time, and its first few on a cold cache.
_REPORTS_SKIPPED = 3
_REPORTS_COLD = 12
_ORDER_SECONDS = 10.0  # An order that changed nothing is not given again sooner.
# A tablet rests after a move, and twice as long each time that it soon moves again.
_SHORTEST_REST = 5.0
_LONGEST_REST = 160.0
_FADING_REST = 1.5


class TrackedTablet(PlannerTablet, kw_only=True):
    entry: TabletEntry
    rest: float = 0.0
    reports: int = _REPORTS_COLD  # Since it last moved.
    load_per_request: float = 0.0

    def note(self, load: TabletLoad, now: float) -> None:
        requests = load.reads + load.writes
        each = load.load / requests
        if self.reports > _REPORTS_COLD or each < self.load_per_request:
            self.load_per_request = each
        self.load = requests * self.load_per_request
        self.evidence = requests * load.window * (1 + KEEP)
        self.cuts, self.hot_row, self.quantiles = load.cuts, load.hot_row, load.quantiles
        if requests >= _TRICKLE:
            self.busy_at = now
            if load.fading:  # Moving it would move only the memory of load.
                self.rests_until = max(self.rests_until, now + _FADING_REST)


class LoadTracker:
    def __init__(self) -> None:
        self.tablets: dict[str, TrackedTablet] = {}  # By the key of the entry.
        self.addresses: dict[str, str] = {}  # By node id, for as long as it owns a tablet.
        self._ordered: dict[str, tuple[Order, float]] = {}  # Not yet seen to take effect.
        self._recut: set[str] = set()  # Split or merged, and not yet reported with their bounds.
        self._bound: list[TrackedTablet] = []

    def follow(self, view: CatalogView, now: float) -> None:
        self.addresses = {node: at for node, at in self.addresses.items() if node in view.owned}
        self.addresses.update({node: member.address for node, member in view.members.items()})
        known, tables, live = self.tablets, view.tables, 0
        for key, entry in view.tablets.items():
            if entry.table in tables:
                live += 1
                tablet = known.get(key)
                if tablet is None or tablet.entry is not entry:
                    if tablet is not None and tablet.load:
                        self._recut.update(_split_off(view, entry, tablet.end))
                    self.update(key, entry, now)
        if len(known) > live:
            self.tablets = {
                k: t for k, t in known.items() if k in view.tablets and t.table in tables
            }

    def update(self, key: str, entry: TabletEntry, now: float) -> TrackedTablet:
        tablet = self.tablets.get(key)
        if tablet is None:
            tablet = self.tablets[key] = TrackedTablet(
                entry.table, entry.start, entry.end, entry.owner, seen_at=now, entry=entry
            )
        if tablet.end != entry.end:
            tablet.end, tablet.seen_at, tablet.cuts, tablet.hot_row = entry.end, now, (), None
            if tablet.load:
                self._recut.add(key)
            self._ordered.pop(key, None)
        if tablet.owner != entry.owner:
            self._changed_hands(tablet, now)
            self._ordered.pop(key, None)
        tablet.entry, tablet.owner = entry, entry.owner
        tablet.size, tablet.fixed_start = entry.size, entry.fixed_start
        return tablet

    def note_order(self, order: Order, now: float) -> None:
        self._ordered[order.tablet] = (order, now + _ORDER_SECONDS)

    def note_report(self, owned: Iterable[str], report: LoadReport, now: float) -> None:
        """`owned` has the keys of the reporting node's tablets, which it may not know of yet."""
        loads = {(load.table, load.start): load for load in report.tablets}
        for key in owned:
            tablet = self.tablets.get(key)
            if tablet is None:
                continue
            load = loads.get((tablet.table, tablet.start))
            if load is not None and load.end != tablet.end:
                continue
            if load is None and key in self._recut and _is_within_another(tablet, report):
                continue
            self._recut.discard(key)
            tablet.reports += 1
            tablet.estimated = tablet.reports <= _REPORTS_COLD
            if tablet.reports <= _REPORTS_SKIPPED:
                continue
            if load is not None:
                tablet.note(load, now)
            elif not tablet.bound_for:  # One that is being handed over is missing, not idle.
                tablet.load, tablet.evidence, tablet.cuts, tablet.hot_row = 0.0, 0.0, (), None

    def mark_unsettled(self, view: CatalogView, now: float) -> None:
        """Set `bound_for` on the tablets that the planner must leave alone."""
        for tablet in self._bound:
            tablet.bound_for = ""
        self._ordered = {key: given for key, given in self._ordered.items() if now < given[1]}
        self._recut = {key for key in self._recut if key in self.tablets}
        self._bound = [self.tablets[key] for key in self._recut]
        for tablet in self._bound:
            tablet.bound_for = tablet.owner
        for order in [*(order for order, _ in self._ordered.values()), *view.orders.values()]:
            ordered = self.tablets.get(order.tablet)
            if ordered is None or ordered.owner != order.node:
                continue
            action = order.action
            ordered.bound_for = action.to if isinstance(action, MoveAction) else order.node
            self._bound.append(ordered)
            following = self.tablets.get(TabletEntry.prefix(order.table) + ordered.end.hex())
            if isinstance(action, MergeAction) and following is not None:
                following.bound_for = following.bound_for or following.owner
                self._bound.append(following)

    def _changed_hands(self, tablet: TrackedTablet, now: float) -> None:
        if tablet.owner:
            tablet.warm = self.addresses.get(tablet.owner, tablet.warm)
            tablet.reports = 0 if tablet.load else _REPORTS_COLD
            tablet.estimated = tablet.load > 0
            again = tablet.rest and now < tablet.rests_until + 4 * tablet.rest
            tablet.rest = min(2 * tablet.rest, _LONGEST_REST) if again else _SHORTEST_REST
            tablet.rests_until = max(tablet.rests_until, now + tablet.rest)


def _split_off(view: CatalogView, first: TabletEntry, old_end: bytes) -> Iterator[str]:
    """The keys of the tablets that follow `first` up to where it used to end."""
    entry: TabletEntry | None = first
    while entry is not None and entry.end and before_end(entry.end, old_end):
        key = TabletEntry.prefix(entry.table) + entry.end.hex()
        yield key
        entry = view.tablets.get(key)


def _is_within_another(tablet: TrackedTablet, report: LoadReport) -> bool:
    """Then the report is from before the tablet was split off."""
    return any(
        load.table == tablet.table
        and load.start < tablet.start
        and before_end(tablet.start, load.end)
        for load in report.tablets
    )
