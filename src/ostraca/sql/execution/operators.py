# Compiled by mypyc.
"""The operators that need keep no rows: each makes its output from one row at a time."""

from typing import Any, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import InvalidArgument
from ostraca.sql.execution.evaluator import Evaluator, SqlRow
from ostraca.sql.execution.meter import ROW_WORK, Meter


@mypyc_attr(allow_interpreted_subclasses=True)
class Operator:
    """A step of a plan, in one run of it."""

    def next(self) -> list[SqlRow] | None:
        """Some rows, which are the caller's to change, or None at the end.

        It stops after a step's worth of work, or when the first operator has to be fed. So it may
        give no rows although more will follow.
        """
        raise NotImplementedError

    def is_drained(self) -> bool:
        """Whether all that its input has led to so far has been given out."""
        return False


class Inlet(Operator):
    """The first operator, which is fed from outside."""

    def __init__(self) -> None:
        self.closed = False  # Whether it has been fed for the last time.
        self.starved = True  # Whether it was asked for rows when it had none.


@final
class GivenRows(Inlet):
    """Starts a pipeline that has no scan."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[SqlRow] = []

    def next(self) -> list[SqlRow] | None:
        rows, self.rows = self.rows, []
        self.starved = not rows
        return None if self.closed and not rows else rows

    def is_drained(self) -> bool:
        return not self.rows


class RowOperator(Operator):
    """Takes the rows of its input one by one. `cost` is that of each, in the meter's units."""

    def __init__(self, source: Operator, meter: Meter, cost: i64) -> None:
        self.source = source
        self.meter = meter
        self._cost = cost
        self._rows: list[SqlRow] = []
        self._at: i64 = 0

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        """Returns whether it has done with the row. If not, it gets the same one again."""
        raise NotImplementedError

    def next(self) -> list[SqlRow] | None:
        if self._at >= len(self._rows):
            rows = self.source.next()
            if not rows:
                return rows
            self._rows, self._at = rows, 0
        out: list[SqlRow] = []
        meter = self.meter
        end = meter.step_end()
        while self._at < len(self._rows) and meter.work < end:
            meter.spend(self._cost)
            if self.take(self._rows[self._at], out):
                self._at += 1
        if self._at >= len(self._rows):
            self._rows, self._at = [], 0
        return out

    def is_drained(self) -> bool:
        return not self._rows and self.source.is_drained()


@final
class WhereOperator(RowOperator):
    def __init__(self, condition: Evaluator, cost: i64, source: Operator, meter: Meter) -> None:
        super().__init__(source, meter, cost)
        self._condition = condition

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        if self._condition.value(row, self.meter) is True:
            out.append(row)
        return True


@final
class ProjectOperator(RowOperator):
    def __init__(self, values: list[Evaluator], cost: i64, source: Operator, meter: Meter) -> None:
        super().__init__(source, meter, cost)
        self._values = values

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        meter = self.meter
        out.append([each.value(row, meter) for each in self._values])
        return True


@final
class UnnestOperator(RowOperator):
    """Adds an element and its offset."""

    def __init__(
        self,
        array: Evaluator,
        condition: Evaluator | None,
        outer: bool,
        cost: i64,
        source: Operator,
        meter: Meter,
    ) -> None:
        super().__init__(source, meter, cost)
        self._array = array
        self._condition = condition
        self._outer = outer
        self._elements: list[Any] = []
        self._offset: i64 = 0
        self._matched = False

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        if self._offset == 0:
            self._elements, self._matched = self._array.value(row, self.meter) or [], False
        if self._offset < len(self._elements):
            joined = [*row, self._elements[self._offset], self._offset]
            self._offset += 1
            if self._condition is None or self._condition.value(joined, self.meter) is True:
                out.append(joined)
                self._matched = True
            return False
        if self._outer and not self._matched:
            out.append([*row, None, None])
        self._offset = 0
        return True


@final
class UnpackOperator(RowOperator):
    """Adds each history's value at a timestamp, and then the timestamp, newest first."""

    def __init__(
        self, histories: list[Evaluator], cost: i64, source: Operator, meter: Meter
    ) -> None:
        super().__init__(source, meter, cost)
        self._histories = histories
        self._pending: list[list[Any]] = []

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        if not self._pending:
            self._pending = self._by_time([each.value(row, self.meter) for each in self._histories])
        if self._pending:
            out.append(row + self._pending.pop())
        return not self._pending

    def _by_time(self, histories: list[Any]) -> list[list[Any]]:
        versions: dict[int, list[Any]] = {}
        for index, history in enumerate(histories):
            is_map = isinstance(history, dict)
            columns: dict[Any, Any] = history if is_map else {None: history}
            for qualifier, cells in columns.items():
                for cell in cells or []:
                    if cell is None or cell[0] is None:
                        continue
                    values = versions.get(cell[0])
                    if values is None:
                        self.meter.make(ROW_WORK * (len(histories) + 1))
                        values = [{} if isinstance(each, dict) else None for each in histories]
                        values.append(cell[0])
                        versions[cell[0]] = values
                    if is_map:
                        values[index][qualifier] = cell[1]
                    else:
                        values[index] = cell[1]
        return [versions[timestamp] for timestamp in sorted(versions)]


def row_count(count: Evaluator, meter: Meter) -> int:
    value: int | None = count.value([], meter)
    if value is None or value < 0:
        raise InvalidArgument("LIMIT and OFFSET must not be negative or NULL")
    return value


@final
class LimitOperator(Operator):
    def __init__(self, count: Evaluator, offset: Evaluator, source: Operator, meter: Meter) -> None:
        self._source = source
        self._first = row_count(offset, meter)
        self._end = self._first + row_count(count, meter)
        self.seen = 0  # A query that resumes starts from where this had got to.

    def is_full(self) -> bool:
        return self.seen >= self._end or self._first == self._end

    def next(self) -> list[SqlRow] | None:
        if self.is_full():
            return None
        rows = self._source.next()
        if rows is None:
            return None
        seen, self.seen = self.seen, self.seen + len(rows)
        return rows[min(max(self._first - seen, 0), len(rows)) : min(self._end - seen, len(rows))]

    def is_drained(self) -> bool:
        return self.is_full() or self._source.is_drained()
