"""The tablets of one node of a cluster."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ostraca.backend.admin import TabletStatus
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.member.membership import Membership
from ostraca.cluster.member.table_cache import TableCache
from ostraca.cluster.rpcs import TabletOperation
from ostraca.model.errors import PARTLY_DROPPED, DataDamaged, Error, NotServing, run_steps
from ostraca.model.escapes import escape
from ostraca.model.ranges import KeyRange, intersect, single_key
from ostraca.runtime.context import Context
from ostraca.storage.objects.files import ObjectFiles
from ostraca.storage.objects.log import ObjectLog
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.prefetch import Prefetcher
from ostraca.tabletserver.server import TabletServer

UPLOADS = 64  # Tablets that are flushed at the same time, to be given up.


class LocalTablets:
    """A tablet server that answers only while its lease holds and its clock agrees with other
    nodes', and that obeys the tables' entries in etcd.

    Rows that are not served here, for whatever reason, give `NotServing`. Thread-safe.
    """

    def __init__(
        self,
        membership: Membership,
        files: ObjectFiles,
        options: Options,
        lost: Callable[[Error], None],
    ) -> None:
        self.tables = TableCache(self._apply_table)
        self.log = ObjectLog(
            membership.stores.log, membership.id, membership.publish_mark, membership.world
        )
        self.server: TabletServer = TabletServer(
            membership.catalog,
            files,
            self.log,
            options,
            membership.world,
            membership.publish_clock,
            self._missing,
            self._check,
            lost,
            prefetcher=Prefetcher(files),
        )
        # Tablets that this node owns and cannot load, each with the reason, by their keys.
        self.damaged: dict[str, tuple[TabletEntry, str]] = {}
        # The count of the clock's steps when it was last compared with other nodes' clocks.
        self.compared_steps = self.server.clock.steps
        self._clock = self.server.clock
        self._lease = membership.lease
        self._address = membership.record.address
        self._holding = threading.Lock()  # Held to load tablets, and to drop a table.
        self._held: set[int] = set()  # The tables of which the server has been told.

    def check_lease(self) -> None:
        if not self._lease.holds():
            raise NotServing(f"node {self._address} has lost touch with etcd")

    def operate(
        self, table: TableEntry, operation: TabletOperation, ranges: list[KeyRange]
    ) -> list[TabletStatus]:
        """Returns the parts of `ranges` for which the operation is done."""
        if damage := self._damage_in(table, ranges):
            raise damage
        steps = self._operate(table, operation, ranges)
        return run_steps(steps, PARTLY_DROPPED) if operation == "drop" else list(steps)

    def _operate(
        self, table: TableEntry, operation: TabletOperation, ranges: list[KeyRange]
    ) -> Iterator[TabletStatus]:
        for tablet in self.server.tablets(table.id):
            for part in filter(None, (intersect(tablet.entry.bounds, each) for each in ranges)):
                try:
                    self._do(operation, table, part)
                except NotServing:
                    continue
                files, fixed = len(tablet.entry.files), tablet.entry.fixed_start
                yield TabletStatus(*part, tablet.size, files, self._address, fixed)
        self.check_lease()

    def load(self, entries: list[TabletEntry], records: Iterable[tuple[int, bytes]]) -> None:
        with self._holding:
            entries = [entry for entry in entries if entry.table in self.tables.by_id]
            for id in {entry.table for entry in entries}:
                self._held.add(id)
                if table := self.tables.by_id.get(id):
                    self.server.set_table(table)
            self.server.load(entries, records)

    def flush_all(self) -> None:
        """Many at a time, for a store is slow to take each. One that fails is left as it is."""
        with ThreadPoolExecutor(UPLOADS, "ostraca-flush") as pool:
            for tablet in self.server.tablets():
                if tablet.unflushed and (table := self.tables.by_id.get(tablet.table)):
                    pool.submit(self.server.flush, table, tablet.entry.bounds)

    def release(self, table: TableEntry, start: bytes) -> TabletEntry:
        """The entry may still name this node's log, but needs none of its records."""
        entry = self.server.release(table, start, leave_log=False)
        # The table may have cache reserved. But the handover must not wait for a load.
        if not self.server.has_tablets(table.id) and self._holding.acquire(blocking=False):
            try:
                if not self.server.has_tablets(table.id):
                    self._forget(table.id)
            finally:
                self._holding.release()
        return entry

    def _check(self, table: int) -> None:
        # Writes are safe without the lease, but a node that kept writing could outrun the seal.
        self.check_lease()
        if self._clock.steps != self.compared_steps:
            raise NotServing(f"the clock of node {self._address} has jumped")
        if table == self.tables.closing or table not in self.tables.by_id:
            raise NotServing("the table is being created or deleted")

    def _missing(self, table: TableEntry, key: bytes | None) -> Error:
        damage = None if key is None else self._damage_in(table, [single_key(key)])
        return damage or NotServing(
            f"this node does not serve that part of table {table.short_name!r}"
        )

    def _damage_in(self, table: TableEntry, ranges: list[KeyRange]) -> DataDamaged | None:
        for entry, reason in list(self.damaged.values()):
            if entry.table == table.id and any(intersect(entry.bounds, each) for each in ranges):
                rows = f"[{escape(entry.start)}, {escape(entry.end)})"
                return DataDamaged(f"cannot serve {rows} of {table.short_name!r}: {reason}")
        return None

    def _do(self, operation: TabletOperation, table: TableEntry, bounds: KeyRange) -> None:
        if operation == "flush":
            self.server.flush(table, bounds)
        elif operation == "compact":
            self.server.compact(table, bounds, Context())
        elif operation == "split":
            self.server.split(table, bounds[0], fixed=True)
        elif operation == "drop":
            run_steps(self.server.drop_range(table, bounds), PARTLY_DROPPED)

    def _apply_table(self, id: int) -> None:
        if (table := self.tables.by_id.get(id)) is None:
            if id:
                with self._holding:
                    self._forget(id)
        elif id in self._held:
            self.server.set_table(table)
            if id == self.tables.closing:
                with suppress(Error):
                    self.server.drain(id)

    def _forget(self, id: int) -> None:
        self._held.discard(id)
        self.server.forget(id)
