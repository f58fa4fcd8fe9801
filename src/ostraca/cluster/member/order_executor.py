"""Carries out the orders that a node finds in etcd."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ostraca.catalog.catalog import Catalog, decode, in_batches
from ostraca.catalog.etcd_watch import Changes
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.member.local_tablets import UPLOADS, LocalTablets
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.orders import LoadAction, MergeAction, MoveAction, Order, SplitAction, assign
from ostraca.cluster.records import LogMark, Member
from ostraca.model.errors import Conflict, DataDamaged, Error, FailedPrecondition, Unavailable
from ostraca.model.ranges import contains
from ostraca.runtime.tasks import PeriodicTask
from ostraca.storage.objects.log_recovery import replay

_logger = logging.getLogger(__name__)

_DAMAGE_PAUSE = 2.0


class _Handover(NamedTuple):
    order: Order
    entry: TabletEntry
    target: Member


class OrderExecutor:
    def __init__(
        self, membership: Membership, local: LocalTablets, lost: Callable[[Error], None]
    ) -> None:
        self.orders: dict[str, Order] = {}  # By their keys in etcd.
        self._membership = membership
        self._local = local
        self._lost = lost
        self._now = membership.world.monotonic
        self._catalog = Catalog(membership.keys)
        self._loaded: set[Order] = set()  # Until the watch shows that they are gone.
        self._retry_at: dict[str, float] = {}  # Of damaged tablets, by their keys.
        self._lock = threading.Lock()
        self._loading = PeriodicTask("loading", self._load, 0.25, membership.world)
        self._workers = ThreadPoolExecutor(UPLOADS, "ostraca-orders")
        self._released: list[_Handover] = []  # Nobody serves these. Guarded by the lock.
        self._handing_over = PeriodicTask("handing over", self._hand_over, 60, membership.world)

    def start(self) -> None:
        self._loading.start()
        self._handing_over.start()
        self._membership.watch(f"{Order.KIND}/{self._membership.id}/", self._receive)

    def stop(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)
        self._loading.stop()
        self._handing_over.stop()

    def _receive(self, revision: int, changes: Changes) -> None:
        with self._lock:
            for key, value in changes.items():
                old = self.orders.pop(key, None)
                if value is None:
                    continue
                order = self.orders[key] = decode(Order, value)
                if order.action == LoadAction():
                    self._loading.wake()
                elif order != old:
                    with suppress(RuntimeError):  # Stopped.
                        self._workers.submit(self._carry_out, order)

    @contextmanager
    def _or_rejoin(self) -> Iterator[None]:
        """For steps that nothing would do again. The master recovers what a lost node leaves."""
        try:
            yield
        except Exception as error:
            self._lost(Unavailable(f"an order could not be finished: {error}"))
            raise

    # Loading.

    def _load(self) -> None:
        with self._lock:
            self._loaded.intersection_update(self.orders.values())
            orders = [
                o
                for o in self.orders.values()
                if o.action == LoadAction() and o not in self._loaded
            ]
        orders = [o for o in orders if self._retry_at.get(o.tablet, 0.0) <= self._now()]
        # A log that has failed may yet get one more record, which is not meant for new tablets.
        if not orders or self._local.log.failure:
            return
        known = self._local.tables.by_id
        if ready := [order for order in orders if order.table in known]:
            by_log = defaultdict(list)
            stored = self._membership.keys.get_many(f"{TabletEntry.KIND}/{o.tablet}" for o in ready)
            for order, value in zip(ready, stored, strict=True):
                try:
                    entry = None if value is None else decode(TabletEntry, value)
                except DataDamaged as error:
                    _logger.error("cannot load a tablet: %s", error)
                    self._retry_at[order.tablet] = self._now() + _DAMAGE_PAUSE
                    continue
                if entry is not None and (entry.owner, entry.epoch) == (order.node, order.epoch):
                    by_log[entry.log].append((order, entry))
            for log in sorted(by_log):  # First those that need no log: requests wait for them.
                self._load_from(log, by_log[log])
        if len(ready) < len(orders):  # The watch on tables is a moment behind.
            self._membership.lease.ended.wait(0.005)
            self._loading.wake()

    def _load_from(self, log: str, tablets: list[tuple[Order, TabletEntry]]) -> None:
        entries = [entry for _, entry in tablets]
        try:
            self._local.load(entries, self._records(log, min(entry.position for entry in entries)))
        except (DataDamaged, FailedPrecondition) as error:
            if len(tablets) > 1:  # The fault may be that of only some of them.
                self._load_from(log, tablets[: len(tablets) // 2])
                self._load_from(log, tablets[len(tablets) // 2 :])
                return
            key = entries[0].key()
            if key not in self._local.damaged:
                _logger.error("cannot load a tablet: %s", error)
            self._retry_at[key] = self._now() + _DAMAGE_PAUSE
            self._local.damaged[key] = (entries[0], str(error))
            return
        for entry in entries:
            self._local.damaged.pop(entry.key(), None)
        orders = [order for order, _ in tablets]
        with self._lock:
            self._loaded.update(orders)
        with self._or_rejoin():
            for batch in in_batches(orders, lambda order: order):
                self._catalog.remove(batch)

    def _records(self, log: str, position: int) -> Iterable[tuple[int, bytes]]:
        if log in ("", self._membership.id):  # Its own, if an earlier try was cut short.
            return ()
        record = self._catalog.get(LogMark, log)
        if record is None or record.mark.seal is None:
            raise DataDamaged(f"the catalog has no sealed mark for the log of node {log}")
        self._local.server.clock.resume(record.horizon)
        return replay(self._membership.store_of(record), log, record.mark, position)

    # The other orders. One that fails is given up: the master will give it again if it must.

    def _carry_out(self, order: Order) -> None:
        if not self._try(order):
            with self._or_rejoin(), suppress(Conflict):  # The master has removed it.
                self._catalog.change(old=[order])

    def _try(self, order: Order) -> bool:
        """Returns whether the order is now someone else's to remove."""
        server, action = self._local.server, order.action
        table = self._local.tables.by_id.get(order.table)
        tablet = next((t for t in server.tablets(order.table) if t.start == order.start), None)
        if table is None or tablet is None or tablet.entry.epoch != order.epoch:
            return False
        # A commit that gets no watermark would cost this node all of its tablets.
        if not self._membership.stores.are_reachable(within=1.0):
            return False
        try:
            if isinstance(action, MoveAction):
                return self._move(order, table, action.to)
            if isinstance(action, SplitAction):
                for key in action.keys:
                    if contains(tablet.entry.bounds, key):
                        server.split(table, key)
            elif isinstance(action, MergeAction):
                following = (t for t in server.tablets(table.id) if t.start == tablet.end)
                if tablet.end and not all(t.entry.fixed_start for t in following):
                    server.merge(table, tablet.end)
        except Exception as error:
            unforeseen = not isinstance(error, Error)
            _logger.warning("cannot %s: %s", action, error, exc_info=unforeseen)
        return False

    def _move(self, order: Order, table: TableEntry, to: str) -> bool:
        membership = self._membership
        target = membership.member(to)
        if target is None or target.draining or to == membership.id:
            return False
        entry = self._local.release(table, order.start)
        with self._lock:
            self._released.append(_Handover(order, entry, target))
        self._handing_over.wake()
        return True

    def _hand_over(self) -> None:
        """Tablets that are released at about the same time share a transaction."""
        with self._lock:
            released, self._released = self._released, []
        with self._or_rejoin():
            for batch in in_batches(released, lambda each: each.entry):
                self._assign(batch)

    def _assign(self, batch: list[_Handover]) -> None:
        orders, owners = [each.order for each in batch], [each[1:] for each in batch]
        try:
            assign(self._catalog, owners, orders, self._local.server.clock.now())
        except Conflict:
            if len(batch) > 1:
                for each in batch:
                    self._assign([each])
            elif self._catalog.get(TabletEntry, batch[0].entry.key()) != batch[0].entry:
                self._catalog.remove(orders)  # Its table has been deleted.
            else:  # The other node has gone, or begun to drain.
                self._assign([batch[0]._replace(target=self._membership.record)])
