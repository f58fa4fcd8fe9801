"""Keeps what change streams and restoring to a moment need, and removes what they no longer do."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ostraca.backend.restore_points import HISTORY, base_name, replay_start
from ostraca.catalog.catalog import in_batches
from ostraca.catalog.journal_records import JournalFile, JournalMark, expire_before, mark_of
from ostraca.catalog.records import Record, copies
from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.catalog.tables import FormerFamily, Snapshot, TableEntry
from ostraca.model.limits import MAX_RETENTION_MICROS, MAX_TIMESTAMP
from ostraca.tabletserver.clock import STEP_MICROS

if TYPE_CHECKING:
    from ostraca.host.admin import CatalogAdmin

_REVIEW_SECONDS = 60.0
_BASES = 4  # In one retention. More would shorten a replay, and keep more old SSTables.
_LONGEST_REPLAY_MICROS = 86_400_000_000


class StreamRetention:
    """A restorable table has *bases*: snapshots from which its stream can be replayed.

    Callers hold the admin's lock.
    """

    def __init__(self, admin: "CatalogAdmin") -> None:
        self._admin = admin
        self._catalog = admin.catalog
        self._reviewed = -math.inf

    def settled(self, old: TableEntry, new: TableEntry) -> TableEntry:
        """`new` as it is to be stored. A stream that has just been turned on gets its identity."""
        if (stream := new.stream) is None:
            return new
        now = self._admin.clock.now()
        if not stream.id:
            # A seeded copy's own changes come after all that it was seeded with.
            start = max(now, new.replication.copied if new.replication else 0)
            stream = replace(stream, id=self._admin.world.new_id(), start=start)
        former = [each for each in stream.former if each.until > now - MAX_RETENTION_MICROS]
        present = set(new.schema.families)
        former += [FormerFamily(now, each) for each in old.schema.families if each not in present]
        return replace(new, stream=replace(stream, former=tuple(former) * stream.restorable))

    def changed(self, table: TableEntry, created: bool = False) -> None:
        """Every node obeys this entry by now."""
        self._reviewed = -math.inf
        if table.stream and not table.stream.restorable:
            for base in self._bases(table):
                self._admin.remove_snapshot(base)
        elif table.stream and not self._bases(table):
            self._take_base(table, flush=not created)

    def review(self) -> bool:
        """Returns whether it has removed anything."""
        if self._admin.world.monotonic() < self._reviewed + _REVIEW_SECONDS:
            return False
        self._reviewed = self._admin.world.monotonic()
        # In this order, or the records of a new stream could be taken for those of an old one.
        marks, files = self._catalog.scan(JournalMark), defaultdict(list)
        for file in self._catalog.scan(JournalFile):
            files[file.stream].append(file)
        tables = {t.stream_id: t for t in self._catalog.scan(TableEntry) if t.stream}
        unwanted = {base.name: base for base in self._catalog.scan(Snapshot, HISTORY)}
        gone: list[Record] = [mark for mark in marks if mark.stream not in tables]
        now, due = self._admin.clock.trusted_now(), []
        for id, table in tables.items():
            assert table.stream is not None
            cutoff = now - table.stream.retention
            if table.stream.restorable:
                bases = self._bases(table)
                # The oldest moment needs a base from before it, and the changes since that.
                bases = bases[max(0, sum(base.created <= cutoff for base in bases) - 1) :]
                cutoff = min([cutoff, *map(replay_start, bases)])
                period = min(table.stream.retention // _BASES, _LONGEST_REPLAY_MICROS)
                if all(abs(self._admin.clock.now() - base.created) >= period for base in bases):
                    due.append(table)
                for base in bases:
                    del unwanted[base.name]
            if table.replication:
                checkpoint = self._catalog.get(ReplicaCheckpoint, table.name)
                cutoff = min(cutoff, checkpoint.held if checkpoint else 0)
            gone += self._expired(id, files.pop(id, []), cutoff)
        gone += [file for left in files.values() for file in left]
        for base in unwanted.values():
            self._admin.remove_snapshot(base)
        for batch in in_batches(gone, lambda record: record):
            self._catalog.remove(batch)
        for table in due:
            self._take_base(table)
        return bool(gone or unwanted)

    def _expired(self, stream: int, files: Sequence[JournalFile], cutoff: int) -> list[JournalFile]:
        """Readers are refused them from now on. A file's commit times may be ahead of the clock."""
        end = max((f.last + 1 for f in files if min(f.last, f.file.created) < cutoff), default=0)
        mark = mark_of(self._catalog, stream)
        if end > mark.expired:
            mark = expire_before(self._catalog, stream, end)
        return [file for file in files if file.last < mark.expired]

    def _bases(self, table: TableEntry) -> list[Snapshot]:
        """The oldest first."""
        return self._catalog.scan(Snapshot, base_name(table))

    def _take_base(self, table: TableEntry, flush: bool = True) -> None:
        """Whatever write it lacks is in the stream from the time in its name on. That leaves room
        for writes that are under way, and for other nodes' clocks."""
        assert table.stream is not None
        admin = self._admin
        name = base_name(table, max(table.stream.start, admin.clock.now() - STEP_MICROS))
        if self._catalog.get(Snapshot, name):
            return
        if flush:
            admin.flush(table)
        id = admin.world.new_id()
        tablets = copies(self._catalog.tablets(table.id), id)
        # It has no write from after this. Times that a wrong clock has left do not count.
        now = admin.clock.now()
        taken = max([now, *(t.clock for t in tablets if t.clock < now + STEP_MICROS)])
        size = sum(tablet.size for tablet in tablets)
        admin.store(Snapshot(name, id, table, taken, MAX_TIMESTAMP, size), tablets, ())
