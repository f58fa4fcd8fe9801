"""Filters, for the `filter` of a read and the predicate of `Table.check_and_mutate`."""

from ostraca.api.arguments import Text, Time, to_bytes, to_column, to_micros
from ostraca.model import filters as plain
from ostraca.model.filters import (
    BlockAll,
    Chain,
    ColumnRange,
    Condition,
    FamilyRegex,
    Filter,
    FirstCells,
    Interleave,
    KeyPrefix,
    KeyRegex,
    Label,
    Latest,
    PassAll,
    QualifierRegex,
    Sample,
    Sink,
    SkipCells,
    StripValue,
    ValueBitmask,
    ValueRange,
    ValueRegex,
)

__all__ = [
    "BlockAll",
    "Chain",
    "ColumnRange",
    "Condition",
    "FamilyRegex",
    "Filter",
    "FirstCells",
    "Interleave",
    "KeyPrefix",
    "KeyRegex",
    "Label",
    "Latest",
    "PassAll",
    "QualifierRegex",
    "Sample",
    "Sink",
    "SkipCells",
    "StripValue",
    "TimeRange",
    "ValueBitmask",
    "ValueRange",
    "ValueRegex",
    "equals",
]


def TimeRange(start: Time = 0, end: Time | None = None) -> plain.TimeRange:
    """Cells with `start <= timestamp < end`."""
    return plain.TimeRange(to_micros(start), None if end is None else to_micros(end))


def equals(column: Text, value: Text) -> Condition:
    """The rows in which the newest value of `column` is exactly `value`, with all their cells."""
    family, qualifier = to_column(column)
    wanted = to_bytes(value, "value")
    cells = ColumnRange(family, qualifier, qualifier + b"\0")
    return Condition(Chain([cells, Latest(1), ValueRange(wanted, wanted + b"\0")]), PassAll())
