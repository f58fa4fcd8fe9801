"""Stands between the master and the planner: remembers what the planner needs, and logs it."""

import logging
from collections import deque
from math import inf

from ostraca.backend.placement import POOL, Event, Verb
from ostraca.catalog.records import Record, TabletEntry
from ostraca.cluster import records
from ostraca.cluster.master.catalog_view import ClusterView
from ostraca.cluster.master.load_tracker import Tracked, Tracker
from ostraca.cluster.master.planner.planner import plan
from ostraca.cluster.master.planner.state import Assign, Decision, Merge, Node, Policy, Split
from ostraca.cluster.records import Member, Order
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.runtime.world import World
from ostraca.tabletserver.load.report import LoadReport

_logger = logging.getLogger(__name__)

OPERATOR_REST = 600.0
_EVENTS = 1000
_SUSTAINED = 3  # Reports in a row.
SHEDDING_SECONDS = 10.0
_DUTY = 0.2  # The most of its time that the master spends on balancing.


class Pause(Record, frozen=True):
    """While this is in the catalog, tablets are not balanced."""

    KIND = "balancing"

    def key(self) -> str:
        return "paused"


class _Watched:
    """What is known of a member beyond its record."""

    def __init__(self, joined_at: float) -> None:
        self.joined_at = joined_at
        self.report = LoadReport([], 0.0, 0.0)
        self.streak = 0
        self.shed_at = -inf

    def note(self, report: LoadReport) -> None:
        lasting = report.latest_load > report.load / 2
        self.streak = min(self.streak + 1, _SUSTAINED + 2) if lasting else max(self.streak - 1, 0)
        self.report = report
        if self.streak >= _SUSTAINED:
            self.joined_at = -inf  # From now on, its load says whether it has enough.

    def node(self, member: Member, now: float) -> Node:
        given = (member.name, member.address, member.capacity, member.pool, member.draining)
        sustained, shedding = self.streak >= _SUSTAINED, now < self.shed_at + SHEDDING_SECONDS
        return Node(*given, self.joined_at, sustained, shedding, self.report.tablet_size)


class Balancer:
    """One for each term as master. It does no I/O, and its caller holds the view's lock."""

    def __init__(self, world: World, policy: Policy | None = None) -> None:
        self._world = world
        self._policy = policy or Policy()
        self._tracker = Tracker()
        self._members: dict[str, _Watched] = {}
        self._next_round = world.monotonic()
        self.events: deque[Event] = deque(maxlen=_EVENTS)
        # The latest of each node. Any thread may put one here, without the lock.
        self.reports: dict[str, LoadReport] = {}

    def place(self, view: ClusterView, orphans: list[TabletEntry]) -> list[str]:
        """A node for each of `orphans`. The view must have a member."""
        now = self._world.monotonic()
        nodes = self._observe(view, now)
        if all(node.draining for node in nodes):
            nodes = [Node(node.id, node.address, node.capacity, node.pool) for node in nodes]
        tracker = self._tracker
        homeless = [tracker.update(entry.key(), entry, now) for entry in orphans]
        for tablet in homeless:
            tablet.warm = tracker.addresses.get(tablet.owner, tablet.warm)
        housed = [tablet for tablet in tracker.tablets.values() if tablet.owner in view.members]
        chosen = {}
        for decision in plan(
            nodes, housed + homeless, wanted_pools(view), now, self._policy, False
        ):
            if isinstance(decision, Assign):
                assert isinstance(decision.tablet, Tracked)
                chosen[id(decision.tablet)] = decision.to.id
                self._log(view, "assign", decision.tablet.entry, decision.to.id, decision.reason)
        return [chosen[id(tablet)] for tablet in homeless]

    def plan(self, view: ClusterView) -> list[Order]:
        now = self._world.monotonic()
        if now < self._next_round and not any(m.draining for m in view.members.values()):
            return []
        nodes = self._observe(view, now)
        balancing = not view.has(Pause())
        tablets = self._tracker.tablets.values()
        decisions = plan(nodes, tablets, wanted_pools(view), now, self._policy, balancing)
        orders = [_order(decision) for decision in decisions if not isinstance(decision, Assign)]
        for order in orders:
            self._note(view, order, now)
            if self._tracker.tablets[order.tablet].load:
                self._members[order.node].shed_at = now
        self._next_round = now + (self._world.monotonic() - now) / _DUTY
        return orders

    def move_by_hand(self, view: ClusterView, entry: TabletEntry, to: str) -> Order:
        now = self._world.monotonic()
        self._tracker.update(entry.key(), entry, now).rests_until = now + OPERATOR_REST
        order = Order.about(entry, records.Move(to), "an operator asked")
        self._note(view, order, now)
        return order

    def _observe(self, view: ClusterView, now: float) -> list[Node]:
        self._tracker.follow(view, now)
        self._members = {node: self._members.get(node) or _Watched(now) for node in view.members}
        for node, report in self.reports.copy().items():
            if node not in self._members:
                del self.reports[node]
            elif report is not self._members[node].report:
                self._members[node].note(report)
                self._tracker.note_report(view.owned.get(node, ()), report, now)
        self._tracker.mark_unsettled(view, now)
        return [self._members[node].node(view.members[node], now) for node in sorted(view.members)]

    def _note(self, view: ClusterView, order: Order, now: float) -> None:
        self._tracker.note_order(order, now)
        entry, action = view.tablets[order.tablet], order.action
        if isinstance(action, records.Move):
            self._log(view, "move", entry, action.to, order.reason)
        else:
            kind: Verb = "split" if isinstance(action, records.Split) else "merge"
            self._log(view, kind, entry, "", order.reason)

    def _log(
        self, view: ClusterView, action: Verb, entry: TabletEntry, to: str, reason: str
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


def wanted_pools(view: ClusterView) -> dict[int, str]:
    return {
        table.id: table.attributes[POOL].decode(errors="replace")
        for table in view.tables.values()
        if POOL in table.attributes
    }


def _order(decision: Decision) -> Order:
    assert isinstance(decision.tablet, Tracked)
    action: records.Action
    if isinstance(decision, Split):
        action = records.Split(decision.keys)
    elif isinstance(decision, Merge):
        action = records.Merge()
    else:
        action = records.Move(decision.to.id)
    return Order.about(decision.tablet.entry, action, decision.reason)
