# Compiled by mypyc.
"""Bounds the memory that calls hold: their requests, what their reads build, and unsent answers.

Up to half of the limit, anyone may take more. The other half is for small calls, on connections
that stay within an equal part. One call at a time may overdraw, by any amount, and so there is
always one that can go on. The others queue, and a call whose client has stalled gives way to them.
"""

import math
from collections.abc import Callable
from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.model.errors import Cancelled, Overloaded
from ostraca.model.limits import KIB
from ostraca.runtime.future import Future, completed, failed

REVIEW_SECONDS: Final = 0.25

_LONGEST_WAIT: Final = 10.0
_MOST_WAITING: Final = 1024
_MOST_WAITING_EACH: Final = 256  # Of one holder.
_MOST_BLOCKED: Final = 32  # Threads. The calls that have memory need the other workers.
_MOST_BLOCKED_EACH: Final = 8  # Past this, a holder's further reads wait without a thread.
# A client has stalled once it has moved fewer than so many bytes in so many seconds.
_PROGRESS_BYTES: Final = 16 * KIB
_STALL_SECONDS: Final = 1.0
_RETRY_SECONDS: Final = 0.5
_SHORT: Final = "the server is short of memory for requests: try again, or give it more --memory"


@final
class Account:
    """What one call holds. Its `holder` is a connection, or one reserved profile on it.

    `in_transit` tells how many bytes the client has yet to send or take. `evict` ends the call.
    """

    def __init__(
        self,
        holder: str,
        reserved: bool,
        in_transit: Callable[[], int],
        evict: Callable[[], object],
    ) -> None:
        self.holder = holder
        self.reserved = reserved
        self.in_transit = in_transit
        self.evict = evict
        self.size: i64 = 0
        self.unsent: i64 = 0  # The part of that which is answers.
        self.closed = False
        self.last_in_transit: i64 = 0  # When its client was last seen to move.
        self.moved_at = 0.0


@final
class _Waiter:
    def __init__(self, account: Account, size: i64, blocks: bool, until: float) -> None:
        self.account = account
        self.size = size
        self.blocks = blocks
        self.until = until
        self.future: Future[None] = Future()


@final
class MemoryBudget:
    """Thread-safe. Someone calls `review` every `REVIEW_SECONDS`."""

    def __init__(self, limit: i64, now: Callable[[], float]) -> None:
        self.limit = limit
        self.total: i64 = 0  # Without the overdrawn account.
        self.withheld = 0.0  # The part of the limit that only reserved profiles may use.
        self.overdrawn: Account | None = None
        self.waiting: list[_Waiter] = []
        self._blocked: list[_Waiter] = []  # Those of them that hold a thread.
        self._now = now
        self._stopped = False
        self._accounts: dict[Account, None] = {}
        self._holdings: dict[str, int] = {}
        self._lock = Lock()

    def is_tight(self) -> bool:
        """Until it is, a few small calls may go uncounted."""
        return self.total > self.limit * 3 // 4 or len(self._blocked) >= _MOST_BLOCKED_EACH

    def take(self, account: Account, size: i64, blocks: bool = False) -> Future[None]:
        """Done once the bytes are the account's or, for none, once it is within its part.

        With `blocks`, a thread waits for the answer.
        """
        with self._lock:
            if account.closed:
                return failed(Cancelled("the call has ended"))
            if self._grant(account, size):
                return completed(None)
            if self._is_queue_full(account, blocks):
                return failed(Overloaded(_SHORT, _RETRY_SECONDS))
            waiter = _Waiter(account, size, blocks, self._now() + _LONGEST_WAIT)
            self.waiting.append(waiter)
            if blocks:
                self._blocked.append(waiter)
            return waiter.future

    def adjust(self, account: Account, change: i64) -> None:
        """For bytes that are given back, or that exist already."""
        with self._lock:
            if change > 0:
                account.last_in_transit = 0
            if not account.closed:
                self._add(account, change)
        if change < 0:
            self._serve_waiting()

    def set_unsent(self, account: Account, size: i64) -> None:
        change, account.unsent = size - account.unsent, size
        self.adjust(account, change)

    def close(self, account: Account) -> None:
        with self._lock:
            self._add(account, -account.size)
            account.closed = True
            account.in_transit = account.evict = int  # So that the call is freed at once.
            if account is self.overdrawn:
                self.overdrawn = None
        self._serve_waiting()

    def review(self) -> None:
        """Evict stalled calls for those that wait, and refuse those that have waited too long."""
        now = self._now()
        for waiter in self.waiting.copy():
            account = waiter.account
            self.set_unsent(account, min(account.unsent, account.in_transit()))
        self._end_overdraft()
        self._serve_waiting()
        self._evict_stalled(now)
        self._refuse(now)

    def stop(self) -> None:
        """Nobody waits any more."""
        self._stopped = True
        self._refuse(math.inf)

    def _end_overdraft(self) -> None:
        with self._lock:
            account = self.overdrawn
            if account is not None and (
                self._fits(account, account.size)
                or (account.size <= self.limit // 64 and self.total <= self.limit * 3 // 4)
            ):
                self._overdraw(None)

    def _evict_stalled(self, now: float) -> None:
        if self.overdrawn is None and self.total <= self.limit // 4:
            return
        with self._lock:
            stalled = [account for account in self._accounts if _has_stalled(account, now)]
            stalled.sort(key=lambda one: (-self._holdings.get(one.holder, 0), one.moved_at))
        # Evicting a few small calls would help nobody.
        to_blame = sum([one.size for one in stalled if one is not self.overdrawn]) > self.limit // 8
        for account in stalled:
            small = [waiter for waiter in self.waiting if self._is_small(waiter)]
            if (self.waiting and account is self.overdrawn) or (small and to_blame):
                account.evict()
                self.close(account)

    def _refuse(self, now: float) -> None:
        with self._lock:
            late = [waiter for waiter in self.waiting if waiter.until <= now]
            self.waiting = [waiter for waiter in self.waiting if waiter.until > now]
            self._blocked = [waiter for waiter in self._blocked if waiter.until > now]
        for waiter in late:
            waiter.future.set_exception(Overloaded(_SHORT, _RETRY_SECONDS))

    def _serve_waiting(self) -> None:
        if not self.waiting:
            return
        served: list[_Waiter] = []
        with self._lock:
            queue, self.waiting = self.waiting, []
            for waiter in queue:
                done = waiter.account.closed or self._grant(waiter.account, waiter.size)
                (served if done else self.waiting).append(waiter)
                if done and waiter.blocks:
                    self._blocked.remove(waiter)
        for waiter in served:
            if waiter.account.closed:
                waiter.future.set_exception(Cancelled("the call has ended"))
            else:
                waiter.future.set_result(None)

    def _grant(self, account: Account, size: i64) -> bool:
        if account is not self.overdrawn and size == 0 and self._would_block_too(account):
            return False
        if account is not self.overdrawn and not self._fits(account, size):
            if self.overdrawn is not None:
                return False
            self._overdraw(account)
        self._add(account, size)
        return True

    def _fits(self, account: Account, size: i64) -> bool:
        limit = self.limit
        if not account.reserved:
            limit -= int(float(limit) * self.withheld)
        if self.total + size <= limit // 2:
            return True
        held: i64 = self._holdings.get(account.holder, 0)
        part = limit // (len(self._holdings) + 1)  # One is left for whoever comes next.
        return (
            self.total + size <= limit
            and account.size + size <= limit // 8
            and (held == 0 or held + size <= part)
        )

    def _overdraw(self, account: Account | None) -> None:
        before = self.overdrawn
        if before is not None:
            self._count(before.holder, before.size)
        if account is not None:
            self._count(account.holder, -account.size)
        self.overdrawn = account

    def _add(self, account: Account, size: i64) -> None:
        account.size += size
        if account.size:
            self._accounts[account] = None
        else:
            self._accounts.pop(account, None)
        if account is not self.overdrawn:
            self._count(account.holder, size)

    def _count(self, holder: str, size: i64) -> None:
        self.total += size
        if held := self._holdings.pop(holder, 0) + int(size):
            self._holdings[holder] = held

    def _is_small(self, waiter: _Waiter) -> bool:
        return waiter.account.size + waiter.size <= self.limit // 2

    def _would_block_too(self, account: Account) -> bool:
        """One that holds much must go on, for the blocked ones are waiting for its memory."""
        blocked = _count_of(account.holder, self._blocked)
        return blocked >= _MOST_BLOCKED_EACH and account.size <= self.limit // 64

    def _is_queue_full(self, account: Account, blocks: bool) -> bool:
        return (
            self._stopped
            or len(self.waiting) >= _MOST_WAITING
            or _count_of(account.holder, self.waiting) >= _MOST_WAITING_EACH
            or (blocks and len(self._blocked) >= _MOST_BLOCKED)
        )


def _count_of(holder: str, waiters: list[_Waiter]) -> int:
    return len([waiter for waiter in waiters if waiter.account.holder == holder])


def _has_stalled(account: Account, now: float) -> bool:
    left: i64 = account.in_transit()
    before = account.last_in_transit
    if left == 0 or before == 0 or not -_PROGRESS_BYTES < before - left < _PROGRESS_BYTES:
        account.last_in_transit, account.moved_at = left, now
    return now - account.moved_at >= _STALL_SECONDS
