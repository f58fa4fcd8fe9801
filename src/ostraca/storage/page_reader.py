# Compiled by mypyc.
"""Reads one page from one tablet."""

from io import BytesIO
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import RowTooLarge
from ostraca.model.limits import MAX_ROW_READ_BYTES, MIB
from ostraca.model.packed_row import PackedRowReader, PackedRowWriter
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, intersect, is_single_key
from ostraca.storage.empty_range_cache import EmptyRangeCache, EmptyRangeFinder
from ostraca.storage.filter.plan import Plan
from ostraca.storage.filter.selection import UNLIMITED, Selection
from ostraca.storage.filter.steps import RowTrip, Step
from ostraca.storage.read_options import ROW_COST, ReadOptions
from ostraca.storage.row.sources import RowParts, next_row
from ostraca.storage.row_costs import LOOKUP_COST, RowCosts
from ostraca.storage.version import Version

# Budgets are in bytes. These stand for work that does not depend on size.
_LONG_ROW_COST: Final = 8192
_CELL_COST: Final = 16
_PART_BYTES: Final = MIB
_GROWTH: Final = 8
_SHORT_ROW_BYTES: Final = 4096


@final
class _Result(PackedRowWriter):
    """Moves a long row into a `BytesIO` part by part, since that gives up its bytes uncopied."""

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(_PART_BYTES)
        self._options = options
        self._long: BytesIO | None = None

    def overflow(self) -> None:
        if self._long is None:
            self._long = BytesIO()
        if self._long.tell() + self.size() > MAX_ROW_READ_BYTES:
            raise RowTooLarge(f"it has over {MAX_ROW_READ_BYTES} bytes: select fewer cells")
        self._options.allocate(self.size())
        self._long.write(self._drain())

    def take(self) -> bytes:
        long = self._long
        if long is None:
            return super().take()
        self.overflow()
        self.clear()
        self._long = None
        self._options.held -= long.tell()
        return long.getvalue()


@final
@mypyc_attr(acyclic=True)
class PageReader:
    """Gathers a page, as a `ReadRequest` describes it. `now` is the time for GC rules.

    If it is given `costs`, it notes there what each row cost.
    """

    def __init__(
        self,
        plan: Plan,
        now: i64,
        options: ReadOptions,
        limit: i64 = 1,
        budget: i64 = 1,
        wider: Selection | None = None,
    ) -> None:
        self.page = Page(plan.layout.names)
        self._plan = plan
        self._wider = wider
        self._now = now
        self._options = options
        self._limit = limit
        self._budget = budget
        self.costs: RowCosts | None = None
        self._row = RowParts()
        self._skimmer = PackedRowReader(b"", True)
        self._out: _Result | None = None

    def read(
        self,
        version: Version,
        bounds: KeyRange,
        empty_ranges: EmptyRangeCache,
        writes: i64,
        ranges: list[KeyRange],
        reverse: bool,
    ) -> Page:
        """`writes` is the count in `empty_ranges` from before `version` was taken."""
        page = self.page
        edge = bounds[0] if reverse else bounds[1]
        for start, end in ranges:
            if page.rows_seen and self._is_full():
                return self._stop(reverse)
            part = intersect((start, end), bounds)
            if part is None:
                page.reached = edge
                break
            if is_single_key(part[0], part[1]):
                self._row.reset(part[0])
                version.look_up(part[0], self._plan.selection.groups, self._row, self._options)
                if self.costs is not None:
                    self.costs.lookups += 1
                if self._row.count:
                    self._take(LOOKUP_COST)
                elif self.costs is not None:
                    self.costs.add(part[0], LOOKUP_COST, False)
            elif not self._scan(version, part, reverse, empty_ranges, writes):
                return self._stop(reverse)
            if part[0] != start if reverse else part[1] != end:
                page.reached = edge
                break
        return page

    def result(self, row: RowParts) -> bytes:
        """The packed cells that the plan makes of a row that some source has."""
        plan, wider = self._plan, self._wider
        if wider is not None:
            whole = row.only_part(_SHORT_ROW_BYTES)
            if whole is not None and wider.passes_whole(whole, self._skimmer, self._now):
                return whole
        try:
            for test in plan.row_tests:
                if not test.accepts(row.key, self._options):
                    return b""
            for choice in plan.choices:
                if packed := self._select(row, choice):
                    return packed
            return b"" if plan.choices or plan.rest is None else self._filter(row, plan.rest)
        except RowTooLarge as error:
            key = plan.layout.order.decode(row.key)
            raise RowTooLarge(f"cannot read row {key[:200]!r}: {error}", key) from None

    def _select(self, row: RowParts, selection: Selection, most: i64 = UNLIMITED) -> bytes:
        packed = row.only_part(MAX_ROW_READ_BYTES)
        if packed is not None and selection.passes_whole(packed, self._skimmer, self._now):
            return packed
        out = self._writer()
        selection.select(row, self._now, out, self._options, most)
        return out.take()

    def _filter(self, row: RowParts, step: Step) -> bytes:
        """If a few cells are enough, it looks for them in ever longer starts of a long row."""
        enough = self._plan.enough
        long = enough < UNLIMITED and not all(isinstance(part, bytes) for part in row.parts())
        most = enough if long else i64(UNLIMITED)
        while packed := self._select(row, self._plan.selection, most):
            out = self._writer()
            trip = RowTrip(row.key, self._options)
            trip.run(step, packed, out)
            given, packed = out.entries, out.take()
            self.page.bytes_seen += trip.work * _CELL_COST
            if given >= enough or trip.cells < most:
                self.page.cells_dropped += max(0, trip.cells - given)
                return packed
            most *= _GROWTH
        return b""

    def _writer(self) -> PackedRowWriter:
        if self._out is None:
            self._out = _Result(self._options)
        return self._out

    def _scan(
        self,
        version: Version,
        part: KeyRange,
        reverse: bool,
        empty_ranges: EmptyRangeCache,
        writes: i64,
    ) -> bool:
        """Returns whether it came to the end of `part`."""
        plan, page = self._plan, self.page
        if self.costs is not None:
            self.costs.scans += 1
        finder = EmptyRangeFinder(empty_ranges, plan.id, part[0], reverse, writes, self._now)
        # Between results, what a test rejects is left out: it would break up every later scan.
        untested = plan.rest is None and not plan.row_tests and not plan.selection.has_tests()
        finding, found = plan.repeatable, len(page.keys)
        left: KeyRange | None = part
        full = False
        while left is not None and not full:
            known = empty_ranges.nearest(plan.id, left, reverse, self._now)
            near, left = _on_either_side(left, known, reverse)
            if near is not None:
                sources = version.sources(near, plan.selection.groups, reverse, self._options)
                while not full and next_row(sources, reverse, self._row):
                    self._take(0)
                    full = self._is_full()
                    if finding and len(page.keys) == found:
                        finder.pass_row(self._row.key)
                    elif finding:
                        finder.end()
                        finding, found = untested, len(page.keys)
            if known is not None and finding and not full:
                finder.skip(known)
        finder.end()
        return not full

    def _take(self, finding: i64) -> None:
        """`finding` is the work that it took to come to the row."""
        page, row = self.page, self._row
        before = page.bytes_seen
        packed = self.result(row)
        size = row.size if isinstance(row.newest, bytes) else row.size + _LONG_ROW_COST
        page.bytes_seen += max(size, i64(len(packed))) + len(row.key) + ROW_COST
        page.rows_seen += 1
        self._options.spend(ROW_COST + len(packed))
        page.last_seen = row.key
        if packed:
            self._options.allocate(2 * len(packed))  # With its copy in an answer.
            page.keys.append(row.key)
            page.rows.append(packed)
        if self.costs is not None:
            self.costs.add(row.key, finding + page.bytes_seen - before, len(packed) > 0)

    def _is_full(self) -> bool:
        page = self.page
        return (
            len(page.keys) >= self._limit or page.bytes_seen >= self._budget or self._options.late
        )

    def _stop(self, reverse: bool) -> Page:
        page = self.page
        page.reached = page.last_seen if reverse else page.last_seen + b"\0"
        return page


def _on_either_side(
    bounds: KeyRange, gap: KeyRange | None, reverse: bool
) -> tuple[KeyRange | None, KeyRange | None]:
    """What a scan of `bounds` has to read before it skips `gap`, and after."""
    if gap is None:
        return bounds, None
    below = intersect(bounds, (b"", gap[0])) if gap[0] else None
    above = intersect(bounds, (gap[1], b""))
    return (above, below) if reverse else (below, above)
