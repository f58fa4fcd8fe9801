"""Gives a site a new copy of a table, from the files of a site that is being written meanwhile.

The source lists the new copy first, and takes a snapshot then. From that moment no site lets
go of a change or a note that the copy may need. The copy then reads every site's changes from the
source's settled time on, and its notes tell it which of them it has.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice

from msgspec.structs import replace

from ostraca.backend.streams import ChangePager, ChangesRequest
from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.catalog.tables import SetProtection, SetReplication, TableChange, TableEntry
from ostraca.client.connection import Connection
from ostraca.client.replication import READ_SEED, SEED, Seed, Sender
from ostraca.model.changes import is_collection, position_at, stamp_of
from ostraca.model.errors import DataDamaged, Error, FailedPrecondition, Unavailable
from ostraca.model.limits import MAX_RETENTION_MICROS, MIB
from ostraca.model.names import split_table_path, table_path
from ostraca.model.ranges import EVERYTHING
from ostraca.model.sites import Replication, Site
from ostraca.replication.gossip import with_schema_of
from ostraca.replication.local_site import LocalSite, replication_of, sender_of
from ostraca.runtime.future import Future
from ostraca.storage.sstable.file_ref import StoredFile

_logger = logging.getLogger(__name__)

_PART_BYTES = 2 * MIB
_PARTS_IN_FLIGHT = 8
_PATIENCE_SECONDS = 120.0  # For one part, since a copy that fails starts over.


def seed_name(table: str, origin: int | None = None) -> str:
    """Of the snapshot for a copy; without an origin, the start of all such names."""
    return f"seeds/{table}/" + ("" if origin is None else f"{origin:016x}")


def grant_seed(local: LocalSite, sender: Sender, site: Site) -> Seed:
    """At the source."""
    host, table = local.host, local.table_for(sender)
    local.checkpoint(table)
    replication = replication_of(table)
    known = replication.merged(site).named(site.name)
    if known.standing == "ended" or known.incarnation > site.incarnation:
        return Seed(table)
    if not replication.is_ready or replication.paused:
        raise Unavailable(f"site {replication.site} is paused, or is being seeded itself")
    origin = host.world.new_id()

    def listed(old: Replication) -> Replication:
        generation = old.merged(site).named(site.name).generation + 1
        return old.merged(replace(site, generation=generation, origin=origin, standing="live"))

    name = seed_name(local.update(table.name, listed).name, origin)
    expires = host.world.micros() + MAX_RETENTION_MICROS
    table = host.backups.create_snapshot(table.name, name, expires, {}).table
    tablets = host.backups.snapshot_tablets(name)
    return Seed(table, tablets, local.checkpoint(table).settled, local.head(table))


class Seeder:
    """At the site that needs a copy. `check` raises if the work is to stop."""

    def __init__(self, local: LocalSite, check: Callable[[], None]) -> None:
        self.copied = self.size = 0  # Bytes.
        self._local = local
        self._host = local.host
        self._check = check

    def seed(self, table: TableEntry) -> None:
        """From the first site that will give one, the primary if it can."""
        replication, checkpoint = replication_of(table), self._local.checkpoint(table)
        peers = sorted(replication.peers, key=lambda site: site.name != replication.primary.site)
        failure: Error = FailedPrecondition("no other site has a copy")
        for peer in sorted(peers, key=lambda site: site.standing != "live"):
            with closing(self._local.connect(peer, checkpoint.secret, None)) as connection:
                try:
                    seed = connection.call(SEED, (sender_of(table), replication.own))
                except Error as error:
                    failure = error
                    continue
                if seed.tablets:
                    connection.patience = _PATIENCE_SECONDS
                    self._install(table, checkpoint, self._copied(seed, table, connection))
                else:
                    self._local.adopt(seed.table)
                return
        raise failure

    def _copied(self, seed: Seed, table: TableEntry, connection: Connection) -> Seed:
        """The same, with its files stored here."""
        sender = sender_of(table)
        sender.origin = replication_of(seed.table).named(sender.site).origin
        files = {file.name: file for tablet in seed.tablets for file in tablet.stored_files()}
        self.copied, self.size = 0, sum(file.size for file in files.values())
        names: dict[str, str] = {}
        for file, offset, part in _parts(connection, sender, files.values()):
            self._check()
            if len(part) != min(_PART_BYTES, file.size - offset):
                raise DataDamaged(f"the other site's file {file.name} is cut short")
            last = offset + len(part) == file.size
            names[file.name] = self._host.backups.upload(names.get(file.name, ""), part, last)
            self.copied += len(part)
        tablets = [tablet.renamed(lambda file: names[file.name]) for tablet in seed.tablets]
        return replace(seed, tablets=tablets)

    def _install(self, begun: TableEntry, checkpoint: ReplicaCheckpoint, seed: Seed) -> None:
        admin, source = self._host.admin, replication_of(seed.table)
        with admin.lock:
            old = self._local.table_for(sender_of(begun))
            own = replication_of(old)
            assert old.stream is not None
            if own.origin:
                self._set_aside(old, checkpoint)
            new = replace(own, sites=source.sites, primary=source.primary, source=source.origin)
            new = replace(new, origin=new.own.origin, copied=seed.head)
            time = seed.settled
            self._host.catalog.put(replace(checkpoint, settled=time, held=time, peers=()))
            changes: list[TableChange | SetReplication] = [
                SetProtection(old.protected),
                SetReplication(new, replace(old.stream, id=0, former=())),
            ]
            model = with_schema_of(old, seed.table)
            self._host.backups.replace_table(old, model, seed.tablets, changes)

    def _set_aside(self, old: TableEntry, checkpoint: ReplicaCheckpoint) -> None:
        """Keep the old copy as a table if it may have writes that no other site has, and
        otherwise as a deleted one."""
        admin, (instance, short) = self._host.admin, split_table_path(old.name)
        day = time.strftime("%Y%m%d-%H%M%S", time.gmtime(self._host.world.micros() / 1e6))
        unsent = self._has_unsent(old, checkpoint)
        name = table_path(instance, f"{short[:26]}-{'unsent' if unsent else 'stale'}-{day}")
        admin.flush(old)
        admin.create_like(name, old, self._host.catalog.tablets(old.id), [])
        if unsent:
            _logger.warning("%s is seeded again. Its old copy is kept as %s", old.name, name)
        else:
            admin.delete_table(name)

    def _has_unsent(self, old: TableEntry, checkpoint: ReplicaCheckpoint) -> bool:
        assert old.stream is not None
        delivered = (mark.delivered for mark in checkpoint.marks.values())
        since = max(old.stream.start, min(delivered, default=0))
        request = ChangesRequest(old, [EVERYTHING], position_at(since))
        pager = ChangePager(self._host.streams, request, follow=False)
        try:
            while not pager.done():
                changes = pager.next().changes
                if any(not is_collection(c) and not stamp_of(c, 0, 0)[1] for c in changes):
                    return True
        except FailedPrecondition:  # They have expired.
            return True
        return False


def _parts(
    connection: Connection, sender: Sender, files: Iterable[StoredFile]
) -> Iterator[tuple[StoredFile, int, bytes]]:
    """In order, with some always on their way, so that distance does not slow the copy."""
    asked = (
        (file, at, connection.submit(READ_SEED, (sender, file.name, at, length), bytes))
        for file in files
        for at in range(0, file.size, _PART_BYTES)
        for length in [min(_PART_BYTES, file.size - at)]
    )
    coming: deque[tuple[StoredFile, int, Future[bytes]]] = deque(islice(asked, _PARTS_IN_FLIGHT))
    while coming:
        file, offset, part = coming.popleft()
        yield file, offset, part.result()
        coming.extend(islice(asked, 1))
