"""One table's copy at this site: its links to the other sites, its checkpoint, and its seeding."""

import logging
import math
from contextlib import suppress

from msgspec.structs import replace

from ostraca.backend.streams import ChangesRequest
from ostraca.catalog.journal_records import JournalFile
from ostraca.catalog.replica_records import PeerMark, ReplicaCheckpoint
from ostraca.catalog.tables import TableEntry
from ostraca.client.replication import CopyState, PeerStatus, ReplicationStatus, SiteProgress
from ostraca.model.changes import is_collection, position_at, stamp_of
from ostraca.model.errors import Error, Unavailable
from ostraca.model.ranges import EVERYTHING
from ostraca.model.sites import Replication, Site
from ostraca.replication.local_site import LocalSite, replication_of
from ostraca.replication.peer_link import PeerLink
from ostraca.replication.seeding import Seeder, seed_name
from ostraca.runtime.context import BLOCKING
from ostraca.runtime.tasks import PeriodicTask, Stopped

_logger = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_CHECKPOINT_SECONDS = 3.0


def advanced(
    checkpoint: ReplicaCheckpoint, marks: dict[int, PeerMark], replication: Replication, head: int
) -> ReplicaCheckpoint:
    """`marks` and `head` must be from before `replication` was read, for it may list a new copy.

    A time is settled once every site has all changes from before it, and this site has all that
    they had committed by then. No change can come any more that must be ordered before it.
    """
    unknown = PeerMark(checkpoint.settled)
    peers = {site.origin: marks.get(site.origin, unknown) for site in replication.live_peers}
    settled = min((min(mark.received, mark.has) for mark in peers.values()), default=head)
    settled = max(checkpoint.settled, settled)
    held = max(checkpoint.held, min([settled, *(mark.settled for mark in peers.values())]))
    agreed = min([replication.primary, *(mark.primary for mark in peers.values())])
    return replace(
        checkpoint, settled=settled, held=held, agreed=agreed, peers=tuple(peers.items())
    )


def backlog_start(checkpoint: ReplicaCheckpoint, origin: int, reading: bool) -> int:
    """The time from which the journal is kept because of a peer.

    It is also kept until the peer's own changes have arrived. While this site is `reading` those,
    it is the one that lags, and its journal fills with them: that is not held against the peer.
    """
    mark = checkpoint.marks[origin]
    return max(checkpoint.held, mark.delivered if reading else min(mark.delivered, mark.received))


class Replica:
    """It runs on one node at a time. A second would do no harm, since notes tell repeats."""

    def __init__(self, local: LocalSite, name: str) -> None:
        self._local = local
        self._host = local.host
        self._name = name
        self._links: dict[str, PeerLink] = {}
        self._marks: dict[int, PeerMark] = {}  # Of the live peers, as of the last round.
        self._table: TableEntry | None = None
        self._settled = 0
        self._stored = -math.inf
        self._stopping = False
        self._seeder = Seeder(local, self._check)
        self._task = PeriodicTask(
            f"replication of {name}", self._round, _ROUND_SECONDS, self._host.world
        )

    def start(self) -> None:
        self._task.start()
        self._task.wake()

    def wake(self) -> None:
        self._task.wake()

    def stop(self) -> None:
        self._stopping = True
        self._task.stop()
        self._relink(None, [], "")

    def progress(self) -> SiteProgress:
        if (table := self._table) is None:
            raise Unavailable("replication is just starting")
        own, marks = replication_of(table), self._current_marks()
        received = {origin: mark.received for origin, mark in marks.items()}
        seen = {origin: mark.settled for origin, mark in marks.items()}
        return SiteProgress(own.origin, own.is_ready, received, self._settled, seen, own.primary)

    def status(self, table: TableEntry) -> ReplicationStatus:
        own, seeder = replication_of(table), self._seeder
        state: CopyState = "paused" if own.paused else "ready" if own.is_ready else "seeding"
        peers = [self._peer_status(table, site) for site in own.peers]
        sizes = (seeder.copied, seeder.size) if state == "seeding" else (0, 0)
        role = (own.primary.site, own.own.read_only)
        return ReplicationStatus(
            table.name, own.site, state, *role, peers, *sizes, self._task.failure
        )

    def _round(self) -> bool:
        marks, before = self._current_marks(), self._table
        alone = before and replication_of(before).is_ready and not marks
        head = self._local.head(before) if before and alone and self._is_due() else 0
        table = self._host.admin.describe(self._name)
        if (own := table.replication) is None or own.is_over:
            self._relink(None, [], "")
            return False
        checkpoint = self._local.checkpoint(table)
        if own.needs_seed:
            self._relink(None, [], "")
            self._table, self._marks = table, {}
            if not own.paused:
                self._seeder.seed(table)
            return not own.paused
        new = advanced(checkpoint, checkpoint.marks | marks, own, head)
        self._marks |= new.marks  # A link must stop before the others are told to forget its peer.
        self._relink(table, [] if own.paused else own.peers, checkpoint.secret)
        self._table, self._marks, self._settled = table, new.marks, checkpoint.settled
        if self._was_rolled_back(own, checkpoint):
            _logger.error("%s is older here than the other sites know it to be", self._name)
            self._local.mark_stale(self._name, own.origin)
        elif self._is_due() or own.source:
            self._host.catalog.change([checkpoint], [new])
            self._stored, self._settled = self._host.world.monotonic(), new.settled
            self._review(table, new)
        return False

    def _is_due(self) -> bool:
        return self._host.world.monotonic() >= self._stored + _CHECKPOINT_SECONDS

    def _relink(self, table: TableEntry | None, peers: list[Site], secret: str) -> None:
        links = dict(self._links)
        same_table = table and self._table and table.id == self._table.id
        for name, link in self._links.items():
            if link.peer not in peers or not same_table:
                links.pop(name).stop()
        for peer in peers:
            if table and peer.name not in links:
                mark = self._marks.get(peer.origin, PeerMark(0))
                links[peer.name] = PeerLink(self._local, table, peer, secret, mark, self._received)
                links[peer.name].start()
        self._links = links

    def _current_marks(self) -> dict[int, PeerMark]:
        linked = {link.peer.origin: link.mark for link in self._links.values()}
        return {origin: linked.get(origin, mark) for origin, mark in self._marks.copy().items()}

    def _received(self) -> dict[int, int]:
        return {origin: mark.received for origin, mark in self._current_marks().items()}

    def _was_rolled_back(self, own: Replication, checkpoint: ReplicaCheckpoint) -> bool:
        """As by putting back an old copy of its folder, or of its catalog."""
        reports = [link.report for link in self._links.values() if link.report]
        return any(report.seen.get(own.origin, 0) > checkpoint.settled for report in reports)

    def _review(self, table: TableEntry, checkpoint: ReplicaCheckpoint) -> None:
        own = replication_of(table)
        if own.source and checkpoint.settled >= own.copied:
            self._local.update(self._name, lambda old: replace(old, source=0))
        seeding = {origin for origin, mark in checkpoint.marks.items() if not mark.settled}
        for snapshot in self._host.backups.snapshots(seed_name(self._name)):
            listed = replication_of(snapshot.table).sites
            # There is none if the site had asked again by the time of the snapshot.
            sites = [s for s in listed if snapshot.name == seed_name(self._name, s.origin)]
            if all(own.merged(site) == own and site.origin not in seeding for site in sites):
                self._host.backups.delete_snapshot(snapshot.name)
        for site in own.live_peers:
            link = self._links.get(site.name)
            since = backlog_start(checkpoint, site.origin, link is not None and not link.error)
            if self._journal_bytes(table, since) > own.max_backlog:
                _logger.warning(
                    "site %s is too far behind on %s, and will be seeded again",
                    site.name,
                    self._name,
                )
                self._local.mark_stale(self._name, site.origin)

    def _journal_bytes(self, table: TableEntry, since: int) -> int:
        files = self._host.catalog.scan(JournalFile, JournalFile.prefix(table.stream_id))
        return sum(each.file.size for each in files if each.last >= since)

    def _peer_status(self, table: TableEntry, site: Site) -> PeerStatus:
        link, mark = self._links.get(site.name), self._current_marks().get(site.origin)
        state: CopyState = "stale"
        lag, backlog = None, 0
        if site.standing == "live":
            ready = link.report.ready if link and link.report else bool(mark and mark.settled)
            state = "ready" if ready else "seeding"
        if mark is not None:
            lag = max(0, self._host.world.micros() - mark.received) / 1e6
            with suppress(Error):
                backlog = self._backlog(table, site, max(mark.delivered, self._settled))
        error = link.error if link else ""
        return PeerStatus(site.name, site.address, state, site.read_only, lag, backlog, error)

    def _backlog(self, table: TableEntry, site: Site, since: int) -> int:
        """A short one is counted. A long one is taken from the sizes of the journal's files."""
        assert table.stream is not None
        request = ChangesRequest(table, [EVERYTHING], position_at(max(since, table.stream.start)))
        page = self._host.streams.read(request, BLOCKING).result()
        unread = (c for c in page.changes if stamp_of(c, 0, 0)[1] != site.origin)
        counted = sum(len(change) for change in unread if not is_collection(change))
        return max(counted, self._journal_bytes(table, since)) if page.full else counted

    def _check(self) -> None:
        if self._stopping:
            raise Stopped("the server is stopping")
