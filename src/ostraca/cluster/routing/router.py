# Compiled by mypyc.
"""Reads and writes that find their tablets, and wait for those that are on the move."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Final, Protocol, final

from librt.threading import Lock

from ostraca.catalog.records import TableEntry
from ostraca.cluster.routing.locations import Location, Locations, Lookup
from ostraca.model.errors import Error, OutcomeUnknown, Unavailable
from ostraca.model.filters import Filter
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, before_end
from ostraca.node.promise import Promise
from ostraca.storage.files import WouldWait, about_to_wait

_THREADS: Final = 32


class Rows(Protocol):
    """The data methods of a `Backend`."""

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page: ...

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]: ...


class Owners(Lookup, Protocol):
    def rows_at(self, node: str) -> Rows:
        """The node's own tablets. Raises `Unavailable` if it is not there."""

    def is_misrouted(self, error: BaseException) -> bool:
        """Whether the error shows that nothing was done, and that asking elsewhere may help."""


def pause_after(waited: float) -> float:
    """Short at first, since a move takes only milliseconds."""
    return min(max(waited / 4, 0.004), 0.1)


@final
class Router:
    """A misrouted request goes to `detour` or, if there is none, is tried for `patience` seconds.

    A write is sent again only if it is known to have had no effect.
    """

    def __init__(self, owners: Owners, patience: float, detour: Rows | None = None) -> None:
        self.owners = owners
        self.patience = patience
        self.detour = detour
        self.locations = Locations(owners)
        self.threads = ThreadPoolExecutor(_THREADS, "ostraca-route")

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        key = ranges[0][1] if reverse else ranges[0][0]
        started = 0.0
        while True:
            location: Location | None = None
            try:
                location = self.locations.find(table, key, reverse)
                owner = self.owners.rows_at(location.node)
                return owner.read(table, ranges, filter, reverse, limit, budget)
            except Error as error:
                if not self.owners.is_misrouted(error):
                    raise
                if location is not None:
                    location.stale = True
                if self.detour is None:
                    about_to_wait()
                    started = started or time.monotonic()
                    waited = time.monotonic() - started
                    if waited > self.patience:
                        raise Unavailable(f"no node serves the tablet yet: {error}") from error
                    time.sleep(pause_after(waited))
            if self.detour is not None:
                return self.detour.read(table, ranges, filter, reverse, limit, budget)

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        batch = _Batch(self, table, rows)
        batch.send(list(range(len(rows))))
        return batch.answer

    def close(self) -> None:
        self.patience = 0.0
        self.threads.shutdown(wait=False)


@final
class _Batch:
    """Sends each owner its rows, all at the same time, and puts the answers together."""

    def __init__(self, router: Router, table: TableEntry, rows: list[RowWrite]) -> None:
        self.answer: Future[Written] = Promise()
        self._router = router
        self._table = table
        self._rows = rows
        self._context = copy_context()  # For the app profile.
        self._started = time.monotonic()
        self._lock = Lock()  # Guards what follows.
        self._written = Written({})
        self._unsettled = len(rows)
        self._refusal: Error | None = None  # Of a whole part.
        self._answered = False

    def send(self, indexes: list[int]) -> None:
        """Rows with the same key stay together and in order, on every attempt."""
        if not indexes:
            self.answer.set_result(self._written)
            return
        try:
            parts = self._divide(indexes)
        except WouldWait:
            self._send_later(indexes, 0.0)
        except Error as error:
            self._failed(indexes, [], error)
        else:
            for node, (part, locations) in parts.items():
                try:
                    self._write(self._router.owners.rows_at(node), part, locations)
                except WouldWait:
                    self._send_later(part, 0.0)
                except Error as error:
                    self._failed(part, locations, error)

    def _divide(self, indexes: list[int]) -> dict[str, tuple[list[int], list[Location]]]:
        if len(indexes) == 1:
            only = self._router.locations.find(self._table, self._rows[indexes[0]].key, False)
            return {only.node: (indexes, [only])}
        parts: dict[str, tuple[list[int], list[Location]]] = {}
        # Locations change meanwhile, and the answer for a key must not.
        by_key: dict[bytes, Location] = {}
        last: Location | None = None
        for index in indexes:
            key = self._rows[index].key
            location = by_key.get(key)
            if location is None:
                if last is None or key < last.start or not before_end(key, last.end):
                    last = self._router.locations.find(self._table, key, False)
                location = by_key[key] = last
            part = parts.get(location.node)
            if part is None:
                part = parts[location.node] = ([], [])
            part[0].append(index)
            part[1].append(location)
        return parts

    def _write(self, owner: Rows, indexes: list[int], locations: list[Location] | None) -> None:
        """`locations` are those of the rows, or None on the detour."""
        whole = len(indexes) == len(self._rows)
        future = owner.write(self._table, self._rows if whole else [self._rows[i] for i in indexes])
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
        in_time = router.detour is not None or time.monotonic() - self._started < router.patience
        return in_time and router.owners.is_misrouted(error)

    def _retry(self, indexes: list[int]) -> None:
        if self._router.detour is not None:
            self._write(self._router.detour, indexes, None)
        else:
            now = time.monotonic()
            self._send_later(indexes, now + pause_after(now - self._started))

    def _send_later(self, indexes: list[int], due: float) -> None:
        try:
            self._router.threads.submit(self._context.copy().run, self._send_at, indexes, due)
        except RuntimeError:
            self._failed(indexes, None, Unavailable("the node is shutting down"))

    def _send_at(self, indexes: list[int], due: float) -> None:
        time.sleep(max(0.0, due - time.monotonic()))
        try:
            self.send(indexes)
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
