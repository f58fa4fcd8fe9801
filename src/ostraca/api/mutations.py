# Compiled by mypyc.
"""Mutations, for `Table.mutate`, `Table.check_and_mutate` and `Batch.mutate`."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from ostraca.api.arguments import (
    Text,
    Time,
    split_name,
    to_bytes,
    to_cell_time,
    to_column,
    to_count,
    to_micros,
    to_names,
)
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.mutations import (
    ADD,
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    NOW,
    SET,
    Mutation,
    pack_int,
)
from ostraca.model.sketches import estimate, sketch_of


def set_cell(column: Text, value: Text, timestamp: Time | None = None) -> Mutation:
    """Write one cell. Without a timestamp, it gets the time of the commit."""
    return set_cells({column: value}, timestamp)[0]


def set_cells(values: Mapping[Any, object], timestamp: object = None) -> list[Mutation]:
    """Write a cell for each column of `values`."""
    if not isinstance(values, dict):
        if not isinstance(values, Mapping):
            raise TypeError(f"values must be a dict like {{'family:qualifier': value}}: {values!r}")
        values = dict(values)
    micros = NOW if timestamp is None else to_cell_time(timestamp)
    mutations: list[Mutation] = []
    for column, value in values.items():
        family, qualifier = to_column(column)
        mutations.append(Mutation(SET, family, qualifier, micros, to_bytes(value, "value")))
    return mutations


def add_to_cell(column: Text, amount: object, timestamp: object = 0) -> Mutation:
    """Fold `amount` into a cell of a sum, min or max family. Each timestamp is its own cell."""
    family, qualifier = to_column(column)
    value = pack_int(to_count(amount, "the amount", -(1 << 63)))
    return Mutation(ADD, family, qualifier, to_cell_time(timestamp), value)


def merge_to_cell(column: Text, sketch: bytes, timestamp: object = 0) -> Mutation:
    """Merge an HLL++ sketch, such as one from BigQuery or Beam, into a cell of an hll family."""
    family, qualifier = to_column(column)
    estimate(sketch := to_bytes(sketch, "sketch"))  # Eight bytes would pass for an integer.
    return Mutation(ADD, family, qualifier, to_cell_time(timestamp), sketch)


def add_distinct(column: Text, values: Any, timestamp: object = 0) -> Mutation:
    """Count a value, or each of several, in a cell of an hll family: integers, or else text."""
    several = [values] if isinstance(values, str | bytes | Integral) else values
    inputs = [
        to_count(each, "a value", -(1 << 63))
        if isinstance(each, Integral)
        else to_bytes(each, "value")
        for each in several
    ]
    return merge_to_cell(column, sketch_of(inputs), timestamp)


def delete_cells(column: Text, start: object = None, end: object = None) -> Mutation:
    """Delete a column's cells from the time `start` up to, and not including, `end`."""
    family, qualifier = to_column(column)
    first = 0 if start is None else min(to_micros(start), MAX_TIMESTAMP)
    if end is None:
        return Mutation(DELETE_CELLS, family, qualifier, first)
    last = min(to_micros(end), MAX_TIMESTAMP)
    if last <= first:
        raise InvalidArgument("the end of a time range to delete must be after its start")
    return Mutation(DELETE_CELLS, family, qualifier, first, b"", last)


def delete_family(family: str) -> Mutation:
    return Mutation(DELETE_FAMILY, family)


def delete_row() -> Mutation:
    return Mutation(DELETE_ROW)


def delete_columns(columns: object, start: object = None, end: object = None) -> list[Mutation]:
    """Delete the named families and columns, or with None the row."""
    names = [] if columns is None else [split_name(name) for name in to_names(columns)]
    timed = start is not None or end is not None
    if timed and (not names or any(qualifier is None for _, qualifier in names)):
        raise InvalidArgument("a time range can be deleted only from columns: 'family:qualifier'")
    return [
        delete_family(family)
        if qualifier is None
        else delete_cells(family.encode() + b":" + qualifier, start, end)
        for family, qualifier in names
    ] or [delete_row()]


def to_mutations(mutations: Iterable[object] | Mutation) -> list[Mutation]:
    if isinstance(mutations, Mutation):
        return [mutations]
    checked: list[Mutation] = []
    for mutation in mutations:
        if not isinstance(mutation, Mutation):
            raise TypeError(f"expected a mutation from ostraca.mutations, not {mutation!r}")
        checked.append(mutation)
    return checked
