# Compiled by mypyc.
"""The read path: one page from one tablet."""

from collections.abc import Callable
from functools import partial
from time import thread_time_ns
from typing import Final, final

from mypy_extensions import i64

from ostraca.backend.data import ReadRequest
from ostraca.model.errors import DataDamaged, Error
from ostraca.model.page import Page
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed
from ostraca.storage.page_reader import PageReader
from ostraca.storage.read_options import Incomplete, ReadOptions
from ostraca.storage.row_costs import LOOKUP_COST, RowCosts
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.prefetch import Prefetcher
from ostraca.tabletserver.registry import TabletRegistry
from ostraca.tabletserver.tablet import Tablet

# Asking for CPU time costs a fifth of a cached row read, so small reads ask only now and then.
_TIMED_EVERY: Final = 31


@final
class TabletReader:
    """`check` is called after each read, and raises unless the table's answers may be trusted."""

    def __init__(
        self,
        registry: TabletRegistry,
        clock: Clock,
        check: Callable[[int], None] | None,
        prefetcher: Prefetcher | None,
    ) -> None:
        self._registry = registry
        self._clock = clock
        self._check = check
        self._prefetcher = prefetcher
        self._untimed: i64 = 0
        self._price = 0.0  # Nanoseconds for each unit of work, in the last small read timed.

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        try:
            return completed(self._read(request, ReadOptions(context, not context.may_wait)))
        except Incomplete:
            return context.defer(partial(self._read, request, ReadOptions(context)))

    def _read(self, request: ReadRequest, options: ReadOptions) -> Page:
        small = request.limit == 1 and request.budget == 1
        self._untimed += 1
        timed = not small or self._untimed >= _TIMED_EVERY
        began: i64 = thread_time_ns() if timed else 0
        served = self._registry.served(request.table)
        while True:
            rules = served.rules
            plan = rules.plan(request.filter, options)
            if not request.ranges:
                return Page(plan.layout.names)
            tablet = self._registry.tablet(request.table, request.first_key(), request.reverse)
            if self._prefetcher is not None and not options.quick:
                self._prefetcher.for_read(served, request, plan.selection, options.context)
                self._prefetcher.for_scan(tablet.version, request.ranges[0], request.reverse)
            wider = None if request.wider is None else rules.plan(request.wider, options).selection
            needs_clock = plan.selection.needs_clock or (wider is not None and wider.needs_clock)
            now = self._clock.now() if needs_clock else 0
            reader = PageReader(plan, now, options, request.limit, request.budget, wider)
            reader.costs = None if small else RowCosts(reader.page.keys)
            writes, version = tablet.empty_ranges.writes, tablet.version
            bounds = (tablet.start, tablet.end)
            try:
                page = reader.read(
                    version, bounds, tablet.empty_ranges, writes, request.ranges, request.reverse
                )
            except DataDamaged:
                if self._check is not None:
                    self._check(request.table.id)
                if tablet.serving and tablet.version is version:
                    raise
                continue  # A read that stalled may have outlasted a file that was compacted.
            except Error:  # A row too large or a deadline, which may have cost a great deal.
                self._count_load(tablet, request, reader, began)
                raise
            # Under a newer schema, a write may have added cells that this plan does not know.
            if tablet.serving and served.rules.layout.schema is rules.layout.schema:
                break
            served = self._registry.served(request.table)
        if needs_clock and not self._clock.is_covered(False):
            if options.quick:
                raise Incomplete
            self._clock.cover()
        if self._check is not None:
            self._check(request.table.id)
        self._count_load(tablet, request, reader, began)
        page.charged = options.charged
        return page

    def _count_load(
        self, tablet: Tablet, request: ReadRequest, reader: PageReader, began: i64
    ) -> None:
        """Count the page as load on the rows that it looked at. If untimed, `began` is 0."""
        page, costs = reader.page, reader.costs
        work = float(page.bytes_seen + LOOKUP_COST)
        nanos: i64 = thread_time_ns() - began if began else int(self._price * work)
        if costs is not None and costs.work > 0:
            tablet.load.reads.record_page(costs, page.bytes_seen, nanos)
            return
        if costs is None and began:
            self._untimed, self._price = 0, float(nanos) / work
        key = page.last_seen or max(request.ranges[0][0], tablet.start)
        tablet.load.reads.record(key, page.bytes_seen, nanos)
