# Compiled by mypyc.
"""Google's v2 data API. The RPCs that are not listed here answer UNIMPLEMENTED."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final, final

from google.cloud.bigtable_v2.types import SampleRowKeysResponse

from ostraca.backend.data import WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.status import inviting_retry
from ostraca.frontends.bigtable.messages import requests
from ostraca.frontends.bigtable.messages.answers import changed_row, entry_results, predicate_result
from ostraca.frontends.bigtable.messages.requests import Addressing, sampled_range
from ostraca.frontends.bigtable.messages.writes import (
    parse_check_and_mutate,
    parse_mutate_row,
    parse_mutate_rows,
    parse_read_modify_write,
)
from ostraca.frontends.bigtable.read_rows import read_rows
from ostraca.model.errors import Error, FamilyNotFound, InvalidArgument
from ostraca.model.layout import Layout
from ostraca.model.limits import MIB
from ostraca.model.mutations import ADD, NOW, RowWrite, Written
from ostraca.model.names import split_rows_path
from ostraca.model.ranges import before_end, intersect
from ostraca.runtime.future import Future
from ostraca.runtime.gil import give_way
from ostraca.runtime.sized_cache import SizedCache
from ostraca.runtime.world import World
from ostraca.service.calls import Access, Call, Method, Reply
from ostraca.service.profile_check import ProfileCheck
from ostraca.service.table_lookup import with_table

_PATH: Final = "/google.bigtable.v2.Bigtable/"
_STREAMING: Final = ("ReadRows", "SampleRowKeys", "MutateRows")
_FAMILY_BYTES: Final = 600  # In a layout and its schema.


def data_methods(world: World, profiles: ProfileCheck) -> list[Method]:
    def method(
        name: str,
        handler: Callable[[Call, TableEntry], Reply],
        addressing: Addressing,
        writes: bool = False,
        transactional: bool = False,
    ) -> Method:
        def handle(call: Call) -> Reply:
            return with_table(call, handler, profiles, writes, transactional)

        access: Access = "write" if writes else "read"
        return Method(_PATH + name, handle, name in _STREAMING, True, access, addressing.read)

    data = _Writes(world)
    return [
        method("ReadRows", read_rows, requests.READ_ROWS),
        method("SampleRowKeys", sample_row_keys, requests.SAMPLE_ROW_KEYS),
        method("MutateRow", data.mutate_row, requests.MUTATE_ROW, True),
        method("MutateRows", data.mutate_rows, requests.MUTATE_ROWS, True),
        method(
            "CheckAndMutateRow", data.check_and_mutate, requests.CHECK_AND_MUTATE_ROW, True, True
        ),
        method("ReadModifyWriteRow", data.modify, requests.READ_MODIFY_WRITE_ROW, True, True),
        Method(_PATH + "PingAndWarm", _ping, inline=True, access="open"),
    ]


@final
class _Writes:
    def __init__(self, world: World) -> None:
        self._world = world
        self._layouts = SizedCache(4 * MIB)

    def mutate_row(self, call: Call, table: TableEntry) -> Reply:
        row = parse_mutate_row(call.request, self._layout(table), self._world)
        call.repeatable = _is_repeatable(row)
        return _write(call, table, [row]).then(_nothing)

    def mutate_rows(self, call: Call, table: TableEntry) -> Reply:
        """A fault against the schema fails every entry, and nothing is written.

        To an authorized view, a family that it lacks is outside it, and fails only its entry.
        """
        layout = self._layout(table)
        rows = parse_mutate_rows(call.request, layout, self._world)
        if _schema_fault(rows, layout) is None or split_rows_path(table.name)[1]:
            return _write_batch(call, table, rows)
        # The family may just have been made through another node.
        return call.defer(partial(self._mutate_under_latest, call, table, rows))

    def check_and_mutate(self, call: Call, table: TableEntry) -> Reply:
        row = parse_check_and_mutate(call.request, self._layout(table))
        return _write(call, table, [row]).then(predicate_result)

    def modify(self, call: Call, table: TableEntry) -> Reply:
        layout = self._layout(table)
        row = parse_read_modify_write(call.request, layout)
        return _write(call, table, [row]).then(partial(changed_row, layout.order.decode(row.key)))

    def _mutate_under_latest(self, call: Call, table: TableEntry, rows: list[RowWrite]) -> Reply:
        if fault := _schema_fault(rows, self._layout(call.backend.admin.describe(table.name))):
            call.note_rows(rows)
            return _results(call, _blame_all(rows, self._layout(table), fault))
        return _write_batch(call, table, rows)

    def _layout(self, table: TableEntry) -> Layout:
        key: object = id(table.schema)  # Which the layout keeps alive.
        layout: Layout | None = self._layouts.get(key)
        if layout is None:
            layout = Layout(table.schema)
            self._layouts.put(key, layout, _FAMILY_BYTES * (len(layout.families) + 1))
        return layout


def _write(call: Call, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
    call.note_rows(rows)
    return call.backend.data.write(WriteRequest(table, rows), call)


def _write_batch(call: Call, table: TableEntry, rows: list[RowWrite]) -> Reply:
    call.repeatable = all(_is_repeatable(row) for row in rows)
    return _write(call, table, rows).then(partial(_batch_results, call, rows))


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


def _batch_results(call: Call, rows: list[RowWrite], written: Written) -> Reply:
    failures = {
        index: inviting_retry(error) if _is_repeatable(rows[index]) else error
        for index, error in written.failures.items()
    }
    while rows:  # Freed all at once, a large batch would hold the GIL for a millisecond.
        rows.pop()
        give_way()
    return _results(call, failures)


def _is_repeatable(row: RowWrite) -> bool:
    for mutation in row.mutations:
        if mutation.timestamp == NOW or (mutation.kind == ADD and not row.token):
            return False
    return True


def _results(call: Call, failures: dict[int, Error]) -> Reply:
    call.failures = failures
    responses = entry_results(call.rows, failures)
    return responses[0] if len(responses) == 1 else iter(responses)


def sample_row_keys(call: Call, table: TableEntry) -> Reply:
    return call.defer(lambda: _samples(call, table))


def _samples(call: Call, table: TableEntry) -> Iterator[bytes]:
    """In another key order than bytewise, boundaries would not ascend, so there are none."""
    bounds, last_key = sampled_range(call.request)
    samples: list[tuple[bytes, int]] = []
    offset = 0
    tablets = call.backend.admin.tablets(table)
    if tablets and tablets[-1].end and table.schema.key_order == "bytewise":
        last_key = min(last_key or tablets[-1].end, tablets[-1].end)  # Of an authorized view.
    for tablet in tablets:
        if table.schema.key_order != "bytewise":
            offset += tablet.size
        elif intersect((tablet.start, tablet.end), bounds):
            offset += tablet.size
            if tablet.end and before_end(tablet.end, last_key):
                samples.append((tablet.end, offset))
    samples.append((last_key, offset))
    # The offset is spelled out even when it is 0, for a stream sends no empty message.
    return iter(
        [
            SampleRowKeysResponse.pb()(row_key=key, offset_bytes=offset).SerializeToString()
            or b"\x10\x00"
            for key, offset in samples
        ]
    )
