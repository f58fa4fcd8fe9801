"""`types=`: how the bytes of cells become typed arrays, and the other way. Nothing is guessed."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ostraca.api.arguments import to_bytes
from ostraca.api.frames.buffers import swap_words
from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import escape, unescape


class Codec(NamedTuple):
    """Values of `type` are stored as their text, unless they are bytes or counters."""

    name: str
    type: pa.DataType


BYTES = Codec("bytes", pa.large_binary())
TEXT = Codec("text", pa.large_string())
INT = Codec("int", pa.int64())
FLOAT = Codec("float", pa.float64())
BOOL = Codec("bool", pa.bool_())
COUNTER = Codec("counter", pa.int64())

_CODECS: dict[object, Codec] = {bytes: BYTES, str: TEXT, int: INT, float: FLOAT, bool: BOOL}
_CODECS |= {codec.name: codec for codec in (*_CODECS.values(), COUNTER)}


class Types:
    """The codec of each column of a frame.

    The entry for a column wins over its family's, and that over `"*"`. A single type stands for
    `{"*": type}`. Families with an aggregate hold counters, whatever `"*"` says.
    """

    def __init__(self, types: object, aggregates: Collection[str]) -> None:
        if not isinstance(types, Mapping):
            types = {} if types is None else {"*": types}
        self._given = {_spelled(name): _to_codec(name, kind) for name, kind in types.items()}
        self._aggregates = aggregates

    def of(self, name: str, default: Codec | None = None) -> Codec:
        family, colon, _ = name.partition(":")
        if colon and family in self._aggregates:
            default = COUNTER
        found = self._given.get(name) or self._given.get(family)
        return found or default or self._given.get("*", BYTES)

    def named(self) -> list[str]:
        return [name for name in self._given if name != "*"]

    def check(self, known: Collection[str]) -> None:
        """Refuse entries that could have no effect, which are usually misspelt."""
        for name in self.named():
            if name not in known:
                raise InvalidArgument(
                    f"types= names {name!r}, which is not in this frame. "
                    f"It may name: {', '.join([*known][:20])}"
                )


def to_nulls(nulls: str | bytes | Iterable[str | bytes]) -> list[bytes]:
    listed = [nulls] if isinstance(nulls, str | bytes) else nulls
    return [to_bytes(null, "null value") for null in listed]


def without(values: pa.Array, nulls: list[bytes]) -> pa.Array:
    """`values`, with a null in place of each of `nulls`."""
    if not nulls:
        return values
    return pc.if_else(pc.is_in(values, pa.array(nulls, values.type)), None, values)


def column_name(family: str, qualifier: bytes) -> str:
    return f"{family}:{escape(qualifier)}"


def _spelled(name: object) -> str:
    return escape(name if isinstance(name, bytes) else unescape(str(name).encode()))


def _to_codec(name: object, kind: Any) -> Codec:
    if isinstance(kind, pa.DataType):
        return Codec(str(kind), kind)
    if isinstance(kind, str | type) and kind in _CODECS:
        return _CODECS[kind]
    raise InvalidArgument(
        f"the type of {name!r} must be bytes, str, int, float or bool (numbers stored as text), "
        f"'counter' (an 8-byte integer) or a pyarrow type, not {kind!r}"
    )


def decode(values: pa.Array, codec: Codec, name: str, keys: pa.Array) -> pa.Array:
    """`values` as their type. An error names the first that does not fit, and its row."""
    try:
        return _decode(values, codec)
    except pa.ArrowNotImplementedError:
        raise InvalidArgument(f"text in {name!r} cannot be read as {codec.name}") from None
    except pa.ArrowInvalid:
        pass
    while len(values) > 1:
        half = len(values) // 2
        try:
            _decode(values[:half], codec)
            values, keys = values[half:], keys[half:]
        except pa.ArrowInvalid:
            values = values[:half]
    value = values[0].as_py()
    hint = ""
    if codec == COUNTER:
        hint = ": a counter has 8 bytes, and a number written as text needs int"
    elif len(value) == 8 and not value.decode("latin-1").isprintable():
        hint = f": for an 8-byte integer, use types={{{name!r}: 'counter'}}"
    elif codec != TEXT and len(value) < 8 and not any(map(str.isdigit, value.decode("latin-1"))):
        hint = f": if that means a missing value, add nulls=[{value.decode('latin-1')!r}]"
    raise InvalidArgument(
        f"{name!r} of row {keys[0].as_py()!r} holds {value[:60]!r}, "
        f"which is not valid as {codec.name}{hint}"
    )


def _decode(values: pa.Array, codec: Codec) -> pa.Array:
    if codec == COUNTER:
        return _swapped(values.cast(pa.binary(8)), pa.int64())
    if is_binary(codec.type):
        return values.cast(codec.type)
    return values.cast(pa.large_string()).cast(codec.type)


def encode(values: pa.Array, codec: Codec, name: str) -> pa.Array:
    """`values` as the bytes of cells. Text and bytes are taken as they are."""
    if pa.types.is_dictionary(values.type):
        index_type, value_type = values.type.index_type, values.type.value_type
        if pa.types.is_string_view(value_type):  # Arrow cannot index into views.
            values = values.cast(pa.dictionary(index_type, pa.large_string()))
        values = values.dictionary_decode()
    try:
        if codec == COUNTER and is_binary(values.type):
            values = values.cast(pa.large_binary()).cast(pa.binary(8))
        elif codec == COUNTER:
            values = _swapped(values.cast(pa.int64()), pa.binary(8))
        elif not is_binary(values.type):
            if codec not in (BYTES, TEXT):
                typed = values.cast(codec.type)
                values = values if _is_text(values.type) else typed
            values = values.cast(pa.large_string())
        return values.cast(pa.large_binary())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InvalidArgument(f"cannot write {name!r} as {codec.name}: {error}") from None


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or bool(
        pa.types.is_fixed_size_binary(kind)
    )


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _swapped(words: pa.Array, kind: pa.DataType) -> pa.Array:
    if not len(words):
        return pa.array([], kind)
    data = swap_words(words.buffers()[1].slice(8 * words.offset, 8 * len(words)).to_pybytes())
    present = pc.is_valid(words).buffers()[1]
    return pa.Array.from_buffers(kind, len(words), [present, pa.py_buffer(data)])
