# Compiled by mypyc.
"""Transcodes pages straight into ReadRows responses."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from ostraca.model.key_orders import KeyOrder
from ostraca.model.packed_row import LABELLED, NEW_COLUMN, NEW_FAMILY, PackedRowReader
from ostraca.model.page import Page
from ostraca.model.protobuf import (
    SIZED,
    VARINT,
    field_size,
    varint_size,
    write_blob,
    write_number,
    write_part,
)
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.gil import give_way

_CHUNK: Final = 1 << 3 | SIZED

_ROW_KEY: Final = 1 << 3 | SIZED
_FAMILY: Final = 2 << 3 | SIZED
_QUALIFIER: Final = 3 << 3 | SIZED
_TIMESTAMP: Final = 4 << 3 | VARINT
_LABEL: Final = 5 << 3 | SIZED
_VALUE: Final = 6 << 3 | SIZED
_VALUE_SIZE: Final = 7 << 3 | VARINT
_COMMIT_ROW: Final = 9 << 3 | VARINT

_WRAPPED: Final = 1 << 3 | SIZED

# A response takes no further row past this size.
RESPONSE_BYTES: Final = 1 << 20
# What gRPC clients accept by default. A row spans responses only if it does not fit in this.
_MAX_RESPONSE_BYTES: Final = 4 << 20
# Of a value that does not fit either. There is room left for the longest key and column.
_PIECE_BYTES: Final = _MAX_RESPONSE_BYTES - (32 << 10)
_UNLIMITED: Final = 1 << 62
_LONG_VALUE_BYTES: Final = 16 << 10

# Kept from one response to the next, since growing a buffer costs about as much as filling it.
_spare_buffers: Final[list[BytesWriter]] = []


@final
@mypyc_attr(acyclic=True)
class ChunkWriter:
    """The responses for one page."""

    def __init__(self, page: Page, order: KeyOrder, context: Context = BLOCKING) -> None:
        self._context = context
        self._page = page
        self._order = order
        self._row: i64 = 0
        self._key = b""
        self._cell = PackedRowReader(b"", True)
        self._in_row = False
        self._in_cell = False  # Whether `_cell` is at a cell that is not yet written to its end.
        self._value_at: i64 = 0  # Where the rest of a split value starts, or 0.
        self._row_at: i64 = 0  # Where the current row starts in the response.
        self._cells_before_row: i64 = 0
        self._last_family: i64 = 0
        self._last_name = b""
        # What precedes the buffer's content in the response. Long values are copied only once.
        self._parts: list[bytes | memoryview] | None = None
        self._parts_size: i64 = 0
        self.cells: i64 = 0

    def done(self) -> bool:
        return self._row >= len(self._page.keys)

    def within_row(self) -> bool:
        return self._in_row

    def within_value(self) -> bool:
        return self._value_at != 0

    def next(self, key_in_value: bool) -> bytes:
        """A response of at most 4 MiB, which ends within a row only if the row alone is larger.

        One that starts within a row repeats the row's key, as Python's data client needs. Within a
        value it does so only on request, since other clients refuse that.
        """
        response = self._response(key_in_value, _MAX_RESPONSE_BYTES)
        if self._in_row and self._row_at:
            self._rewind_row()
            return response[: self._row_at]
        return response

    def whole_row(self) -> bytes:
        """In place of a response that began a row and ended within it: the row with no cuts."""
        self._rewind_row()
        return self._response(False, _UNLIMITED)

    def _rewind_row(self) -> None:
        self._in_row = self._in_cell = False
        self._value_at = 0
        self.cells = self._cells_before_row

    def _response(self, key_in_value: bool, limit: i64) -> bytes:
        try:
            out = _spare_buffers.pop()
        except IndexError:
            out = BytesWriter()
        self._fill(out, key_in_value, limit)
        response = out.getvalue()
        out.truncate(0)
        if len(_spare_buffers) < 4 and limit != _UNLIMITED:
            _spare_buffers.append(out)
        if self._parts is not None:
            response = b"".join([*self._parts, response])
            self._parts, self._parts_size = None, 0
        return response

    def _fill(self, out: BytesWriter, key_in_value: bool, limit: i64) -> None:
        cell = self._cell
        self._row_at = 0
        while not self.done():
            used = self._parts_size + len(out)
            with_key = used == 0 and (key_in_value or not self._value_at)
            if not self._in_row:
                packed = self._page.rows[self._row]
                if used and used + len(packed) > RESPONSE_BYTES:
                    return
                self._key = self._order.decode(self._page.keys[self._row])
                cell.restart(packed)
                self._in_row = with_key = True
                self._row_at, self._cells_before_row = used, self.cells
            if not self._in_cell:
                cell.next()
                self.cells += 1
                self._in_cell = True
                if self.cells & 511 == 0:
                    self._pause(out, limit)
            if not self._write_piece(out, with_key, cell.value_end, limit - used):
                if used == 0:
                    self._write_piece(out, with_key, self._cut(), limit)
                return

    def _pause(self, out: BytesWriter, limit: i64) -> None:
        give_way()
        if limit == _UNLIMITED:
            self._context.check()
            if len(out) > RESPONSE_BYTES:
                self._set_aside(out, b"")

    def _cut(self) -> i64:
        """Where the value's next piece ends: never inside a UTF-8 character, for a client may
        decode each piece as text."""
        packed = self._cell.packed
        end = (self._value_at or self._cell.value_start) + _PIECE_BYTES
        for back in range(4):
            if packed[end - back] & 0xC0 != 0x80:
                return end - back
        return end

    def _write_piece(self, out: BytesWriter, with_key: bool, end: i64, room: i64) -> bool:
        """Write the cell up to `end` as one chunk, unless that takes more than `room` bytes."""
        cell = self._cell
        start, flags, timestamp = cell.value_start, cell.flags, cell.timestamp
        if self._value_at:
            start, flags, timestamp = self._value_at, 0, 0
        total: i64 = 0
        if end < cell.value_end:
            total = cell.value_end - cell.value_start
        commit = end == len(cell.packed)
        family = self._family_name(cell.family) if flags & NEW_FAMILY else b""
        label = cell.label.encode() if flags & LABELLED else b""

        size = field_size(end - start)
        if with_key:
            size += field_size(len(self._key))
        if flags & NEW_FAMILY:
            size += field_size(field_size(len(family)))
        if flags & NEW_COLUMN:
            size += field_size(field_size(cell.qualifier_end - cell.qualifier_start))
        if timestamp:
            size += 1 + varint_size(timestamp)
        if len(label):
            size += field_size(len(label))
        if total:
            size += 1 + varint_size(total)
        if commit:
            size += 2
        if field_size(size) > room:
            return False

        write_number(out, _CHUNK, size)
        if with_key:
            write_blob(out, _ROW_KEY, self._key)
        if flags & NEW_FAMILY:
            write_number(out, _FAMILY, field_size(len(family)))
            write_blob(out, _WRAPPED, family)
        if flags & NEW_COLUMN:
            write_number(out, _QUALIFIER, field_size(cell.qualifier_end - cell.qualifier_start))
            write_part(out, _WRAPPED, cell.packed, cell.qualifier_start, cell.qualifier_end)
        if timestamp:
            write_number(out, _TIMESTAMP, timestamp)
        if len(label):
            write_blob(out, _LABEL, label)
        if end - start < _LONG_VALUE_BYTES:
            write_part(out, _VALUE, cell.packed, start, end)
        else:
            write_number(out, _VALUE, end - start)
            # A join holds the GIL unless all its parts are bytes.
            row = cell.packed if room > _MAX_RESPONSE_BYTES else memoryview(cell.packed)
            self._set_aside(out, row[start:end])
            give_way()
        if total:
            write_number(out, _VALUE_SIZE, total)
        if commit:
            write_number(out, _COMMIT_ROW, 1)
            self._in_row = False
            self._row += 1
        self._value_at = 0
        if total:
            self._value_at = end
        else:
            self._in_cell = False
        return True

    def _set_aside(self, out: BytesWriter, value: bytes | memoryview) -> None:
        if self._parts is None:
            self._parts = []
        self._parts += [out.getvalue(), value]
        self._parts_size += len(out) + len(value)
        out.truncate(0)

    def _family_name(self, id: i64) -> bytes:
        if id != self._last_family:
            self._last_family, self._last_name = id, self._page.families[id].encode()
        return self._last_name
