# Compiled by mypyc.
"""Header fields, and their compression (HPACK, RFC 7541), on the `hpack` library's tables.

A field is checked and classified once, as it is first decoded. Most fields of most calls are
references to earlier ones, and cost a look in a list.
"""

from collections.abc import Iterable
from typing import Final, final

from hpack.hpack import encode_integer
from hpack.huffman_table import HUFFMAN_COMPLETE, HUFFMAN_EMIT_SYMBOL, HUFFMAN_FAIL, HUFFMAN_TABLE
from hpack.table import HeaderTable
from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from ostraca.rpc.frames import COMPRESSION_ERROR, ProtocolError

# What a field is to the protocol. Each pseudo-header has a bit of its own.
METHOD: Final = 1
SCHEME: Final = 2
PATH: Final = 4
AUTHORITY: Final = 8
STATUS: Final = 16
ORDINARY: Final = 32
MALFORMED: Final = 33
TE: Final = 34
CONTENT_TYPE: Final = 35
CONTENT_LENGTH: Final = 36
TIMEOUT: Final = 37

# Tells the peer that we keep no table, so that a block is the same on every connection.
NO_TABLE: Final = b"\x20"

_TABLE_BYTES: Final = 4096
_FIELD_OVERHEAD: Final = 32
_REPEATED_BLOCKS: Final = 3
_REPEATED_BYTES: Final = 400
_REPEATED_FIELDS: Final = 10
_ROLES: Final = {
    ":method": METHOD,
    ":scheme": SCHEME,
    ":path": PATH,
    ":authority": AUTHORITY,
    ":status": STATUS,
    "te": TE,
    "content-type": CONTENT_TYPE,
    "content-length": CONTENT_LENGTH,
    "grpc-timeout": TIMEOUT,
    "connection": MALFORMED,
    "keep-alive": MALFORMED,
    "proxy-connection": MALFORMED,
    "transfer-encoding": MALFORMED,
    "upgrade": MALFORMED,
}

# For each state of the Huffman decoder and each four bits: the next state, flags and a symbol.
_HUFFMAN: Final = bytes([number for step in HUFFMAN_TABLE for number in step])
_COMPLETE: Final[i64] = HUFFMAN_COMPLETE
_EMIT: Final[i64] = HUFFMAN_EMIT_SYMBOL
_FAIL: Final[i64] = HUFFMAN_FAIL


@final
@mypyc_attr(acyclic=True)
class Field:
    """Bytes are read as Latin-1, so that any value is text."""

    def __init__(self, name: str, value: str, role: i64) -> None:
        self.name = name
        self.value = value
        self.role = role
        self.size: i64 = len(name) + len(value) + _FIELD_OVERHEAD


def find(fields: list[Field], name: str) -> str:
    """The first value of this name, or nothing."""
    for field in fields:
        if field.name == name:
            return field.value
    return ""


def _role_of(name: bytes) -> i64:
    role = _ROLES.get(name.decode("latin-1"))
    if role is not None:
        return role
    for index in range(len(name)):
        byte: i64 = name[index]
        if byte <= ord(" ") or byte > ord("~") or byte == ord(":") or ord("A") <= byte <= ord("Z"):
            return MALFORMED
    return ORDINARY if name else MALFORMED


def _breaks_lines(value: bytes) -> bool:
    for index in range(len(value)):
        byte: i64 = value[index]
        if byte <= ord("\r") and (byte == 0 or byte == ord("\n") or byte == ord("\r")):
            return True
    return False


_STATIC: Final = [
    Field(name.decode(), value.decode(), _role_of(name)) for name, value in HeaderTable.STATIC_TABLE
]
_STATIC_FIELDS: Final = {(each.name, each.value): at for at, each in enumerate(_STATIC, 1)}
_STATIC_NAMES: Final = {each.name: at for at, each in enumerate(_STATIC, 1)}


def encode(fields: Iterable[tuple[str, str]]) -> bytes:
    """Blocks may be kept, and joined to others."""
    out = BytesWriter()
    for name, value in fields:
        if index := _STATIC_FIELDS.get((name, value)):
            out.append(0x80 | index)
            continue
        index = _STATIC_NAMES.get(name, 0)
        out.write(encode_integer(index, 4))
        for text in [value] if index else [name, value]:
            out.write(encode_integer(len(text), 7))
            out.write(text.encode("latin-1"))
    return out.getvalue()


@final
class HeaderDecoder:
    """For the blocks of one connection, in order. Time and memory grow with a block's length."""

    def __init__(self) -> None:
        self._table: list[Field] = []  # Oldest first.
        self._size: i64 = 0
        self._capacity: i64 = _TABLE_BYTES
        self._at: i64 = 0
        self._changed_table = False  # By the block that is being decoded.
        # A peer that keeps no table, as we do, repeats a few blocks. These are the latest.
        self._repeated: dict[bytes, list[Field]] = {}

    def decode(self, data: bytes, start: i64, stop: i64) -> list[Field]:
        """The list must not be changed."""
        if len(self._table) > 0 or stop - start > _REPEATED_BYTES:
            return self._decode(data, start, stop)
        block = data[start:stop]
        fields = self._repeated.get(block)
        if fields is None:
            self._changed_table = False
            fields = self._decode(data, start, stop)
            if not self._changed_table and len(fields) <= _REPEATED_FIELDS:
                if len(self._repeated) == _REPEATED_BLOCKS:
                    self._repeated = {}
                self._repeated[block] = fields
        return fields

    def _decode(self, data: bytes, start: i64, stop: i64) -> list[Field]:
        fields: list[Field] = []
        self._at = start
        while self._at < stop:
            first: i64 = data[self._at]
            if first & 0x80:
                fields.append(self._entry(self._integer(data, stop, 0x7F)))
            elif first & 0x40:
                field = self._literal(data, stop, 0x3F)
                fields.append(field)
                self._table.append(field)
                self._size += field.size
                self._evict()
            elif first & 0x20:
                self._capacity = self._integer(data, stop, 0x1F)
                if fields or self._capacity > _TABLE_BYTES:
                    raise _undecodable("the table's size is changed too late, or too far")
                self._evict()
            else:
                fields.append(self._literal(data, stop, 0x0F))
        return fields

    def _entry(self, index: i64) -> Field:
        statics: i64 = len(_STATIC)
        if 0 < index <= statics:
            return _STATIC[index - 1]
        position = len(self._table) + statics - index
        if index == 0 or position < 0:
            raise _undecodable("an index is outside the table")
        return self._table[position]

    def _evict(self) -> None:
        self._changed_table = True
        while self._size > self._capacity:
            self._size -= self._table.pop(0).size

    def _literal(self, data: bytes, stop: i64, mask: i64) -> Field:
        index = self._integer(data, stop, mask)
        if index:
            named = self._entry(index)
            name, role = named.name, named.role
            if role == MALFORMED:  # Perhaps only its value was.
                role = _role_of(name.encode("latin-1"))
        else:
            spelled = self._string(data, stop)
            name, role = spelled.decode("latin-1"), _role_of(spelled)
        value = self._string(data, stop)
        if _breaks_lines(value) or (role == TE and value != b"trailers"):
            role = MALFORMED
        return Field(name, value.decode("latin-1"), role)

    def _integer(self, data: bytes, stop: i64, mask: i64) -> i64:
        at = self._at
        if at >= stop:
            raise _undecodable("a field is cut short")
        value: i64 = data[at] & mask
        at += 1
        more = value == mask
        shift: i64 = 0
        while more:
            if at >= stop or shift > 28:
                raise _undecodable("a number is cut short, or too long")
            byte: i64 = data[at]
            value += (byte & 0x7F) << shift
            more = byte >= 0x80
            shift += 7
            at += 1
        self._at = at
        return value

    def _string(self, data: bytes, stop: i64) -> bytes:
        first = self._at
        length = self._integer(data, stop, 0x7F)
        start = self._at
        self._at += length
        if self._at > stop:
            raise _undecodable("a string is cut short")
        return _huffman(data, start, self._at) if data[first] & 0x80 else data[start : self._at]


def _huffman(data: bytes, start: i64, stop: i64) -> bytes:
    out = BytesWriter()
    table = _HUFFMAN
    state: i64 = 0
    flags = _COMPLETE
    for nibble in range(2 * start, 2 * stop):
        byte: i64 = data[nibble >> 1]
        step = 3 * (16 * state + (byte & 0x0F if nibble & 1 else byte >> 4))
        state, flags = table[step], table[step + 1]
        if flags & _FAIL:
            break
        if flags & _EMIT:
            out.append(table[step + 2])
    if flags & _FAIL or not flags & _COMPLETE:
        raise _undecodable("a string is not in Huffman's code")
    return out.getvalue()


def _undecodable(reason: str) -> ProtocolError:
    return ProtocolError(f"the headers cannot be decoded: {reason}", COMPRESSION_ERROR)
