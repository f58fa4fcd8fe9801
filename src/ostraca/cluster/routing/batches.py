# Compiled by mypyc.
"""An owner's answers to the batches that a `Relay` sends."""

from collections.abc import Callable
from typing import TypeVar, final

from msgspec import Raw

from ostraca.backend.data import Data, WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import ReadMessage, WriteMessage
from ostraca.client.methods import encode
from ostraca.client.rows import encode_page, encode_written, read_request, row_writes
from ostraca.client.status import pack_error
from ostraca.cluster.routing.call_batching import BATCH_BYTES
from ostraca.model.errors import Error, NotServing, OutcomeUnknown, Unavailable
from ostraca.model.mutations import Written
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, all_done, failed

T = TypeVar("T")


@final
class _Quick(Context):
    """A read that would hold up the others is not made, so its sender sends it by itself."""

    def __init__(self) -> None:
        super().__init__()
        self.may_wait = False

    def defer(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        return failed(Unavailable("the read cannot be answered from memory"))


def read_many(data: Data, tables: dict[int, TableEntry], messages: list[ReadMessage]) -> bytes:
    answers: list[Raw | None] = []
    context, size = _Quick(), 0
    for message in messages:
        answer: Raw | None = None
        if (table := tables.get(message.table.id)) is not None and size < 2 * BATCH_BYTES:
            try:
                answer = Raw(encode_page(data.read(read_request(table, message), context).result()))
                size += len(answer)
            except Error:
                pass
        answers.append(answer)
    return encode(answers)


def write_many(
    data: Data, tables: dict[int, TableEntry], messages: list[WriteMessage], context: Context
) -> Future[bytes]:
    futures: list[Future[Written]] = []
    for message in messages:
        try:
            if (table := tables.get(message.table.id)) is None:
                raise NotServing("this node does not know the table")
            futures.append(data.write(WriteRequest(table, row_writes(message, True)), context))
        except Error as error:
            futures.append(failed(error))
    return all_done(futures).then(_encode_answers)


def _encode_answers(futures: list[Future[Written]]) -> bytes:
    answers: list[Raw | bytes] = []
    for future in futures:
        if (error := future.exception()) is None:
            answers.append(Raw(encode_written(future.result())))
        else:
            answers.append(pack_error(error if isinstance(error, Error) else OutcomeUnknown(error)))
    return encode(answers)
