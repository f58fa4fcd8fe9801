"""The types of SQL values.

NULL is None. Timestamps are microseconds and dates are days, both since 1970 in UTC. Arrays and
structs are lists, and a map is a dict in key order. No value is ever changed in place.
"""

from collections.abc import Iterable
from typing import Any, Final, TypeAlias

from msgspec import Struct

SqlValue: TypeAlias = Any

MIN_INT64: Final = -(2**63)
MAX_INT64: Final = 2**63 - 1


class SqlType(Struct, frozen=True, cache_hash=True, array_like=True):
    kind: str
    parts: "tuple[SqlType, ...]" = ()  # An array's element, a map's key and value, or fields.
    names: tuple[str, ...] = ()  # Of a struct's fields. An anonymous one has an empty name.

    def __str__(self) -> str:
        if not self.parts and self.kind != "STRUCT":
            return self.kind
        names = self.names or [""] * len(self.parts)
        inner = (f"{name} {part}".strip() for name, part in zip(names, self.parts, strict=True))
        return f"{self.kind}<{', '.join(inner)}>"

    @property
    def element(self) -> "SqlType":
        return self.parts[-1]

    def holds(self, *kinds: str) -> bool:
        """Whether this type, or one nested in it, is of one of these kinds."""
        return self.kind in kinds or any(part.holds(*kinds) for part in self.parts)

    def size(self) -> int:
        return 1 + sum(part.size() for part in self.parts)

    def depth(self) -> int:
        return 1 + max((part.depth() for part in self.parts), default=0)

    @property
    def has_equality(self) -> bool:
        return not self.holds("MAP")

    @property
    def has_order(self) -> bool:
        return not self.holds("MAP", "STRUCT")


BOOL: Final = SqlType("BOOL")
BYTES: Final = SqlType("BYTES")
DATE: Final = SqlType("DATE")
FLOAT32: Final = SqlType("FLOAT32")
FLOAT64: Final = SqlType("FLOAT64")
INT64: Final = SqlType("INT64")
STRING: Final = SqlType("STRING")
TIMESTAMP: Final = SqlType("TIMESTAMP")
SCALARS: Final = {
    t.kind: t for t in (BOOL, BYTES, DATE, FLOAT32, FLOAT64, INT64, STRING, TIMESTAMP)
}

# The type of a bare NULL, and of the elements of `[]`, until their use decides it.
UNTYPED: Final = SqlType("NULL")
# A word in place of an argument, such as DAY or NFC.
KEYWORD: Final = SqlType("KEYWORD")


def array_of(element: SqlType) -> SqlType:
    return SqlType("ARRAY", (element,))


def map_of(key: SqlType, value: SqlType) -> SqlType:
    return SqlType("MAP", (key, value))


def struct_of(names: Iterable[str], types: Iterable[SqlType]) -> SqlType:
    return SqlType("STRUCT", tuple(types), tuple(names))


def history_of(value: SqlType) -> SqlType:
    """The versions of a column."""
    return array_of(struct_of(("timestamp", "value"), (TIMESTAMP, value)))


def is_history(type: SqlType) -> bool:
    return (
        type.kind == "ARRAY"
        and type.element.names == ("timestamp", "value")
        and type.element.parts[0] == TIMESTAMP
    )
