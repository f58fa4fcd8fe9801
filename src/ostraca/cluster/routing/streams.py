"""Change streams across a cluster: each owner is asked for its rows, and the pages are merged."""

from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from ostraca.backend.streams import ChangesRequest, Streams
from ostraca.client.streams import RemoteStreams
from ostraca.cluster.member.lifecycle import Lifecycle
from ostraca.cluster.routing.forwarding import connection_to
from ostraca.cluster.routing.locations import Location
from ostraca.cluster.routing.router import Router
from ostraca.model.changes import ChangePage, time_of
from ostraca.model.errors import Error, FailedPrecondition, NotServing, Unavailable
from ostraca.model.limits import KIB
from ostraca.model.ranges import KeyRange, before_end, union
from ostraca.runtime.backoff import Backoff
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed

_SMALLEST_BUDGET = 64 * KIB


class OwnStreams:
    """The streams of whichever session is the latest."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        return self._lifecycle.session.server.streams.read(request, context)

    def wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        return self._lifecycle.session.server.streams.wait(request, context)


class ClusterStreams:
    """A page ends at the lowest of its owners' watermarks.

    If that holds back all that the others have, the owners are asked again, and told to catch up.
    """

    def __init__(self, lifecycle: Lifecycle, router: Router) -> None:
        self._lifecycle = lifecycle
        self._router = router
        # The waits under way, by node, table and ranges, with their starts. One busy node ends
        # many of a reader's waits while an idle node has yet to end its first.
        self._waits: dict[object, tuple[bytes, Future[None]]] = {}

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        return context.defer(partial(self._read_patiently, request, context))

    def wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        """It is also done if an owner cannot be asked: the read then waits for the tablet."""
        return context.defer(partial(self._wait, request, context))

    def _read_patiently(self, request: ChangesRequest, context: Context) -> ChangePage:
        backoff = Backoff(self._router.patience)
        while True:
            try:
                return self._read(request, context)
            except Error as error:
                context.check()
                if not self._router.owners.is_misrouted(error):
                    raise
                if not (self._router.patience and backoff.pause()):
                    raise Unavailable(f"no node serves the tablet yet: {error}") from error

    def _read(self, request: ChangesRequest, context: Context) -> ChangePage:
        parts = self._divide(request)
        budget = max(request.budget // len(parts), min(request.budget, _SMALLEST_BUDGET))
        context.charge(budget * len(parts))
        # Other nodes work while this one does.
        elsewhere = Context(context.deadline, context.profile)
        elsewhere.may_wait = False
        own, reads = self._lifecycle.session.id, {}
        for node in sorted(parts, key=lambda node: node == own):
            part = replace(request, ranges=union([each for each, _ in parts[node]]), budget=budget)
            try:
                reads[node] = self._streams_at(node).read(
                    part, context.waiting() if node == own else elsewhere
                )
            except Error:
                _mark_stale(parts[node])
                raise
        for node, read in reads.items():
            if read.exception() is not None:
                _mark_stale(parts[node])
        pages = [read.result() for read in reads.values()]
        page = merge_pages(pages)
        pieces = sorted((each, node) for node in parts for each, _ in parts[node])
        page.splits += [b[0] for (a, x), (b, y) in pairwise(pieces) if x != y and a[1] == b[0]]
        page.splits.sort()
        if page.positions or page.full or request.floor:
            return page
        if (
            any(each.positions for each in pages)
            or time_of(page.reached) < request.until <= page.head
        ):
            return self._read(replace(request, floor=page.head), context)
        return page

    def _wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        try:
            waits = [
                self._wait_at(node, replace(request, ranges=union([r for r, _ in part])), context)
                for node, part in self._divide(request).items()
            ]
        except Unavailable:
            return completed(None)
        first: Future[None] = Future()
        left = [first]
        for wait in waits:
            wait.add_done_callback(partial(_end_once, left))
        return first

    def _wait_at(self, node: str, request: ChangesRequest, context: Context) -> Future[None]:
        key = (node, request.table.id, tuple(request.ranges))
        start, wait = self._waits.get(key, (b"", None))
        if wait is None or wait.done() or start > request.start:
            wait = self._streams_at(node).wait(request, context)
            self._waits[key] = (request.start, wait)
            wait.add_done_callback(lambda _: self._waits.pop(key, None))
        return wait

    def _divide(self, request: ChangesRequest) -> dict[str, list[tuple[KeyRange, Location]]]:
        parts = defaultdict(list)
        for key, end in request.ranges:
            while True:
                at = self._router.locations.find(request.table, key, False)
                goes_on = bool(at.end) and before_end(at.end, end)
                parts[at.node].append(((key, at.end if goes_on else end), at))
                if not goes_on:
                    break
                key = at.end
        return parts

    def _streams_at(self, node: str) -> Streams:
        session = self._lifecycle.session
        if node == session.id:
            return session.server.streams
        if node not in session.membership.members:
            raise NotServing("the tablet's node is gone, or has only just joined")
        return RemoteStreams(connection_to(self._lifecycle.live(), node))


def merge_pages(pages: list[ChangePage]) -> ChangePage:
    """One page for the rows of all, as far as each of them has reached."""
    if len(pages) == 1:
        return pages[0]
    if len({each.stream for each in pages}) > 1:
        raise FailedPrecondition("the table's change stream has just been turned off and on")
    lowest = min(pages, key=lambda each: each.reached)
    families = {id: name for each in pages for id, name in each.families.items()}
    page = ChangePage(lowest.stream, families, lowest.reached, max(each.head for each in pages))
    page.full = lowest.full
    page.splits = [key for each in pages for key in each.splits]
    merged: list[tuple[bytes, bytes]] = []
    for each in pages:
        count = bisect_left(each.positions, page.reached)
        merged += zip(each.positions[:count], each.changes, strict=False)
    merged.sort()
    page.positions, page.changes = [pair[0] for pair in merged], [pair[1] for pair in merged]
    return page


def _mark_stale(part: list[tuple[KeyRange, Location]]) -> None:
    for _, location in part:
        location.stale = True


def _end_once(left: list[Future[None]], _: object) -> None:
    with suppress(IndexError):
        left.pop().set_result(None)
