"""A scan as Arrow record batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from ostraca.api.arguments import FrameNulls
from ostraca.api.frames.buffers import (
    TRY_LONG,
    Buffers,
    LongBuffers,
    Strings,
    WideBuffers,
    check_width,
    fill,
)
from ostraca.api.frames.types import (
    COUNTER,
    INT,
    TEXT,
    Codec,
    Types,
    column_name,
    decode,
    to_nulls,
    without,
)
from ostraca.api.key_parts import stored_parts
from ostraca.api.paged_read import PagedRead
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.filters import StripValue
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MIB
from ostraca.model.schema import COUNTERS

if TYPE_CHECKING:
    import pandas as pd

B = TypeVar("B", bound=Buffers)

TIME = Codec("timestamp", pa.timestamp("us", "UTC"))
LONG_COLUMNS = ("key", "family", "qualifier", "timestamp", "value")

_BATCH_BYTES = 8 * MIB
_FREE_NULLS = 1 << 27  # A gigabyte of offsets.


class FrameReader:
    """A scan in the shape of a frame. It is read afresh, a batch at a time, for each use."""

    def __init__(self, scan: PagedRead, types: object, nulls: FrameNulls) -> None:
        self._scan = scan
        self._nulls = to_nulls(nulls)
        families = scan._table.schema.families
        selected = {family for family, _ in scan._columns}
        self._families = [f.name for f in families if f.name in selected or not selected]
        self._aggregates = [f.name for f in families if f.aggregate in COUNTERS]
        self._types = Types(types, self._aggregates)

    @property
    def schema(self) -> pa.Schema:
        raise NotImplementedError

    def batches(self) -> Iterator[pa.RecordBatch]:
        """A few megabytes of cells at a time, each with `schema`. No table row spans two."""
        raise NotImplementedError

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader = pa.RecordBatchReader.from_batches(self.schema, self.batches())
        return reader.__arrow_c_stream__(requested_schema)


class LongFrame(FrameReader):
    """One row for each cell."""

    def __init__(self, scan: PagedRead, types: object, nulls: FrameNulls) -> None:
        super().__init__(scan, types, nulls)
        self._types.check(["key", "qualifier", "timestamp", "value"])
        counters = self._families and set(self._families) <= set(self._aggregates)
        self._codecs = {
            "key": self._types.of("key"),
            "qualifier": self._types.of("qualifier"),
            "timestamp": self._types.of("timestamp", TIME),
            "value": self._types.of("value", COUNTER if counters else None),
        }
        if self._codecs["timestamp"] not in (TIME, INT):
            raise InvalidArgument("the only other type for 'timestamp' is int, for microseconds")

    @property
    def schema(self) -> pa.Schema:
        types = {name: codec.type for name, codec in self._codecs.items()}
        return pa.schema([(name, types.get(name, pa.large_string())) for name in LONG_COLUMNS])

    def batches(self) -> Iterator[pa.RecordBatch]:
        for cells in _buffers(self._scan, LongBuffers):
            keys = _array(cells.keys)
            times = [None, pa.py_buffer(cells.timestamps.getvalue())]
            arrays = [
                decode(keys, self._codecs["key"], "key", keys),
                _array(cells.families).view(pa.large_string()),
                decode(_array(cells.qualifiers), self._codecs["qualifier"], "qualifier", keys),
                pa.Array.from_buffers(self._codecs["timestamp"].type, len(keys), times),
                decode(
                    without(_array(cells.values), self._nulls), self._codecs["value"], "value", keys
                ),
            ]
            yield pa.record_batch(arrays, schema=self.schema)


class WideFrame(FrameReader):
    """One row for each row, with the newest value of each column.

    A stream states its columns before its rows. Unless the scan names them all, a first pass
    over the cells, without their values, lists them.
    """

    def __init__(self, scan: PagedRead, types: object, nulls: FrameNulls) -> None:
        super().__init__(scan, types, nulls)
        self._named = [column_name(f, q) for f, q in scan._columns if q is not None]
        self.fixed = 0 < len(self._named) == len(scan._columns)
        whole = [f for f, q in scan._columns if q is None] if scan._columns else self._families
        typed = [n for n in self._types.named() if ":" in n and n.partition(":")[0] in whole]
        self._named += typed
        self._key_parts = parts = stored_parts(scan._table.attributes)
        self._part_codecs = {
            part.name: self._types.of(part.name, INT if 0 < (part.width or 0) < 19 else TEXT)
            for part in (parts.parts if parts else [])
            if part.name != "key" and ":" not in part.name
        }
        known = ["key", *self._part_codecs, *self._families, *self._named]
        self._types.check(dict.fromkeys(known))

    @cached_property
    def schema(self) -> pa.Schema:
        return self.schema_of([] if self.fixed else find_columns(self._scan))

    def schema_of(self, found: Iterable[str]) -> pa.Schema:
        """The schema with the columns that were named and those that were `found`."""
        asked = [f if q is None else column_name(f, q) for f, q in self._scan._columns]
        rank = {name: at for at, name in enumerate(dict.fromkeys(asked or self._families))}

        def place(name: str) -> tuple[int, str]:
            return rank.get(name, rank.get(name.partition(":")[0], len(rank))), name

        names = sorted({*self._named, *found}, key=place)
        check_width(len(names))
        codecs = {"key": self._types.of("key")} | self._part_codecs
        codecs |= {name: self._types.of(name) for name in names}
        return pa.schema([(name, codec.type) for name, codec in codecs.items()])

    def batches(self) -> Iterator[pa.RecordBatch]:
        schema = self.schema
        for part in self._parts():
            if new := part.keys() - set(schema.names):
                self.__dict__.pop("schema", None)
                raise FailedPrecondition(
                    f"the column {min(new)!r} appeared after the frame's columns were listed: "
                    f"read again, {TRY_LONG}"
                )
            yield _batch(part, schema)

    def to_arrow(self) -> pa.Table:
        if "schema" in self.__dict__:
            return super().to_arrow()
        parts, found, rows, cells = [], set(), 0, 0
        for part in self._parts():
            parts.append(part)
            found |= part.keys() - {"key", *self._part_codecs}
            rows += len(part["key"])
            cells += sum(len(values) - values.null_count for values in part.values())
            check_width(len(found))
            if rows * len(found) > _FREE_NULLS + 20 * cells:
                raise InvalidArgument(
                    f"a wide frame of these {len(found):,} columns would be over a gigabyte "
                    f"of nulls: {TRY_LONG}"
                )
        schema = self.schema_of(found)
        return pa.Table.from_batches([_batch(part, schema) for part in parts], schema)

    def _parts(self) -> Iterator[dict[str, pa.Array]]:
        for rows in _buffers(self._scan, WideBuffers):
            keys = _array(rows.keys)
            part = {"key": decode(keys, self._types.of("key"), "key", keys)}
            for name, values in _columns(rows):
                values.pad(len(keys))
                present = without(_array(values), self._nulls)
                part[name] = decode(present, self._types.of(name), name, keys)
            yield part | self._key_columns(keys)

    def _key_columns(self, keys: pa.Array) -> dict[str, pa.Array]:
        if self._key_parts is None:
            return {}
        split = zip(self._key_parts.names, self._key_parts.columns(keys.to_pylist()), strict=True)
        return {
            name: decode(pa.array(values, keys.type), self._part_codecs[name], name, keys)
            for name, values in split
            if name in self._part_codecs
        }


def to_frame(scan: PagedRead, layout: str, types: object, nulls: FrameNulls) -> FrameReader:
    return (LongFrame if is_long(layout) else WideFrame)(scan, types, nulls)


def is_long(layout: str) -> bool:
    if layout not in ("wide", "long"):
        raise InvalidArgument(f"layout is 'wide' or 'long', not {layout!r}")
    return layout == "long"


def find_columns(scan: PagedRead) -> set[str]:
    found: set[str] = set()
    for rows in _buffers(scan._narrowed(then=StripValue()), WideBuffers):
        found.update(name for name, _ in _columns(rows))
        check_width(len(found))
    return found


def to_pandas(table: pa.Table, objects: bool = True) -> "pd.DataFrame":
    """Integers and booleans get pandas' nullable types, so that a gap never makes them floats.

    Without `objects`, what pandas has no type for, such as bytes, stays in Arrow's arrays.
    """
    import pandas as pd

    def nullable(kind: pa.DataType) -> Any:
        if pa.types.is_integer(kind):
            return pd.api.types.pandas_dtype(str(kind).replace("u", "U").replace("i", "I"))
        if pa.types.is_boolean(kind):
            return pd.BooleanDtype()
        native = kind == TEXT.type or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
        return None if objects or native else pd.ArrowDtype(kind)

    frame: pd.DataFrame = table.to_pandas(types_mapper=nullable, deduplicate_objects=False)
    return frame


def _buffers(scan: PagedRead, kind: Callable[[], B]) -> Iterator[B]:
    key_order = scan._table.schema.key_order
    buffers = kind()
    for page in scan._pages():
        keys = page.keys
        if key_order != "bytewise":
            keys = list(map(KEY_ORDERS[key_order].decode, keys))
        at = 0
        while at < len(keys):
            at = fill(buffers, keys, page.rows, page.families, at, _BATCH_BYTES)
            if buffers.size >= _BATCH_BYTES:
                yield buffers
                buffers = kind()
    if buffers.size:
        yield buffers


def _columns(rows: WideBuffers) -> Iterator[tuple[str, Strings]]:
    for family, columns in rows.columns.items():
        for qualifier, values in columns.items():
            yield column_name(family, qualifier), values


def _array(strings: Strings) -> pa.Array:
    length, bitmap = len(strings.present), None
    if strings.nulls:
        flags = [None, pa.py_buffer(strings.present.getvalue())]
        bitmap = pa.Array.from_buffers(pa.uint8(), length, flags).cast(pa.bool_()).buffers()[1]
    offsets, data = pa.py_buffer(strings.offsets.getvalue()), pa.py_buffer(strings.data.getvalue())
    return pa.Array.from_buffers(pa.large_binary(), length, [bitmap, offsets, data], strings.nulls)


def _batch(part: dict[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    nulls = {kind: pa.nulls(len(part["key"]), kind) for kind in set(schema.types)}
    return pa.record_batch([part.get(f.name, nulls[f.type]) for f in schema], schema=schema)
