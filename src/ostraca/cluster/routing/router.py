# Compiled by mypyc.
"""Reads and writes that find their tablets, and wait for those that are on the move."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Final, Protocol, final

from librt.threading import Lock

from ostraca.backend.data import Data, ReadRequest, WriteRequest
from ostraca.cluster.routing.locations import Location, Locations, Lookup
from ostraca.model.errors import Cancelled, DeadlineExceeded, Error, OutcomeUnknown, Unavailable
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.model.ranges import before_end
from ostraca.runtime.backoff import Backoff
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, failed

_THREADS: Final = 32


class Owners(Lookup, Protocol):
    def data_at(self, node: str) -> Data:
        """The node's own tablets. Raises `Unavailable` if it is not known to be there."""

    def is_misrouted(self, error: BaseException) -> bool:
        """Whether the error shows that nothing was done, and that asking elsewhere may help."""


@final
class Router:
    """A misrouted request goes to `detour` or, if there is none, is tried for `patience` seconds.

    A write is sent again only if it is known to have had no effect.
    """

    def __init__(self, owners: Owners, patience: float, detour: Data | None = None) -> None:
        self.owners = owners
        self.patience = patience
        self.detour = detour
        self.locations = Locations(owners)
        self.threads = ThreadPoolExecutor(_THREADS, "ostraca-route")

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        location = self.locations.cached(request.table, request.first_key(), request.reverse)
        if location is None:
            return context.defer(partial(self._read_patiently, request, context))
        try:
            future = self.owners.data_at(location.node).read(request, context)
        except Error as error:
            future = failed(error)
        if future.done() and future.exception() is None:
            return future
        return future.handle(partial(self._reroute, request, context, location))

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        write = _RoutedWrite(self, request, context)
        write.send(list(range(len(request.rows))), context.may_wait)
        return write.answer

    def close(self) -> None:
        self.patience = 0.0
        self.threads.shutdown(wait=False)

    def _reroute(
        self, request: ReadRequest, context: Context, location: Location, read: Future[Page]
    ) -> Future[Page]:
        if (error := read.exception()) is None or not self.owners.is_misrouted(error):
            return read
        location.stale = True
        if self.detour is not None:
            return self.detour.read(request, context)
        return context.defer(partial(self._read_patiently, request, context))

    def _read_patiently(self, request: ReadRequest, context: Context) -> Page:
        backoff, context = Backoff(self.patience), context.waiting()
        while True:
            location: Location | None = None
            try:
                location = self.locations.find(request.table, request.first_key(), request.reverse)
                return self.owners.data_at(location.node).read(request, context).result()
            except Error as error:
                context.check()
                if not self.owners.is_misrouted(error):
                    raise
                if location is not None:
                    location.stale = True
                if self.detour is None and not (self.patience and backoff.pause()):
                    raise Unavailable(f"no node serves the tablet yet: {error}") from error
            if self.detour is not None:
                return self.detour.read(request, context).result()


@final
class _RoutedWrite:
    """Sends each owner its rows, all at the same time, and puts the answers together."""

    def __init__(self, router: Router, request: WriteRequest, context: Context) -> None:
        self.answer: Future[Written] = Future()
        self._router = router
        self._request = request
        self._table = request.table
        self._rows = request.rows
        self._context = context
        self._backoff: Backoff | None = None
        self._lock = Lock()  # Guards what follows.
        self._written = Written({})
        self._unsettled = len(request.rows)
        self._refusal: Error | None = None  # Of a whole part.
        self._answered = False

    def send(self, indexes: list[int], may_wait: bool) -> None:
        """Rows with the same key stay together and in order, on every attempt."""
        if not indexes:
            self.answer.set_result(self._written)
            return
        try:
            parts = self._divide(indexes, may_wait)
        except Error as error:
            self._failed(indexes, [], error)
            return
        if parts is None:
            self._send_later(indexes, 0.0)
            return
        for node, (part, locations) in parts.items():
            try:
                self._write(self._router.owners.data_at(node), part, locations)
            except Error as error:
                self._failed(part, locations, error)

    def _divide(
        self, indexes: list[int], may_wait: bool
    ) -> dict[str, tuple[list[int], list[Location]]] | None:
        """None if a tablet must be looked up, and this thread may not wait for that."""
        parts: dict[str, tuple[list[int], list[Location]]] = {}
        # Locations change meanwhile, and the answer for a key must not.
        by_key: dict[bytes, Location] = {}
        last: Location | None = None
        for index in indexes:
            key = self._rows[index].key
            location = by_key.get(key)
            if location is None:
                if last is None or key < last.start or not before_end(key, last.end):
                    last = self._router.locations.cached(self._table, key, False)
                if last is None:
                    if not may_wait:
                        return None
                    last = self._router.locations.find(self._table, key, False)
                location = by_key[key] = last
            part = parts.get(location.node)
            if part is None:
                part = parts[location.node] = ([], [])
            part[0].append(index)
            part[1].append(location)
        return parts

    def _write(self, owner: Data, indexes: list[int], locations: list[Location] | None) -> None:
        """`locations` are those of the rows, or None on the detour."""
        request = self._request
        if len(indexes) < len(self._rows):
            request = WriteRequest(self._table, [self._rows[index] for index in indexes])
        future = owner.write(request, self._context)
        future.add_done_callback(partial(self._done, indexes, locations))

    def _done(
        self, indexes: list[int], locations: list[Location] | None, future: Future[Written]
    ) -> None:
        if (refusal := future.exception()) is not None:
            error = refusal if isinstance(refusal, Error) else OutcomeUnknown(repr(refusal))
            self._failed(indexes, locations, error)
            return
        written = future.result()
        if not written.failures and len(indexes) == len(self._rows):
            self.answer.set_result(written)
            return
        failures: dict[int, Error] = {}
        again: list[int] = []
        for at in sorted(written.failures):
            if locations is not None and self._may_retry(written.failures[at]):
                locations[at].stale = True
                again.append(indexes[at])
            else:
                failures[indexes[at]] = written.failures[at]
        with self._lock:
            self._answered = True
            if indexes[-1] == len(self._rows) - 1:
                self._written.families = written.families
                self._written.matched = written.matched
                self._written.changed = written.changed
        self._settle(len(indexes) - len(again), failures)
        if again:
            self._retry(again)

    def _failed(self, indexes: list[int], locations: list[Location] | None, error: Error) -> None:
        if locations is not None and self._may_retry(error):
            for location in locations:
                location.stale = True
            self._retry(indexes)
        else:
            self._refusal = error
            self._settle(len(indexes), dict.fromkeys(indexes, error))

    def _may_retry(self, error: Error) -> bool:
        router = self._router
        in_time = router.detour is not None or (
            router.patience > 0 and not self._pauses().is_spent()
        )
        gone = isinstance(error, Cancelled | DeadlineExceeded)
        return in_time and not gone and router.owners.is_misrouted(error)

    def _pauses(self) -> Backoff:
        if self._backoff is None:
            self._backoff = Backoff(self._router.patience)
        return self._backoff

    def _retry(self, indexes: list[int]) -> None:
        if self._router.detour is not None:
            self._write(self._router.detour, indexes, None)
        else:
            self._send_later(indexes, time.monotonic() + self._pauses().next_pause())

    def _send_later(self, indexes: list[int], due: float) -> None:
        try:
            self._router.threads.submit(self._send_at, indexes, due)
        except RuntimeError:
            self._failed(indexes, None, Unavailable("the node is shutting down"))

    def _send_at(self, indexes: list[int], due: float) -> None:
        time.sleep(max(0.0, due - time.monotonic()))
        try:
            self.send(indexes, True)
        except Exception as error:  # The caller must not be left waiting.
            self.answer.set_exception(error)

    def _settle(self, count: int, failures: dict[int, Error]) -> None:
        with self._lock:
            self._written.failures.update(failures)
            self._unsettled -= count
            if self._unsettled or not count:
                return
        refusal = self._refusal
        kinds = {type(error) for error in self._written.failures.values()}
        if refusal is not None and not self._answered and len(kinds) == 1:
            self.answer.set_exception(refusal)
        else:
            self.answer.set_result(self._written)
