# Compiled by mypyc.
"""The rows of a server, and the tables that a client knows it to have."""

from collections.abc import Callable
from typing import Any, TypeVar, final

from ostraca.backend.data import ReadRequest, WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import READ, WRITE, TableRef
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.client.rows import read_message, to_page, to_written, write_message
from ostraca.model.errors import TableNotFound
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.runtime.context import Context
from ostraca.runtime.future import Follower, Future

T = TypeVar("T")


@final
class KnownTables:
    def __init__(self) -> None:
        self._known: dict[str, TableEntry] = {}
        self._stale: set[str] = set()

    def get(self, name: str) -> TableEntry | None:
        return None if name in self._stale else self._known.get(name)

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

    def forget(self, name: str) -> None:
        self._known.pop(name, None)

    def mark_stale(self, name: str) -> None:
        """The table was deleted, and another may have its name by now."""
        self._stale.add(name)


@final
class RemoteData:
    def __init__(
        self, connection: Connection, tables: KnownTables, profile: str, eager: bool
    ) -> None:
        self._connection = connection
        self._tables = tables
        self._profile = profile
        self._eager = eager

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        ref = self._tables.ref(request.table)
        message = read_message(ref, self._profile or context.profile, request)
        return self._send(READ, request.table, message, to_page, context.may_wait)

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        ref = self._tables.ref(request.table)
        message = write_message(ref, self._profile or context.profile, request.rows)
        wait = self._eager and context.may_wait and len(request.rows) == 1
        return self._send(WRITE, request.table, message, to_written, wait)

    def _send(
        self,
        rpc: Rpc[Any, Any],
        table: TableEntry,
        message: object,
        convert: Callable[[Any], T],
        wait: bool,
    ) -> Future[T]:
        replicated = table.replication is not None
        if wait:
            future: Future[T] = Future()
            try:
                future.set_result(convert(self._connection.call(rpc, message, replicated)))
            except Exception as error:
                future.set_exception(error)
        else:
            future = self._connection.submit(rpc, message, convert, replicated)
        future.add_follower(_DeletionWatch(self._tables, table.name))
        return future


@final
class _DeletionWatch(Follower):
    def __init__(self, tables: KnownTables, name: str) -> None:
        self._tables = tables
        self._name = name

    def follow(self, done: Future[Any]) -> None:
        if isinstance(done.exception(), TableNotFound):
            self._tables.mark_stale(self._name)
