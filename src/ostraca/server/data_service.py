# Compiled by mypyc.
"""Google's v2 data API. The RPCs that are not listed here answer UNIMPLEMENTED."""

from collections.abc import Callable
from functools import partial
from typing import Final, final

from ostraca.catalog.records import TableEntry
from ostraca.model.errors import Error, FamilyNotFound, InvalidArgument
from ostraca.model.gil import give_way
from ostraca.model.layout import Layout
from ostraca.model.mutations import ADD, NOW, RowWrite, Written
from ostraca.model.world import World
from ostraca.server.admin.profile_check import ProfileCheck
from ostraca.server.calls import Access, Call, Later, Method, Reply
from ostraca.server.read_rows import read_rows
from ostraca.server.samples import sample_row_keys
from ostraca.wire.status import inviting_retry
from ostraca.wire.v2 import requests
from ostraca.wire.v2.answers import changed_row, entry_results, predicate_result
from ostraca.wire.v2.requests import Addressing
from ostraca.wire.v2.writes import (
    parse_check_and_mutate,
    parse_mutate_row,
    parse_mutate_rows,
    parse_read_modify_write,
)

_PATH: Final = "/google.bigtable.v2.Bigtable/"
_STREAMING: Final = ("ReadRows", "SampleRowKeys", "MutateRows")
_MAX_LAYOUTS: Final = 4096


def data_methods(world: World, profiles: ProfileCheck) -> list[Method]:
    def method(
        name: str, handler: Callable[[Call], Reply], access: Access, addressing: Addressing
    ) -> Method:
        return Method(_PATH + name, handler, name in _STREAMING, True, access, addressing.read)

    data = _DataService(world, profiles)
    return [
        method("ReadRows", data.read_rows, "read", requests.READ_ROWS),
        method("SampleRowKeys", data.sample_row_keys, "read", requests.SAMPLE_ROW_KEYS),
        method("MutateRow", data.mutate_row, "write", requests.MUTATE_ROW),
        method("MutateRows", data.mutate_rows, "write", requests.MUTATE_ROWS),
        method("CheckAndMutateRow", data.check_and_mutate, "write", requests.CHECK_AND_MUTATE_ROW),
        method("ReadModifyWriteRow", data.modify, "write", requests.READ_MODIFY_WRITE_ROW),
        Method(_PATH + "PingAndWarm", _ping, inline=True, access="open"),
    ]


@final
class _DataService:
    def __init__(self, world: World, profiles: ProfileCheck) -> None:
        self._world = world
        self._profiles = profiles
        self._layouts: dict[str, Layout] = {}

    def read_rows(self, call: Call) -> Reply:
        return read_rows(call, self._table(call))

    def sample_row_keys(self, call: Call) -> Reply:
        return sample_row_keys(call, self._table(call))

    def mutate_row(self, call: Call) -> Reply:
        table = self._table(call, writes=True)
        row = parse_mutate_row(call.request, self._layout(table), self._world)
        call.repeatable = _is_repeatable(row)
        return Later(call.backend.write(table, [row]), _nothing)

    def mutate_rows(self, call: Call) -> Reply:
        """A fault against the schema fails every entry, and nothing is written."""
        table = self._table(call, writes=True)
        layout = self._layout(table)
        rows = parse_mutate_rows(call.request, layout, self._world)
        if _schema_fault(rows, layout) is not None:
            # The family may just have been made through another node.
            latest = call.backend.describe(table.name)
            if fault := _schema_fault(rows, self._layout(latest)):
                return _results(len(rows), _blame_all(rows, layout, fault))
        call.repeatable = all(_is_repeatable(row) for row in rows)
        return Later(call.backend.write(table, rows), partial(_batch_results, rows))

    def check_and_mutate(self, call: Call) -> Reply:
        table = self._table(call, writes=True, transactional=True)
        row = parse_check_and_mutate(call.request, self._layout(table))
        return Later(call.backend.write(table, [row]), predicate_result)

    def modify(self, call: Call) -> Reply:
        table = self._table(call, writes=True, transactional=True)
        layout = self._layout(table)
        row = parse_read_modify_write(call.request, layout)
        key = layout.order.decode(row.key)
        return Later(call.backend.write(table, [row]), partial(changed_row, key))

    def _table(self, call: Call, writes: bool = False, transactional: bool = False) -> TableEntry:
        table = call.backend.table(call.table)
        self._profiles.check(call.table, call.profile, writes, transactional)
        return table

    def _layout(self, table: TableEntry) -> Layout:
        layout = self._layouts.get(table.name)
        if layout is None or layout.schema is not table.schema:
            if len(self._layouts) >= _MAX_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[table.name] = Layout(table.schema)
        return layout


def _ping(call: Call) -> bytes:
    return b""


def _nothing(written: Written) -> bytes:
    written.raise_first()
    return b""


def _schema_fault(rows: list[RowWrite], layout: Layout) -> Error | None:
    try:
        for row in rows:
            layout.check_schema(row.mutations)
            give_way()
    except Error as error:
        return error
    return None


def _blame_all(rows: list[RowWrite], layout: Layout, fault: Error) -> dict[int, Error]:
    if isinstance(fault, FamilyNotFound):
        return dict.fromkeys(range(len(rows)), fault)
    return {
        index: InvalidArgument(f"Error while mutating the row {key[:100]!r}: {fault}")
        for index, key in enumerate([layout.order.decode(row.key) for row in rows])
    }


def _batch_results(rows: list[RowWrite], written: Written) -> Reply:
    failures = {
        index: inviting_retry(error) if _is_repeatable(rows[index]) else error
        for index, error in written.failures.items()
    }
    count = len(rows)
    while rows:  # Freed all at once, a large batch would hold the GIL for a millisecond.
        rows.pop()
        give_way()
    return _results(count, failures)


def _is_repeatable(row: RowWrite) -> bool:
    for mutation in row.mutations:
        if mutation.timestamp == NOW or (mutation.kind == ADD and not row.token):
            return False
    return True


def _results(count: int, failures: dict[int, Error]) -> Reply:
    responses = entry_results(count, failures)
    return responses[0] if len(responses) == 1 else iter(responses)
