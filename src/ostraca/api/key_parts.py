# Compiled by mypyc.
"""Row keys that are joined from named parts, such as `UA#2013#01#0042`."""

import re
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple, final

from librt.strings import BytesWriter

from ostraca.catalog.tables import KEY_WIDTHS, ROW_KEY_SCHEMA
from ostraca.model.errors import InvalidArgument
from ostraca.model.protobuf import SIZED, fields_of, write_blob

MAX_WIDTH: Final = 40

_WORD: Final = re.compile(r"(.*):(text|[1-9][0-9]?)", re.DOTALL)
_NUMBER: Final = re.compile(rb"(-?)([0-9]+)(\.[0-9]+)?")
_NO_FRACTION: Final = re.compile(rb"\.0+\Z")
_UTF8_STRING: Final = b"\x12\x04\x0a\x02\x12\x00"  # A `Type`: string_type.encoding.utf8_bytes


class KeyPart(NamedTuple):
    """A whole number is padded with zeros to `width` digits. Text has the width 0.

    The width is None where nobody has said which of the two the part is.
    """

    name: str
    width: int | None

    def word(self) -> str:
        return self.name if self.width is None else f"{self.name}:{self.width or 'text'}"


@final
class KeyParts:
    """The parts of a table's row keys, and the delimiter between them."""

    def __init__(self, words: Iterable[str], delimiter: bytes = b"#") -> None:
        """A word is a name, and then perhaps `:4` for a number of four digits, or `:text`."""
        self.parts = [_parse(word) for word in words]
        self.names = [part.name for part in self.parts]
        self.delimiter = delimiter
        if not self.parts or not all(self.names) or len(set(self.names)) < len(self.names):
            raise InvalidArgument(f"each part of a key needs a name of its own, not {self.names}")
        if not 1 <= len(delimiter) <= 50:
            raise InvalidArgument("the delimiter of a key's parts has 1 to 50 bytes")

    def words(self) -> list[str]:
        return [part.word() for part in self.parts]

    def is_plain(self) -> bool:
        """Whether the key is just one value, as it is."""
        return len(self.parts) == 1 and not self.parts[0].width

    def join(self, values: list[bytes]) -> bytes:
        spelled: list[bytes] = []
        for index in range(len(values)):
            value, (name, width) = values[index], self.parts[index]
            if width:
                if not value.isdigit():  # pandas writes 9.0 for 9.
                    value = _NO_FRACTION.sub(b"", value)
                if len(value) > width or not value.isdigit():
                    raise InvalidArgument(
                        f"the key's part {name!r} takes whole numbers of up to {width} digits, "
                        f"with no sign, and {value[:50].decode('utf-8', 'replace')!r} is not one"
                    )
                value = b"0" * (width - len(value)) + value
            spelled.append(value)
        key = self.delimiter.join(spelled)
        if len(values) > 1 and key.count(self.delimiter) >= len(values):
            raise InvalidArgument(
                f"a part of the key {key[:100].decode('utf-8', 'replace')!r} holds the delimiter, "
                "so the parts could not be told apart: choose another key delimiter"
            )
        return key

    def columns(self, keys: list[bytes]) -> list[list[bytes | None]]:
        """For each part, its value in each key. A key of another shape has none."""
        columns: list[list[bytes | None]] = [[] for _ in self.parts]
        for key in keys:
            values = key.split(self.delimiter) if len(columns) > 1 else [key]
            fits = self._fits(values)
            for index in range(len(columns)):
                columns[index].append(values[index] if fits else None)
        return columns

    def _fits(self, values: list[bytes]) -> bool:
        if len(values) != len(self.parts):
            return False
        for index in range(len(values)):
            width = self.parts[index].width
            if width and not (len(values[index]) == width and values[index].isdigit()):
                return False
        return True

    def following(self, table: "KeyParts | None") -> "KeyParts":
        """These names, with the widths and delimiter of the keys that a table already has."""
        if table is None:
            return self
        if len(self.parts) == 1 and self.parts[0].width is None and len(table.parts) > 1:
            return self  # One value that is the whole key.
        if len(self.parts) != len(table.parts) or any(
            ours.width is not None and ours.width != (theirs.width or 0)
            for ours, theirs in zip(self.parts, table.parts, strict=True)
        ):
            raise InvalidArgument(
                f"the table's keys are made of {','.join(table.words())}, and rows with keys "
                f"of {','.join(self.words())} would not replace its rows, nor sort among them"
            )
        pairs = zip(self.names, table.parts, strict=True)
        return KeyParts([KeyPart(name, part.width).word() for name, part in pairs], table.delimiter)

    def attributes(self, families: Iterable[str]) -> dict[str, bytes]:
        """In SQL and in frames, a part is a column, so it may not share another's name."""
        taken = {*families, "key", "_key", "_timestamp"}
        schema = b""
        for name in self.names:
            free = name.replace(":", "_")
            while free in taken or (free != name and free in self.names):
                free += "_"
            taken.add(free)
            schema += _sized(1, _sized(1, free.encode()) + _sized(2, _UTF8_STRING))
        schema += _sized(2, _sized(2, _sized(1, self.delimiter)))
        widths = ",".join([str(part.width) for part in self.parts]).replace("None", "")
        return {ROW_KEY_SCHEMA: schema, KEY_WIDTHS: widths.encode()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KeyParts) and repr(self) == repr(other)

    def __reduce__(self) -> tuple[object, ...]:
        return (KeyParts, (self.words(), self.delimiter))

    def __repr__(self) -> str:
        return f"KeyParts({self.words()!r}, {self.delimiter!r})"


@final
class NumberWatch:
    """Notices parts that hold only numbers, and would not sort as numbers: 10 before 9."""

    def __init__(self, key: KeyParts) -> None:
        self._key = key
        self._digits = {at: 0 for at, part in enumerate(key.parts) if part.width is None}
        self._uneven: set[int] = set()
        self._unpaddable: set[int] = set()  # With a sign or a fraction.

    def see(self, values: list[bytes]) -> None:
        text = -1
        for at, most in self._digits.items():
            value = values[at]
            digits = len(value)
            if not value.isdigit():
                number = _NUMBER.fullmatch(value)
                if number is None:
                    text = at
                    continue
                digits = len(number[2])
                self._unpaddable.add(at)
                if number[1]:
                    self._uneven.add(at)
            if digits != most:
                self._digits[at] = max(digits, most)
                if most:
                    self._uneven.add(at)
        if text >= 0:
            del self._digits[text]
            self._uneven.discard(text)
            self.see(values)

    def misordered(self) -> bool:
        return bool(self._uneven)

    def advice(self, as_list: bool = False) -> str:
        names = [self._key.names[at] for at in sorted(self._uneven)]
        words = self._key.words()
        for at in self._uneven:
            width = 0 if at in self._unpaddable else self._digits[at]
            words[at] = KeyPart(self._key.names[at], width if width <= MAX_WIDTH else 0).word()
        key = repr(words) if as_list else ",".join(words)
        return (
            f"keys sort as text, so the numbers in {', '.join(map(repr, names))} would be out of "
            f"order: 10 comes before 9. Give the key as {key}, where :N pads whole "
            "numbers with zeros to N digits (leave room to grow), and :text keeps a part as it is"
        )


def stored_parts(attributes: Mapping[str, bytes]) -> KeyParts | None:
    """None also for a row key schema with binary parts, which only SQL decodes."""
    schema = attributes.get(ROW_KEY_SCHEMA, b"")
    fields, delimiter = _all(schema, 1), _first(schema, 2, 2, 1)
    if not delimiter or not fields or not all(_all(_first(field, 2), 2) for field in fields):
        return None
    widths = attributes.get(KEY_WIDTHS, b"").split(b",")
    if len(widths) != len(fields):
        widths = [b""] * len(fields)
    words = [
        KeyPart(_first(field, 1).decode(), int(width) if width else None).word()
        for field, width in zip(fields, widths, strict=True)
    ]
    return KeyParts(words, delimiter)


def _parse(word: str) -> KeyPart:
    match = _WORD.fullmatch(word)
    if match is None:
        return KeyPart(word, None)
    width = 0 if match[2] == "text" else int(match[2])
    if width > MAX_WIDTH:
        raise InvalidArgument(f"a number in a key has at most {MAX_WIDTH} digits, not {width}")
    return KeyPart(match[1], width)


def _sized(number: int, value: bytes) -> bytes:
    out = BytesWriter()
    write_blob(out, number << 3 | SIZED, value)
    return out.getvalue()


def _all(message: bytes, number: int) -> list[bytes]:
    found: list[bytes] = []
    fields = fields_of(message)
    while fields.next():
        if fields.tag == number << 3 | SIZED:
            found.append(fields.blob())
    return found


def _first(message: bytes, *path: int) -> bytes:
    for number in path:
        message = (_all(message, number) or [b""])[0]
    return message
