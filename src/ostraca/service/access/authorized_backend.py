"""A backend as one caller may see and use it. Nothing passes through unchecked."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar, final

from ostraca.backend.admin import Admin, TabletStatus
from ostraca.backend.backups import Backups
from ostraca.backend.interface import Backend
from ostraca.backend.placement import Placement
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import (
    FAMILY_ATTRIBUTE,
    AllowLooserGc,
    SetAttribute,
    Snapshot,
    TableChange,
    TableEntry,
)
from ostraca.model.errors import InvalidArgument, NotFound, PermissionDenied, TableNotFound
from ostraca.model.names import split_rows_path, split_table_path
from ostraca.model.ranges import EVERYTHING, KeyRange
from ostraca.model.schema import DEFAULT_GROUP, AddFamily, DropFamily, Schema, SetGcRule
from ostraca.service.access.authorized_data import AuthorizedData, cached_view
from ostraca.service.access.authorized_streams import AuthorizedStreams
from ostraca.service.access.caller import Caller
from ostraca.service.access.grants import Right
from ostraca.service.access.table_view import TableView

T = TypeVar("T")


def authorized(backend: Backend, caller: Caller) -> Backend:
    if type(backend) is AuthorizedBackend:
        return backend
    last = caller.authorized
    if type(last) is not AuthorizedBackend or last.inner is not backend:
        last = caller.authorized = AuthorizedBackend(backend, caller)
    return last


@final
class AuthorizedBackend(Backend):
    """Rights go by a table's name. Of an entry that it is given, it trusts nothing else.

    It also takes an authorized view's full name for a table's, as no other backend does.
    """

    def __init__(self, inner: Backend, caller: Caller) -> None:
        self.inner = inner
        admin = _AuthorizedAdmin(inner.admin, caller)
        backups = _AuthorizedBackups(inner.backups, admin, caller)
        data = AuthorizedData(inner.data, inner.admin, caller, admin.current)
        super().__init__(data, admin, backups, AuthorizedStreams(inner.streams, data.with_view))


class _AuthorizedAdmin:
    def __init__(self, inner: Admin, caller: Caller) -> None:
        self._inner = inner
        self._caller = caller

    def cached_table(self, name: str) -> TableEntry | None:
        view = cached_view(self._inner, self._caller, name)
        return None if view is None else view.shown

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        self._inner.drop_range(self._whole(table, "write"), bounds)

    def describe(self, name: str) -> TableEntry:
        return self._look_up(name, self._inner.describe).shown

    def tables(self, prefix: str = "") -> list[TableEntry]:
        everything = self._inner.tables(prefix)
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
        self.check_changes(name, changes, whole=True)
        return self._inner.create_table(name, schema, splits, changes)

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        self.check_changes(name, changes, whole=not changes)
        return self._caller.view(self._inner.alter_table(self.describe(name).name, changes)).shown

    def delete_table(self, name: str, purge: bool = False) -> None:
        self._caller.rights(name).require("admin")
        self._plainly(name, lambda name: self._inner.delete_table(name, purge))

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        manages = self._caller.administers
        return [one for one in self._inner.deleted_tables(prefix) if manages(one.table.name)]

    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        self._caller.rights(name).require("admin")
        self._caller.rights(new_name).require("admin")
        return self._inner.undelete_table(name, new_name)

    def rename_table(self, name: str, new_name: str) -> TableEntry:
        self._caller.rights(name).require("admin")
        self._caller.rights(new_name).require("admin")
        return self._plainly(name, lambda name: self._inner.rename_table(name, new_name))

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        """Bounds and sizes tell of every family, so others are shown one empty tablet."""
        view = self.current(table)
        if view.reads_all:
            return self._inner.tablets(view.real)
        if view.subset is not None:
            return view.subset.stretches(self._inner.tablets(view.real))
        return [TabletStatus(*EVERYTHING, size=0, files=0)]

    def split(self, table: TableEntry, key: bytes) -> None:
        self._inner.split(self._whole(table, "admin"), key)

    def flush(self, table: TableEntry) -> None:
        self._inner.flush(self._whole(table, "admin"))

    def compact(self, table: TableEntry) -> None:
        self._inner.compact(self._whole(table, "admin"))

    def placement(self) -> Placement:
        self._caller.require_root("seeing load or placing tablets")
        return self._inner.placement()

    def check_changes(self, table: str, changes: Sequence[TableChange], whole: bool) -> None:
        rights = self._caller.rights(table)
        if whole:
            rights.require("admin")
        for change in changes:
            if not isinstance(change, AllowLooserGc):
                rights.require("admin", _family_of(change))
            if isinstance(change, SetAttribute) and _reserves(change.name):
                self._caller.require_root(f"setting {change.name[:100]!r}")

    def _whole(self, table: TableEntry, right: Right) -> TableEntry:
        view = self.current(table)
        view.rights.require(right)
        if view.subset is not None:
            raise PermissionDenied("this concerns a whole table, and not an authorized view of one")
        return view.real

    def current(self, table: TableEntry) -> TableView:
        view = cached_view(self._inner, self._caller, table.name)
        if view is None or view.real.id != table.id or view.real.version < table.version:
            view = self._look_up(table.name, self._inner.describe)
        if view.real.id != table.id:
            raise TableNotFound(f"table {table.name} has been deleted")
        return view

    def _look_up(self, name: str, find: Callable[[str], TableEntry]) -> TableView:
        rights = self._caller.rights(name)
        rights.require_some(rights.see)
        path, view = split_rows_path(name)
        if not view:
            return self._caller.view(self._plainly(name, find))
        with suppress(TableNotFound):
            if view in (table := find(path)).authorized_views:
                return self._caller.view(table, view)
        raise TableNotFound(f"authorized view {name} not found")

    @staticmethod
    def _plainly(name: str, use: Callable[[str], T]) -> T:
        """The engine's own message says which other instances have a table of that name."""
        try:
            return use(name)
        except TableNotFound:
            raise TableNotFound(f"table {name} not found") from None


class _AuthorizedBackups:
    """Snapshots hold every family, so they are for those who administer the whole table."""

    def __init__(self, inner: Backups, admin: _AuthorizedAdmin, caller: Caller) -> None:
        self._inner = inner
        self._admin = admin
        self._caller = caller

    def create_snapshot(
        self, table: str, name: str, expires: int, attributes: Mapping[str, bytes]
    ) -> Snapshot:
        self._caller.rights(table).require("admin")
        if not name.startswith(f"{split_table_path(table)[0]}/"):
            raise InvalidArgument("a snapshot's name must lie within its table's instance")
        return self._inner.create_snapshot(
            self._admin.describe(table).name, name, expires, attributes
        )

    def snapshots(self, prefix: str) -> list[Snapshot]:
        manages = self._caller.administers
        return [
            s for s in self._inner.snapshots(prefix) if manages(s.table.name) or manages(s.name)
        ]

    def delete_snapshot(self, name: str) -> None:
        self._inner.delete_snapshot(self._snapshot(name).name)

    def restore_snapshot(self, name: str, table: str, changes: Sequence[TableChange]) -> TableEntry:
        self._admin.check_changes(table, changes, whole=True)
        changes = [*_unreserving(self._snapshot(name).table), *changes]
        return self._inner.restore_snapshot(name, table, changes)

    def note_backup(self, table: str, taken: int) -> None:
        self._caller.rights(table).require("admin")
        self._inner.note_backup(self._admin.describe(table).name, taken)

    def note_restore(self, table: str, taken: int, rows: int) -> None:
        self._caller.rights(table).require("write")
        self._inner.note_restore(table, taken, rows)

    def snapshot_tablets(self, name: str) -> list[TabletEntry]:
        return self._inner.snapshot_tablets(self._snapshot(name).name)

    def read_file(self, snapshot: str, file: str, offset: int, length: int) -> bytes:
        return self._inner.read_file(self._snapshot(snapshot).name, file, offset, length)

    def upload(self, file: str, data: bytes, last: bool) -> str:
        """Only the uploader learns the file's name, which cannot be guessed."""
        self._caller.require_some_admin()
        return self._inner.upload(file, data, last)

    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        self._admin.check_changes(table.name, changes, whole=True)
        return self._inner.import_table(table, tablets, [*_unreserving(table), *changes])

    def _snapshot(self, name: str) -> Snapshot:
        for snapshot in self.snapshots(name):
            if snapshot.name == name:
                return snapshot
        raise NotFound(f"snapshot {name[:400]!r} does not exist")


def _reserves(attribute: str) -> bool:
    """Most of our attributes claim what all tables share: cache memory, pools of nodes."""
    return not attribute.startswith(("google.", "hbase.", "key_widths"))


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
