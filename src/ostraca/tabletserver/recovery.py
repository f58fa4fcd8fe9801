"""Rebuilds tablets from their files and a log."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from ostraca.catalog.catalog import in_batches
from ostraca.catalog.records import TabletEntry
from ostraca.model.changes import time_of
from ostraca.storage.log import record as log_record
from ostraca.storage.memtable.memtable import Memtable
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.flush import Flusher
from ostraca.tabletserver.load.meter import LoadMeter
from ostraca.tabletserver.manifest import Manifest, VersionEdit, retrying
from ostraca.tabletserver.registry import TableGone, TabletRegistry
from ostraca.tabletserver.tablet import Tablet, TabletMap

_UPLOADS = 8


class Recovery:
    """Some tablets that nobody serves yet. It can be cut short at any point, and done again.

    This server may not have heard of the schema that the records were written under. Replay needs
    none, and a flush commits only under the latest.
    """

    def __init__(
        self,
        entries: Iterable[TabletEntry],
        registry: TabletRegistry,
        manifest: Manifest,
        flusher: Flusher,
        clock: Clock,
    ) -> None:
        self._manifest = manifest
        self._flusher = flusher
        self._clock = clock
        self.tablets: dict[int, list[Tablet]] = {}
        for entry in entries:
            clock.reach(entry.clock)
            if (served := registry.tables.get(entry.table)) is None:
                raise TableGone("the table has been deleted, or the database is closing")
            tablet = Tablet(entry, manifest.version(served, entry, [Memtable()]), LoadMeter())
            self.tablets.setdefault(entry.table, []).append(tablet)

    def replay(self, records: Iterable[tuple[int, bytes]], memory: int) -> None:
        """Edits find their tablets by table and key, so it is no matter how those were cut."""
        maps = {table: TabletMap(tablets) for table, tablets in self.tablets.items()}
        unflushed = 0
        for position, record in records:
            time, changes = log_record.decode(record)
            self._clock.reach(time)
            for index, edit in enumerate(changes):
                tablet = maps[edit.table].at(edit.key) if edit.table in maps else None
                if tablet is not None and tablet.entry.log and position >= tablet.entry.position:
                    unflushed += tablet.put(edit.key, edit.change, position, time)
                    if index + 1 < len(changes) and (noted := changes[index + 1]).table < 0:
                        unflushed += tablet.record(
                            -noted.table, time_of(noted.key), edit.key, noted.change or edit.change
                        )
            if unflushed > memory:
                self._flush([one for one in self._all() if one.unflushed], None, position + 1)
                unflushed = 0

    def adopt(self, log: str, position: int) -> None:
        """Free the tablets of any other log: they go on in this one, from `position`."""
        self._flush([tablet for tablet in self._all() if tablet.entry.log != log], log, position)

    def _all(self) -> list[Tablet]:
        return [tablet for tablets in self.tablets.values() for tablet in tablets]

    def _flush(self, tablets: list[Tablet], log: str | None, position: int) -> None:
        def edit(tablet: Tablet) -> VersionEdit:
            memtables = tablet.version.memtables
            return self._flusher.edit(tablet, memtables, log or tablet.entry.log, position)

        def attempt() -> None:
            # Requests wait while tablets are taken over, and a store is slow to take a file.
            with ThreadPoolExecutor(_UPLOADS, "ostraca-recovery") as pool:
                parallel = log and sum(1 for tablet in left if tablet.unflushed) > 1
                made = list((pool.map if parallel else map)(edit, left))
            for batch in in_batches(made, lambda each: each.new[0]):
                self._manifest.log_and_apply(*batch)
                del left[: len(batch)]

        left = tablets.copy()
        if left:
            retrying(attempt)
