# Compiled by mypyc.
"""Cells, as reads return them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import final

from mypy_extensions import mypyc_attr

from ostraca.api.arguments import EPOCH, Text
from ostraca.model.errors import FailedPrecondition
from ostraca.model.mutations import unpack_int


@final
@mypyc_attr(acyclic=True)
class Cell:
    """One version of one column. It unpacks as family, qualifier, timestamp and value."""

    def __init__(
        self, family: str, qualifier: bytes, timestamp: int, value: bytes, label: str = ""
    ) -> None:
        self.family = family
        self.qualifier = qualifier
        self.timestamp = timestamp
        self.value = value
        self.label = label  # Set by the `Label` filter.

    @property
    def column(self) -> bytes:
        return self.family.encode() + b":" + self.qualifier

    @property
    def time(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.timestamp)

    def _fields(self) -> tuple[object, ...]:
        fields = (self.family, self.qualifier, self.timestamp, self.value)
        return (*fields, self.label) if self.label else fields

    def __iter__(self) -> Iterator[object]:
        return iter(self._fields()[:4])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def __reduce__(self) -> tuple[object, ...]:
        return (Cell, self._fields())

    def __repr__(self) -> str:
        return f"Cell{self._fields()!r}"


def to_counter(value: bytes | None, column: Text) -> int:
    if value is None:
        return 0
    if len(value) != 8:
        raise FailedPrecondition(
            f"{column!r} is not a counter, which has 8 bytes: it has {len(value)}. "
            "For a number that was written as text, use int() on the value"
        )
    return unpack_int(value)
