# Compiled by mypyc.
"""Thrift's binary and compact protocols, one value at a time.

Thrift's libraries read from a socket that blocks, and allocate whatever size a message claims.
"""

from typing import Final, final

from librt.strings import (
    BytesWriter,
    read_i16_be,
    read_i32_be,
    read_i64_be,
    write_i16_be,
    write_i32_be,
    write_i64_be,
)
from mypy_extensions import i16, i32, i64, u8

from ostraca.model.errors import InvalidArgument

# Types, as the binary protocol numbers them.
STOP: Final = 0
BOOL: Final = 2
BYTE: Final = 3
DOUBLE: Final = 4
I16: Final = 6
I32: Final = 8
I64: Final = 10
STRING: Final = 11
STRUCT: Final = 12
MAP: Final = 13
SET: Final = 14
LIST: Final = 15
# The compact protocol has a boolean field's value in its header, and nothing after that.
TRUE: Final = 16
FALSE: Final = 17

# Kinds of message.
CALL: Final = 1
REPLY: Final = 2
EXCEPTION: Final = 3

# The first byte of a message.
BINARY: Final = 0x80
COMPACT: Final = 0x82

_FROM_COMPACT: Final = bytes(
    [STOP, TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, STRING, LIST, SET, MAP, STRUCT, 1, 1, 1]
)
_TO_COMPACT: Final = bytes([max(_FROM_COMPACT.find(kind), 0) for kind in range(18)])
_LONGEST_NAME: Final = 100


class Reader:
    """Reads the binary protocol. Past the end of `data`, it raises `IndexError`."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at: i64 = 0
        self.id: i64 = 0  # Of the last field or, after `message`, of the call.
        self.key_type: i64 = 0  # Of the last map's keys, or list's items.
        self.value_type: i64 = 0

    def message(self) -> bytes:
        """The name of the method that is called."""
        if self.integer(I32) & 0xFFFF_00FF != BINARY << 24 | 1 << 16 | CALL:
            raise malformed()
        name = self._name()
        self.id = self.integer(I32)
        return name

    def field(self, last_id: i64) -> i64:
        """The next field's type, or STOP."""
        kind = self._byte()
        if kind >= TRUE:
            raise malformed()
        if kind != STOP:
            self.id = self.integer(I16)
        return kind

    def items(self, kind: i64) -> i64:
        """The length of a list, a set or a map."""
        self.key_type = self._byte()
        self.value_type = self._byte() if kind == MAP else self.key_type
        return self.length()

    def length(self) -> i64:
        if (length := self.integer(I32)) < 0:
            raise malformed()
        return length

    def integer(self, kind: i64) -> i64:
        """Of a double, its bits."""
        at = self.at
        if kind == I32:
            self.at += 4
            return i64(read_i32_be(self.data, at))
        if kind == I16:
            self.at += 2
            return i64(read_i16_be(self.data, at))
        if kind == I64 or kind == DOUBLE:
            self.at += 8
            return read_i64_be(self.data, at)
        if kind == BOOL or kind == BYTE:
            return self._byte()
        raise malformed()

    def string(self) -> bytes:
        return self._take(self.length())

    def _name(self) -> bytes:
        if (length := self.length()) > _LONGEST_NAME:
            raise malformed()
        return self._take(length)

    def _take(self, length: i64) -> bytes:
        if length > len(self.data) - self.at:
            raise IndexError
        self.at += length
        return self.data[self.at - length : self.at]

    def _byte(self) -> i64:
        byte: i64 = self.data[self.at]
        self.at += 1
        return byte


@final
class CompactReader(Reader):
    def message(self) -> bytes:
        if self._byte() != COMPACT or self._byte() != CALL << 5 | 1:
            raise malformed()
        self.id = self._varint()
        return self._name()

    def field(self, last_id: i64) -> i64:
        header = self._byte()
        if header == STOP:
            return STOP
        if header & 15 == STOP:
            raise malformed()
        self.id = last_id + (header >> 4) if header >> 4 else self.integer(I16)
        return _FROM_COMPACT[header & 15]

    def items(self, kind: i64) -> i64:
        if kind == MAP:
            length = self.length()
            types = self._byte() if length else 0
            self.key_type, self.value_type = _item_type(types >> 4), _item_type(types & 15)
            return length
        header = self._byte()
        self.key_type = self.value_type = _item_type(header & 15)
        return self.length() if header >> 4 == 15 else header >> 4

    def length(self) -> i64:
        if not 0 <= (length := self._varint()) < 1 << 31:
            raise malformed()
        return length

    def integer(self, kind: i64) -> i64:
        if kind == TRUE or kind == FALSE:
            return 1 if kind == TRUE else 0
        if kind == I16 or kind == I32 or kind == I64:
            zigzag = self._varint()
            return (zigzag >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(zigzag & 1)
        return super().integer(kind)

    def _varint(self) -> i64:
        value: i64 = 0
        for shift in range(0, 63, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        if self._byte() != 1:
            raise malformed()
        return value - 0x7FFF_FFFF_FFFF_FFFF - 1


class BinaryWriter:
    """Writes the binary protocol. A struct is its fields, and then `stop`."""

    def __init__(self) -> None:
        self.out = BytesWriter()

    def message(self, name: bytes, kind: i64, id: i64) -> None:
        self.out.write(b"\x80\x01\x00")
        self.out.append(u8(kind))
        self.string(name)
        self.integer(I32, id)

    def field(self, kind: i64, id: i64) -> None:
        self.out.append(u8(kind))
        write_i16_be(self.out, i16(id))

    def items(self, kind: i64, length: i64) -> None:
        self.out.append(u8(kind))
        write_i32_be(self.out, i32(length))

    def pairs(self, key_type: i64, value_type: i64, length: i64) -> None:
        self.out.append(u8(key_type))
        self.items(value_type, length)

    def integer(self, kind: i64, value: i64) -> None:
        if kind == I64:
            write_i64_be(self.out, value)
        elif kind == I32:
            write_i32_be(self.out, i32(value))
        else:
            self.out.append(u8(value))

    def string(self, value: bytes) -> None:
        write_i32_be(self.out, i32(len(value)))
        self.out.write(value)

    def bool_field(self, id: i64, value: bool) -> None:
        self.integer_field(BOOL, id, 1 if value else 0)

    def integer_field(self, kind: i64, id: i64, value: i64) -> None:
        self.field(kind, id)
        self.integer(kind, value)

    def string_field(self, id: i64, value: bytes) -> None:
        self.field(STRING, id)
        self.string(value)

    def stop(self) -> None:
        self.out.append(u8(STOP))


@final
class CompactWriter(BinaryWriter):
    """It spells out every field's id, which the protocol allows, and so needs no state."""

    def message(self, name: bytes, kind: i64, id: i64) -> None:
        self.out.append(u8(COMPACT))
        self.out.append(u8(kind << 5 | 1))
        self._varint(id)
        self.string(name)

    def field(self, kind: i64, id: i64) -> None:
        self.out.append(u8(_TO_COMPACT[kind]))
        self._varint(2 * id)

    def items(self, kind: i64, length: i64) -> None:
        compact: i64 = _TO_COMPACT[kind]
        self.out.append(u8((length if length < 15 else 15) << 4 | compact))
        if length >= 15:
            self._varint(length)

    def pairs(self, key_type: i64, value_type: i64, length: i64) -> None:
        self._varint(length)
        if length:
            self.out.append(u8(_TO_COMPACT[key_type] << 4 | _TO_COMPACT[value_type]))

    def integer(self, kind: i64, value: i64) -> None:
        if kind == BYTE:
            self.out.append(u8(value))
            return
        # The sign goes in the lowest bit. The first byte is written apart, so nothing overflows.
        rest = value if value >= 0 else -(value + 1)
        first = (rest & 63) << 1 | (1 if value < 0 else 0)
        self.out.append(u8(first | 128 if rest > 63 else first))
        if rest > 63:
            self._varint(rest >> 6)

    def string(self, value: bytes) -> None:
        self._varint(len(value))
        self.out.write(value)

    def bool_field(self, id: i64, value: bool) -> None:
        self.field(TRUE if value else FALSE, id)

    def _varint(self, value: i64) -> None:
        while value > 127:
            self.out.append(u8(value & 127 | 128))
            value >>= 7
        self.out.append(u8(value))


def reader_for(data: bytes, compact: bool) -> Reader:
    return CompactReader(data) if compact else Reader(data)


def malformed() -> InvalidArgument:
    return InvalidArgument("the request is not a Thrift call in the binary or compact protocol")


def _item_type(compact: i64) -> i64:
    kind: i64 = _FROM_COMPACT[compact]
    return BOOL if kind >= TRUE else kind
