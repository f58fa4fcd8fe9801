"""The master: seals the logs of dead nodes, and gives every tablet an owner.

It is on the path of no read or write, and holds nothing that the next master cannot read from
etcd. Each of its commits expects that it is still the master. What it cannot do for one record is
reported, and holds up nothing else.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog, encode, in_batches, key_of
from ostraca.catalog.etcd_watch import Changes
from ostraca.catalog.records import Record, TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.catalog_recovery.rollback_detection import WatermarkedKeyValues
from ostraca.cluster.master.balancer import Balancer
from ostraca.cluster.master.catalog_view import CatalogView
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.orders import LoadAction, Order, assign
from ostraca.cluster.records import VIEW_TICK, Identity, LogMark, Mastership, Member
from ostraca.cluster.rpcs import ClusterStatus, NodeStatus
from ostraca.model.errors import Conflict, Error, Unavailable
from ostraca.storage.objects.log_recovery import seal

T = TypeVar("T")

_logger = logging.getLogger(__name__)

_ROUND_SECONDS = 1.0
_URGENT = (f"{Member.KIND}/", f"{TableEntry.KIND}/", f"{Order.KIND}/")
_SHORTEST_ROUND = 0.02


class Master:
    def __init__(self, membership: Membership) -> None:
        claim = Mastership(membership.id)
        self.keys = membership.keys.guarded({key_of(claim): encode(claim)})
        self.view = CatalogView()
        self.lock = threading.Condition()  # Guards the view, and is notified when that changes.
        self.balancer = Balancer(membership.world)
        self._membership = membership
        self._ended = membership.lease.ended
        self._task = membership.repeat("master", self._round, _ROUND_SECONDS)
        self._catalog = Catalog(self.keys)
        self._failures: list[str] = []  # Of the last round.
        self._failing: dict[str, Exception] = {}  # Of this round so far, by their words.
        membership.watch_all("", self._apply)
        self._task.start()
        _logger.info("this node is now the master")

    def status(self) -> ClusterStatus:
        self.catch_up()
        with self.lock:
            view = self.view
            nodes = []
            for member in sorted(view.members.values(), key=lambda member: member.address):
                owned = (view.tablets[key] for key in view.owned.get(member.name, ()))
                tablets = [tablet for tablet in owned if tablet.table in view.tables]
                orders = (view.orders.get(f"{member.name}/{tablet.key()}") for tablet in tablets)
                loading = sum(
                    order is not None and order.action == LoadAction() for order in orders
                )
                size = sum(tablet.size for tablet in tablets)
                facts = (member.draining, member.name, member.version)
                nodes.append(NodeStatus(member.address, len(tablets), loading, size, *facts))
            return ClusterStatus(self._membership.record.address, nodes, len(view.orphans()))

    def unserved(self) -> int:
        """Unlike `status`, this asks nothing of etcd."""
        with self.lock:
            loading = [order for order in self.view.orders.values() if order.action == LoadAction()]
            return len(
                {tablet.key() for tablet in self.view.orphans()} | {o.tablet for o in loading}
            )

    def faults(self) -> list[str]:
        """What keeps it from doing all of its work. It takes no lock."""
        return [*self._failures, *self.view.unreadable.copy().values()]

    def submit(self, order: Order, seconds: float = 60.0) -> None:
        """Return once the order has been carried out or given up: the view then says which.

        Raises `Conflict` if the tablet has an order already.
        """
        self._catalog.change(new=[order])
        self.catch_up()
        with self.lock:
            orders = self.view.orders.values()
            if not self.lock.wait_for(
                lambda: all(o.tablet != order.tablet for o in orders), seconds
            ):
                raise Unavailable(f"the tablet's node has not finished within {seconds:g} s")

    def catch_up(self) -> None:
        """Wait until the view has every commit so far. Do not hold the lock."""
        revision = self.keys.touch(VIEW_TICK)
        with self.lock:
            if not self.lock.wait_for(lambda: self.view.revision >= revision, timeout=30):
                raise Unavailable("the master has yet to read the catalog")

    def _apply(self, revision: int, changes: Changes) -> None:
        with self.lock:
            self.view.apply(revision, changes)
            self.lock.notify_all()
        if any(key.startswith(_URGENT) for key in changes):
            self._task.wake()

    def _round(self) -> None:
        now = self._membership.world.monotonic
        self._failing, started = {}, now()
        for step in (
            self._raise_format_level,
            self._seal_logs,
            self._assign_orphans,
            self._give_orders,
            self._remove_void_orders,
        ):
            try:
                if self.view.revision and not self._ended.is_set():
                    step()
            except Exception as error:
                self._note(error)
        for failure, cause in self._failing.items():
            if failure not in self._failures and not self._ended.is_set():
                _logger.warning("%s", failure, exc_info=None if isinstance(cause, Error) else cause)
        self._failures = list(self._failing)
        # However often it is woken, it leaves half of its time to the node's own tablets.
        self._ended.wait(max(_SHORTEST_ROUND, min(now() - started, _ROUND_SECONDS)))

    def _note(self, error: Exception, record: Record | None = None) -> None:
        if isinstance(error, Conflict):  # The view was behind.
            self._task.wake()
        else:
            about = f" on {key_of(record)[:300]!r}" if record else ""
            self._failing[f"the master cannot act{about}: {error}"] = error

    def _for_most(
        self, items: list[T], record: Callable[[T], Record], act: Callable[[list[T]], None]
    ) -> None:
        """Act on the items together or, if that fails, on all but those that make it fail."""
        try:
            act(items)
        except Unavailable:
            raise  # No item is to blame.
        except Exception as error:
            if len(items) == 1:
                return self._note(error, record(items[0]))
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                self._for_most(half, record, act)

    def _commit_each(
        self, items: list[T], record: Callable[[T], Record], commit: Callable[[list[T]], None]
    ) -> None:
        if items:
            try:
                for batch in in_batches(items, record):
                    self._for_most(batch, record, commit)
            finally:
                self.catch_up()

    def _raise_format_level(self) -> None:
        with self.lock:
            level = self.view.lowest_level()
        if level <= self.keys.format_level:
            return
        membership = self._membership
        catalog = Catalog(
            WatermarkedKeyValues(self.keys, membership.bucket, membership.identity.generation)
        )
        if (identity := catalog.get(Identity, "")) is not None:
            if identity.level < level:
                catalog.change([identity], [identity.at_level(level)])
                _logger.info(
                    "the cluster is now at format level %d, and refuses older nodes", level
                )
            self.keys.note_format_level(level)

    def _seal_logs(self) -> None:
        view = self.view
        with self.lock:
            dead = [mark for node, mark in view.marks.items() if node not in view.members]
        if unsealed := [record for record in dead if record.mark.seal is None]:
            with ThreadPoolExecutor(16, "ostraca-seal") as pool:
                pool.map(self._seal, unsealed)
            self.catch_up()

    def _seal(self, record: LogMark) -> None:
        """The node's membership is gone, so `record` is its last."""
        try:
            sealed = replace(
                record, mark=seal(self._membership.store_of(record), record.name, record.mark)
            )
            self._catalog.change([record], [sealed])
            _logger.info("node %s is gone, and its log is sealed", record.name)
        except Exception as error:
            self._note(error, record)

    def _assign_orphans(self) -> None:
        view = self.view
        owners: list[tuple[TabletEntry, Member]] = []

        def place(tablets: list[TabletEntry]) -> None:
            nodes = self.balancer.place(view, tablets)
            owners.extend(zip(tablets, [view.members[node] for node in nodes], strict=True))

        with self.lock:
            # The others wait for the next round, which seals their owners' logs.
            orphans = [tablet for tablet in view.orphans() if self._is_fenced(tablet.owner)]
            if orphans and self._may_place():
                self._for_most(orphans, lambda tablet: tablet, place)
        self._commit_each(owners, lambda pair: pair[0], lambda batch: assign(self._catalog, batch))

    def _is_fenced(self, node: str) -> bool:
        # A mark is deleted only after it has been sealed. If it is unreadable, the next owner of a
        # tablet that needs its log refuses to serve it, and tells callers why.
        record = self.view.marks.get(node)
        return record is None or record.mark.seal is not None

    def _may_place(self) -> bool:
        """Not while a member is too old for the cluster. The others are about to expel it."""
        return bool(self.view.members) and self.view.lowest_level() >= self.keys.format_level

    def _give_orders(self) -> None:
        with self.lock:
            orders = self.balancer.plan(self.view) if self._may_place() else []
        self._commit_each(orders, lambda order: order, lambda new: self._catalog.change(new=new))

    def _remove_void_orders(self) -> None:
        with self.lock:
            void = self.view.void_orders()
        self.keys.commit_in_batches({key_of(order): None for order in void})
