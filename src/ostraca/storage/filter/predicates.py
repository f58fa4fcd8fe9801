# Compiled by mypyc.
"""Filters that keep or drop each cell, or each row, by itself."""

from bisect import bisect_right
from random import random
from typing import Final, final

from mypy_extensions import i64

from ostraca.model import filters as f
from ostraca.model.limits import MAX_TIMESTAMP, MIB
from ostraca.model.ranges import before_end
from ostraca.storage.filter.columns import Columns
from ostraca.storage.filter.patterns import needle
from ostraca.storage.filter.planning import Planning
from ostraca.storage.read_options import CELL_COST, ReadOptions

_REMEMBERED: Final = 256
_REMEMBERED_BYTES: Final = 144  # For each.


class CellTest:
    """Its caller pays `CELL_COST` for each call, and a test itself for what more it costs."""

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        raise NotImplementedError


@final
class InColumns(CellTest):
    def __init__(self, columns: Columns) -> None:
        self._starts = {id: [start for start, _ in spans] for id, spans in columns.items()}
        self._columns = columns

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        starts = self._starts.get(family)
        index = 0 if starts is None else bisect_right(starts, qualifier)
        return index > 0 and before_end(qualifier, self._columns[family][index - 1][1])


@final
class _QualifierMatches(CellTest):
    def __init__(self, pattern: bytes, planning: Planning) -> None:
        self._regex = planning.regex(pattern)
        self._known: dict[bytes, bool] = {}  # Most tables use the same few in every row.
        self._room = _REMEMBERED if planning.size < MIB else 0
        planning.allocate(self._room * _REMEMBERED_BYTES)

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        known = self._known.get(qualifier)
        if known is None:
            known = self._regex.matches(qualifier, options)
            if len(self._known) < self._room and len(qualifier) <= 64:
                self._known[qualifier] = known
        return known


@final
class InTime(CellTest):
    def __init__(self, filter: f.TimeRange) -> None:
        last = MAX_TIMESTAMP if filter.end is None else min(filter.end - 1, MAX_TIMESTAMP)
        self.oldest: i64 = min(filter.start, MAX_TIMESTAMP)
        self.newest: i64 = last if filter.start <= last else -1

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        return self.oldest <= timestamp <= self.newest


@final
class _ValueMatches(CellTest):
    def __init__(self, pattern: bytes, planning: Planning) -> None:
        self._regex = planning.regex(pattern)
        self._needle = needle(pattern)  # Looking for it costs a tenth of a call to RE2.

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        options.spend(len(value))
        return value.find(self._needle) >= 0 and self._regex.matches(value, options)


@final
class _ValueInRange(CellTest):
    def __init__(self, start: bytes, end: bytes | None) -> None:
        self._start = start
        self._end = end

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        options.spend(len(self._start))
        return self._start <= value and (self._end is None or value < self._end)


@final
class _ValueHasBits(CellTest):
    def __init__(self, mask: bytes) -> None:
        self._length = len(mask)
        self._bits = int.from_bytes(mask, "big")

    def accepts(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, options: ReadOptions
    ) -> bool:
        options.spend(self._length)
        bits = self._bits
        return len(value) == self._length and int.from_bytes(value, "big") & bits == bits


def cell_test(filter: f.Filter, planning: Planning) -> CellTest | None:
    if type(filter) is f.QualifierRegex:
        return _QualifierMatches(filter.pattern, planning)
    if type(filter) is f.TimeRange:
        return InTime(filter)
    if type(filter) is f.ValueRegex:
        return _ValueMatches(filter.pattern, planning)
    if type(filter) is f.ValueRange:
        return _ValueInRange(filter.start, filter.end)
    if type(filter) is f.ValueBitmask:
        return _ValueHasBits(filter.mask)
    return None


@final
class RowTest:
    """Judges a row by its key, as the user wrote it, or by chance."""

    def __init__(self, filter: f.KeyRegex | f.KeyPrefix | f.Sample, planning: Planning) -> None:
        self._order = planning.layout.order
        self._regex = planning.regex(filter.pattern) if isinstance(filter, f.KeyRegex) else None
        self._prefix = filter.prefix if isinstance(filter, f.KeyPrefix) else b""
        self.probability: float = filter.probability if isinstance(filter, f.Sample) else 1.0

    def accepts(self, stored_key: bytes, options: ReadOptions) -> bool:
        options.spend(CELL_COST + len(stored_key))
        if self.probability < 1.0:
            return random() < self.probability
        key = self._order.decode(stored_key)
        regex = self._regex
        return key.startswith(self._prefix) if regex is None else regex.matches(key, options)
