"""Stands between the master and the planner: remembers what the planner needs, and logs it."""

import logging
from collections import deque
from math import inf

from ostraca.backend.placement import POOL, Event, Verb
from ostraca.catalog.records import Record, TabletEntry
from ostraca.cluster.master.catalog_view import CatalogView
from ostraca.cluster.master.load_tracker import LoadTracker, TrackedTablet
from ostraca.cluster.master.planner.planner import plan
from ostraca.cluster.master.planner.state import (
    AssignDecision,
    Decision,
    MergeDecision,
    PlacementPolicy,
    PlannerNode,
    SplitDecision,
)
from ostraca.cluster.orders import Action, MergeAction, MoveAction, Order, SplitAction
from ostraca.cluster.records import Member
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.runtime.world import World
from ostraca.tabletserver.load.report import LoadReport

_logger = logging.getLogger(__name__)

OPERATOR_REST = 600.0
_EVENTS = 1000
_SUSTAINED = 3  # Reports in a row.
OFFLOADING_SECONDS = 10.0
_DUTY = 0.2  # The most of its time that the master spends on balancing.


class BalancingPaused(Record, frozen=True):
    """While this is in the catalog, tablets are not balanced."""

    KIND = "balancing"

    def key(self) -> str:
        return "paused"


class _TrackedNode:
    """What is known of a member beyond its record."""

    def __init__(self, joined_at: float) -> None:
        self.joined_at = joined_at
        self.report = LoadReport([], 0.0, 0.0)
        self.streak = 0
        self.offloaded_at = -inf

    def note(self, report: LoadReport) -> None:
        lasting = report.latest_load > report.load / 2
        self.streak = min(self.streak + 1, _SUSTAINED + 2) if lasting else max(self.streak - 1, 0)
        self.report = report
        if self.streak >= _SUSTAINED:
            self.joined_at = -inf  # From now on, its load says whether it has enough.

    def node(self, member: Member, now: float) -> PlannerNode:
        given = (member.name, member.address, member.capacity, member.pool, member.draining)
        sustained, offloading = (
            self.streak >= _SUSTAINED,
            now < self.offloaded_at + OFFLOADING_SECONDS,
        )
        return PlannerNode(*given, self.joined_at, sustained, offloading, self.report.tablet_size)


class Balancer:
    """One for each term as master. It does no I/O, and its caller holds the view's lock."""

    def __init__(self, world: World, policy: PlacementPolicy | None = None) -> None:
        self._world = world
        self._policy = policy or PlacementPolicy()
        self._tracker = LoadTracker()
        self._members: dict[str, _TrackedNode] = {}
        self._next_round = world.monotonic()
        self.events: deque[Event] = deque(maxlen=_EVENTS)
        # The latest of each node. Any thread may put one here, without the lock.
        self.reports: dict[str, LoadReport] = {}

    def place(self, view: CatalogView, orphans: list[TabletEntry]) -> list[str]:
        """A node for each of `orphans`. The view must have a member."""
        now = self._world.monotonic()
        nodes = self._observe(view, now)
        if all(node.draining for node in nodes):
            nodes = [PlannerNode(node.id, node.address, node.capacity, node.pool) for node in nodes]
        tracker = self._tracker
        unowned = [tracker.update(entry.key(), entry, now) for entry in orphans]
        for tablet in unowned:
            tablet.warm = tracker.addresses.get(tablet.owner, tablet.warm)
        owned = [tablet for tablet in tracker.tablets.values() if tablet.owner in view.members]
        chosen = {}
        for decision in plan(nodes, owned + unowned, wanted_pools(view), now, self._policy, False):
            if isinstance(decision, AssignDecision):
                assert isinstance(decision.tablet, TrackedTablet)
                chosen[id(decision.tablet)] = decision.to.id
                self._log(view, "assign", decision.tablet.entry, decision.to.id, decision.reason)
        return [chosen[id(tablet)] for tablet in unowned]

    def plan(self, view: CatalogView) -> list[Order]:
        now = self._world.monotonic()
        if now < self._next_round and not any(m.draining for m in view.members.values()):
            return []
        nodes = self._observe(view, now)
        balancing = not view.has(BalancingPaused())
        tablets = self._tracker.tablets.values()
        decisions = plan(nodes, tablets, wanted_pools(view), now, self._policy, balancing)
        orders = [
            _order(decision) for decision in decisions if not isinstance(decision, AssignDecision)
        ]
        for order in orders:
            self._note(view, order, now)
            if self._tracker.tablets[order.tablet].load:
                self._members[order.node].offloaded_at = now
        self._next_round = now + (self._world.monotonic() - now) / _DUTY
        return orders

    def move_by_hand(self, view: CatalogView, entry: TabletEntry, to: str) -> Order:
        now = self._world.monotonic()
        self._tracker.update(entry.key(), entry, now).rests_until = now + OPERATOR_REST
        order = Order.about(entry, MoveAction(to), "an operator asked")
        self._note(view, order, now)
        return order

    def _observe(self, view: CatalogView, now: float) -> list[PlannerNode]:
        self._tracker.follow(view, now)
        self._members = {
            node: self._members.get(node) or _TrackedNode(now) for node in view.members
        }
        for node, report in self.reports.copy().items():
            if node not in self._members:
                del self.reports[node]
            elif report is not self._members[node].report:
                self._members[node].note(report)
                self._tracker.note_report(view.owned.get(node, ()), report, now)
        self._tracker.mark_unsettled(view, now)
        return [self._members[node].node(view.members[node], now) for node in sorted(view.members)]

    def _note(self, view: CatalogView, order: Order, now: float) -> None:
        self._tracker.note_order(order, now)
        entry, action = view.tablets[order.tablet], order.action
        if isinstance(action, MoveAction):
            self._log(view, "move", entry, action.to, order.reason)
        else:
            kind: Verb = "split" if isinstance(action, SplitAction) else "merge"
            self._log(view, kind, entry, "", order.reason)

    def _log(
        self, view: CatalogView, action: Verb, entry: TabletEntry, to: str, reason: str
    ) -> None:
        table = view.tables.get(entry.table)
        if table is None:
            return
        order, addresses = KEY_ORDERS[table.schema.key_order], self._tracker.addresses
        start, end = (key and order.decode(key) for key in entry.bounds)
        source, target = addresses.get(entry.owner, ""), addresses.get(to, "")
        time = self._world.micros()
        self.events.append(Event(time, action, table.name, start, end, source, target, reason))
        fields = {"table": table.name, "start": start, "end": end, "from": source, "to": target}
        _logger.info("%s a tablet: %s", action, reason, extra=fields)


def wanted_pools(view: CatalogView) -> dict[int, str]:
    return {
        table.id: table.attributes[POOL].decode(errors="replace")
        for table in view.tables.values()
        if POOL in table.attributes
    }


def _order(decision: Decision) -> Order:
    assert isinstance(decision.tablet, TrackedTablet)
    action: Action
    if isinstance(decision, SplitDecision):
        action = SplitAction(decision.keys)
    elif isinstance(decision, MergeDecision):
        action = MergeAction()
    else:
        action = MoveAction(decision.to.id)
    return Order.about(decision.tablet.entry, action, decision.reason)
