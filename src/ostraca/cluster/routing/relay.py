# Compiled by mypyc.
"""Another node's tablets, for a node that forwards requests to them.

No thread waits for a forwarded read: the work that wants it is put off, and run again once the
page has come. Requests share calls, except those of an app profile: the owner schedules these.
"""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from functools import partial
from typing import Final, final

from ostraca.catalog.records import TableEntry
from ostraca.cluster.routing.outbox import Outbox
from ostraca.cluster.rpcs import READ_MANY, WRITE_MANY
from ostraca.model.filters import Filter
from ostraca.model.limits import KIB
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.node.pager import FIRST_BUDGET
from ostraca.node.promise import Promise
from ostraca.storage.files import Deferred, WouldWait, forbid_waiting, may_wait
from ostraca.wire.backend_rpcs import READ, ReadRequest, TableRef, WriteRequest
from ostraca.wire.connection import Connection
from ostraca.wire.credentials import acting_profile
from ostraca.wire.remote import RemoteBackend
from ostraca.wire.rows import to_page, to_written, write_request
from ostraca.wire.rpc import encode
from ostraca.wire.status import unpack_error

_ROW_BUDGET: Final = 16 * KIB  # What a read of one row counts for.
_SMALL_WRITE: Final = 64 * KIB

# On a thread that is running work again: the read that it was put off for.
_arrived: Final[ContextVar["_Read | None"]] = ContextVar("arrived", default=None)


@final
class _Read:
    def __init__(self, request: ReadRequest) -> None:
        self.request = request
        self.resume: Callable[[], None] | None = None
        self.page: Page | None = None
        self.error: BaseException | None = None

    def settle(self, future: Future[Page]) -> None:
        self.error = future.exception()
        self.deliver(None if self.error else future.result())

    def deliver(self, page: Page | None) -> None:
        assert self.resume is not None
        forbid_waiting()
        self.page = page
        before = _arrived.set(self)
        try:
            self.resume()
        finally:
            _arrived.reset(before)


@final
class Relay:
    def __init__(self, connection: Connection, threads: Executor) -> None:
        self._connection = connection
        self._remote = RemoteBackend(connection)
        # Apart, so that short reads do not queue behind longer ones.
        self._rows = Outbox(self._send_reads, threads, 1)
        self._first_pages = Outbox(self._send_reads, threads, 1)
        self._pages = Outbox(self._send_reads, threads, 2)
        # A call lasts as long as a put to the store, and a write should not wait for another's.
        self._writes = Outbox(self._send_writes, threads, 4)

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        if may_wait():
            return self._remote.read(table, ranges, filter, reverse, limit, budget)
        arrived: _Read | None = _arrived.get()
        if arrived is not None:
            return _take(arrived, table, ranges)
        ref, profile = TableRef.of(table), acting_profile.get()
        read = _Read(ReadRequest(ref, profile, ranges, encode(filter), reverse, limit, budget))
        raise Deferred(partial(self._send, read))

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        size = _size_if_small(rows)
        if size == 0 or acting_profile.get():
            return self._remote.write(table, rows)
        answer: Future[Written] = Promise()
        self._writes.add((write_request(TableRef.of(table), "", rows), answer), size)
        return answer

    def _send(self, read: _Read, resume: Callable[[], None]) -> None:
        read.resume = resume
        budget = read.request.budget
        if read.request.profile:
            self._send_alone(read)
        elif budget <= _ROW_BUDGET:
            self._rows.add(read, _ROW_BUDGET)
        elif budget <= FIRST_BUDGET:
            self._first_pages.add(read, budget)
        else:
            self._pages.add(read, budget)

    def _send_alone(self, read: _Read) -> None:
        self._connection.submit(READ, read.request, to_page).add_done_callback(read.settle)

    def _send_reads(self, reads: list[_Read]) -> None:
        try:
            answers = self._connection.call(READ_MANY, [read.request for read in reads])
        except Exception:
            answers = [None] * len(reads)
        for read, answer in zip(reads, answers, strict=True):
            if answer is None:
                self._send_alone(read)
            else:
                read.deliver(to_page(answer))

    def _send_writes(self, writes: list[tuple[WriteRequest, Future[Written]]]) -> None:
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


def _size_if_small(rows: list[RowWrite]) -> int:
    size = KIB
    for row in rows:
        size += len(row.key)
        for mutation in row.mutations + (row.otherwise or []):
            size += len(mutation.qualifier) + len(mutation.value) + 32
        if size > _SMALL_WRITE:
            return 0
    return size


def _take(read: _Read, table: TableEntry, ranges: list[KeyRange]) -> Page:
    page, error = read.page, read.error
    read.page = read.error = None
    if read.request.table.id == table.id and read.request.ranges == ranges:
        if error is not None:
            raise error
        if page is not None:
            return page
    raise WouldWait  # Work that needs a second page would be put off without end.
