"""Reading the changes that were made to a table."""

from functools import partial
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from ostraca.catalog.tables import TableEntry
from ostraca.model.changes import ChangePage, time_of
from ostraca.model.limits import MIB
from ostraca.model.ranges import KeyRange
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.future import Future

WAIT_SECONDS = 0.25


class ChangesRequest(Struct, frozen=True):
    """Asks for the changes to the rows of `ranges`, which are sorted and disjoint, in order.

    `start` is a position, or `OLDEST` or `LATEST`. The page ends before the commit time `until`,
    if there is one, or after about `budget` bytes have been looked at, and may end sooner.
    """

    table: TableEntry
    ranges: list[KeyRange]
    start: bytes
    stream: int = 0  # The `token_id` of the stream that `start` came from, if any.
    until: int = 0
    budget: int = MIB
    # Between nodes: a commit time that another has given out, for this one to catch up with.
    floor: int = 0


class Streams(Protocol):
    """The change streams of a folder, a server or a cluster. Threads are used as in `Data`."""

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        """It keeps no state, so it may be repeated, and goes on across splits and moves.

        It fails with `FailedPrecondition` if the table has no stream, or another than `stream`,
        or if changes from `start` on have expired. So a reader never misses one unawares.
        """

    def wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        """Done once a read may find a change, or within `WAIT_SECONDS`. It holds no thread.

        Its callbacks may run on the thread that commits writes, and must be quick.
        """


class ChangePager:
    """Drives a read of a stream from page to page, and waits in between if it has caught up.

    Unless it is to `follow`, it ends with the writes that were acknowledged before it began. It
    holds only its place, which is `request.start`. After an error, it may be asked again.
    """

    def __init__(self, streams: Streams, request: ChangesRequest, follow: bool = True) -> None:
        self.request = request
        self._streams = streams
        self._follow = follow
        self._caught_up = False
        self._done = False

    def done(self) -> bool:
        return self._done

    def next(self) -> ChangePage:
        """The next page, which is empty if nothing has changed for `WAIT_SECONDS`."""
        return self.fetch(BLOCKING).result()

    def fetch(self, context: Context) -> Future[ChangePage]:
        """Like `next`. The last one must be done."""
        if self._caught_up:
            waited = self._streams.wait(self.request, context)
            if not context.may_wait:
                return waited.then(lambda _: context.defer(partial(self._read, context)))
            waited.result()
        return self._read(context)

    def _read(self, context: Context) -> Future[ChangePage]:
        return self._streams.read(self.request, context).then(self._passed)

    def _passed(self, page: ChangePage) -> ChangePage:
        until = self.request.until
        if not self._follow:
            until = min(until or page.head, page.head)
        # An end that has passed is reached by reading on, whether or not anything changes.
        nearing = 0 < until <= page.head and page.reached != self.request.start
        self._caught_up = not page.full and not nearing
        self._done = 0 < until <= time_of(page.reached)
        self.request = replace(self.request, start=page.reached, stream=page.stream, until=until)
        return page
