"""Reads Parquet. Bytes stay as they are, and every other value becomes its text."""

from collections.abc import Iterator
from typing import IO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ostraca.api.frames.types import BYTES, encode, is_binary
from ostraca.integrations.files.arrow_records import cell_records, row_records
from ostraca.integrations.files.dataflow import is_dataflow, row_record
from ostraca.integrations.files.fields import Mapper, Rules
from ostraca.integrations.files.formats import unreadable
from ostraca.integrations.files.records import CELL_COLUMNS, FilePosition, ImportedRow
from ostraca.integrations.files.times import TimeReader
from ostraca.model.limits import MIB

_BATCH_BYTES = 4 * MIB
_BATCH_VALUES = 50_000


def read_parquet(file: IO[bytes], place: FilePosition, mapper: Mapper) -> Iterator[ImportedRow]:
    rules = mapper.rules
    with unreadable("Parquet"):
        source = pq.ParquetFile(file, buffer_size=MIB, page_checksum_verification=True)
        names = source.schema_arrow.names
        if names == CELL_COLUMNS and not rules.key:
            rules.refuse_for_cells()
            for batch in _batches(source):
                yield from _cells(batch, place, rules)
        elif _has_cell_lists(source.schema_arrow) and not rules.key:
            for batch in _batches(source):
                for row in batch.to_pylist():
                    place.number += 1
                    yield row_record(row, rules)
        else:
            fields = mapper.fields(names, _named_index(source.schema_arrow) or names[:1])
            for batch in _batches(source):
                yield from row_records(fields, list(map(_bytes, batch.columns, names)), place)


def _has_cell_lists(schema: pa.Schema) -> bool:
    item = (
        getattr(schema.field("cells").type, "value_type", None) if "cells" in schema.names else None
    )
    if item is None or not pa.types.is_struct(item):
        return False
    return is_dataflow(dict.fromkeys(schema.names) | {"cells": [{field.name: 0 for field in item}]})


def _named_index(schema: pa.Schema) -> list[str]:
    """pandas shows a named index first, and stores it last."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in levels if isinstance(name, str) and not name.startswith("__index_")]


def _batches(source: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    for index in range(source.num_row_groups):
        group = source.metadata.row_group(index)
        by_size = group.num_rows * _BATCH_BYTES // max(group.total_byte_size, 1)
        rows = max(1, min(by_size, _BATCH_VALUES // max(group.num_columns, 1)))
        yield from source.iter_batches(rows, [index], use_threads=False)


def _cells(batch: pa.RecordBatch, place: FilePosition, rules: Rules) -> Iterator[ImportedRow]:
    keys, families, qualifiers, times, values = batch.columns
    reader = rules.times
    if pa.types.is_timestamp(times.type) and times.type.tz:
        times, reader = times.cast(pa.timestamp("us", "UTC")).cast(pa.int64()), TimeReader("us")
    return cell_records(
        _bytes(keys, "key"),
        _bytes(families, "family"),
        _bytes(qualifiers, "qualifier"),
        times.to_pylist() if pa.types.is_integer(times.type) else _bytes(times, "timestamp"),
        _bytes(values, "value"),
        is_binary(values.type),
        reader,
        rules.timestamp,
        place,
    )


def _bytes(values: pa.Array, name: str) -> list[bytes | None]:
    if pa.types.is_nested(values.type):
        return [None if item is None else msgspec.json.encode(item) for item in values.to_pylist()]
    found: list[bytes | None] = encode(values, BYTES, name).to_pylist()
    return found
