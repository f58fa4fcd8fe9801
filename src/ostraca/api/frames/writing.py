"""Writing a frame to a table."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ostraca.api.arguments import DOUBTFUL_FROM, to_cell_time
from ostraca.api.batch import Batch
from ostraca.api.frames.reading import TIME, is_long
from ostraca.api.frames.row_builder import RowBuilder
from ostraca.api.frames.types import BYTES, COUNTER, Types, column_name, encode, is_binary
from ostraca.api.key_parts import KeyParts, NumberWatch
from ostraca.api.micros import Micros
from ostraca.api.table_admin import TableAdmin
from ostraca.model.errors import Error, InvalidArgument, PermissionDenied
from ostraca.model.escapes import unescape
from ostraca.model.layout import Layout
from ostraca.model.mutations import NOW
from ostraca.model.schema import COUNTERS

_SLICE_CELLS = 100_000


class FrameWriter:
    """Checks a frame's columns against a table's schema, then writes its batches."""

    def __init__(
        self,
        table: TableAdmin,
        names: list[str],
        layout: str,
        key: str | Sequence[str] | None,
        family: str | None,
        types: object,
        timestamp: object,
    ) -> None:
        self._table = table
        schema = table.schema
        self._layout = Layout(schema)
        self._aggregates = [f.name for f in schema.families if f.aggregate in COUNTERS]
        self._types = Types(types, self._aggregates)
        self._long = is_long(layout)
        self._stored_parts = stored = table.key_parts
        self._key = _to_key(key, names, stored)
        self._numbers = NumberWatch(self._key)
        self._family = family
        if self._long and timestamp is None and "timestamp" in names:
            timestamp = "timestamp"
        self._time_column = timestamp if isinstance(timestamp, str) else None
        self._time = NOW if timestamp is None or self._time_column else to_cell_time(timestamp)
        needed = [*self._key.names, *([self._time_column] if self._time_column else [])]
        if self._long:
            needed += ["qualifier", "value", *([] if family else ["family"])]
        _check_names(names, needed, self._key.names)
        if stored and self._key.is_plain():
            needed += stored.names  # They came out of the key, and go back in with it.
        self._columns: dict[str, tuple[str, bytes]] = {}
        if not self._long:
            found = {name: self._column(name) for name in names if name not in needed}
            # Cells that come in the order of a row are the quickest to write.
            order = {name: (self._layout.family(f).id, q) for name, (f, q) in found.items()}
            self._columns = {name: found[name] for name in sorted(found, key=order.__getitem__)}
            if len(set(self._columns.values())) < len(self._columns):
                raise InvalidArgument("two columns of the frame name the same column of the table")
        families = [family for family, _ in self._columns.values()]
        full_names = [column_name(*column) for column in self._columns.values()]
        self._types.check(dict.fromkeys([*names, *families, *full_names]))

    def write(
        self,
        reader: pa.RecordBatchReader,
        batch: Batch,
        is_empty: Callable[[], bool],
        allow_expired: bool,
    ) -> int:
        rows = RowBuilder(batch, self._layout, allow_expired)
        step = max(1, _SLICE_CELLS // max(1, len(self._columns)))
        with batch:
            try:
                for whole in reader:
                    self._check_keys(whole)
                    if not rows.cells:
                        self._name_key_parts(is_empty)
                    for start in range(0, len(whole), step):
                        self._add(rows, whole.slice(start, step))
            except Error as error:
                error.add_note(f"The first {rows.cells:,} cells of the frame were written.")
                raise
            finally:
                rows.end_row()
        return rows.cells

    def _check_keys(self, whole: pa.RecordBatch) -> None:
        """Refuse numbers that would not sort."""
        if self._key.is_plain():
            return
        if self._table.key_order != "natural" and any(p.width is None for p in self._key.parts):
            for values in zip(*self._key_columns(whole), strict=True):
                self._numbers.see(list(values))
            if self._numbers.misordered():
                raise InvalidArgument(self._numbers.advice(as_list=True))

    def _name_key_parts(self, is_empty: Callable[[], bool]) -> None:
        """An empty table learns the parts of its keys."""
        with suppress(PermissionDenied):  # A right to write is enough for the rows.
            if not (self._key.is_plain() or self._stored_parts) and is_empty():
                self._table.set_key_parts(self._key.words(), self._key.delimiter)

    def _key_columns(self, part: pa.RecordBatch) -> list[list[bytes]]:
        return [self._required(part, name).to_pylist() for name in self._key.names]

    def _add(self, rows: RowBuilder, part: pa.RecordBatch) -> None:
        columns = self._key_columns(part)
        keys = columns[0]
        if not self._key.is_plain():
            keys = [self._key.join(list(values)) for values in zip(*columns, strict=True)]
        times = self._times(part)
        if not self._long:
            values = [self._values(part, name).to_pylist() for name in self._columns]
            rows.add_wide(keys, times, list(self._columns.values()), values)
            return
        if "family" in part.schema.names:
            families = self._required(part, "family").cast(pa.large_string())
        else:
            families = pa.repeat(self._family, len(part))
        used = [self._layout.family(name) for name in families.unique().to_pylist()]
        codec = self._types.of("value")
        if any(family.aggregate in COUNTERS for family in used) and not is_binary(
            part["value"].type
        ):
            if codec != COUNTER and not all(family.aggregate in COUNTERS for family in used):
                raise InvalidArgument(
                    "a long frame for both plain and aggregate families needs values that are "
                    "bytes, or types={'value': 'counter'}"
                )
            codec = COUNTER
        qualifiers = self._required(part, "qualifier").to_pylist()
        cells = encode(part["value"], codec, "value").to_pylist()
        rows.add_long(keys, times, families.to_pylist(), qualifiers, cells)

    def _column(self, name: str) -> tuple[str, bytes]:
        family, colon, qualifier = name.partition(":")
        if not colon:
            if self._family is None:
                long = ", or layout='long'" if name in ("family", "qualifier", "value") else ""
                raise InvalidArgument(
                    f"the frame's column {name!r} has no family: "
                    f"rename it to 'family:{name}', or pass family={long}"
                )
            family, qualifier = self._family, name
        return self._layout.family(family).name, unescape(qualifier.encode())

    def _values(self, part: pa.RecordBatch, name: str) -> pa.Array:
        family, qualifier = self._columns[name]
        codec = self._types.of(name, self._types.of(column_name(family, qualifier)))
        return encode(part[name], COUNTER if family in self._aggregates else codec, name)

    def _required(self, part: pa.RecordBatch, name: str) -> pa.Array:
        if part[name].null_count:
            raise InvalidArgument(f"the frame's column {name!r} has a missing value")
        return encode(part[name], BYTES if name == "family" else self._types.of(name), name)

    def _times(self, part: pa.RecordBatch) -> list[int]:
        name = self._time_column
        if name is None:
            return [self._time] * len(part)
        times = part[name]
        zoned = pa.types.is_timestamp(times.type) and times.type.tz is not None
        if times.null_count or not (zoned or pa.types.is_integer(times.type)):
            raise InvalidArgument(
                f"the timestamps in {name!r} must be integer microseconds or times with a zone, "
                f"none missing; they are {times.type}, {times.null_count} missing"
            )
        try:
            micros = (times.cast(TIME.type) if zoned else times).cast(pa.int64())
        except pa.ArrowInvalid as error:
            raise InvalidArgument(f"the timestamps in {name!r} are not whole µs: {error}") from None
        for extreme in pc.min_max(micros).as_py().values():
            to_cell_time(Micros(extreme) if zoned else extreme)
        if not zoned:  # If any is in seconds or milliseconds, so is the least that may be.
            large = micros.filter(pc.greater_equal(micros, DOUBTFUL_FROM))
            to_cell_time(pc.min(large).as_py() or 0)
        checked: list[int] = micros.to_pylist()
        return checked


def to_reader(frame: Any) -> pa.RecordBatchReader:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        # A named index is data, and an unnamed one is not.
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        try:
            frame = pa.Table.from_pandas(
                frame.reset_index(levels) if levels else frame, preserve_index=False
            )
        except (pa.ArrowException, ValueError) as error:
            raise InvalidArgument(f"the frame cannot be converted to Arrow: {error}") from None
    if isinstance(frame, pa.RecordBatchReader):
        return frame
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            f"a frame is a pandas, Polars, Arrow or DuckDB table, not a {type(frame).__name__}"
        )
    return pa.RecordBatchReader.from_stream(frame)


def _to_key(key: str | Sequence[str] | None, names: list[str], stored: KeyParts | None) -> KeyParts:
    """By default, the column `key`, or else the columns that the table's keys are made of."""
    if key is None and stored and "key" not in names:
        return stored
    words = ["key"] if key is None else [key] if isinstance(key, str) else list(key)
    return KeyParts(words).following(stored)


def _check_names(names: list[str], needed: list[str], key: list[str]) -> None:
    if len(set(names)) < len(names):
        raise InvalidArgument("the frame has two columns of the same name")
    for name in needed:
        if name not in names:
            advice = ": say which holds the row keys with key=" if name in key else ""
            raise InvalidArgument(f"the frame has no column {name!r}, only {names[:20]}{advice}")
