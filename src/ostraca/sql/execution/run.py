# Compiled by mypyc.
"""One run of a program. Its driver fetches input when asked to, and takes steps."""

from time import time_ns
from typing import Any, final

from mypy_extensions import mypyc_attr

from ostraca.backend.data import Data, ReadRequest
from ostraca.backend.pager import Pager
from ostraca.model.errors import InvalidArgument
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, is_single_key
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed
from ostraca.sql.execution.evaluator import SqlRow
from ostraca.sql.execution.meter import STEP_WORK, UNSET, Meter
from ostraca.sql.execution.operators import GivenRows, Inlet, LimitOperator, Operator
from ostraca.sql.execution.program import Program, Stage
from ostraca.sql.execution.reads import ScanProgram
from ostraca.sql.execution.scanning import ScanOperator


def start_meter(program: Program, values: dict[str, Any], context: Context, memory: int) -> Meter:
    """Notes the query's time in `values`, if it needs one and has none yet."""
    slots: list[Any] = [UNSET] * program.slots
    for name, slot in program.parameters.items():
        if name not in values:
            if name != "$now":
                raise InvalidArgument(f"the view needs a value for its parameter {name[1:]!r}")
            values[name] = time_ns() // 1000
        slots[slot] = values[name]
    return Meter(slots, context, memory)


@mypyc_attr(allow_interpreted_subclasses=True)
class Feed:
    """Brings input to `inlet`, and closes it with the last. By itself, it has none."""

    def __init__(self, inlet: Inlet) -> None:
        self.inlet = inlet
        self.reached = b""  # As for a page. Empty until something has been read.
        self.is_small = (
            False  # Whether a light program needs only a moment for what it last brought.
        )

    def fetch(self, context: Context) -> Future[Any]:
        return completed(None)


def given(rows: list[SqlRow]) -> Feed:
    inlet = GivenRows()
    inlet.rows, inlet.closed = rows, True
    return Feed(inlet)


@final
class PageFeed(Feed):
    def __init__(self, scan: ScanProgram, ranges: list[KeyRange], data: Data, meter: Meter) -> None:
        filter, wider, shape = scan.selection(meter)
        self._scanner = ScanOperator(shape, meter)
        super().__init__(self._scanner)
        self._data = data
        self._reverse = scan.reverse
        self._lookup: ReadRequest | None = None
        self._pager: Pager | None = None
        if len(ranges) == 1 and is_single_key(ranges[0][0], ranges[0][1]):
            self._lookup = ReadRequest(scan.table, ranges, filter, wider=wider)
        else:
            self._pager = Pager(
                data, scan.table, ranges, filter, scan.reverse, scan.limit(meter), wider=wider
            )
            self.inlet.closed = self._pager.done()

    def fetch(self, context: Context) -> Future[Any]:
        if self._pager is not None:
            read = self._pager.fetch(context)
        else:
            assert self._lookup is not None
            read = self._data.read(self._lookup, context)
        if not read.done():
            return read.then(self._take)
        self._take(read.result())
        return read

    def _take(self, page: Page) -> None:
        self._scanner.feed(page)
        self.is_small = len(page.rows) <= 16 and sum([len(each) for each in page.rows]) <= 16 * 1024
        self.inlet.closed = self._pager is None or self._pager.done()
        if page.reached is not None:
            self.reached = page.reached
        elif page.keys and self._pager is not None:
            self.reached = page.keys[-1] if self._reverse else page.keys[-1] + b"\0"


@final
class QueryRun:
    """It holds no lock, file or tablet, and may be dropped at any time."""

    def __init__(self, feed: Feed, stages: list[Stage], meter: Meter) -> None:
        self.feed = feed
        self.meter = meter
        self.limits: list[LimitOperator] = []
        self.done = False
        last: Operator = feed.inlet
        for stage in stages:
            last = stage(last, meter)
            if isinstance(last, LimitOperator):
                self.limits.append(last)
        self._last = last

    def wants_input(self) -> bool:
        """If so, `fetch` comes next, and must be done before the next `step`."""
        inlet = self.feed.inlet
        return not inlet.closed and (inlet.starved or self.is_between_pages())

    def fetch(self, context: Context) -> Future[Any]:
        self.feed.inlet.starved = False
        return self.feed.fetch(context)

    def step(self) -> list[SqlRow]:
        """Does a bounded amount of work, apart from what one row may take. Never waits."""
        self.meter.begin_step()
        rows: list[SqlRow] = []
        while (more := self._last.next()) is not None:
            rows += more
            if self.is_between_pages():
                self.done = self.feed.inlet.closed
                for limit in self.limits:
                    self.done |= limit.is_full()
                return rows
            if self.feed.inlet.starved or self.meter.work >= STEP_WORK:
                return rows
        self.done = True
        return rows

    def is_between_pages(self) -> bool:
        """Whether a new run could go on from `feed.reached` and the counts in `limits`."""
        return self._last.is_drained()

    def next_rows(self, context: Context) -> list[SqlRow]:
        """A fetch if one is due, and a step, for a driver that may wait."""
        if self.wants_input():
            self.fetch(context).result()
        return self.step()
