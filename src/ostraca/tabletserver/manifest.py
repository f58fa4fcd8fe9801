"""The one way in which tablets' files and bounds change: a version edit, committed and installed.

Flushes, compactions, splits, merges, range drops, handovers and recovery all end here.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import JournalFile
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import Conflict, Error, OutcomeUnknown
from ostraca.model.layout import Expiries
from ostraca.runtime.sized_cache import SizedCache
from ostraca.storage.memtable.memtable import Memtable
from ostraca.storage.sstable.pins import Pin
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.version import Version
from ostraca.tabletserver.journal.journal import Journal
from ostraca.tabletserver.load.meter import LoadMeter
from ostraca.tabletserver.registry import ServedTable, TableGone, TableRules, TabletRegistry
from ostraca.tabletserver.sstable_store import SSTableStore
from ostraca.tabletserver.tablet import Tablet

T = TypeVar("T")


@dataclass
class VersionEdit:
    """Gives one tablet a new entry, or makes two tablets of one, or one of two."""

    rules: TableRules  # Those that it was made under.
    old: list[Tablet]
    new: list[TabletEntry]
    flushed: Sequence[Memtable] = ()  # Their rows are now in files.
    written: Sequence[SSTable] = ()  # Pins the new files until the tablet has them.
    journal: dict[JournalFile, Pin] = field(default_factory=dict)  # The changes of `flushed`.


class SchemaChanged(Conflict):
    """An edit was made under a schema that is no longer the table's. The new one is known now."""


def retrying(attempt: Callable[[], T]) -> T:
    """Make an edit and apply it, and again for as long as the schema changes in between."""
    while True:
        with suppress(SchemaChanged):
            return attempt()


class Manifest:
    """`lost` is told when the catalog may no longer be as this server believes."""

    def __init__(
        self,
        catalog: Catalog,
        registry: TabletRegistry,
        sstables: SSTableStore,
        collect: bool,
        expiries: Expiries,
        plans: SizedCache,
        lost: Callable[[Error], None],
    ) -> None:
        self._catalog = catalog
        self._registry = registry
        self._sstables = sstables
        self._collect = collect
        self._expiries = expiries
        self._plans = plans
        self._lost = lost

    def set_table(self, table: TableEntry, add: bool = True) -> None:
        """Obey a table's entry from now on, unless a later version is known."""
        rules = TableRules(table, self._collect, self._expiries, self._plans)
        with self._registry.lock:
            served = self._registry.tables.get(table.id)
            if served is None and add:
                served = self._registry.tables[table.id] = ServedTable(rules)
            elif served is None or served.rules.entry.version >= table.version:
                return
            served.rules = rules
            if table.stream_id != (served.journal.stream if served.journal else 0):
                served.journal = Journal(table.stream) if table.stream else None
            for tablet in served.map.tablets:
                tablet.version = self.version(served, tablet.entry, tablet.version.memtables)
            self._sstables.reserve(served)

    def version(
        self, served: ServedTable, entry: TabletEntry, memtables: list[Memtable]
    ) -> Version:
        return Version(memtables, self._sstables.open(served, entry.files))

    def log_and_apply(self, *edits: VersionEdit) -> None:
        """Commit the edits in one transaction, and only then let them show.

        The caller holds the old tablets' locks. If this raises, they are as they were.
        """
        tables = {edit.rules.entry.id: edit.rules.entry for edit in edits}.values()
        old = [tablet.entry for edit in edits for tablet in edit.old]
        new = [record for edit in edits for record in (*edit.new, *edit.journal)]
        try:
            self._catalog.change(old, new, tables)
        except Conflict as error:
            for table in tables:
                self._refresh(table)
            if all(self._catalog.get(TabletEntry, entry.key()) == entry for entry in old):
                raise SchemaChanged(str(error)) from error
            self._lost(error)
            raise
        except OutcomeUnknown as error:
            self._lost(error)
            raise
        for edit in edits:
            if len(edit.old) == len(edit.new):
                self._update(edit)
            elif len(edit.old) == 1:
                self._split(edit)
            else:
                self._merge(edit)

    def _refresh(self, table: TableEntry) -> None:
        stored = self._catalog.get(TableEntry, table.name)
        if stored is None or stored.id != table.id:
            raise TableGone("the table has been deleted, or the database is closing")
        self.set_table(stored, add=False)

    def _update(self, edit: VersionEdit) -> None:
        (tablet,), (entry,) = edit.old, edit.new
        if edit.journal and (journal := self._registry.table_of(tablet).journal):
            journal.index.replace((), edit.journal)
        with self._registry.lock:
            kept = [each for each in tablet.version.memtables if each not in edit.flushed]
            tablet.version = self.version(
                self._registry.table_of(tablet), entry, kept or [Memtable()]
            )
            tablet.entry = entry
            if tablet.serving:
                self._registry.unflushed -= sum(memtable.size for memtable in edit.flushed)

    def _split(self, edit: VersionEdit) -> None:
        """Writes go on while the rows in memory are divided, but for the last few."""
        (tablet,), key = edit.old, edit.new[1].start
        with self._registry.lock:
            frozen = freeze(tablet)
        halves = [memtable.split(key) for memtable in frozen]
        with self._registry.lock:
            halves.insert(0, tablet.version.memtables[0].split(key))
            parts = zip(zip(*halves, strict=True), tablet.load.split(key), strict=True)
            self._registry.swap(edit.old, list(self._successors(edit, list(parts))))

    def _merge(self, edit: VersionEdit) -> None:
        left, right = edit.old
        with self._registry.lock:
            merged = self._successors(edit, [([Memtable()], left.load.merge(right.load))])
            self._registry.swap(edit.old, list(merged))

    def _successors(
        self, edit: VersionEdit, parts: Sequence[tuple[Sequence[Memtable], LoadMeter]]
    ) -> Iterator[Tablet]:
        served = self._registry.table_of(edit.old[0])
        for entry, (memtables, load) in zip(edit.new, parts, strict=True):
            tablet = Tablet(entry, self.version(served, entry, list(memtables)), load)
            tablet.clock = max(old.clock for old in edit.old)
            yield tablet


def freeze(tablet: Tablet) -> list[Memtable]:
    """Give a tablet a new memtable, and return the others. Needs the registry's lock."""
    frozen = [memtable for memtable in tablet.version.memtables if memtable.rows]
    tablet.version = Version([Memtable(), *frozen], tablet.version.sstables)
    return frozen
