# Compiled by mypyc.
"""Lets each call in at once, makes it wait its turn, or refuses it with a time to try again."""

import threading
import time
from typing import Final, cast

from ostraca.catalog.catalog import Catalog
from ostraca.model.errors import Error, Overloaded
from ostraca.server.access.authorized_backend import AuthorizedBackend
from ostraca.server.access.caller import NODE
from ostraca.server.admin.profile_check import DEFAULT_PROFILE
from ostraca.server.admin.records import InstanceRecord
from ostraca.server.admission.ledger import Ledger
from ostraca.server.admission.metered import Metered
from ostraca.server.admission.profile import Profile
from ostraca.server.admission.quotas import QuotaClient
from ostraca.server.admission.reservation import Reservation
from ostraca.server.admission.scheduler import Scheduler
from ostraca.server.admission.settings import stored_reservations
from ostraca.server.admission.ticket import CALL_BYTES, SCAN_BYTES, Ticket
from ostraca.server.calls import Call
from ostraca.server.peers import Peers

_LONGEST_WAIT: Final = 0.5  # A call that would wait longer is refused.
# What a call answered on arrival is taken to cost. Measuring would cost as much again.
_QUICK_SECONDS: Final = 50e-6
_FEWEST_SCANS: Final = 64
_UNCOUNTED_CALLS: Final = 128  # So many small calls may be open before anyone's memory is counted.


class Admission:
    """An interceptor, after the gate. It gives every call its lane."""

    def __init__(self, catalog: Catalog, request_bytes: int, peers: Peers | None = None) -> None:
        self._catalog = catalog
        self._scheduler = Scheduler()
        self._queue = self._scheduler.queue
        self._requests = Ledger(request_bytes)
        self._scans = Ledger(max(request_bytes, _FEWEST_SCANS * SCAN_BYTES))
        self._open = 0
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
            for key, reservation in stored_reservations(self._catalog).items():
                if reservation != Reservation():
                    profiles[key] = self._profiles.get(key) or self._new_profile(*key)
                    profiles[key].configure(reservation)
            for key in self._profiles.keys() - profiles.keys():
                self._profiles[key].configure(Reservation())  # For its calls that are still open.
            self._profiles = profiles
            self._queue.profiles = [self._ordinary, *profiles.values()]

    def begin(self, call: Call) -> None:
        if call.table and self._profiles:
            call.lane = self._admit(call)
        else:
            call.lane = self._ticket(call, self._ordinary)
        self._open += 1

    def end(self, call: Call, error: Error | None) -> None:
        self._open -= 1
        cast(Ticket, call.lane).release()

    def close(self) -> None:
        if self._quotas:
            self._quotas.close()
        self._scheduler.close()

    def _admit(self, call: Call) -> Ticket:
        now = time.monotonic()
        id: str = call.caller.profile or call.app_profile or DEFAULT_PROFILE
        profile = self._profiles.get((call.table.rpartition("/tables/")[0], id), self._ordinary)
        limited = profile.limited and call.caller is not NODE
        self._queue.review(now)
        wait = profile.limit_wait(now) if limited else 0.0
        if wait > _LONGEST_WAIT or (wait and now + wait > call.deadline):
            raise Overloaded(f"app profile {id!r} is over its limit on requests or bytes", wait)
        if profile.outranked and (backlog := profile.backlog(now)) > 2 * _LONGEST_WAIT:
            raise Overloaded(f"app profile {id!r} is over its share of the server", backlog)
        ticket = self._ticket(call, profile)
        ticket.limited = limited
        ticket.yields_workers = call.caller is not NODE
        ticket.queued = wait > 0 or profile.outranked
        if not ticket.queued:
            profile.charge(_QUICK_SECONDS, now)
            if limited:
                profile.requests.take(1)
                profile.bytes.take(len(call.request))
        # Beneath access control, which must judge a write before it is cut into pieces.
        backend = (
            call.backend.inner if isinstance(call.backend, AuthorizedBackend) else call.backend
        )
        metered = Metered(backend.data, self._scheduler, profile, limited)
        call.backend = call.caller.narrow(backend.with_data(metered))
        call.profile = id
        return ticket

    def _ticket(self, call: Call, profile: Profile) -> Ticket:
        """Only data calls are refused, so that nodes can still talk, and an operator act."""
        ticket = Ticket(call, profile, self._scheduler, self._scans)
        if call.table and (len(call.request) > CALL_BYTES or self._open >= _UNCOUNTED_CALLS):
            ticket.hold_request(self._requests)
        return ticket

    def _new_profile(self, instance: str, id: str) -> Profile:
        profile = Profile(f"{instance}/appProfiles/{id}", Reservation())
        if self._quotas:
            profile.requests.fraction = profile.bytes.fraction = self._quotas.equal_part()
        return profile
