# Compiled by mypyc.
"""Reads by key. Their timestamps are milliseconds, and exclusive."""

from functools import partial
from typing import Final, final

from ostraca.backend.data import ReadRequest
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.frontends.thrift.calls import ThriftCall, ended
from ostraca.frontends.thrift.messages import ThriftStruct
from ostraca.frontends.thrift.protocols import LIST, STRUCT, BinaryWriter
from ostraca.frontends.thrift.results import KeyValue, key_values, write_cells, write_row
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.filters import (
    PASS_ALL,
    ColumnRange,
    Filter,
    Latest,
    TimeRange,
    chain,
    interleave,
)
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_ROW_READ_BYTES, MAX_TIMESTAMP, MIB
from ostraca.model.page import Page
from ostraca.model.ranges import single_key
from ostraca.runtime.future import Future, after
from ostraca.service.calls import Reply

NEWEST: Final = Latest(1)
LATEST_TIME: Final = (1 << 63) - 1  # HBase's way to say "now", or "no limit".

_MAX_ANSWER_BYTES: Final = MAX_ROW_READ_BYTES + MIB
_ANSWER_COPIES: Final = 3  # As rows, as a list of them, and as the message.


@final
class RowList:
    """The rows of one answer, which are charged to its call as they are added."""

    def __init__(self, call: ThriftCall, as_lists: bool = False) -> None:
        self.count = 0
        self._call = call
        self._as_lists = as_lists
        self._rows: BinaryWriter = call.reply()
        self._rows.out.truncate(0)
        self._charged = MIB // 16

    def add(self, key: bytes, cells: list[KeyValue]) -> None:
        write_row(self._rows, key, cells, self._as_lists)
        self.count += 1
        if (size := len(self._rows.out)) > self._charged:
            if size > _MAX_ANSWER_BYTES:
                raise FailedPrecondition("the answer would be over 256 MiB: ask for fewer rows")
            self._call.charge(_ANSWER_COPIES * (size + MIB // 4 - self._charged))
            self._charged = size + MIB // 4

    def reply(self) -> bytes:
        out = self._call.reply()
        out.field(LIST, 0)
        out.items(STRUCT, self.count)
        out.out.write(self._rows.out.getvalue())
        return ended(out)


def get_cells(versions_id: int, time_id: int, call: ThriftCall, table: TableEntry) -> Reply:
    args = call.arguments()
    versions = args.number(versions_id, 1)
    if versions < 1:
        raise InvalidArgument("the number of versions must be at least 1")
    selection = chain(selected(table, [args.text(3)], args, time_id), Latest(versions))
    return after(_read_one(call, table, args.text(2), selection), partial(_cells, call))


def get_rows(
    several: bool, columns_id: int, time_id: int, call: ThriftCall, table: TableEntry
) -> Reply:
    """Rows come in the order of their keys, which may repeat."""
    args = call.arguments()
    selection = selected(table, args.texts(columns_id), args, time_id)
    selection = NEWEST if selection is PASS_ALL else chain(selection, NEWEST)
    keys = args.texts(2) if several else [args.text(2)]
    if len(keys) == 1:
        return after(_read_one(call, table, keys[0], selection), partial(_one_row, call, keys[0]))
    return call.defer(partial(_many_rows, call, table, keys, selection))


def selected(table: TableEntry, columns: list[bytes], args: ThriftStruct, time_id: int) -> Filter:
    """Every version of `columns`, or of all, from before the time that `args` may have."""
    if not columns and not args.has(time_id):
        return PASS_ALL
    wanted = dict.fromkeys([split_column(table, column) for column in columns])
    ranges: list[Filter] = [
        ColumnRange(family) if name is None else ColumnRange(family, name, name + b"\0")
        for family, name in wanted
        if name is None or (family, None) not in wanted
    ]
    end = args.number(time_id, LATEST_TIME) * 1000
    if end < 0:
        raise InvalidArgument("a timestamp must not be negative")
    in_time = TimeRange(0, end) if end <= MAX_TIMESTAMP else PASS_ALL
    return chain(interleave(*ranges) if ranges else PASS_ALL, in_time)


def split_column(table: TableEntry, column: bytes) -> tuple[str, bytes | None]:
    """A bare family has no qualifier."""
    family, colon, qualifier = column.partition(b":")
    return table.schema.family(family.decode("utf-8", "replace")).name, qualifier if colon else None


def _read_one(call: ThriftCall, table: TableEntry, key: bytes, selection: Filter) -> Future[Page]:
    ranges = [single_key(KEY_ORDERS[table.schema.key_order].stored(key))]
    return call.backend.data.read(ReadRequest(table, ranges, selection), call)


def _cells(call: ThriftCall, page: Page) -> bytes:
    out = call.reply()
    write_cells(out, key_values(page.rows[0], page.families) if page.rows else [])
    return ended(out)


def _one_row(call: ThriftCall, key: bytes, page: Page) -> bytes:
    out = call.reply()
    out.field(LIST, 0)
    out.items(STRUCT, len(page.rows))
    for row in page.rows:
        write_row(out, key, key_values(row, page.families), False)
    return ended(out)


def _many_rows(call: ThriftCall, table: TableEntry, keys: list[bytes], selection: Filter) -> bytes:
    order, context = KEY_ORDERS[table.schema.key_order], call.waiting()
    stored = [order.stored(key) for key in keys]
    pager = Pager(call.backend.data, table, [single_key(key) for key in stored], selection)
    found: dict[bytes, tuple[bytes, dict[int, str]]] = {}
    while not pager.done():
        page = pager.fetch(context).result()
        call.charge(sum([len(row) for row in page.rows]))
        for index in range(len(page.keys)):
            found[page.keys[index]] = page.rows[index], page.families
    rows = RowList(call)
    for index in range(len(keys)):
        if stored[index] in found:
            packed, families = found[stored[index]]
            rows.add(keys[index], key_values(packed, families))
    return rows.reply()
