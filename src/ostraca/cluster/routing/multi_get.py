"""Reading many single rows from several tablets at the same time."""

from itertools import groupby, islice

from ostraca.backend.data import ReadRequest
from ostraca.cluster.routing.router import Router
from ostraca.model.errors import Error
from ostraca.model.page import Page
from ostraca.model.ranges import is_single_key
from ostraca.runtime.context import Context

_TABLETS = 32


def extend_page(router: Router, request: ReadRequest, context: Context, page: Page) -> None:
    """Add rows of the following tablets to a page of ascending ranges, while the budget lasts.

    The page shows how large rows are, and so how many more to ask for.
    """
    table, ranges, budget = request.table, request.ranges, request.budget
    left = [each for each in ranges if page.reached is not None and each[1] > page.reached]
    if not left or not all(is_single_key(*each) for each in ranges):
        return
    room = (budget - page.bytes_seen) * (len(ranges) - len(left)) // (page.bytes_seen + 1)
    by_tablet = groupby(
        left[: max(room, 0)], lambda each: router.locations.find(table, each[0], False)
    )
    try:
        parts = [list(part) for _, part in islice(by_tablet, _TABLETS)]
        requests = [
            ReadRequest(table, p, request.filter, False, len(ranges), budget) for p in parts
        ]
        reads = [router.threads.submit(router.read, each, context) for each in requests]
        for part, read in zip(parts, reads, strict=True):
            page.followed_by(more := read.result().result())
            page.reached = part[-1][1] if more.reached is None else more.reached
            if more.reached is not None:
                return
    except Error:
        return  # The next page starts there, and meets the error itself if that lasts.
