# Compiled by mypyc.
"""Whole calls: finding where each ends as its bytes arrive, and then taking it apart."""

from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.frontends.thrift.protocols import (
    BINARY,
    COMPACT,
    I32,
    LIST,
    MAP,
    SET,
    STOP,
    STRING,
    STRUCT,
    Reader,
    malformed,
    reader_for,
)
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB

MAX_MESSAGE_BYTES: Final = 128 * MIB

_MOST_ITEMS: Final = 1_000_000  # In all of a message's lists and maps.
_DEEPEST: Final = 8
_HIGHEST_ID: Final = 15
_ITEM_BYTES: Final = 64  # What a decoded item counts for, however short it was.


@final
@mypyc_attr(acyclic=True)
class _Level:
    """A struct that is open, or a container with `left` values to come."""

    def __init__(self, left: i64, key_type: i64, value_type: i64) -> None:
        self.left = left
        self.key_type = key_type
        self.value_type = value_type


_IN_STRUCT: Final = _Level(-1, STOP, STOP)


@final
class Delimiter:
    """Follows one call through the pieces in which it arrives, and looks at each byte once.

    Without a frame, only its structure tells where a call ends. Its first bytes show whether it
    has a frame, and its protocol.
    """

    def __init__(self) -> None:
        self.framed = False
        self.compact = False
        self.name = b""  # Of the method, once it is known.
        self.id: i64 = 0
        self.done = False
        self._pieces: list[bytes] = []
        self._size: i64 = 0
        self._items: i64 = 0
        self._levels: list[_Level] = []
        self._skip: i64 = 0  # What is still to come of a string.

    def weight(self) -> i64:
        """About how many bytes the call stands for, so far."""
        return self._size + self._items * _ITEM_BYTES

    def take(self) -> bytes:
        message, self._pieces = b"".join(self._pieces), []
        return message

    def feed(self, data: bytes) -> bytes:
        """Returns the bytes that it did not use, which must be given again, before any others."""
        start: i64 = 0
        if not self._size:
            if len(data) < 5:
                return data
            self.framed = data[0] != BINARY and data[0] != COMPACT
            start = 4 if self.framed else 0
            self.compact = data[start] == COMPACT
        reader = reader_for(data, self.compact)
        reader.at = used = start
        try:
            if not self._size:
                self.name, self.id = reader.message(), reader.id
                self._levels.append(_IN_STRUCT)
            while True:
                step = min(self._skip, len(data) - reader.at)
                self._skip -= step
                reader.at = used = reader.at + step
                if self._skip or not self._levels:
                    break
                self._step(reader)
        except IndexError:
            if used == start:
                return data
        self._pieces.append(data[start:used])
        self._size += used - start
        if self._size + self._skip > MAX_MESSAGE_BYTES:
            raise InvalidArgument(f"a Thrift call has at most {MAX_MESSAGE_BYTES} bytes")
        self.done = not self._levels
        return data[used:]

    def _step(self, reader: Reader) -> None:
        """Past the head of one value. Nothing changes until all of that has been read."""
        level = self._levels[-1]
        kind: i64 = STOP
        if level is _IN_STRUCT:
            kind = reader.field(0)
        elif level.left:
            kind = level.value_type if level.left & 1 else level.key_type
            if kind == STOP:
                raise malformed()
        if kind == STOP:
            self._levels.pop()
            return
        if kind == STRING:
            self._skip = reader.length()
        elif kind == STRUCT:
            self._levels.append(_IN_STRUCT)
        elif kind == LIST or kind == SET or kind == MAP:
            count = reader.items(kind)
            self._items += count
            left = 2 * count if kind == MAP else count
            self._levels.append(_Level(left, reader.key_type, reader.value_type))
        else:
            reader.integer(kind)
        if level is not _IN_STRUCT:
            level.left -= 1
        if len(self._levels) > _DEEPEST or self._items > _MOST_ITEMS:
            raise InvalidArgument(
                f"a Thrift call nests at most {_DEEPEST} deep, and has at most {_MOST_ITEMS} items"
            )


@final
@mypyc_attr(acyclic=True)
class ThriftStruct:
    """Fields by their ids. One that is missing reads as empty, or as the default given."""

    def __init__(self, values: list[object]) -> None:
        self._values = values

    def has(self, id: i64) -> bool:
        return self._get(id) is not None

    def text(self, id: i64) -> bytes:
        value = self._get(id)
        if isinstance(value, bytes):
            return value
        self._check_missing(id)
        return b""

    def number(self, id: i64, default: int = 0) -> int:
        value = self._get(id)
        if isinstance(value, int):
            return value
        self._check_missing(id)
        return default

    def struct(self, id: i64) -> "ThriftStruct":
        value = self._get(id)
        if isinstance(value, ThriftStruct):
            return value
        self._check_missing(id)
        return ThriftStruct([])

    def texts(self, id: i64) -> list[bytes]:
        return self._list(id, bytes)

    def structs(self, id: i64) -> "list[ThriftStruct]":
        return self._list(id, ThriftStruct)

    def _list(self, id: i64, kind: type) -> list[Any]:
        value = self._get(id)
        if isinstance(value, list) and (not value or type(value[0]) is kind):
            return value
        self._check_missing(id)
        return []

    def _get(self, id: i64) -> object:
        return self._values[id] if id < len(self._values) else None

    def _check_missing(self, id: i64) -> None:
        if self.has(id):
            raise InvalidArgument(f"the field {id} has the wrong Thrift type")


def arguments(message: bytes, compact: bool) -> ThriftStruct:
    """Of a call that a `Delimiter` has passed."""
    reader = reader_for(message, compact)
    reader.message()
    return _struct(reader)


def subject(message: bytes, compact: bool) -> bytes | int:
    """The table or scanner that a call is about. It is the first value, at any depth."""
    reader = reader_for(message, compact)
    reader.message()
    kind: i64 = STRUCT
    while kind == STRUCT or kind == LIST:
        if kind == STRUCT:
            kind = reader.field(0)
            kind = kind if kind != STOP and reader.id == 1 else STOP
        else:
            kind = reader.key_type if reader.items(kind) else STOP
    return reader.string() if kind == STRING else int(reader.integer(I32)) if kind == I32 else b""


def _struct(reader: Reader) -> ThriftStruct:
    values: list[object] = []
    id: i64 = 0
    while (kind := reader.field(id)) != STOP:
        id = reader.id
        value = _value(reader, kind)
        if 0 < id <= _HIGHEST_ID:
            while len(values) <= id:
                values.append(None)
            values[id] = value
    return ThriftStruct(values)


def _value(reader: Reader, kind: i64) -> object:
    """The only maps in HBase's calls are attributes for coprocessors, so they are dropped."""
    if kind == STRING:
        return reader.string()
    if kind == STRUCT:
        return _struct(reader)
    if kind != LIST and kind != SET and kind != MAP:
        return int(reader.integer(kind))
    count = reader.items(kind)
    key_type, value_type = reader.key_type, reader.value_type
    if kind != MAP:
        return [_value(reader, key_type) for _ in range(count)]
    for _ in range(count):
        _value(reader, key_type)
        _value(reader, value_type)
    return None
