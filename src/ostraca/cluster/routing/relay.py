# Compiled by mypyc.
"""Another node's tablets, for a node that forwards requests to them.

Requests that arrive together share calls, except those of an app profile, which the owner
schedules.
"""

from functools import partial
from typing import Any, Final, final

from ostraca.backend.data import ReadRequest, WriteRequest
from ostraca.backend.pager import FIRST_BUDGET
from ostraca.client.backend_rpcs import READ, ReadMessage, TableRef, WriteMessage
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.client.rows import read_message, to_page, to_written, write_message
from ostraca.client.status import unpack_error
from ostraca.cluster.routing.call_batching import Outbox
from ostraca.cluster.rpcs import READ_MANY, WRITE_MANY
from ostraca.model.limits import KIB
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.rpc.loop import current_loop
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

_ROW_BUDGET: Final = 16 * KIB  # What a read of one row counts for.
_SMALL_WRITE: Final = 64 * KIB


@final
class Relay:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._remote = RemoteBackend(connection).data
        # Apart, so that short reads do not wait for longer ones.
        self._rows = Outbox(self._send_reads)
        self._first_pages = Outbox(self._send_reads)
        self._writes = Outbox(self._send_writes)

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        loop = current_loop()
        if loop is None or context.profile or request.budget > FIRST_BUDGET:
            return self._remote.read(request, context)
        page: Future[Page] = Future()
        read = (read_message(TableRef.of(request.table), "", request), page)
        if request.budget <= _ROW_BUDGET:
            self._rows.add(loop, read, _ROW_BUDGET)
        else:
            self._first_pages.add(loop, read, request.budget)
        return page

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        loop, size = current_loop(), KIB + sum([row.size() for row in request.rows])
        if loop is None or context.profile or size > _SMALL_WRITE:
            return self._remote.write(request, context)
        answer: Future[Written] = Future()
        message = write_message(TableRef.of(request.table), "", request.rows)
        self._writes.add(loop, (message, answer), size)
        return answer

    def _send_reads(self, reads: list[tuple[ReadMessage, Future[Page]]]) -> None:
        sent = self._connection.submit(READ_MANY, [read[0] for read in reads], list)
        sent.add_done_callback(partial(self._settle_reads, reads))

    def _settle_reads(
        self, reads: list[tuple[ReadMessage, Future[Page]]], sent: Future[list[Any]]
    ) -> None:
        answers = [None] * len(reads) if sent.exception() else sent.result()
        for (message, page), answer in zip(reads, answers, strict=True):
            if answer is None:
                page.set_from(partial(self._connection.submit, READ, message, to_page))
            else:
                page.set_result(to_page(answer))

    def _send_writes(self, writes: list[tuple[WriteMessage, Future[Written]]]) -> None:
        sent = self._connection.submit(WRITE_MANY, [write[0] for write in writes], list)
        sent.add_done_callback(partial(_settle_writes, [write[1] for write in writes]))


def _settle_writes(futures: list[Future[Written]], sent: Future[list[Any]]) -> None:
    error = sent.exception()
    for index, future in enumerate(futures):
        if error is not None:
            future.set_exception(error)
        elif isinstance(answer := sent.result()[index], bytes):
            future.set_exception(unpack_error(answer))
        else:
            future.set_result(to_written(answer))
