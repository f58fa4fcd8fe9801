# Compiled by mypyc.
"""The four kinds of write request to row writes.

Parsing is the first stage of checks: a fault of shape anywhere refuses the whole request.
"""

from typing import Final

from mypy_extensions import i64

from ostraca.frontends.bigtable.messages.filters import parse_filter
from ostraca.frontends.bigtable.messages.mutations import parse_mutation, parse_rule
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.filters import PASS_ALL
from ostraca.model.layout import Layout
from ostraca.model.limits import MAX_MUTATIONS, TOKEN_LIFETIME_MICROS
from ostraca.model.mutations import ADD, DELETE_ROW, Mutation, RowWrite
from ostraca.model.names import check_family_id
from ostraca.model.protobuf import (
    SIZED,
    VARINT,
    Fields,
    fields_of,
)
from ostraca.runtime.gil import give_way
from ostraca.runtime.world import World

# Of the requests for one row.
_ROW_KEY: Final = 2 << 3 | SIZED
_MUTATION: Final = 3 << 3 | SIZED
_IDEMPOTENCY: Final = 8 << 3 | SIZED
_RULE: Final = 3 << 3 | SIZED
_IF_TRUE: Final = 4 << 3 | SIZED
_IF_FALSE: Final = 5 << 3 | SIZED
_PREDICATE: Final = 6 << 3 | SIZED

_ENTRY: Final = 2 << 3 | SIZED
_ENTRY_KEY: Final = 1 << 3 | SIZED
_ENTRY_MUTATION: Final = 2 << 3 | SIZED
_ENTRY_IDEMPOTENCY: Final = 3 << 3 | SIZED

_TOKEN: Final = 1 << 3 | SIZED
_START_TIME: Final = 2 << 3 | SIZED
_SECONDS: Final = 1 << 3 | VARINT

_MAX_ROW_BYTES: Final = 200 << 20  # The service's limit, which is lower than the engine's.


def parse_mutate_row(request: bytes, layout: Layout, world: World) -> RowWrite:
    return _row(fields_of(request), layout, world, _ROW_KEY, _MUTATION, _IDEMPOTENCY)


def parse_mutate_rows(request: bytes, layout: Layout, world: World) -> list[RowWrite]:
    rows: list[RowWrite] = []
    count: i64 = 0
    field = fields_of(request)
    while field.next():
        if field.tag == _ENTRY:
            entry = field.message()
            row = _row(entry, layout, world, _ENTRY_KEY, _ENTRY_MUTATION, _ENTRY_IDEMPOTENCY)
            rows.append(row)
            give_way()
            count += len(row.mutations)
            if count > MAX_MUTATIONS:
                raise _too_many()
    if not rows:
        raise InvalidArgument("No mutations provided: a request needs at least one entry")
    return rows


def parse_check_and_mutate(request: bytes, layout: Layout) -> RowWrite:
    otherwise: list[Mutation] = []
    row = RowWrite(b"", [])
    row.predicate = PASS_ALL
    row.otherwise = otherwise
    field = fields_of(request)
    while field.next():
        if field.tag == _ROW_KEY:
            row.key = field.blob()
        elif field.tag == _PREDICATE:
            row.predicate = parse_filter(field.blob())
        elif field.tag == _IF_TRUE:
            _add(row.mutations, parse_mutation(field, layout.tick, ""))
        elif field.tag == _IF_FALSE:
            _add(otherwise, parse_mutation(field, layout.tick, ""))
    return _checked(row, layout)


def parse_read_modify_write(request: bytes, layout: Layout) -> RowWrite:
    row = RowWrite(b"", [])
    field = fields_of(request)
    while field.next():
        if field.tag == _ROW_KEY:
            row.key = field.blob()
        elif field.tag == _RULE:
            _add(row.mutations, parse_rule(field.message()))
    return _checked(row, layout)


def _row(
    field: Fields, layout: Layout, world: World, key: i64, mutation: i64, idempotency: i64
) -> RowWrite:
    row = RowWrite(b"", [])
    first_sent: i64 = 0
    family = layout.families[0].name if layout.families else ""
    while field.next():
        if field.tag == mutation:
            parsed = parse_mutation(field, layout.tick, family)
            family = parsed.family
            _add(row.mutations, parsed)
        elif field.tag == key:
            row.key = field.blob()
        elif field.tag == idempotency:
            first_sent = _read_idempotency(field.message(), row)
    if (
        first_sent
        and first_sent < (world.micros() - TOKEN_LIFETIME_MICROS) // 1_000_000
        and any(each.kind == ADD for each in row.mutations)
    ):
        raise FailedPrecondition(
            "the write was first sent too long ago to tell whether it has been applied"
        )
    return _checked(row, layout)


def _read_idempotency(field: Fields, row: RowWrite) -> i64:
    """Give the row its token, and return the second in which it was first sent, or 0."""
    seconds: i64 = 0
    while field.next():
        if field.tag == _TOKEN:
            row.token = field.blob()
        elif field.tag == _START_TIME:
            time = field.message()
            while time.next():
                if time.tag == _SECONDS:
                    seconds = time.number
    return seconds


def _add(mutations: list[Mutation], mutation: Mutation) -> None:
    if len(mutations) >= MAX_MUTATIONS:
        raise _too_many()
    mutations.append(mutation)


def _checked(row: RowWrite, layout: Layout) -> RowWrite:
    row.key = layout.order.stored(row.key)
    _check_mutations(row.mutations, layout)
    if row.otherwise is not None:
        _check_mutations(row.otherwise, layout)
    layout.check_shape(row)
    row.shape_checked = True
    return row


def _check_mutations(mutations: list[Mutation], layout: Layout) -> None:
    """What the service refuses on top of `Layout.check_shape`."""
    size: i64 = 0
    well_formed = layout.families[0].name if layout.families else None
    for mutation in mutations:
        size += len(mutation.qualifier) + len(mutation.value)
        if mutation.family is not well_formed and mutation.kind != DELETE_ROW:
            check_family_id(mutation.family)
            well_formed = mutation.family
        if mutation.kind == ADD and len(mutation.value) > 8:
            _check_takes_sketches(mutation.family, layout)
    if size > _MAX_ROW_BYTES:
        raise InvalidArgument(f"a write to one row has at most {_MAX_ROW_BYTES} bytes, not {size}")


def _check_takes_sketches(name: str, layout: Layout) -> None:
    for family in layout.families:
        if family.name == name and family.aggregate != "hll":
            raise InvalidArgument(
                f"Column family type mismatch: {name!r} is no HLL aggregate, so AddToCell takes "
                "an int_value, and MergeToCell 8-byte integers"
            )


def _too_many() -> InvalidArgument:
    return InvalidArgument(f"a request has at most {MAX_MUTATIONS} mutations")
