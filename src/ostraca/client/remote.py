"""A `Backend` that is a connection to a server."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from ostraca.backend.admin import TabletStatus
from ostraca.backend.data import ReadRequest, WriteRequest
from ostraca.backend.interface import Backend
from ostraca.catalog.records import Snapshot, TableChange, TableEntry, TabletEntry
from ostraca.client import backend_rpcs as rpcs
from ostraca.client.backend_rpcs import DataRequest, TableRef
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.client.placement import RemotePlacement
from ostraca.client.rows import read_message, to_page, to_written, write_message
from ostraca.client.status import Unimplemented
from ostraca.client.streams import RemoteStreams
from ostraca.model.errors import TableNotFound
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import Schema
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.future import Future

Q = TypeVar("Q", bound=DataRequest)
A = TypeVar("A")
T = TypeVar("T")


class RemoteBackend(Backend):
    """With `eager`, a write of one row waits for its answer, if the caller may.

    That spares those who would wait anyway the hand-over to another thread and back.
    """

    admin: "RemoteAdmin"

    def __init__(self, connection: Connection, profile: str = "", eager: bool = False) -> None:
        self.connection = connection
        self.profile = profile
        admin = RemoteAdmin(connection)
        streams = RemoteStreams(connection, profile, admin.ref)
        super().__init__(RemoteData(admin, profile, eager), admin, RemoteBackups(admin), streams)

    def close(self) -> None:
        self.connection.close()


class RemoteData:
    def __init__(self, admin: "RemoteAdmin", profile: str, eager: bool) -> None:
        self._admin = admin
        self._connection = admin.connection
        self._profile = profile
        self._eager = eager

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        ref = self._admin.ref(request.table)
        message = read_message(ref, self._profile or context.profile, request)
        return self._send(rpcs.READ, message, to_page, context.may_wait)

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        ref = self._admin.ref(request.table)
        message = write_message(ref, self._profile or context.profile, request.rows)
        wait = self._eager and context.may_wait and len(request.rows) == 1
        return self._send(rpcs.WRITE, message, to_written, wait)

    def _send(self, rpc: Rpc[Q, A], message: Q, convert: Callable[[A], T], wait: bool) -> Future[T]:
        def notice(done: Future[T]) -> None:
            if isinstance(done.exception(), TableNotFound):
                self._admin.mark_stale(message.table.name)

        if wait:
            future = BLOCKING.defer(lambda: convert(self._connection.call(rpc, message)))
        else:
            future = self._connection.submit(rpc, message, convert)
        future.add_done_callback(notice)
        return future


class RemoteAdmin:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._known: dict[str, TableEntry] = {}
        self._stale: set[str] = set()

    def cached_table(self, name: str) -> TableEntry | None:
        return None if name in self._stale else self._known.get(name)

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        self.connection.call(rpcs.DROP_RANGE, (self.ref(table), bounds))

    def describe(self, name: str) -> TableEntry:
        return self.remember(self.connection.call(rpcs.DESCRIBE, name))

    def tables(self, prefix: str = "") -> list[TableEntry]:
        return self.connection.call(rpcs.TABLES, prefix)

    def create_table(
        self,
        name: str,
        schema: Schema,
        splits: Sequence[bytes] = (),
        changes: Sequence[TableChange] = (),
    ) -> TableEntry:
        keys = [KEY_ORDERS[schema.key_order].decode(key) for key in splits]
        request = (name, schema, keys, list(changes))
        return self.remember(self.connection.call(rpcs.CREATE_TABLE, request))

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        return self.remember(self.connection.call(rpcs.ALTER_TABLE, (name, list(changes))))

    def delete_table(self, name: str, purge: bool = False) -> None:
        self.connection.call(rpcs.DELETE_TABLE, (name, bool(purge)))
        self._known.pop(name, None)

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        return self.connection.call(rpcs.DELETED_TABLES, prefix)

    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        return self.remember(self.connection.call(rpcs.UNDELETE_TABLE, (name, new_name)))

    def rename_table(self, name: str, new_name: str) -> TableEntry:
        table = self.connection.call(rpcs.RENAME_TABLE, (name, new_name))
        self._known.pop(name, None)
        return self.remember(table)

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        return self.connection.call(rpcs.TABLETS, self.ref(table))

    def split(self, table: TableEntry, key: bytes) -> None:
        user_key = KEY_ORDERS[table.schema.key_order].decode(key)
        self.connection.call(rpcs.SPLIT, (self.ref(table), user_key))

    def flush(self, table: TableEntry) -> None:
        self.connection.call(rpcs.FLUSH, self.ref(table))

    def compact(self, table: TableEntry) -> None:
        self.connection.call(rpcs.COMPACT, self.ref(table))

    def placement(self) -> RemotePlacement:
        return RemotePlacement(self.connection, self.ref)

    def ref(self, table: TableEntry) -> TableRef:
        """A remembered entry stands for its name, since others may have made the table anew.

        Any other entry stands for that very table.
        """
        known = self._known.get(table.name)
        remembered = known is not None and known.id == table.id
        return TableRef(table.name, 0 if remembered else table.id, table.schema.key_order)

    def remember(self, table: TableEntry) -> TableEntry:
        self._known[table.name] = table
        self._stale.discard(table.name)
        return table

    def mark_stale(self, name: str) -> None:
        """The table was deleted, and another may have its name by now."""
        self._stale.add(name)


class RemoteBackups:
    def __init__(self, admin: RemoteAdmin) -> None:
        self._admin = admin
        self.connection = admin.connection

    def create_snapshot(
        self, table: str, name: str, expires: int, attributes: Mapping[str, bytes]
    ) -> Snapshot:
        return self.connection.call(rpcs.CREATE_SNAPSHOT, (table, name, expires, dict(attributes)))

    def snapshots(self, prefix: str) -> list[Snapshot]:
        return self.connection.call(rpcs.SNAPSHOTS, prefix)

    def delete_snapshot(self, name: str) -> None:
        self.connection.call(rpcs.DELETE_SNAPSHOT, name)

    def restore_snapshot(self, name: str, table: str, changes: Sequence[TableChange]) -> TableEntry:
        request = (name, table, list(changes))
        return self._admin.remember(self.connection.call(rpcs.RESTORE_SNAPSHOT, request))

    def note_backup(self, table: str, taken: int) -> None:
        with suppress(Unimplemented):  # An older server keeps no such note.
            self.connection.call(rpcs.NOTE_BACKUP, (table, taken))

    def note_restore(self, table: str, taken: int, rows: int) -> None:
        with suppress(Unimplemented):
            self.connection.call(rpcs.NOTE_RESTORE, (table, taken, rows))

    def snapshot_tablets(self, name: str) -> list[TabletEntry]:
        return self.connection.call(rpcs.SNAPSHOT_TABLETS, name)

    def read_file(self, snapshot: str, file: str, offset: int, length: int) -> bytes:
        return self.connection.call(rpcs.READ_FILE, (snapshot, file, offset, length))

    def upload(self, file: str, data: bytes, last: bool) -> str:
        return self.connection.call(rpcs.UPLOAD, (file, data, last))

    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        request = (table, list(tablets), list(changes))
        return self._admin.remember(self.connection.call(rpcs.IMPORT_TABLE, request))
