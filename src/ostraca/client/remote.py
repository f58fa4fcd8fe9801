"""A `Backend` that is a connection to a server."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ostraca.backend.admin import TabletStatus
from ostraca.backend.interface import Backend
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import Snapshot, TableChange, TableEntry
from ostraca.client import backend_rpcs as rpcs
from ostraca.client.connection import Connection
from ostraca.client.placement import RemotePlacement
from ostraca.client.remote_data import KnownTables, RemoteData
from ostraca.client.status import Unimplemented
from ostraca.client.streams import RemoteStreams
from ostraca.model.errors import TableNotFound
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import Schema


class RemoteBackend(Backend):
    """With `eager`, a write of one row waits for its answer, if the caller may.

    That spares those who would wait anyway the hand-over to another thread and back.
    """

    admin: "RemoteAdmin"

    def __init__(self, connection: Connection, profile: str = "", eager: bool = False) -> None:
        self.connection = connection
        self.profile = profile
        admin = RemoteAdmin(connection)
        streams = RemoteStreams(connection, profile, admin.known.ref)
        super().__init__(
            RemoteData(connection, admin.known, profile, eager),
            admin,
            RemoteBackups(admin),
            streams,
        )

    def close(self) -> None:
        self.connection.close()


class RemoteAdmin:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.known = KnownTables()

    def cached_table(self, name: str) -> TableEntry | None:
        return self.known.get(name)

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        self.connection.call(rpcs.DROP_RANGE, (self.known.ref(table), bounds))

    def describe(self, name: str) -> TableEntry:
        connection = self.connection
        try:
            table = connection.call(rpcs.DESCRIBE, name)
        except TableNotFound:
            if not connection.spans_sites:
                raise
            lacking = connection.address
            table = connection.call(rpcs.DESCRIBE, name, replicated=True)
            if table.replication is None:  # Then it is another table, of the same name.
                connection.switch_to(lacking)
                raise
        return self.known.remember(table)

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
        return self.known.remember(self.connection.call(rpcs.CREATE_TABLE, request))

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        return self.known.remember(self.connection.call(rpcs.ALTER_TABLE, (name, list(changes))))

    def delete_table(self, name: str, purge: bool = False) -> None:
        self.connection.call(rpcs.DELETE_TABLE, (name, bool(purge)))
        self.known.forget(name)

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        return self.connection.call(rpcs.DELETED_TABLES, prefix)

    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        return self.known.remember(self.connection.call(rpcs.UNDELETE_TABLE, (name, new_name)))

    def rename_table(self, name: str, new_name: str) -> TableEntry:
        table = self.connection.call(rpcs.RENAME_TABLE, (name, new_name))
        self.known.forget(name)
        return self.known.remember(table)

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        return self.connection.call(rpcs.TABLETS, self.known.ref(table))

    def split(self, table: TableEntry, key: bytes) -> None:
        user_key = KEY_ORDERS[table.schema.key_order].decode(key)
        self.connection.call(rpcs.SPLIT, (self.known.ref(table), user_key))

    def flush(self, table: TableEntry) -> None:
        self.connection.call(rpcs.FLUSH, self.known.ref(table))

    def compact(self, table: TableEntry) -> None:
        self.connection.call(rpcs.COMPACT, self.known.ref(table))

    def placement(self) -> RemotePlacement:
        return RemotePlacement(self.connection, self.known.ref)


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
        return self._admin.known.remember(self.connection.call(rpcs.RESTORE_SNAPSHOT, request))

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
        return self._admin.known.remember(self.connection.call(rpcs.IMPORT_TABLE, request))
