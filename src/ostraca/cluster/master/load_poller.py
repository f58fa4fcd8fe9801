"""Placement as the master sees it. It asks every node for its load, so none of that is in etcd."""

from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from operator import attrgetter

from ostraca.backend.placement import Frame, NodeLoad, Overview, TabletLoad
from ostraca.catalog.catalog import encode, key_of
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.client.methods import Rpc
from ostraca.cluster.master.balancer import BalancingPaused, wanted_pools
from ostraca.cluster.master.master import Master
from ostraca.cluster.master.planner.pools import describe_pool
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.records import Member
from ostraca.model.errors import Conflict, Error, FailedPrecondition, NotFound, Unavailable
from ostraca.model.ranges import contains
from ostraca.tabletserver.load.history import LoadHistory
from ostraca.tabletserver.load.report import LoadReport

REPORT: Rpc[None, LoadReport] = Rpc("LoadReport", None, LoadReport)

_PERIOD = 1.0
_NODES_PER_PERIOD = 200  # In a larger cluster each is asked less often.
_REPORT_TIMEOUT = 5.0
_MOVE_ATTEMPTS = 5


class LoadPoller:
    def __init__(self, membership: Membership, master: Master) -> None:
        self._membership = membership
        self._master = master
        self._reports = master.balancer.reports
        self._history = LoadHistory()
        self._asked: set[str] = set()
        self._unasked: list[str] = []  # In this pass over the nodes.
        task = membership.repeat("load polling", self._poll, _PERIOD)
        task.wake()
        task.start()

    def load(self, table: TableEntry) -> list[TabletLoad]:
        loads = [load for load in self._loads() if load.table == table.id]
        return sorted(loads, key=attrgetter("start"))

    def history(self, table: TableEntry) -> list[Frame]:
        return self._history.frames(table.id, self._membership.world.micros(), self.load(table))

    def overview(self) -> Overview:
        master = self._master
        with master.lock:
            members = sorted(master.view.members.values(), key=attrgetter("address"))
            paused = master.view.has(BalancingPaused())
            nodes, events = [*map(self._node, members)], [*master.balancer.events]
        present = {member.address for member in members}
        lost = [node for node in self._membership.lost.copy() if node.address not in present]
        return Overview(not paused, nodes, events, self._membership.record.address, lost)

    def move(self, table: TableEntry, key: bytes, address: str) -> None:
        master = self._master
        for _ in range(_MOVE_ATTEMPTS):
            master.catch_up()
            with master.lock:
                target = self._target(table, address)
                entry = self._holder(table, key)
                if any(order.tablet == entry.key() for order in master.view.orders.values()):
                    master.lock.wait_for(partial(self._is_settled, entry), timeout=5)
                    continue
                if entry.owner == target.name:
                    return
                order = master.balancer.move_by_hand(master.view, entry, target.name)
            with suppress(Conflict):
                master.submit(order)
        raise Unavailable("the tablet could not be moved just now")

    def set_balancing(self, on: bool) -> None:
        self._master.keys.commit(
            {}, {key_of(BalancingPaused()): None if on else encode(BalancingPaused())}
        )
        self._master.catch_up()

    def _is_settled(self, entry: TabletEntry) -> bool:
        return all(order.tablet != entry.key() for order in self._master.view.orders.values())

    def _holder(self, table: TableEntry, key: bytes) -> TabletEntry:
        for entry in self._master.view.tablets.values():
            if entry.table == table.id and contains(entry.bounds, key):
                return entry
        raise NotFound(f"table {table.short_name!r} has been deleted")

    def _target(self, table: TableEntry, address: str) -> Member:
        """Refuses a move that the planner would have to undo."""
        members = [member for member in self._master.view.members.values() if not member.draining]
        target = next((member for member in members if member.address == address), None)
        if target is None:
            known = ", ".join(sorted(member.address for member in members)[:10])
            raise NotFound(f"no node that takes tablets has the address {address!r}; try {known}")
        home = wanted_pools(self._master.view).get(table.id, "")
        if target.pool != home and any(member.pool == home for member in members):
            raise FailedPrecondition(
                f"table {table.short_name!r} is kept on {describe_pool(home)}, "
                f"and {address} is in {describe_pool(target.pool)}"
            )
        return target

    def _node(self, member: Member) -> NodeLoad:
        view = self._master.view
        owned = [view.tablets[key] for key in view.owned.get(member.name, ())]
        sizes = [entry.size for entry in owned if entry.table in view.tables]
        report = self._reports.get(member.name)
        loads = report.tablets if report else []
        size = sum(sizes) + (report.unflushed if report else 0)
        return NodeLoad.of(member.address, len(sizes), size, loads, member.capacity, member.pool)

    def _loads(self) -> list[TabletLoad]:
        members = self._membership.members
        reports = self._reports.copy()
        return [load for node in reports if node in members for load in reports[node].tablets]

    def _poll(self) -> None:
        membership = self._membership
        if not self._unasked:
            self._history.note(membership.world.micros(), self._loads())
            self._unasked = list(membership.members)
        for node in self._unasked[:_NODES_PER_PERIOD]:
            self._ask(node)
        del self._unasked[:_NODES_PER_PERIOD]

    def _ask(self, node: str) -> None:
        """A node that does not answer keeps its last report, and holds up no other."""
        if node not in self._asked:
            with suppress(Error):
                connection = self._membership.peers.connection(node, timeout=_REPORT_TIMEOUT)
                self._asked.add(node)
                answer = connection.submit(REPORT, None, lambda report: report)
                answer.add_done_callback(partial(self._answered, node))

    def _answered(self, node: str, answer: Future[LoadReport]) -> None:
        self._asked.discard(node)
        if answer.exception() is None:
            self._reports[node] = answer.result()
