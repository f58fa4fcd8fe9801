"""A change as the DataChange messages of ReadChangeStream."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from ostraca.model.limits import MIB
from ostraca.model.mutations import (
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    SET,
    Mutation,
    unpack_int,
)

_MESSAGE_BYTES = MIB
_CHUNK_OVERHEAD = 100  # With the longest family name.

Chunk = dict[str, Any]


def chunk_lists(
    mutations: list[Mutation], families: Iterable[str], counters: Container[str]
) -> Iterator[list[Chunk]]:
    """The chunks of each message. A piece of a value ends its message, as Java's client insists.

    That client also throws on DeleteFromRow, so a row's deletion is that of all its `families`.
    """
    chunks: list[Chunk] = []
    size = 0
    for mutation in _without_row_deletes(mutations, families):
        needed = len(mutation.qualifier) + len(mutation.value) + _CHUNK_OVERHEAD
        if chunks and size + needed > _MESSAGE_BYTES:
            yield chunks
            chunks, size = [], 0
        if mutation.kind == SET and len(mutation.value) > _MESSAGE_BYTES:
            yield from ([piece] for piece in _pieces(mutation))
        else:
            chunks.append({"mutation": _message(mutation, counters)})
            size += needed
    if chunks:
        yield chunks


def _without_row_deletes(mutations: list[Mutation], families: Iterable[str]) -> Iterator[Mutation]:
    for mutation in mutations:
        if mutation.kind == DELETE_ROW:
            yield from (Mutation(DELETE_FAMILY, family) for family in families)
        else:
            yield mutation


def _pieces(mutation: Mutation) -> Iterator[Chunk]:
    total = len(mutation.value)
    for offset in range(0, total, _MESSAGE_BYTES):
        end = offset + _MESSAGE_BYTES
        cell = {} if offset else _message(mutation, ())["set_cell"]
        yield {
            "mutation": {"set_cell": cell | {"value": mutation.value[offset:end]}},
            "chunk_info": {
                "chunked_value_size": total,
                "chunked_value_offset": offset,
                "last_chunk": end >= total,
            },
        }


def _message(mutation: Mutation, counters: Container[str]) -> dict[str, Any]:
    family = {"family_name": mutation.family}
    column = {**family, "column_qualifier": mutation.qualifier}
    time = mutation.timestamp
    if mutation.kind == SET:
        return {"set_cell": {**column, "timestamp_micros": time, "value": mutation.value}}
    if mutation.kind == DELETE_FAMILY:
        return {"delete_from_family": family}
    if mutation.kind == DELETE_CELLS:
        times = {"start_timestamp_micros": time, "end_timestamp_micros": mutation.end}
        return {"delete_from_column": {**column, "time_range": times}}
    cell = {
        **family,
        "column_qualifier": {"raw_value": mutation.qualifier},
        "timestamp": {"raw_timestamp_micros": time},
    }
    if mutation.family in counters:
        return {"add_to_cell": {**cell, "input": {"int_value": unpack_int(mutation.value)}}}
    return {"merge_to_cell": {**cell, "input": {"raw_value": mutation.value}}}
