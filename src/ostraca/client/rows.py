# Compiled by mypyc.
"""Pages, writes and filters, to and from their `ostraca.v1` messages."""

from typing import Any, Final

from msgspec.msgpack import Decoder
from mypy_extensions import i64

from ostraca.backend.data import NO_LIMIT, ReadRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import ReadAnswer, ReadMessage, TableRef, WriteAnswer, WriteMessage
from ostraca.client.methods import decode, encode
from ostraca.client.status import pack_error, unpack_error
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import DECODED_BYTES, Filter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MIB
from ostraca.model.mutations import ARRIVAL, Mutation, RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, before_end
from ostraca.runtime.gil import give_way
from ostraca.runtime.sized_cache import SizedCache

_MAX_BUDGET: Final = MIB
_DECODED_FILTERS: Final = SizedCache(2 * MIB)
_FILTERS: Final[Any] = Decoder(Filter)


def read_message(table: TableRef, profile: str, request: ReadRequest) -> ReadMessage:
    filter, ranges = encode(request.filter), request.ranges
    return ReadMessage(
        table, profile, ranges, filter, request.reverse, request.limit, request.budget
    )


def read_request(table: TableEntry, message: ReadMessage) -> ReadRequest:
    limit, budget = min(message.limit, NO_LIMIT), min(message.budget, _MAX_BUDGET)
    filter = decode_filter(message.filter)
    return ReadRequest(table, message.ranges, filter, message.reverse, limit, budget)


def write_message(table: TableRef, profile: str, rows: list[RowWrite]) -> WriteMessage:
    order = KEY_ORDERS[table.key_order]
    heads: list[Any] = []
    flat: list[Any] = []
    for row in rows:
        predicate = b"" if row.predicate is None else encode(row.predicate)
        count = _flatten(row.mutations, flat)
        otherwise = 0 if row.otherwise is None else _flatten(row.otherwise, flat)
        key = order.decode(row.key)
        heads.append((key, count, predicate, otherwise, row.token, row.refuse_expired))
    return WriteMessage(table, profile, heads, flat)


def row_writes(request: WriteMessage, from_node: bool = False) -> list[RowWrite]:
    order = KEY_ORDERS[request.table.key_order]
    mutations = [Mutation(m[0], m[1], m[2], m[3], m[4], m[5]) for m in request.mutations]
    rows: list[RowWrite] = []
    at: i64 = 0
    for key, count, predicate, otherwise, token, refuse_expired in request.rows:
        if count < 0 or otherwise < 0 or count + otherwise > len(mutations) - int(at):
            raise InvalidArgument("the request is malformed: a row lacks its mutations")
        row = RowWrite(order.stored(key), mutations[at : at + count])
        at += count
        if predicate:
            row.predicate = decode_filter(predicate)
            row.otherwise = mutations[at : at + otherwise]
            at += otherwise
        row.token = token
        row.shape_checked = from_node and count == 1 and row.mutations[0].kind == ARRIVAL
        row.refuse_expired = refuse_expired
        rows.append(row)
        give_way()
    if at != len(mutations):
        raise InvalidArgument("the request is malformed: a mutation belongs to no row")
    return rows


def any_transactional(rows: list[RowWrite]) -> bool:
    for row in rows:
        if row.is_transactional():
            return True
    return False


def encode_written(written: Written) -> bytes:
    failures = {index: pack_error(error) for index, error in written.failures.items()}
    families = written.families if written.changed else {}
    return encode((families, failures, written.matched, written.changed))


def to_written(answer: WriteAnswer) -> Written:
    written = Written(answer.families)
    for index, status in answer.failures.items():
        written.failures[index] = unpack_error(status)
    written.matched = answer.matched
    written.changed = answer.changed
    return written


def encode_page(page: Page) -> bytes:
    counts = (page.rows_seen, page.bytes_seen, page.cells_dropped)
    if not page.rows or len(page.rows[-1]) <= _MAX_BUDGET:
        return encode((page.families, page.keys, page.rows, page.reached, page.last_seen, *counts))
    # The same MessagePack, made by a join, which does not hold the GIL as it copies a large row.
    parts = [b"\x98", encode(page.families), encode(page.keys), b"\xdd", len(page.rows).to_bytes(4)]
    for row in page.rows:
        parts += [b"\xc6", len(row).to_bytes(4), row]
    return b"".join(parts + [encode(each) for each in (page.reached, page.last_seen, *counts)])


def to_page(answer: ReadAnswer) -> Page:
    page = Page(answer.families)
    page.keys = answer.keys
    page.rows = answer.rows
    page.reached = answer.reached
    page.last_seen = answer.last_seen
    page.rows_seen = answer.rows_seen
    page.bytes_seen = answer.bytes_seen
    page.cells_dropped = answer.cells_dropped
    return page


def check_ranges(ranges: list[KeyRange], reverse: bool) -> None:
    """A backend relies on getting some ranges, none empty, disjoint and in reading order."""
    valid = len(ranges) > 0
    previous_end: bytes | None = None
    for start, end in ranges[::-1] if reverse else ranges:
        if not before_end(start, end) or (
            previous_end is not None and before_end(start, previous_end)
        ):
            valid = False
        previous_end = end
    if not valid:
        raise InvalidArgument("the request is malformed: its ranges are empty or out of order")


def decode_filter(message: bytes) -> Filter:
    filter: Filter | None = _DECODED_FILTERS.get(message)
    if filter is None:
        filter = decode(_FILTERS, message)
        _DECODED_FILTERS.put(message, filter, len(message) * DECODED_BYTES)
    return filter


def _flatten(mutations: list[Mutation], flat: list[Any]) -> int:
    for m in mutations:
        flat.append((m.kind, m.family, m.qualifier, m.timestamp, m.value, m.end))
    return len(mutations)
