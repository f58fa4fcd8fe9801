# Compiled by mypyc.
"""Puts, deletes, increments and appends, with HBase's order among them."""

from collections.abc import Callable
from functools import partial
from typing import Final

from mypy_extensions import i64

from ostraca.backend.data import ReadRequest, WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.frontends.thrift.calls import Namespaces, ThriftCall, ended
from ostraca.frontends.thrift.messages import ThriftStruct
from ostraca.frontends.thrift.protocols import I64
from ostraca.frontends.thrift.reads import LATEST_TIME, NEWEST, split_column
from ostraca.frontends.thrift.results import key_values, write_cells
from ostraca.frontends.thrift.tables import require_enabled
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import (
    ColumnRange,
    Filter,
    StripValue,
    TimeRange,
    ValueRange,
    chain,
    interleave,
)
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.mutations import (
    APPEND,
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    INCREMENT,
    NOW,
    SET,
    Mutation,
    RowWrite,
    Written,
    pack_int,
    unpack_int,
)
from ostraca.model.ranges import single_key
from ostraca.runtime.future import Future
from ostraca.service.calls import Reply
from ostraca.service.profile_check import ProfileCheck

_MILLISECOND: Final = 1000


def mutate_row(time_id: int, call: ThriftCall, table: TableEntry) -> Reply:
    """Deletes come before puts, unless they have a timestamp: then the deletes win."""
    args = call.arguments()
    time = _micros(args, time_id)
    puts, deletes = _mutations(table, args.structs(3), time)
    mutations = deletes + puts if time == NOW else puts + deletes
    return _apply(call, table, [_row(table, args.text(2), mutations)])


def mutate_rows(time_id: int, call: ThriftCall, table: TableEntry) -> Reply:
    """All of a batch's puts come before all of its deletes."""
    args = call.arguments()
    time = _micros(args, time_id)
    first: list[RowWrite] = []
    last: list[RowWrite] = []
    for batch in args.structs(2):
        puts, deletes = _mutations(table, batch.structs(2), time)
        if puts:
            first.append(_row(table, batch.text(1), puts))
        if deletes:
            last.append(_row(table, batch.text(1), deletes))
    return _apply(call, table, first + last)


def delete(column_id: int, time_id: int, call: ThriftCall, table: TableEntry) -> Reply:
    args = call.arguments()
    time = _micros(args, time_id)
    mutation = _deletion(table, args.text(column_id) if column_id else None, time)
    return _apply(call, table, [_row(table, args.text(2), [mutation])])


def atomic_increment(call: ThriftCall, table: TableEntry) -> Reply:
    return _write(call, table, [_increment(table, call.arguments())], partial(_count, call))


def increment(call: ThriftCall, table: TableEntry) -> Reply:
    return _write(call, table, [_increment(table, call.arguments().struct(1))], call.nothing)


def increment_rows(namespaces: Namespaces, profiles: ProfileCheck, call: ThriftCall) -> Reply:
    return call.defer(partial(_increment_each, namespaces, profiles, call))


def append(call: ThriftCall, table: TableEntry) -> Reply:
    args = call.arguments().struct(1)
    columns, values = args.texts(3), args.texts(4)
    if len(columns) != len(values):
        raise InvalidArgument("an append needs as many values as columns")
    mutations = [_cell(APPEND, columns[at], 0, values[at]) for at in range(len(columns))]
    return _write(call, table, [_row(table, args.text(2), mutations)], partial(_changed, call))


def check_and_put(call: ThriftCall, table: TableEntry) -> Reply:
    """An empty value stands for an empty cell, or none."""
    args = call.arguments()
    (family, name), value, put = split_column(table, args.text(3)), args.text(5), args.struct(6)
    column = ColumnRange(family, name or b"", (name or b"") + b"\0")
    mutations = [_cell(SET, put.text(2), NOW, put.text(3))]
    row = _row(table, args.text(2), mutations if value else [])
    row.predicate = chain(
        column, NEWEST, ValueRange(value, value + b"\0") if value else ValueRange(b"\0")
    )
    row.otherwise = [] if value else mutations
    return _write(call, table, [row], partial(_was_put, call, bool(value)))


def _micros(args: ThriftStruct, id: int) -> i64:
    millis = args.number(id, LATEST_TIME)
    if millis == LATEST_TIME:
        return NOW
    if not 0 <= millis < MAX_TIMESTAMP // _MILLISECOND:
        raise InvalidArgument(f"the timestamp {millis} is not a number of milliseconds since 1970")
    return millis * _MILLISECOND


def _mutations(
    table: TableEntry, given: list[ThriftStruct], time: i64
) -> tuple[list[Mutation], list[Mutation]]:
    puts: list[Mutation] = []
    deletes: list[Mutation] = []
    for mutation in given:
        if mutation.number(1):
            deletes.append(_deletion(table, mutation.text(2), time))
        else:
            puts.append(_cell(SET, mutation.text(2), time, mutation.text(3)))
    return puts, deletes


def _cell(kind: i64, column: bytes, time: i64, value: bytes) -> Mutation:
    colon = column.find(b":")
    if colon < 0:
        raise InvalidArgument(f"{column[:100]!r} is not a column: write family:qualifier")
    return Mutation(
        kind, column[:colon].decode("utf-8", "replace"), column[colon + 1 :], time, value
    )


def _deletion(table: TableEntry, column: bytes | None, time: i64) -> Mutation:
    """Up to and including `time`. On a family's or row's delete, `end` is for `_apply` alone."""
    end = 0 if time == NOW else time + _MILLISECOND
    if column is None:
        return Mutation(DELETE_ROW, end=end)
    family, qualifier = split_column(table, column)
    return Mutation(
        DELETE_FAMILY if qualifier is None else DELETE_CELLS, family, qualifier or b"", end=end
    )


def _increment(table: TableEntry, args: ThriftStruct) -> RowWrite:
    column = args.text(3) if b":" in args.text(3) else args.text(3) + b":"
    return _row(table, args.text(2), [_cell(INCREMENT, column, 0, pack_int(args.number(4)))])


def _increment_each(namespaces: Namespaces, profiles: ProfileCheck, call: ThriftCall) -> bytes:
    by_table: dict[str, list[ThriftStruct]] = {}
    for args in call.arguments().structs(1):
        by_table.setdefault(namespaces.path_of(args.text(1)), []).append(args)
    for name, increments in by_table.items():
        table = call.backend.table(name)
        require_enabled(table)
        profiles.check(name, call.app_profile, True, True)
        _write_and_wait(call, table, [_increment(table, args) for args in increments])
        call.rows += len(increments)
    return call.nothing()


def _row(table: TableEntry, key: bytes, mutations: list[Mutation]) -> RowWrite:
    return RowWrite(KEY_ORDERS[table.schema.key_order].stored(key), mutations)


def _apply(call: ThriftCall, table: TableEntry, rows: list[RowWrite]) -> Reply:
    rows = [row for row in rows if row.mutations]
    for row in rows:
        if _has_timed_delete(row):
            return call.defer(partial(_apply_in_turn, call, table, rows))
    return _write(call, table, rows, call.nothing) if rows else call.nothing()


def _has_timed_delete(row: RowWrite) -> bool:
    for mutation in row.mutations:
        if mutation.end and mutation.kind != DELETE_CELLS:
            return True
    return False


def _apply_in_turn(call: ThriftCall, table: TableEntry, rows: list[RowWrite]) -> bytes:
    call.note_rows(rows)
    if plain := [row for row in rows if not _has_timed_delete(row)]:
        _write_and_wait(call, table, plain)
    for row in rows:
        while (
            _has_timed_delete(row)
            and _write_and_wait(call, table, [_by_column(call, table, row)]).matched
        ):
            call.check()
    return call.nothing()


def _by_column(call: ThriftCall, table: TableEntry, row: RowWrite) -> RowWrite:
    """Bigtable deletes by time only in a column. So this deletes in each column that the row has.

    To be atomic, its predicate matches, and it does nothing, if the row has since gained another.
    """
    timed = [it for it in row.mutations if it.end and it.kind != DELETE_CELLS]
    whole_row, end = timed[0].kind == DELETE_ROW, timed[0].end
    names = [it.name for it in table.schema.families] if whole_row else [it.family for it in timed]
    columns: dict[str, set[bytes]] = {name: set() for name in names}
    old = TimeRange(0, end)
    selection = chain(
        interleave(*[ColumnRange(name) for name in columns]), old, NEWEST, StripValue()
    )
    request = ReadRequest(table, [single_key(row.key)], selection)
    page = call.backend.data.read(request, call.waiting()).result()
    for cell in key_values(page.rows[0], page.families) if page.rows else []:
        columns[cell.family.decode()].add(cell.qualifier)
    mutations = [it for it in row.mutations if it not in timed]
    for put in mutations:
        if put.family in columns:
            columns[put.family].add(put.qualifier)
    others: list[Filter] = []
    for family, qualifiers in columns.items():
        start = b""
        for qualifier in sorted(qualifiers):
            mutations.append(Mutation(DELETE_CELLS, family, qualifier, end=end))
            others += [ColumnRange(family, start, qualifier)] if start < qualifier else []
            start = qualifier + b"\0"
        others.append(ColumnRange(family, start))
        if not qualifiers:  # A write needs a mutation, and this one finds nothing.
            mutations.append(Mutation(DELETE_CELLS, family, b"", end=end))
    checked = RowWrite(row.key, [])
    checked.predicate, checked.otherwise = chain(interleave(*others), old), mutations
    return checked


def _write(
    call: ThriftCall, table: TableEntry, rows: list[RowWrite], reply: Callable[[Written], bytes]
) -> Future[bytes]:
    call.note_rows(rows)
    written = call.backend.data.write(WriteRequest(table, rows), call)
    return written.then(partial(_unless_failed, reply))


def _write_and_wait(call: ThriftCall, table: TableEntry, rows: list[RowWrite]) -> Written:
    return call.backend.data.write(WriteRequest(table, rows), call.waiting()).result().raise_first()


def _unless_failed(reply: Callable[[Written], bytes], written: Written) -> bytes:
    return reply(written.raise_first())


def _count(call: ThriftCall, written: Written) -> bytes:
    out = call.reply()
    out.integer_field(I64, 0, unpack_int(key_values(written.changed, written.families)[0].value))
    return ended(out)


def _changed(call: ThriftCall, written: Written) -> bytes:
    out = call.reply()
    write_cells(out, key_values(written.changed, written.families))
    return ended(out)


def _was_put(call: ThriftCall, on_match: bool, written: Written) -> bytes:
    out = call.reply()
    out.bool_field(0, written.matched == on_match)
    return ended(out)
