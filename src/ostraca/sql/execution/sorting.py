# Compiled by mypyc.
"""ORDER BY. Rows are sorted in short runs and merged, so that no step takes long."""

from collections.abc import Iterator
from heapq import merge
from typing import Any, Final, final

from mypy_extensions import i64

from ostraca.sql.execution.evaluator import Evaluator, SqlRow
from ostraca.sql.execution.meter import ROW_WORK, Meter
from ostraca.sql.execution.operators import Operator, RowOperator, row_count
from ostraca.sql.functions.accumulators import weight
from ostraca.sql.functions.sort_keys import sort_key

_RUN_ROWS: Final = 4096


@final
class SortKeyValue(Evaluator):
    """Bytes that sort as the row should."""

    def __init__(self, keys: list[tuple[Evaluator, bool, bool]]) -> None:
        self._keys = keys

    def value(self, row: SqlRow, meter: Meter) -> Any:
        joined = b""
        for key, descending, nulls_first in self._keys:
            joined += sort_key(key.value(row, meter), descending, nulls_first)
            meter.spend(len(joined))
        return joined


@final
class SortOperator(RowOperator):
    """Rows with equal keys keep their order. With a `limit`, rows past it may be left out."""

    def __init__(
        self, key: Evaluator, limit: list[Evaluator], cost: i64, source: Operator, meter: Meter
    ) -> None:
        super().__init__(source, meter, cost)
        self._key = key
        wanted = sum([row_count(each, meter) for each in limit])
        self._wanted: i64 = wanted if limit and 0 < wanted <= _RUN_ROWS else 0
        self._worst: bytes | None = None  # No row whose key is this or above is wanted.
        self._serial = 0
        # Each entry is a key, a serial number, the row and its size.
        self._run: list[Any] = []
        self._runs: list[list[Any]] = []
        self._merged: Iterator[Any] | None = None

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        key: bytes = self._key.value(row, self.meter)
        if self._worst is not None and key >= self._worst:
            return True
        size = 160 + len(key) + weight(row)
        self.meter.keep(size)
        self._serial += 1
        self._run.append((key, self._serial, row, size))
        if len(self._run) >= (2 * self._wanted or _RUN_ROWS):
            self._sort_run()
        return True

    def _sort_run(self) -> None:
        run = self._run
        run.sort()
        self.meter.spend(ROW_WORK * len(run))
        if not self._wanted:
            self._runs.append(run)
            self._run = []
        elif len(run) > self._wanted:
            self.meter.keep(-sum([entry[3] for entry in run[self._wanted :]]))
            del run[self._wanted :]
            self._worst = run[-1][0]

    def next(self) -> list[SqlRow] | None:
        if self._merged is None:
            if super().next() is not None:
                return []
            self._sort_run()
            self._merged = iter(merge(*self._runs, self._run))
        out: list[SqlRow] = []
        end = self.meter.step_end()
        for entry in self._merged:
            out.append(entry[2])
            self.meter.spend(entry[3])
            if self.meter.work >= end:
                break
        return out or None

    def is_drained(self) -> bool:
        return False
