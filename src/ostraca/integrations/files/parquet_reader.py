"""Reads Parquet. Bytes stay as they are, and every other value becomes its text."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ostraca.api.frames.types import BYTES, encode, is_binary
from ostraca.integrations.files.column_records import cell_records, row_records
from ostraca.integrations.files.fields import Fields, Rules
from ostraca.integrations.files.records import CELL_COLUMNS, Place, Record
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB

_BATCH_BYTES = 4 * MIB
_BATCH_VALUES = 50_000


def read_parquet(
    file: IO[bytes], place: Place, rules: Rules, families: list[str]
) -> Iterator[Record]:
    if not file.seekable():  # The table of contents is at the end.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield from read_parquet(copy, place, rules, families)
        return
    try:
        source = pq.ParquetFile(file, buffer_size=MIB, page_checksum_verification=True)
        names = source.schema_arrow.names
        if names == CELL_COLUMNS and not rules.key:
            rules.refuse_for_cells()
            for batch in _batches(source):
                yield from _cells(batch, place, rules)
        else:
            fields = Fields(names, _with_index(rules, source.schema_arrow), families)
            for batch in _batches(source):
                yield from row_records(fields, list(map(_bytes, batch.columns, names)), place)
    except (pa.ArrowException, OSError) as error:
        raise InvalidArgument(f"this is not Parquet, or is damaged: {error}") from error


def _with_index(rules: Rules, schema: pa.Schema) -> Rules:
    """pandas shows a named index first, and stores it last."""
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in levels if isinstance(name, str) and not name.startswith("__index_")]
    return rules.with_default_key(named)


def _batches(source: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    for index in range(source.num_row_groups):
        group = source.metadata.row_group(index)
        by_size = group.num_rows * _BATCH_BYTES // max(group.total_byte_size, 1)
        rows = max(1, min(by_size, _BATCH_VALUES // max(group.num_columns, 1)))
        yield from source.iter_batches(rows, [index], use_threads=False)


def _cells(batch: pa.RecordBatch, place: Place, rules: Rules) -> Iterator[Record]:
    keys, families, qualifiers, times, values = batch.columns
    unit = rules.timestamp_unit
    if pa.types.is_timestamp(times.type) and times.type.tz:
        times, unit = times.cast(pa.timestamp("us", "UTC")).cast(pa.int64()), "us"
    return cell_records(
        _bytes(keys, "key"),
        _bytes(families, "family"),
        _bytes(qualifiers, "qualifier"),
        times.to_pylist() if pa.types.is_integer(times.type) else _bytes(times, "timestamp"),
        _bytes(values, "value"),
        is_binary(values.type),
        unit,
        rules.timestamp,
        place,
    )


def _bytes(values: pa.Array, name: str) -> list[bytes | None]:
    if pa.types.is_nested(values.type):
        return [None if item is None else msgspec.json.encode(item) for item in values.to_pylist()]
    found: list[bytes | None] = encode(values, BYTES, name).to_pylist()
    return found
