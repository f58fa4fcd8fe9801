# Compiled by mypyc.
"""Many row writes with few syncs."""

from collections.abc import Iterable, Mapping
from types import TracebackType
from typing import Any, Final, final

from ostraca.api.arguments import to_bytes
from ostraca.api.mutations import add_to_cell, delete_columns, set_cells, to_mutations
from ostraca.backend.data import WriteRequest
from ostraca.backend.interface import Backend
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import BatchError, Error, FailedPrecondition, InvalidArgument
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MIB
from ostraca.model.mutations import Mutation, RowWrite, Written
from ostraca.runtime.context import BLOCKING
from ostraca.runtime.future import Future

_CHUNK_BYTES: Final = MIB


@final
class Batch:
    """Writes that are atomic per row, applied in order, and durable when the block ends.

    They are sent in chunks as they gather, so a batch of any size needs little memory. If the
    block raises, the calls already made are still written. A batch is for one thread.
    """

    def __init__(self, backend: Backend, table: TableEntry) -> None:
        self._backend = backend
        self._table = table
        self._order = KEY_ORDERS[table.schema.key_order]
        self._rows: list[RowWrite] = []
        self._size = 0
        self._sent: list[RowWrite] = []
        self._answer: Future[Written] | None = None
        self._failures: list[tuple[bytes, Error]] = []
        self._open = False
        self._sends_itself = True  # Off, whoever must not wait calls `_send` when it is `_full`.

    def put(
        self,
        key: object,
        values: Mapping[Any, object],
        *,
        timestamp: object = None,
        allow_expired: bool = False,
    ) -> None:
        """As `Table.put`, but written with the rest of the batch."""
        self._add(key, set_cells(values, timestamp), allow_expired)

    def add(
        self,
        key: object,
        column: str | bytes,
        amount: object,
        *,
        timestamp: object = 0,
        allow_expired: bool = False,
    ) -> None:
        """As `Table.add`, but written with the rest of the batch."""
        self._add(key, [add_to_cell(column, amount, timestamp)], allow_expired)

    def delete(
        self, key: object, columns: object = None, *, start: object = None, end: object = None
    ) -> None:
        """As `Table.delete`, but written with the rest of the batch."""
        self._add(key, delete_columns(columns, start, end), False)

    def mutate(
        self, key: object, mutations: Iterable[Mutation], *, allow_expired: bool = False
    ) -> None:
        """As `Table.mutate`, but written with the rest of the batch."""
        self._add(key, to_mutations(mutations), allow_expired)

    def flush(self) -> None:
        """Make the calls so far durable. Raises `BatchError` for those that failed."""
        self._send()
        self._collect()
        if self._failures:
            failures, self._failures = self._failures, []
            raise BatchError(failures)

    def __enter__(self) -> "Batch":
        self._open = True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._open = False
        try:
            self.flush()
        except BatchError as failed:
            if error is None:
                raise
            error.add_note(str(failed))

    def _add(self, key: object, mutations: list[Mutation], allow_expired: bool) -> None:
        if not self._open:
            raise FailedPrecondition("use a batch inside its block: with table.batch() as batch:")
        user_key = to_bytes(key, "row key")
        try:
            row = RowWrite(self._order.stored(user_key), mutations)
        except InvalidArgument as error:
            self._failures.append((user_key, error))
            return
        row.refuse_expired = not allow_expired
        self._rows.append(row)
        self._size += row.size()
        if self._sends_itself and self._full():
            self._send()

    def _full(self) -> bool:
        return self._size >= _CHUNK_BYTES

    def _send(self) -> None:
        # One chunk is in flight while the next gathers. More could overtake each other.
        self._collect()
        if self._rows:
            self._sent, self._rows, self._size = self._rows, [], 0
            try:
                self._answer = self._backend.data.write(
                    WriteRequest(self._table, self._sent), BLOCKING
                )
            except Error as error:  # The block may catch it, and must still learn of these rows.
                self._fail(dict.fromkeys(range(len(self._sent)), error))
                raise

    def _collect(self) -> None:
        if self._answer is None:
            return
        try:
            failures = self._answer.result().failures
        except Error as error:
            failures = dict.fromkeys(range(len(self._sent)), error)
        self._fail(failures)

    def _fail(self, failures: dict[int, Error]) -> None:
        """End the chunk that was sent."""
        for index in sorted(failures):
            self._failures.append((self._order.decode(self._sent[index].key), failures[index]))
        self._answer = None
        self._sent = []
