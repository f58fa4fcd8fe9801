# Compiled by mypyc.
"""Lets each call in at once, makes it wait its turn, or refuses it with a time to try again."""

import threading
import time
from collections.abc import Callable
from typing import Final, final

from ostraca.host.host import Host
from ostraca.model.errors import Overloaded
from ostraca.service.access.caller import NODE
from ostraca.service.admission.metered import MeteredData, MeteredStreams
from ostraca.service.admission.profile import Profile, Slice
from ostraca.service.admission.quotas import QuotaClient
from ostraca.service.admission.scheduler import Scheduler
from ostraca.service.calls import Call, Interceptor, Lane
from ostraca.service.instances import (
    DEFAULT_PROFILE,
    InstanceRecord,
    Reservation,
    stored_reservations,
)
from ostraca.service.memory_budget import MemoryBudget
from ostraca.service.peers import ClusterPeers

_LONGEST_WAIT: Final = 0.5  # A call that would wait longer is refused.
# What a call answered on arrival is taken to cost. Measuring would cost as much again.
_QUICK_SECONDS: Final = 50e-6


class Admission(Interceptor):
    """An interceptor, after the authenticator. It gives every call a permit as its lane."""

    def __init__(self, host: Host, budget: MemoryBudget, peers: ClusterPeers | None = None) -> None:
        self._host = host
        self._budget = budget
        self._scheduler = Scheduler()
        self._queue = self._scheduler.queue
        self._ordinary = Profile(DEFAULT_PROFILE, Reservation())  # All that have no settings.
        self._profiles: dict[tuple[str, str], Profile] = {}  # By instance and id.
        self._reloading = threading.Lock()
        self._quotas = peers and QuotaClient(peers, lambda: self._queue.profiles)
        if peers is not None:
            peers.watch(f"{InstanceRecord.KIND}/", self.reload)
        self.reload()

    def reload(self) -> None:
        """Obey the app profiles as they are now."""
        with self._reloading:
            profiles = {}
            for key, reservation in stored_reservations(self._host.catalog).items():
                if reservation != Reservation():
                    profiles[key] = self._profiles.get(key) or self._new_profile(*key)
                    profiles[key].configure(reservation)
            for key in self._profiles.keys() - profiles.keys():
                self._profiles[key].configure(Reservation())  # For its calls that are still open.
            self._profiles = profiles
            self._queue.profiles = [self._ordinary, *profiles.values()]
            self._budget.withheld = 0.0

    def begin(self, call: Call) -> None:
        if call.table and self._profiles:
            call.lane = self._admit(call)
        else:
            call.lane = Permit(call, self._ordinary, self._scheduler)

    def close(self) -> None:
        if self._quotas:
            self._quotas.close()
        self._scheduler.close()

    def _admit(self, call: Call) -> "Permit":
        now = time.monotonic()
        id: str = call.caller.profile or call.app_profile or DEFAULT_PROFILE
        profile = self._profiles.get((call.table.rpartition("/tables/")[0], id), self._ordinary)
        limited = profile.limited and call.caller is not NODE
        self._queue.review(now)
        self._budget.withheld = self._queue.kept / 2
        wait = profile.limit_wait(now) if limited else 0.0
        if wait > _LONGEST_WAIT or (wait and now + wait > call.deadline):
            raise Overloaded(f"app profile {id!r} is over its limit on requests or bytes", wait)
        if profile.outranked and (backlog := profile.backlog(now)) > 2 * _LONGEST_WAIT:
            raise Overloaded(f"app profile {id!r} is over its share of the server", backlog)
        permit = Permit(call, profile, self._scheduler)
        permit.limited = limited
        permit.yields_workers = call.caller is not NODE
        permit.queued = wait > 0 or profile.outranked
        if not permit.queued:
            profile.charge(_QUICK_SECONDS, now)
            if limited:
                profile.requests.take(1)
                profile.bytes.take(len(call.request))
        metered = MeteredData(
            call.backend.data, self._scheduler, profile, limited, self._host.world
        )
        call.backend = call.backend.with_data(
            metered, MeteredStreams(call.backend.streams, metered)
        )
        call.profile, call.reserved = id, profile.share > 0
        return permit

    def _new_profile(self, instance: str, id: str) -> Profile:
        profile = Profile(f"{instance}/appProfiles/{id}", Reservation())
        if self._quotas:
            profile.requests.fraction = profile.bytes.fraction = self._quotas.equal_part()
        return profile


@final
class Permit(Lane):
    """Runs one call's steps in its profile's turn."""

    def __init__(self, call: Call, profile: Profile, scheduler: Scheduler) -> None:
        self.limited = False  # Whether the profile's limits apply to it.
        self.queued = False  # Whether its first step must wait its turn, and pay its way then.
        # Whether it may be made to share a few workers. What they wait for, such as a node's call,
        # must not be.
        self.yields_workers = False
        self._profile = profile
        self._scheduler = scheduler
        self._workers: Lane = call.lane
        self._size = len(call.request)
        self._started = False

    def lets_through(self) -> bool:
        self._started = not self.queued
        return self._started

    def compute(self, step: Callable[[], None]) -> None:
        # A call that was not queued has paid on arrival, and must not wait for its own debt.
        metered = self.limited and (self.queued or self._started)
        slice = Slice(step, time.monotonic(), metered)
        if metered and not self._started:
            slice.requests, slice.bytes = 1, self._size
        self._started = True
        self._scheduler.compute(self._profile, slice)

    def wait(self, step: Callable[[], None]) -> None:
        if self.yields_workers and self._profile.outranked:
            self._scheduler.wait(self._profile, Slice(step, 0.0, False))
        else:
            self._workers.wait(step)
