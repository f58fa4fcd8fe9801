"""Reading a table's change stream."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from ostraca.api.arguments import EPOCH, MICROSECOND, Time, to_micros
from ostraca.api.change import Change, changes_in
from ostraca.backend.streams import ChangePager, ChangesRequest, Streams
from ostraca.catalog.tables import SetChangeStream, TableEntry
from ostraca.model.changes import LATEST, OLDEST, position_at, time_of
from ostraca.model.gc import parse_duration
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.ranges import KeyRange
from ostraca.model.stream_tokens import from_token, to_token


@dataclass(frozen=True)
class ChangeStreamInfo:
    """A table's stream was turned on at `start`, and keeps each change for `retention`."""

    retention: timedelta
    restorable: bool
    start: datetime


def describe_stream(table: TableEntry) -> ChangeStreamInfo | None:
    if (stream := table.stream) is None:
        return None
    start = EPOCH + stream.start * MICROSECOND
    return ChangeStreamInfo(stream.retention * MICROSECOND, stream.restorable, start)


def to_stream_change(retention: object, restorable: bool | None = None) -> SetChangeStream:
    if isinstance(retention, timedelta | str):
        micros = (
            parse_duration(retention) if isinstance(retention, str) else retention // MICROSECOND
        )
        return SetChangeStream(
            min(micros, MAX_TIMESTAMP), None if restorable is None else bool(restorable)
        )
    if retention is not None:
        raise TypeError(f"a retention is a timedelta, or text such as '7d', not {retention!r}")
    return SetChangeStream(None)


class Changes:
    """An iterator over changes in the order of their commits, across the whole table.

    It holds one page in the reader's memory and nothing in the database, so it needs no closing.
    After an error, it goes on where it was.
    """

    def __init__(
        self,
        streams: Streams,
        table: TableEntry,
        ranges: list[KeyRange],
        prefix: bytes,
        since: Time | str | None,
        until: Time | None,
        follow: bool,
    ) -> None:
        stream, start = _start(since)
        end = 0 if until is None else min(to_micros(until), MAX_TIMESTAMP - 1) + 1
        self._order = KEY_ORDERS[table.schema.key_order]
        self._pager = ChangePager(
            streams, ChangesRequest(table, ranges, start, stream, end), follow
        )
        self._ahead: deque[Change] = deque()
        self._prefix = prefix
        self._reached = start
        self._fetch()  # Now, so that "now" is the time of the call, and a bad token fails here.

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        while not self._ahead:
            if self._pager.done():
                raise StopIteration
            self._fetch()
        return self._ahead.popleft()

    def batches(self) -> Iterator[list[Change]]:
        """The same changes, as many at a time as have arrived. While the table is quiet, there is
        an empty batch a few times a second."""
        while self._ahead or not self._pager.done():
            if not self._ahead:
                self._fetch()
            yield self._take()

    @property
    def token(self) -> str:
        """As `since`, this goes on after the changes that have been given out."""
        return to_token(self._pager.request.stream, self._position())

    @property
    def watermark(self) -> datetime:
        """Every change that committed before this time has been given out."""
        return EPOCH + timedelta(microseconds=int(time_of(self._position())))

    def _position(self) -> bytes:
        """Another thread may be in `_fetch`, which sets these in the other order."""
        reached = self._reached
        return self._ahead[0].position if self._ahead else reached

    def _take(self) -> list[Change]:
        batch, self._ahead = list(self._ahead), deque()
        return batch

    def _fetch(self) -> None:
        page = self._pager.next()
        self._ahead.extend(changes_in(page, self._order, self._prefix))
        self._reached = page.reached


def _start(since: Time | str | None) -> tuple[int, bytes]:
    """The id of a stream, if one is named, and where to start in it."""
    if since is None or since == "now":
        return 0, OLDEST if since is None else LATEST
    if not isinstance(since, str):
        return 0, position_at(min(to_micros(since), MAX_TIMESTAMP))
    return from_token(since.strip())
