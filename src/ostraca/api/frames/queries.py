"""The result of a SQL query as Arrow data."""

from typing import Any

import pyarrow as pa

from ostraca.sql.messages import Batches, Columns
from ostraca.sql.types import SqlType

_SCALARS = {
    "BOOL": pa.bool_(),
    "BYTES": pa.large_binary(),
    "DATE": pa.date32(),
    "FLOAT32": pa.float32(),
    "FLOAT64": pa.float64(),
    "INT64": pa.int64(),
    "STRING": pa.large_string(),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}


def _arrow_type(type: SqlType) -> pa.DataType:
    parts = [_arrow_type(part) for part in type.parts]
    if type.kind == "STRUCT":
        names = [name or f"_field_{number}" for number, name in enumerate(type.names, 1)]
        return pa.struct(list(zip(names, parts, strict=True)))
    if type.kind == "ARRAY":
        return pa.list_(*parts)
    return pa.map_(*parts) if type.kind == "MAP" else _SCALARS[type.kind]


def _with_tuples(value: Any, type: SqlType) -> Any:
    """Arrow takes a struct as a tuple, and not as a list."""
    if value is None or not type.holds("STRUCT"):
        return value
    if type.kind == "STRUCT":
        return tuple(map(_with_tuples, value, type.parts))
    if type.kind == "MAP":
        return {key: _with_tuples(each, type.element) for key, each in value.items()}
    return [_with_tuples(each, type.element) for each in value]


def to_reader(columns: Columns, batches: Batches) -> pa.RecordBatchReader:
    schema = pa.schema([(name, _arrow_type(type)) for name, type in columns])

    def convert(rows: list[list[Any]]) -> pa.RecordBatch:
        arrays = [
            pa.array(
                [_with_tuples(v, type) for v in values] if type.holds("STRUCT") else values, kind
            )
            for (_, type), kind, values in zip(
                columns, schema.types, zip(*rows, strict=True), strict=True
            )
        ]
        return pa.record_batch(arrays, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, map(convert, batches))
