# Compiled by mypyc.
"""Another node's tablets, for a node that forwards requests to them.

Requests share calls, except those of an app profile: the owner schedules these.
"""

from concurrent.futures import Executor
from functools import partial
from typing import Final, final

from ostraca.backend.data import ReadRequest, WriteRequest
from ostraca.backend.pager import FIRST_BUDGET
from ostraca.client.backend_rpcs import READ, ReadMessage, TableRef, WriteMessage
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.client.rows import read_message, to_page, to_written, write_message
from ostraca.client.status import unpack_error
from ostraca.cluster.routing.outbox import Outbox
from ostraca.cluster.rpcs import READ_MANY, WRITE_MANY
from ostraca.model.limits import KIB
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

_ROW_BUDGET: Final = 16 * KIB  # What a read of one row counts for.
_SMALL_WRITE: Final = 64 * KIB


@final
class Relay:
    def __init__(self, connection: Connection, threads: Executor) -> None:
        self._connection = connection
        self._remote = RemoteBackend(connection).data
        # Apart, so that short reads do not queue behind longer ones.
        self._rows = Outbox(self._send_reads, threads, 1)
        self._first_pages = Outbox(self._send_reads, threads, 1)
        self._pages = Outbox(self._send_reads, threads, 2)
        # A call lasts as long as a put to the store, and a write should not wait for another's.
        self._writes = Outbox(self._send_writes, threads, 4)

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        if context.may_wait or context.profile:
            return self._remote.read(request, context)
        page: Future[Page] = Future()
        read = (read_message(TableRef.of(request.table), "", request), page)
        if request.budget <= _ROW_BUDGET:
            self._rows.add(read, _ROW_BUDGET)
        elif request.budget <= FIRST_BUDGET:
            self._first_pages.add(read, request.budget)
        else:
            self._pages.add(read, request.budget)
        return page

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        size = KIB + sum([row.size() for row in request.rows])
        if size > _SMALL_WRITE or context.profile:
            return self._remote.write(request, context)
        answer: Future[Written] = Future()
        self._writes.add(
            (write_message(TableRef.of(request.table), "", request.rows), answer), size
        )
        return answer

    def _send_reads(self, reads: list[tuple[ReadMessage, Future[Page]]]) -> None:
        try:
            answers = self._connection.call(READ_MANY, [read[0] for read in reads])
        except Exception:
            answers = [None] * len(reads)
        for (message, page), answer in zip(reads, answers, strict=True):
            if answer is None:
                page.set_from(partial(self._connection.submit, READ, message, to_page))
            else:
                page.set_result(to_page(answer))

    def _send_writes(self, writes: list[tuple[WriteMessage, Future[Written]]]) -> None:
        try:
            answers = self._connection.call(WRITE_MANY, [write[0] for write in writes])
        except Exception as error:
            for _, future in writes:
                future.set_exception(error)
            return
        for (_, future), answer in zip(writes, answers, strict=True):
            if isinstance(answer, bytes):
                future.set_exception(unpack_error(answer))
            else:
                future.set_result(to_written(answer))
