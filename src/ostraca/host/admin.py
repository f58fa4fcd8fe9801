"""Creating, changing and deleting tables in the catalog."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from msgspec.structs import replace

from ostraca.backend.admin import Admin
from ostraca.catalog.catalog import Catalog, in_batches, key_of
from ostraca.catalog.records import LogicalViewRecord, Record, TabletEntry, copies
from ostraca.catalog.tables import SetProtection, SetReplication, Snapshot, TableChange, TableEntry
from ostraca.host.stream_retention import StreamRetention
from ostraca.model.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    OutcomeUnknown,
    TableNotFound,
    Unavailable,
)
from ostraca.model.limits import MAX_INITIAL_SPLITS, MAX_TABLES_PER_INSTANCE
from ostraca.model.names import split_table_path, view_path
from ostraca.model.schema import Schema
from ostraca.runtime.interrupts import uninterrupted
from ostraca.runtime.world import World
from ostraca.tabletserver.clock import Clock

# A deleted table's snapshot is named `deleted/PATH/ID`. Version 0.1.0 left out the id.
DELETED = "deleted/"
_UNDELETE_MICROS = 7 * 86_400 * 1_000_000


class CatalogAdmin(Admin, ABC):
    """The part of `Admin` that concerns only the catalog. One process at a time may make changes.

    Tablets are first stored under a new id, where nobody looks; the one record that names the id
    then makes them a table or a snapshot. `remove_leftovers` clears those that nothing names.
    """

    def __init__(self, catalog: Catalog, world: World) -> None:
        self.catalog = catalog
        self.world = world
        # Held through each change. Whoever deletes files holds it too, since a change may refer
        # to files again that it found in an entry which has since been replaced.
        self.lock: AbstractContextManager[object, None] = threading.RLock()
        self.stream_retention = StreamRetention(self)

    # What a folder and a cluster do differently.

    @property
    @abstractmethod
    def clock(self) -> Clock: ...

    @abstractmethod
    def cached_tables(self) -> list[TableEntry]:
        """As `cached_table` gives them, and with those of materialized views."""

    @abstractmethod
    def flush(self, table: TableEntry) -> None: ...

    @abstractmethod
    def _place(self, table: TableEntry, tablets: list[TabletEntry]) -> list[TabletEntry]:
        """The entries with which a new table's tablets are stored."""

    @abstractmethod
    def _serve(self, table: TableEntry) -> None:
        """Return once all of the table is served, as this entry says."""

    @abstractmethod
    def _stop(self, table: TableEntry) -> None:
        """Return once none of the table is served, and all of it is in files."""

    @abstractmethod
    def _forget(self, table: TableEntry) -> None:
        """The table is gone from the catalog."""

    # Tables.

    def describe(self, name: str) -> TableEntry:
        table = self.catalog.get(TableEntry, name)
        if table is None:
            raise self._not_found(name)
        return table

    def tables(self, prefix: str = "") -> list[TableEntry]:
        return [table for table in self.catalog.scan(TableEntry, prefix) if not table.writer]

    def create_table(
        self,
        name: str,
        schema: Schema,
        splits: Sequence[bytes] = (),
        changes: Sequence[TableChange] = (),
    ) -> TableEntry:
        if len(splits) > MAX_INITIAL_SPLITS:
            raise InvalidArgument(f"a new table has at most {MAX_INITIAL_SPLITS} splits")
        keys = sorted(set(splits) - {b""})
        tablets = [
            TabletEntry(0, start, end, fixed_start=bool(start))
            for start, end in zip([b"", *keys], [*keys, b""], strict=True)
        ]
        return self.create_like(name, TableEntry(name, 0, schema, 0), tablets, changes)

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        return self.change_table(name, lambda table: table.changed(*changes))

    @uninterrupted
    def change_table(self, name: str, edit: Callable[[TableEntry], TableEntry]) -> TableEntry:
        """Like `alter_table`, for changes that no caller may ask for."""
        with self.lock:
            old = self.describe(name)
            table = self.stream_retention.settled(old, replace(edit(old), version=old.version + 1))
            self.catalog.change([old], [table])
            self._serve(table)
            self.stream_retention.changed(table)
            return table

    @uninterrupted
    def delete_table(self, name: str, purge: bool = False) -> None:
        with self.lock:
            table = self.describe(name)
            table.refuse_if_derived("delete")
            table.refuse_if_read_by_view("delete")
            table.refuse_if_protected("delete")
            table.refuse_if_views_protected("delete")
            table.refuse_if_streaming("delete")
            if purge:
                self.purge(table)
                return
            now = self.clock.now()
            # Namesakes stay in the order of their deletion, whatever the clocks say.
            deleted = max([now, *(earlier.created + 1 for earlier in self._deleted_as(name))])
            key = f"{DELETED}{name}/{table.id:016x}"
            kept = Snapshot(key, table.id, table, deleted, now + _UNDELETE_MICROS)
            with self._removing(table):
                self.catalog.change([table], [kept])

    def purge(self, table: TableEntry) -> None:
        """Remove a table for good, whatever protects it. The caller holds the lock."""
        self.catalog.change([table])
        self._forget(table)
        self._remove_tablets(table.id)

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        return [
            replace(one, size=sum(tablet.size for tablet in self.catalog.tablets(one.id)))
            for one in self._deleted(prefix)
        ]

    @uninterrupted
    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        with self.lock:
            deleted = next(iter(self._deleted_as(name)), None)
            try:
                self.refuse_if_taken(new_name)
            except AlreadyExists as error:
                advice = ": rename it, or undelete under another name" if deleted else ""
                raise AlreadyExists(f"{error}{advice}") from None
            if deleted is None:
                raise TableNotFound(f"no table {name!r} was deleted in the last seven days")
            tablets = self.catalog.tablets(deleted.id)
            table = self.create_like(
                new_name, deleted.table, tablets, [SetProtection(True)], [deleted]
            )
            self._remove_tablets(deleted.id)
            return table

    @uninterrupted
    def rename_table(self, name: str, new_name: str) -> TableEntry:
        """An id has one name for life, so the files pass to a new table as the old one goes."""
        split_table_path(new_name)
        with self.lock:
            old = self.describe(name)
            old.refuse_if_derived("rename")
            old.refuse_if_read_by_view("rename")
            old.refuse_if_streaming("rename")
            self.refuse_if_taken(new_name)
            with self._removing(old):
                tablets = self.catalog.tablets(old.id)
                table = self.create_like(
                    new_name, old, tablets, [SetProtection(old.protected)], [old]
                )
            self._remove_tablets(old.id)
            return table

    @uninterrupted
    def replace_table(
        self,
        old: TableEntry,
        model: TableEntry,
        tablets: list[TabletEntry],
        changes: Sequence[TableChange | SetReplication],
    ) -> None:
        """In one step, another table takes the name of `old`, whose rows are gone for good."""
        with self.lock:
            self.create_like(old.name, model, tablets, changes, [old])
            self._forget(old)
            self._remove_tablets(old.id)

    # Housekeeping, and the steps that snapshots share.

    def remove_expired(self) -> None:
        with self.lock:
            for snapshot in self.catalog.scan(Snapshot):
                if snapshot.expires <= self.clock.trusted_now():
                    self.remove_snapshot(snapshot)
            if self.stream_retention.review():
                self._records_removed()

    def _records_removed(self) -> None:
        """Files may have fallen out of use."""

    def remove_leftovers(self) -> None:
        """Remove the tablets that an interrupted change has left without a table or snapshot."""
        with self.lock:
            named = {table.id for table in self.catalog.scan(TableEntry)}
            named |= {snapshot.id for snapshot in self.catalog.scan(Snapshot)}
            for id in {tablet.table for tablet in self.catalog.scan(TabletEntry)} - named:
                self._remove_tablets(id)

    @uninterrupted
    def create_like(
        self,
        name: str,
        model: TableEntry,
        tablets: list[TabletEntry],
        changes: Sequence[TableChange | SetReplication],
        replacing: Sequence[Record] = (),
    ) -> TableEntry:
        instance, _ = split_table_path(name)
        with self.lock:
            leaving = set(map(key_of, replacing))
            if f"{TableEntry.KIND}/{name}" not in leaving:
                self.refuse_if_taken(name)
            siblings = self.catalog.store.scan(f"{TableEntry.KIND}/{instance}/tables/")
            if sum(key not in leaving for key, _ in siblings) >= MAX_TABLES_PER_INSTANCE:
                raise FailedPrecondition(f"an instance has at most {len(siblings)} tables")
            table = replace(model, name=name, id=self.world.new_id(), created=self.world.micros())
            if not replacing:  # A copy is another table, which no view's token was meant for.
                table = replace(table, authorized_views={}, dependents={})
            table = replace(table, protected=False, stream=None, replication=None)
            table = replace(table, view=None, writer=0).changed(*changes)
            table = self.stream_retention.settled(table, table)
            self.store(table, self._place(table, copies(tablets, table.id)), replacing)
            self._serve(table)
            self.stream_retention.changed(table, created=True)
            return table

    def create_derived(self, table: TableEntry) -> None:
        """Make an empty table of a materialized view's. The caller holds the lock."""
        table = replace(table, id=self.world.new_id(), created=self.clock.now())
        self.store(table, self._place(table, [TabletEntry(table.id, b"", b"")]), ())
        self._serve(table)

    @contextmanager
    def _removing(self, table: TableEntry) -> Iterator[None]:
        """Stops a table for a block that removes its entry, and serves it again if that fails."""
        try:
            self._stop(table)
            yield
        except BaseException:
            if self.catalog.get(TableEntry, table.name) == table:
                self._serve(table)
            else:
                self._forget(table)
            raise
        self._forget(table)

    def _deleted(self, prefix: str) -> list[Snapshot]:
        now = self.world.micros()
        kept = [one for one in self.catalog.scan(Snapshot, DELETED + prefix) if one.expires > now]
        return sorted(kept, key=lambda one: one.created, reverse=True)

    def _deleted_as(self, name: str) -> list[Snapshot]:
        return [one for one in self._deleted(name) if one.table.name == name]

    def store(self, owner: Record, tablets: list[TabletEntry], old: Sequence[Record]) -> None:
        *staged, last = in_batches(tablets, lambda tablet: tablet)
        for batch in staged:
            self.catalog.change(new=batch)
        self.catalog.change(old, [*last, owner])

    def remove_snapshot(self, snapshot: Snapshot) -> None:
        self.catalog.change([snapshot])
        self._remove_tablets(snapshot.id)

    def _remove_tablets(self, id: int) -> None:
        # The change itself is made, and these are now leftovers.
        with suppress(Unavailable, OutcomeUnknown):
            for batch in in_batches(self.catalog.tablets(id), lambda tablet: tablet):
                self.catalog.remove(batch)

    def refuse_if_taken(self, name: str) -> None:
        if (found := self.catalog.get(TableEntry, name)) is not None:
            kind = "materialized view" if found.view else "table"
            raise AlreadyExists(f"{kind} {found.short_name!r} already exists")
        if self.catalog.get(LogicalViewRecord, view_path(*split_table_path(name))) is not None:
            raise AlreadyExists(f"a logical view has the name {split_table_path(name)[1]!r}")

    def _not_found(self, name: str) -> TableNotFound:
        instance, short = split_table_path(name)
        stored = [key for key, _ in self.catalog.store.scan(f"{TableEntry.KIND}/")]
        elsewhere = [key.split("/", 1)[1] for key in stored if key.endswith(f"/tables/{short}")]
        message = f"table {short!r} not found in {instance}"
        if elsewhere and elsewhere[0] != name:
            message += f", but there is one in {split_table_path(elsewhere[0])[0]}"
        return TableNotFound(message)
