"""Runs the first steps of a query on the owners of its tablets, several at a time.

A fragment is answered as a page is: the owner keeps no state, stops after a while, and says how
far it got. If an owner cannot answer, this node runs the fragment itself, through its router.
"""

from collections import deque
from functools import partial
from itertools import pairwise
from math import inf
from time import monotonic
from typing import Any, Final

from msgspec import Struct

from ostraca.catalog.tables import TableEntry
from ostraca.client.status import Unimplemented
from ostraca.cluster.host import ClusterHost
from ostraca.cluster.routing.forwarding import connection_to, entries_in
from ostraca.model.errors import Unavailable
from ostraca.model.ranges import KeyRange, overlap
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed
from ostraca.sql import plan as p
from ostraca.sql.execution.meter import Meter
from ostraca.sql.execution.operators import GivenRows
from ostraca.sql.execution.run import Feed
from ostraca.sql.remote import FRAGMENT, FragmentAnswer, FragmentRequest, decode_rows
from ostraca.sql.statement import Statement

_PER_NODE: Final = 2
_MOST_AT_ONCE: Final = 16


class ClusterDistributor:
    def __init__(self, host: ClusterHost) -> None:
        self._host = host

    def feed(
        self, statement: Statement, ranges: list[KeyRange], values: dict[str, Any], meter: Meter
    ) -> Feed:
        return _FragmentFeed(self._host, statement, ranges, values, meter)


class _TabletWork(Struct, eq=False):
    owner: str
    ranges: list[KeyRange]  # Those that are left, in ascending order.
    answer: Future[FragmentAnswer] | None = None


class _FragmentFeed(Feed):
    """Rows that will be grouped or sorted are taken as they come, and others in key order."""

    def __init__(
        self,
        host: ClusterHost,
        statement: Statement,
        ranges: list[KeyRange],
        values: dict[str, Any],
        meter: Meter,
    ) -> None:
        self._rows = GivenRows()
        super().__init__(self._rows)
        assert statement.table is not None
        assert statement.plan.scan is not None
        self._host = host
        self._table: TableEntry = statement.table
        self._plan = statement.fragment
        self._reverse = statement.plan.scan.reverse
        first = next((s for s in statement.plan.steps if not isinstance(s, p.ROW_STEPS)), None)
        self._ordered = not isinstance(first, p.GroupStep | p.SortStep)
        self._ranges = ranges
        self._values = values
        self._meter = meter
        self._waiting: deque[_TabletWork] | None = None
        self._active: list[_TabletWork] = []
        self._width = 1 if self._ordered else _MOST_AT_ONCE  # A LIMIT may need only the first.

    def fetch(self, context: Context) -> Future[Any]:
        if self._waiting is None:
            return context.defer(self._find_tablets)
        most = min(self._width, _MOST_AT_ONCE, _PER_NODE * self._host.node_count())
        self._width = min(2 * self._width, _MOST_AT_ONCE)
        while self._waiting and len(self._active) < most:
            self._active.append(self._next_tablet(self._waiting))
        for work in self._active:
            work.answer = work.answer or context.defer(partial(self._ask, work, context))
        # Once an answer is there, the run finds no input yet and fetches again, which takes it.
        ready: Future[None] = Future()
        claim = [ready]
        for work in self._active[: 1 if self._ordered else None]:
            assert work.answer is not None
            if work.answer.done():
                self._take(work)
                return completed(None)
            work.answer.add_done_callback(partial(_set_once, claim))
        return ready

    def _find_tablets(self) -> None:
        bounds = (self._ranges[0][0], self._ranges[-1][1])
        entries = entries_in(self._host.lifecycle.live(), self._table, bounds)
        # Whatever the entries say, as while the table is being deleted, no key is passed over.
        edges = pairwise([b"", *(entry.start for entry in entries[1:]), b""])
        owners = [entry.owner for entry in entries] or [""]
        works = [
            _TabletWork(owner, overlap(self._ranges, [part]))
            for owner, part in zip(owners, edges, strict=True)
        ]
        self._waiting = deque(w for w in works[:: -1 if self._reverse else 1] if w.ranges)

    def _next_tablet(self, waiting: deque[_TabletWork]) -> _TabletWork:
        """Where order is free, one on the node that has the fewest of this query's."""
        if self._ordered:
            return waiting.popleft()
        busy = [each.owner for each in self._active]
        nearest = range(min(len(waiting), 8 * _MOST_AT_ONCE))
        index = min(nearest, key=lambda at: busy.count(waiting[at].owner))
        work = waiting[index]
        del waiting[index]
        return work

    def _ask(self, work: _TabletWork, context: Context) -> FragmentAnswer:
        session, table = self._host.lifecycle.live(), self._table
        seconds = None if context.deadline == inf else context.deadline - monotonic()
        request = FragmentRequest(
            table.name, context.profile, table, self._plan, self._values, work.ranges, seconds
        )
        try:
            return connection_to(session, work.owner).call(FRAGMENT, request)
        except (Unavailable, Unimplemented):
            context.check()
        request.forward, work.owner = True, session.id
        return connection_to(session, session.id).call(FRAGMENT, request)

    def _take(self, work: _TabletWork) -> None:
        assert work.answer is not None
        answer, work.answer = work.answer.result(), None
        self._meter.begin_step()
        self._meter.make(8 * sum(map(len, answer.batches)))
        self._rows.rows = [row for batch in answer.batches for row in decode_rows(batch)]
        reached = answer.reached or (work.ranges[0][0] if self._reverse else work.ranges[-1][1])
        rest = (b"", reached) if self._reverse else (reached, b"")
        work.ranges = overlap(work.ranges, [rest]) if answer.reached else []
        if not work.ranges:
            self._active.remove(work)
        self.reached = reached
        self.inlet.closed = not self._active and not self._waiting


def _set_once(claim: list[Future[None]], _: object) -> None:
    try:
        ready = claim.pop()
    except IndexError:
        return
    ready.set_result(None)
