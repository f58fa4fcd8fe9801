# Compiled by mypyc.
"""One call's lane: its profile, and the memory that it holds."""

import time
from collections.abc import Callable
from typing import Any, Final, final

from ostraca.model.errors import Overloaded
from ostraca.model.limits import KIB, MIB
from ostraca.server.admission.ledger import Ledger
from ostraca.server.admission.profile import Profile, Slice
from ostraca.server.admission.scheduler import Scheduler
from ostraca.server.calls import Call, Lane

# What any open call holds besides its request, and what a scan holds while its reader is behind.
CALL_BYTES: Final = 4 * KIB
SCAN_BYTES: Final = MIB


@final
class Ticket(Lane):
    def __init__(self, call: Call, profile: Profile, scheduler: Scheduler, scans: Ledger) -> None:
        self.limited = False  # Whether the profile's limits apply to it.
        self.queued = False  # Whether its first step must wait its turn, and pay its way then.
        # Whether it may be made to share a few workers. What they wait for, such as a node's call,
        # must not be.
        self.yields_workers = False
        self._profile = profile
        self._scheduler = scheduler
        self._workers: Lane = call.lane
        self._peer = call.peer
        self._size = len(call.request)
        self._may_scan = call.method.streaming and call.method.access == "read"
        self._started = False
        self._scans = scans
        self._held: list[tuple[Ledger, int]] = []

    def lets_through(self) -> bool:
        self._started = not self.queued
        return self._started

    def compute(self, step: Callable[..., None], *arguments: Any) -> None:
        # A call that was not queued has paid on arrival, and must not wait for its own debt.
        metered = self.limited and (self.queued or self._started)
        slice = Slice(step, arguments, time.monotonic(), metered)
        if not self._started:
            self._started = True
            if metered:
                slice.requests, slice.bytes = 1, self._size
        elif self._may_scan:
            self._may_scan = False
            self._take(self._scans, SCAN_BYTES, "scans are open: finish or cancel some", 0.5)
        self._scheduler.compute(self._profile, slice)

    def wait(self, step: Callable[..., None], *arguments: Any) -> None:
        if self.yields_workers and self._profile.outranked:
            self._scheduler.wait(self._profile, Slice(step, arguments, 0.0, False))
        else:
            self._workers.wait(step, *arguments)

    def hold_request(self, ledger: Ledger) -> None:
        self._take(ledger, self._size + CALL_BYTES, "requests are waiting to be served", 0.05)

    def release(self) -> None:
        while self._held:
            ledger, size = self._held.pop()
            ledger.give_back((self._profile, self._peer), size)

    def _take(self, ledger: Ledger, size: int, excess: str, retry_after: float) -> None:
        withheld = 0.0 if self._profile.share else self._scheduler.queue.kept / 2
        size = ledger.take((self._profile, self._peer), size, withheld)
        if not size:
            raise Overloaded(f"the server is short of memory, as too many {excess}", retry_after)
        self._held.append((ledger, size))
