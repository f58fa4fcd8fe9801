# Compiled by mypyc.
"""Protobuf's wire format, for the few messages that carry every row and cell.

Going through message objects would cost more than all the rest of a read or a write. A field is
named by its tag, so that one of the wrong wire type is skipped as unknown, as protobuf does.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le, write_u16_le
from mypy_extensions import i64, mypyc_attr, u8, u16

from ostraca.model.errors import InvalidArgument

# A tag is `field number << 3 | wire type`.
VARINT: Final = 0
SIZED: Final = 2
_FIXED64: Final = 1
_FIXED32: Final = 5

_SHORT_BYTES: Final = 160
_MAX_INT64: Final = 0x7FFF_FFFF_FFFF_FFFF


@final
@mypyc_attr(acyclic=True)
class Fields:
    """Steps through a message. The attributes describe the field that `next` last reached."""

    def __init__(self, data: bytes, start: i64, stop: i64) -> None:
        self._data = data
        self._at = start
        self._stop = stop
        self.tag: i64 = 0
        self.number: i64 = 0  # A varint's value, or a sized field's length.

    def next(self) -> bool:
        if self._at >= self._stop:
            return False
        self.tag = self._varint()
        kind = self.tag & 7
        size: i64 = 0
        if kind == SIZED:
            size = self.number = self._varint()
        elif kind == VARINT:
            self.number = self._varint()
        elif kind == _FIXED64 or kind == _FIXED32:
            size = 8 if kind == _FIXED64 else 4
        else:
            raise malformed()
        if self.tag < 8 or size < 0 or size > self._stop - self._at:
            raise malformed()
        self._at += size
        return True

    def blob(self) -> bytes:
        return self._data[self._at - self.number : self._at]

    def text(self) -> str:
        try:
            return self._data[self._at - self.number : self._at].decode()
        except UnicodeDecodeError:
            raise malformed() from None

    def text_like(self, guess: str) -> str:
        """`text`, without making a string if it is `guess` again."""
        if self.number != len(guess):
            return self.text()
        start = self._at - self.number
        for index in range(self.number):
            byte: i64 = self._data[start + index]
            if byte > 127 or byte != ord(guess[index]):
                return self.text()
        return guess

    def message(self) -> "Fields":
        return Fields(self._data, self._at - self.number, self._at)

    def enter(self) -> i64:
        """Step through this field's message in place. Give the result to `leave` at its end."""
        outer, self._stop = self._stop, self._at
        self._at -= self.number
        return outer

    def leave(self, outer: i64) -> None:
        self._stop = outer

    def _varint(self) -> i64:
        data, at = self._data, self._at
        if at < self._stop and (byte := i64(data[at])) < 128:
            self._at = at + 1
            return byte
        return self._long_varint(data, at)

    def _long_varint(self, data: bytes, at: i64) -> i64:
        value: i64 = 0
        shift: i64 = 0
        while at < self._stop:
            byte: i64 = data[at]
            at += 1
            if shift == 63:
                if byte > 1:
                    break
                self._at = at
                return value - _MAX_INT64 - 1 if byte else value
            value |= (byte & 127) << shift
            if byte < 128:
                self._at = at
                return value
            shift += 7
        raise malformed()


def fields_of(message: bytes) -> Fields:
    return Fields(message, 0, len(message))


def malformed() -> InvalidArgument:
    return InvalidArgument("the request is not a valid protobuf message")


def varint_size(value: i64) -> i64:
    size: i64 = 1
    while value > 127:
        value >>= 7
        size += 1
    return size


def field_size(length: i64) -> i64:
    """Of a sized field whose number is below 16."""
    return 1 + varint_size(length) + length


def write_number(out: BytesWriter, tag: i64, value: i64) -> None:
    """A varint field, or the head of a sized one. `value` is not negative."""
    if value < 128:
        write_u16_le(out, u16(tag | value << 8))
        return
    # Only with a `u8` does `append` compile to a store, and not to a call by name.
    out.append(u8(tag))
    while value > 127:
        out.append(u8(value & 127 | 128))
        value >>= 7
    out.append(u8(value))


def write_blob(out: BytesWriter, tag: i64, value: bytes) -> None:
    write_number(out, tag, len(value))
    out.write(value)


def write_part(out: BytesWriter, tag: i64, data: bytes, start: i64, end: i64) -> None:
    """`write_blob` of a slice. Copying a short one by words is cheaper than allocating it."""
    write_number(out, tag, end - start)
    if end - start > _SHORT_BYTES:
        out.write(data[start:end])
        return
    while start + 8 <= end:
        write_i64_le(out, read_i64_le(data, start))
        start += 8
    while start < end:
        out.append(u8(data[start]))
        start += 1
