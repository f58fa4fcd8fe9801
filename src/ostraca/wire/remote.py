"""A `Backend` that is a connection to a server."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from ostraca.catalog.records import Snapshot, TableChange, TableEntry, TabletEntry
from ostraca.model.errors import Error, TableNotFound
from ostraca.model.filters import Filter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import Schema
from ostraca.node.backend import TabletStatus
from ostraca.node.promise import Promise
from ostraca.wire import backend_rpcs as rpcs
from ostraca.wire.backend_rpcs import ReadRequest, TableRef
from ostraca.wire.connection import Connection
from ostraca.wire.credentials import acting_profile
from ostraca.wire.placement import RemotePlacement
from ostraca.wire.rows import to_page, to_written, write_request
from ostraca.wire.rpc import encode


class RemoteBackend:
    """Every method but `write` waits for the network, and `table` does the first time.

    With `eager`, so does a write of one row. That is for callers who would wait for it anyway,
    and spares them the thread that gRPC starts for a call that nobody waits for.
    """

    def __init__(self, connection: Connection, profile: str = "", eager: bool = False) -> None:
        self.connection = connection
        self.profile = profile
        self._eager = eager
        self._known: dict[str, TableEntry] = {}

    def table(self, name: str) -> TableEntry:
        return self._known.get(name) or self.describe(name)

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        request = ReadRequest(
            self.ref(table), self._profile_id(), ranges, encode(filter), reverse, limit, budget
        )
        try:
            return to_page(self.connection.call(rpcs.READ, request))
        except TableNotFound:
            self._known.pop(table.name, None)
            raise

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        def notice(written: Future[Written]) -> None:
            if isinstance(written.exception(), TableNotFound):
                self._known.pop(table.name, None)

        request = write_request(self.ref(table), self._profile_id(), rows)
        future: Future[Written]
        if self._eager and len(rows) == 1:
            future = Promise()
            try:
                future.set_result(to_written(self.connection.call(rpcs.WRITE, request)))
            except Error as error:
                future.set_exception(error)
        else:
            future = self.connection.submit(rpcs.WRITE, request, to_written)
        future.add_done_callback(notice)
        return future

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        self.connection.call(rpcs.DROP_RANGE, (self.ref(table), bounds))

    def describe(self, name: str) -> TableEntry:
        return self._remember(self.connection.call(rpcs.DESCRIBE, name))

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
        return self._remember(self.connection.call(rpcs.CREATE_TABLE, request))

    def alter_table(self, name: str, changes: Sequence[TableChange]) -> TableEntry:
        return self._remember(self.connection.call(rpcs.ALTER_TABLE, (name, list(changes))))

    def delete_table(self, name: str, purge: bool = False) -> None:
        self.connection.call(rpcs.DELETE_TABLE, (name, bool(purge)))
        self._known.pop(name, None)

    def deleted_tables(self, prefix: str) -> list[Snapshot]:
        return self.connection.call(rpcs.DELETED_TABLES, prefix)

    def undelete_table(self, name: str, new_name: str) -> TableEntry:
        return self._remember(self.connection.call(rpcs.UNDELETE_TABLE, (name, new_name)))

    def rename_table(self, name: str, new_name: str) -> TableEntry:
        table = self.connection.call(rpcs.RENAME_TABLE, (name, new_name))
        self._known.pop(name, None)
        return self._remember(table)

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
        return self._remember(self.connection.call(rpcs.RESTORE_SNAPSHOT, request))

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
        return self._remember(self.connection.call(rpcs.IMPORT_TABLE, request))

    def close(self) -> None:
        self.connection.close()

    def ref(self, table: TableEntry) -> TableRef:
        """A remembered entry stands for its name, since others may have made the table anew.

        Any other entry stands for that very table.
        """
        known = self._known.get(table.name)
        remembered = known is not None and known.id == table.id
        return TableRef(table.name, 0 if remembered else table.id, table.schema.key_order)

    def _profile_id(self) -> str:
        return self.profile or acting_profile.get().rpartition("/")[2]

    def _remember(self, table: TableEntry) -> TableEntry:
        self._known[table.name] = table
        return table
