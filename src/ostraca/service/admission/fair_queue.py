# Compiled by mypyc.
"""Whose slice runs next. It reads no clock and takes no lock.

Profiles that use less than their reserved share go first. The rest of the time is divided by
priority. Going first is not enough for a low latency, since a slice cannot be interrupted: so
while a reservation is in use, the others also leave the node idle for part of the time.
"""

import math
from collections.abc import Callable, Sequence
from typing import Final

from ostraca.service.admission.profile import Profile, Slice
from ostraca.service.instances import MAX_RESERVED

_REVIEW_SECONDS: Final = 0.01
_ACTIVE_SECONDS: Final = 1.0
# A profile keeps at most this many times what it uses. The rest of its share is lent.
_HEADROOM: Final = 20
_LONGEST_REST: Final = 0.25
_LONGEST_SLICE: Final = 0.02
# Of the time that is left to the others, so much at most is taken to have gone on their behalf
# into commits, flushes, compactions and the transport.
_MOST_UNSEEN: Final = 0.8


class FairQueue:
    def __init__(self, cpu_time: Callable[[], float]) -> None:
        """`cpu_time` gives the seconds for which the whole process has computed."""
        self.profiles: Sequence[Profile] = ()
        self.review_due = -math.inf
        self.kept = 0.0  # The part of the node's time that is kept for reservations.
        self.kept_for_writes = False  # Whether any of those is used to write.
        self._waiting: list[Profile] = []
        self._cpu_time = cpu_time
        self._reviewed = 0.0
        self._reviewed_cpu = 0.0
        self._progress = 0.0  # The `spent` of whoever last won a turn by priority.
        self._rest_until = -math.inf
        self._busy_until = -math.inf  # So that two threads do not both take the others' turn.

    def review(self, now: float) -> None:
        """Bring up to date who goes before whom."""
        if now < self.review_due:
            return
        elapsed = max(now - self._reviewed, _REVIEW_SECONDS)
        self._reviewed, self.review_due = now, now + _REVIEW_SECONDS
        cpu = self._cpu_time()
        unseen, self._reviewed_cpu = cpu - self._reviewed_cpu, cpu
        kept, top, writes = 0.0, 0, False
        for profile in self.profiles:
            unseen -= profile.recent
            use = profile.use(elapsed)
            profile.entitled = use < profile.share
            if now - profile.last_active < _ACTIVE_SECONDS:
                top = max(top, profile.weight)
                if profile.entitled:
                    kept += min(profile.share, _HEADROOM * use)
                    writes |= now - profile.last_write < _ACTIVE_SECONDS
        self.kept, self.kept_for_writes = min(kept, MAX_RESERVED), writes
        self._rest(min(max(unseen, 0.0), _MOST_UNSEEN * (1 - self.kept) * elapsed), elapsed, now)
        for profile in self.profiles:
            profile.outranked = not profile.entitled and (kept > 0 or profile.weight < top)

    def push(self, profile: Profile, slice: Slice) -> None:
        if not profile.has_slices():
            profile.spent = max(profile.spent, self._progress)  # Idling earns no credit.
            self._waiting.append(profile)
        profile.push(slice)

    def pop(self, now: float) -> tuple[Profile, Slice] | float:
        """The slice to run now, or the seconds until there may be one."""
        self.review(now)
        ready, soonest = [], math.inf
        for profile in self._waiting:
            wait = profile.next_wait(now)
            if self.kept and not profile.entitled:
                wait = max(wait, self._rest_until - now, self._busy_until - now)
            if wait > 0:
                soonest = min(soonest, wait)
            else:
                ready.append(profile)
        if not ready:
            return soonest
        profile = min(ready, key=lambda profile: (not profile.entitled, profile.spent))
        if not profile.entitled:
            profile.spent = self._progress = max(profile.spent, self._progress)
            self._busy_until = now + _LONGEST_SLICE
        slice = profile.pop(now)
        if not profile.has_slices():
            self._waiting.remove(profile)
        return profile, slice

    def ran(self, profile: Profile, seconds: float, now: float) -> None:
        """A slice has just ended, after computing for `seconds`."""
        profile.charge(seconds, now)
        if not profile.entitled:
            profile.spent += seconds / profile.weight
            self._busy_until = now
            self._rest(seconds, seconds, now)

    def _rest(self, seconds: float, within: float, now: float) -> None:
        """The others have computed for `seconds` of the last `within`."""
        start = max(self._rest_until, now - within)
        self._rest_until = min(start + seconds / (1 - self.kept), now + _LONGEST_REST)
