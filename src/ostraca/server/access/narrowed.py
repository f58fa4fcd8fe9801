"""A backend as one caller may see and use it. Nothing passes through unchecked."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

from ostraca.catalog.records import SetAttribute, Snapshot, TableChange, TableEntry, TabletEntry
from ostraca.model.errors import InvalidArgument, NotFound, TableNotFound
from ostraca.model.filters import Filter
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.names import split_table_path
from ostraca.model.page import Page
from ostraca.model.ranges import EVERYTHING, KeyRange
from ostraca.model.schema import DEFAULT_GROUP, AddFamily, DropFamily, Schema, SetGcRule
from ostraca.node.backend import Backend, TabletStatus
from ostraca.node.placement import Placement
from ostraca.server.access.grants import Right
from ostraca.server.access.view import FAMILY_ATTRIBUTE, TableView

if TYPE_CHECKING:
    from ostraca.server.access.caller import Caller


T = TypeVar("T")


class Narrowed:
    """Rights go by a table's name. Of an entry that it is given, it trusts nothing else."""

    def __init__(self, inner: Backend, caller: "Caller") -> None:
        self.inner = inner
        self._caller = caller

    # Data.

    def table(self, name: str) -> TableEntry:
        return self._look_up(name, self.inner.table).shown

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        return self._current(table).read(self.inner, ranges, filter, reverse, limit, budget)

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        """If any row is not allowed, none is written."""
        view = self._current(table)
        view.rights.require_some(view.rights.write, "write right")
        if view.rights.read.whole and view.rights.write.whole:
            return self.inner.write(view.real, rows)
        answer = Future[Written]()

        def relay(done: Future[Written]) -> None:
            if (error := done.exception()) is not None:
                answer.set_exception(error)
            else:
                done.result().families = view.names
                answer.set_result(done.result())

        self.inner.write(view.real, [view.checked(row) for row in rows]).add_done_callback(relay)
        return answer

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        self.inner.drop_range(self._whole(table, "write"), bounds)

    # Tables.

    def describe(self, name: str) -> TableEntry:
        return self._look_up(name, self.inner.describe).shown

    def tables(self, prefix: str = "") -> list[TableEntry]:
        everything = self.inner.tables(prefix)
        return [
            self._caller.view(t).shown for t in everything if self._caller.rights(t.name).see.names
        ]

    def create_table(
        self,
        name: str,
        schema: Schema,
        splits: Sequence[bytes] = (),
        changes: Sequence[TableChange] = (),
    ) -> TableEntry:
        self._check_changes(name, changes, whole=True)
        return self.inner.create_table(name, schema, splits, changes)

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        self._check_changes(name, changes, whole=not changes)
        return self._caller.view(self.inner.alter_table(self.describe(name).name, changes)).shown

    def delete_table(self, name: str, purge: bool = False) -> None:
        self._caller.rights(name).require("admin")
        self._plainly(name, lambda name: self.inner.delete_table(name, purge))

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        manages = self._caller.administers
        return [one for one in self.inner.deleted_tables(prefix) if manages(one.table.name)]

    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        self._caller.rights(name).require("admin")
        self._caller.rights(new_name).require("admin")
        return self.inner.undelete_table(name, new_name)

    def rename_table(self, name: str, new_name: str) -> TableEntry:
        self._caller.rights(name).require("admin")
        self._caller.rights(new_name).require("admin")
        return self._plainly(name, lambda name: self.inner.rename_table(name, new_name))

    # Tablets.

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        """Bounds and sizes tell of every family, so others are shown one empty tablet."""
        view = self._current(table)
        if view.rights.read.whole:
            return self.inner.tablets(view.real)
        return [TabletStatus(*EVERYTHING, size=0, files=0)]

    def split(self, table: TableEntry, key: bytes) -> None:
        self.inner.split(self._whole(table, "admin"), key)

    def flush(self, table: TableEntry) -> None:
        self.inner.flush(self._whole(table, "admin"))

    def compact(self, table: TableEntry) -> None:
        self.inner.compact(self._whole(table, "admin"))

    def placement(self) -> Placement:
        self._caller.require_root("seeing load or placing tablets")
        return self.inner.placement()

    # Snapshots. They hold every family, so they are for those who administer the whole table.

    def create_snapshot(
        self, table: str, name: str, expires: int, attributes: Mapping[str, bytes]
    ) -> Snapshot:
        self._caller.rights(table).require("admin")
        if not name.startswith(f"{split_table_path(table)[0]}/"):
            raise InvalidArgument("a snapshot's name must lie within its table's instance")
        return self.inner.create_snapshot(self.describe(table).name, name, expires, attributes)

    def snapshots(self, prefix: str) -> list[Snapshot]:
        manages = self._caller.administers
        return [s for s in self.inner.snapshots(prefix) if manages(s.table.name) or manages(s.name)]

    def delete_snapshot(self, name: str) -> None:
        self.inner.delete_snapshot(self._snapshot(name).name)

    def restore_snapshot(self, name: str, table: str, changes: Sequence[TableChange]) -> TableEntry:
        self._check_changes(table, changes, whole=True)
        changes = [*_unreserving(self._snapshot(name).table), *changes]
        return self.inner.restore_snapshot(name, table, changes)

    def snapshot_tablets(self, name: str) -> list[TabletEntry]:
        return self.inner.snapshot_tablets(self._snapshot(name).name)

    def read_file(self, snapshot: str, file: str, offset: int, length: int) -> bytes:
        return self.inner.read_file(self._snapshot(snapshot).name, file, offset, length)

    def upload(self, file: str, data: bytes, last: bool) -> str:
        """Only the uploader learns the file's name, which cannot be guessed."""
        self._caller.require_some_admin()
        return self.inner.upload(file, data, last)

    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        self._check_changes(table.name, changes, whole=True)
        return self.inner.import_table(table, tablets, [*_unreserving(table), *changes])

    def close(self) -> None:
        """The backend is not the caller's to close."""

    def _snapshot(self, name: str) -> Snapshot:
        for snapshot in self.snapshots(name):
            if snapshot.name == name:
                return snapshot
        raise NotFound(f"snapshot {name[:400]!r} does not exist")

    def _check_changes(self, table: str, changes: Sequence[TableChange], whole: bool) -> None:
        rights = self._caller.rights(table)
        if whole:
            rights.require("admin")
        for change in changes:
            rights.require("admin", _family_of(change))
            if isinstance(change, SetAttribute) and _reserves(change.name):
                self._caller.require_root(f"setting {change.name[:100]!r}")

    def _whole(self, table: TableEntry, right: Right) -> TableEntry:
        view = self._current(table)
        view.rights.require(right)
        return view.real

    def _current(self, table: TableEntry) -> TableView:
        view = self._look_up(table.name, self.inner.table)
        if view.real.id != table.id or view.real.version < table.version:
            view = self._look_up(table.name, self.inner.describe)
        if view.real.id != table.id:
            raise TableNotFound(f"table {table.name} has been deleted")
        return view

    def _look_up(self, name: str, find: Callable[[str], TableEntry]) -> TableView:
        rights = self._caller.rights(name)
        rights.require_some(rights.see)
        return self._caller.view(self._plainly(name, find))

    @staticmethod
    def _plainly(name: str, use: Callable[[str], T]) -> T:
        """The engine's own message says which other instances have a table of that name."""
        try:
            return use(name)
        except TableNotFound:
            raise TableNotFound(f"table {name} not found") from None


def _reserves(attribute: str) -> bool:
    """Our own attributes claim what all tables share: cache memory, pools of nodes."""
    return not attribute.startswith("google.")


def _unreserving(table: TableEntry) -> list[TableChange]:
    return [SetAttribute(name, None) for name in table.attributes if _reserves(name)]


def _family_of(change: TableChange) -> str:
    """The one family that a change concerns, or nothing if it concerns the table."""
    if isinstance(change, AddFamily) and change.group == DEFAULT_GROUP:
        return change.name
    if isinstance(change, SetGcRule | DropFamily):
        return change.family
    if isinstance(change, SetAttribute) and change.name.startswith(FAMILY_ATTRIBUTE):
        return change.name.removeprefix(FAMILY_ATTRIBUTE)
    return ""
