# Compiled by mypyc.
"""ReadRows: a read, page by page, as a stream of responses."""

import base64
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Final, final

from google.cloud.bigtable_v2.types import FeatureFlags, ReadRowsResponse
from google.protobuf.message import DecodeError
from mypy_extensions import i64

from ostraca.backend.data import NO_LIMIT, ReadRequest
from ostraca.backend.pager import FIRST_BUDGET, Pager
from ostraca.catalog.tables import TableEntry
from ostraca.frontends.bigtable.messages.chunks import ChunkWriter
from ostraca.frontends.bigtable.messages.requests import ReadRowsRequest
from ostraca.model.errors import FailedPrecondition, NotFound
from ostraca.model.key_orders import KEY_ORDERS, KeyOrder
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, is_single_key, single_key, union
from ostraca.runtime.future import Future, after
from ostraca.service.calls import Call, Reply, StreamStep

_PAGE_BYTES: Final = 512 * 1024  # About a millisecond of work.
_JOINING_SECONDS: Final = 0.001
_LARGE_BYTES: Final = 4 << 20
_BYTEWISE: Final = KEY_ORDERS["bytewise"]
_Response: Final = ReadRowsResponse.pb()


def read_rows(call: Call, table: TableEntry) -> Reply:
    """Reads the first page at once. Most reads end there, and need no other thread."""
    request = ReadRowsRequest(call.request)
    if request.names_view:
        if table.view is None:
            raise NotFound(f"materialized view {table.short_name!r} not found")
        table.view.refuse_unless_filled(table.short_name)
    order = KEY_ORDERS[table.schema.key_order]
    ranges = request.ranges if order is _BYTEWISE else _stored_ranges(table, order, request.ranges)
    if len(ranges) == 1 and is_single_key(ranges[0][0], ranges[0][1]) and not request.stats:
        read = call.backend.data.read(ReadRequest(table, ranges, request.filter), call)
        if read.done():
            return _one_row(call, order, read.result())
        return read.then(partial(_one_row, call, order))
    limit, data = int(request.limit) or NO_LIMIT, call.backend.data
    pager = Pager(data, table, ranges, request.filter, request.reverse, limit, _PAGE_BYTES)
    stream = _RowStream(call, pager, order, request.stats)
    first = stream.scattered() if len(ranges) > 1 and not pager.done() else next(stream, None)
    return first.then(stream.after) if isinstance(first, Future) else stream.after(first)


def _charge_forwarded(call: Call, page: Page) -> i64:
    """A large row that another node has read. Its caller then leaves the network's thread."""
    size: i64 = 2 * len(page.rows[-1])
    if page.charged or size <= _LARGE_BYTES:
        return 0
    page.charged = size
    call.charge(size)
    return size


def _one_row(call: Call, order: KeyOrder, page: Page) -> Reply:
    if not page.keys:
        return b""
    if _charge_forwarded(call, page):
        return call.defer(partial(_one_row, call, order, page))
    chunks = ChunkWriter(page, order, call)
    response = _next_response(call, chunks)
    return response if chunks.done() else _rest_of_row(call, response, chunks)


def _rest_of_row(call: Call, first: bytes, chunks: ChunkWriter) -> Iterator[bytes | None]:
    yield first
    while not chunks.done():
        yield _next_response(call, chunks)


def _next_response(call: Call, chunks: ChunkWriter) -> bytes:
    response = chunks.next(chunks.within_value() and _is_python_data_client(call))
    return chunks.whole_row() if chunks.within_row() and _needs_whole_rows(call) else response


def _needs_whole_rows(call: Call) -> bool:
    """Go's client and Rust's `bigtable_rs` fail the read if any response ends within a row.

    Node's takes a response of any size, and would copy a value once more for each of its pieces.
    """
    agent = call.header("user-agent")
    return "grpc-go" in agent or "tonic/" in agent or "gl-node" in call.header("x-goog-api-client")


def _is_python_data_client(call: Call) -> bool:
    """Its version ends in "-data". So does the classic client's, in releases that read by it."""
    client = call.header("x-goog-api-client")
    return "gl-python" in client and "-data" in client


@final
class _RowStream:
    def __init__(self, call: Call, pager: Pager, order: KeyOrder, stats: bool) -> None:
        self._call = call
        self._pager = pager
        self._order = order
        self._chunks: ChunkWriter | None = None
        self._held: bytes | None = None
        self._charged: i64 = 0  # For the last page, if it was forwarded.
        self._passed = b""  # The furthest key that the caller has been told of.
        self._stats = _Stats() if stats else None

    def __iter__(self) -> "_RowStream":
        return self

    def __next__(self) -> StreamStep:
        if self._held is not None:
            held, self._held = self._held, None
            return held
        if self._chunks is not None:
            return self._next_chunks(self._chunks)
        if self._charged:
            self._call.charge(-self._charged)
            self._charged = 0
        if not self._pager.done():
            return after(self._pager.fetch(self._call), self._begin_page)
        if self._stats is not None:
            stats, self._stats = self._stats, None
            return stats.response()
        raise StopIteration

    def scattered(self) -> StreamStep:
        """The first step, for keys that may lie in many tablets. It joins their small pages, since
        handing each to another thread would cost more than reading it."""
        until = time.monotonic() + _JOINING_SECONDS
        fetched = self._pager.fetch(self._call)
        while fetched.done() and not self._pager.done() and time.monotonic() < until:
            page = fetched.result()
            if page.charged or page.bytes_seen >= FIRST_BUDGET:
                break
            fetched = self._pager.fetch(self._call).then(page.followed_by)
        return after(fetched, self._begin_page)

    def after(self, first: bytes | None) -> Reply:
        """The whole reply, once its first step has been taken."""
        if self._chunks is None and self._stats is None and self._pager.done():
            return first or b""
        self._held = first
        return self

    def _begin_page(self, page: Page) -> StreamStep:
        if self._stats is not None:
            self._stats.add(page)
        if not page.keys:
            return self._progress(page.last_seen)
        self._passed = page.keys[-1]
        chunks = ChunkWriter(page, self._order, self._call)
        self._charged = _charge_forwarded(self._call, page)
        if self._charged:
            return self._call.defer(partial(self._next_chunks, chunks))
        return self._next_chunks(chunks)

    def _next_chunks(self, chunks: ChunkWriter) -> bytes:
        response = _next_response(self._call, chunks)
        self._chunks = None if chunks.done() else chunks
        if self._stats is not None and chunks.done():
            self._stats.cells_returned += chunks.cells
        return response

    def _progress(self, key: bytes) -> bytes | None:
        """Lets a retry skip the rows that the filter has dropped."""
        if not key or key == self._passed or self._pager.done():
            return None
        if not _wants_progress(self._call.header("bigtable-features")):
            return None
        self._passed = key
        response: bytes = _Response(last_scanned_row_key=key).SerializeToString()
        return response


@final
class _Stats:
    def __init__(self) -> None:
        self._started = time.monotonic_ns()
        self._rows_seen: i64 = 0
        self._rows_returned: i64 = 0
        self._cells_dropped: i64 = 0
        self.cells_returned: i64 = 0

    def add(self, page: Page) -> None:
        self._rows_seen += page.rows_seen
        self._rows_returned += len(page.keys)
        self._cells_dropped += page.cells_dropped

    def response(self) -> bytes:
        response = _Response()
        view = response.request_stats.full_read_stats_view
        counts = view.read_iteration_stats
        counts.rows_seen_count = self._rows_seen
        counts.rows_returned_count = self._rows_returned
        counts.cells_seen_count = self.cells_returned + self._cells_dropped
        counts.cells_returned_count = self.cells_returned
        latency = time.monotonic_ns() - self._started
        view.request_latency_stats.frontend_server_latency.FromNanoseconds(latency)
        encoded: bytes = response.SerializeToString()
        return encoded


def _stored_ranges(table: TableEntry, order: KeyOrder, ranges: list[KeyRange]) -> list[KeyRange]:
    ranges = union(ranges)
    if len(ranges) > 1 or not all(is_single_key(start, end) for start, end in ranges):
        raise FailedPrecondition(
            f"table {table.short_name!r} has the key order {table.schema.key_order!r}, and "
            "Google's clients reject rows that do not ascend bytewise: read one row at a time, "
            "or scan with ostraca.connect"
        )
    return [single_key(order.stored(start)) for start, _ in ranges]


@lru_cache(maxsize=32)
def _wants_progress(features: str) -> bool:
    try:
        flags = FeatureFlags.pb().FromString(base64.urlsafe_b64decode(features + "=="))
    except (ValueError, DecodeError):
        return False
    return bool(flags.last_scanned_row_responses)
