"""Reads one other site's changes, applies them here, and learns how far that site has come."""

import math
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ostraca.catalog.replica_records import PeerMark
from ostraca.catalog.tables import TableEntry
from ostraca.client.replication import PROGRESS, PULL, PullAnswer, PullRequest, SiteProgress
from ostraca.model.changes import position_at, time_of
from ostraca.model.errors import Error, FailedPrecondition
from ostraca.model.sites import MAX_SKEW_MICROS, Site
from ostraca.replication.applying import apply_changes
from ostraca.replication.local_site import LocalSite, replication_of, sender_of
from ostraca.runtime.future import Future
from ostraca.runtime.tasks import PeriodicTask

_GATHER_SECONDS = 0.02  # At least, from one pull to the next, so that changes come in batches.
_RETRY_SECONDS = 0.5
_REPORT_SECONDS = 0.5
_TIMEOUT_SECONDS = 120.0  # A silent peer is noticed sooner, by the transport's pings.


class PeerLink:
    """It has a thread of its own, which alone writes its fields.

    `received` gives the times before which this site has all of each peer's changes.
    """

    def __init__(
        self,
        local: LocalSite,
        table: TableEntry,
        peer: Site,
        secret: str,
        mark: PeerMark,
        received: Callable[[], dict[int, int]],
    ) -> None:
        self.peer = peer
        self.mark = mark
        self.report: SiteProgress | None = None  # The peer's latest.
        self._local = local
        self._table = table
        self._received = received
        self._world = local.host.world
        self._connection = local.connect(peer, secret, _TIMEOUT_SECONDS)
        self._start = position_at(mark.received)
        self._known = (0, 0)
        self._caught_up = False
        self._refusal = ""  # Why the peer's changes are not read, if that is no fault.
        self._asked = -math.inf
        self._asking: Future[SiteProgress] | None = None
        self._awaited: tuple[SiteProgress, int] | None = (
            None  # A report, and the head just after it.
        )
        self._task = PeriodicTask(
            f"replication of {table.short_name} from {peer.name}",
            self._round,
            _GATHER_SECONDS,
            self._world,
        )

    @property
    def error(self) -> str:
        return self._task.failure or self._refusal

    def start(self) -> None:
        self._task.start()

    def stop(self) -> None:
        """It applies nothing afterwards."""
        self._task.stop(wait=False)
        self._connection.close()
        self._task.stop()

    def _round(self) -> bool:
        self._task.period = _RETRY_SECONDS
        began, report = self._world.monotonic(), self._next_report()
        sender, sent = sender_of(self._table), self._world.micros()
        request = PullRequest(sender, self._start, self._received(), self._caught_up, self._known)
        answer = self._connection.call(PULL, request)
        self._refusal = self._adopt(answer)
        if self._refusal:
            return False
        self._check_clock(answer.wall, sent)
        apply_changes(self._local.host, self._table, answer.changes, self._received())
        self._start, self._caught_up = answer.reached, not answer.full
        self.mark = replace(self.mark, received=time_of(answer.reached))
        if report is not None:
            self._note(report, answer.head)
        if self._awaited is not None and self.mark.received >= self._awaited[1]:
            (passed, _), self._awaited = self._awaited, None
            has = min(passed.received.values(), default=0)
            self.mark = replace(self.mark, has=has, primary=passed.primary)
        self._task.period = max(0.001, began + _GATHER_SECONDS - self._world.monotonic())
        return answer.full

    def _adopt(self, answer: PullAnswer) -> str:
        """Take over what is new in the peer's entry. Says why its changes may not be applied."""
        if (theirs := answer.table) is not None:
            self._table = self._local.adopt(theirs)
            if replication_of(theirs).origin == self.peer.origin:
                self._known = (theirs.id, theirs.version)
        if answer.refusal:
            return answer.refusal
        same_copy = theirs is None or self._known == (theirs.id, theirs.version)
        if not (same_copy and self.peer.standing == "live"):
            return f"site {self.peer.name} has to be seeded"
        return ""

    def _check_clock(self, wall: int, sent: int) -> None:
        ahead, behind = wall - self._world.micros(), sent - wall
        if max(ahead, behind) > MAX_SKEW_MICROS:
            raise FailedPrecondition(
                f"paused: the clock of site {self.peer.name} is more than "
                f"{MAX_SKEW_MICROS // 1_000_000} s {'ahead of' if ahead > 0 else 'behind'} this "
                "site's. Set it right, and replication goes on"
            )

    def _next_report(self) -> SiteProgress | None:
        """It is asked for beside the pulls, so that it delays no change."""
        asking, now = self._asking, self._world.monotonic()
        if asking is None:
            if now >= self._asked + _REPORT_SECONDS:
                self._asked = now
                self._asking = self._connection.submit(PROGRESS, sender_of(self._table), _itself)
        elif asking.done():
            self._asking = None
            with suppress(Error):  # The pull says what is wrong.
                if (report := asking.result()).origin == self.peer.origin:
                    self.report = report
                    return report
        return None

    def _note(self, report: SiteProgress, head: int) -> None:
        self._awaited = self._awaited or (report, head)
        delivered = report.received.get(replication_of(self._table).origin, 0)
        self.mark = replace(
            self.mark,
            delivered=max(self.mark.delivered, delivered),
            settled=max(self.mark.settled, report.settled),
        )


def _itself(report: SiteProgress) -> SiteProgress:
    return report
