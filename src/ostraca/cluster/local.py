"""The tablets of one node of a cluster."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress

from ostraca.catalog.records import TableEntry, TabletEntry
from ostraca.cluster.membership import Membership
from ostraca.cluster.rpcs import Errand
from ostraca.cluster.tables import Tables
from ostraca.model.errors import DataDamaged, Error, NotServing
from ostraca.model.escapes import escape
from ostraca.model.filters import Filter
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, intersect, single_key
from ostraca.node.backend import TabletStatus
from ostraca.node.node import Node
from ostraca.node.options import Options
from ostraca.storage.files import FileStore
from ostraca.storage.object_log import ObjectLog


class LocalTablets:
    """A `Node` that answers only while its lease holds, and obeys the tables' entries in etcd.

    Rows that are not served here, for whatever reason, give `NotServing`. Thread-safe.
    """

    def __init__(
        self,
        membership: Membership,
        files: FileStore,
        options: Options,
        lost: Callable[[Error], None],
    ) -> None:
        self.tables = Tables(self._obey)
        self.log = ObjectLog(membership.bucket, membership.id, membership.publish_mark)
        self.node: Node = Node(
            membership.catalog,
            files,
            self.log,
            options,
            membership.world,
            membership.publish_horizon,
            self.check_lease,
            lost,
        )
        # Tablets that this node owns and cannot load, each with the reason, by their keys.
        self.damaged: dict[str, tuple[TabletEntry, str]] = {}
        self._lease = membership.lease
        self._address = membership.record.address
        self._door = threading.Lock()  # A write that has passed it is in the node's queue.
        self._holding = threading.Lock()  # Held to load tablets, and to drop a table.
        self._held: set[int] = set()  # The tables of which the node has been told.

    def check_lease(self) -> None:
        if not self._lease.holds():
            raise NotServing(f"node {self._address} has lost touch with etcd")

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        try:
            page = self.node.read(table, ranges, filter, reverse, limit, budget)
        except NotServing:
            self._refuse_damaged(table, ranges[:1])
            raise
        except DataDamaged:  # A read that stalled may have outlasted a file that was compacted.
            self.check_lease()
            page = self.node.read(table, ranges, filter, reverse, limit, budget)
        if table.id == self.tables.closing:  # The clock that it keeps may not cover this read.
            raise NotServing(f"table {table.short_name!r} is being deleted")
        return page

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        # Safety does not need this. But a node that kept writing could stay ahead of the seal.
        self.check_lease()
        if self.damaged:
            self._refuse_damaged(table, [single_key(row.key) for row in rows])
        with self._door:
            if table.id == self.tables.closing or table.id not in self.tables.by_id:
                raise NotServing(f"table {table.short_name!r} is being created or deleted")
            return self.node.write(table, rows)

    def tend(self, table: TableEntry, errand: Errand, ranges: list[KeyRange]) -> list[TabletStatus]:
        """Returns the parts of `ranges` for which the errand is done."""
        self._refuse_damaged(table, ranges)
        done = []
        for tablet in self.node.tablets(table.id):
            for part in filter(None, (intersect(tablet.entry.bounds, each) for each in ranges)):
                try:
                    self._do(errand, table, part)
                except NotServing:
                    continue
                done.append(
                    TabletStatus(*part, tablet.size, len(tablet.entry.files), self._address)
                )
        self.check_lease()
        return done

    def load(self, entries: list[TabletEntry], records: Iterable[tuple[int, bytes]]) -> None:
        with self._holding:
            entries = [entry for entry in entries if entry.table in self.tables.by_id]
            for id in {entry.table for entry in entries}:
                self._held.add(id)
                if table := self.tables.by_id.get(id):
                    self.node.set_table(table)
            self.node.load(entries, records)

    def release(self, table: TableEntry, start: bytes) -> TabletEntry:
        entry = self.node.release(table, start)
        # The table may have cache reserved. But the handover must not wait for a load.
        if not self.node.tablets(table.id) and self._holding.acquire(blocking=False):
            try:
                if not self.node.tablets(table.id):
                    self._forget(table.id)
            finally:
                self._holding.release()
        return entry

    def _refuse_damaged(self, table: TableEntry, ranges: list[KeyRange]) -> None:
        for entry, reason in list(self.damaged.values()):
            if entry.table == table.id and any(intersect(entry.bounds, each) for each in ranges):
                rows = f"[{escape(entry.start)}, {escape(entry.end)})"
                raise DataDamaged(f"cannot serve {rows} of {table.short_name!r}: {reason}")

    def _do(self, errand: Errand, table: TableEntry, bounds: KeyRange) -> None:
        if errand == "flush":
            self.node.flush(table, bounds)
        elif errand == "compact":
            self.node.compact(table, bounds)
        elif errand == "split":
            self.node.split(table, bounds[0], fixed=True)
        elif errand == "drop":
            self.node.drop_range(table, bounds)

    def _obey(self, id: int) -> None:
        if (table := self.tables.by_id.get(id)) is None:
            if id:
                with self._holding:
                    self._forget(id)
        elif id in self._held:
            self.node.set_table(table)
            if id == self.tables.closing:
                with suppress(Error):
                    with self._door:
                        last = self.node.write(table, [])
                    last.result()

    def _forget(self, id: int) -> None:
        self._held.discard(id)
        self.node.forget(id)
