"""Carries out compactions."""

import threading
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.model.errors import Conflict, Error, OutcomeUnknown
from ostraca.model.gil import give_way
from ostraca.model.ranges import EVERYTHING
from ostraca.node.chores import Stopped
from ostraca.node.interrupts import uninterrupted
from ostraca.node.reshaper import Reshaper
from ostraca.node.roster import Roster, Rules
from ostraca.node.shelf import Shelf
from ostraca.node.tablet import Tablet
from ostraca.storage.compaction_policy import is_interim, rules_digest
from ostraca.storage.copying import copy_rows, families_of, sweep_rows
from ostraca.storage.file_ref import FileRef
from ostraca.storage.sstable import SSTable
from ostraca.storage.view import View


def sstables_of(tablet: Tablet, group: int) -> list[SSTable]:
    return [sstable for sstable in tablet.view.sstables if sstable.group == group]


class Compactor:
    """Callers hold `lock`, which comes before the reshaper's.

    Files are written while the tablet goes on changing. Each method returns False, and changes
    nothing, if meanwhile its inputs or their GC rules have.
    """

    def __init__(
        self,
        catalog: Catalog,
        roster: Roster,
        shelf: Shelf,
        reshaper: Reshaper,
        lost: Callable[[Error], None],
    ) -> None:
        self.lock = threading.RLock()
        self.compactions = 0
        self.stopping = False
        self._catalog = catalog
        self._roster = roster
        self._shelf = shelf
        self._reshaper = reshaper
        self._lost = lost

    def merge(self, tablet: Tablet, inputs: list[SSTable]) -> bool:
        """Make one file of some in one locality group that are neighbours in age."""
        served = self._roster.tables.get(tablet.table)
        if served is None:
            return False
        rules, group = served.rules, inputs[0].group
        fill = partial(copy_rows, View([], inputs), [EVERYTHING], rules.layout, group)
        created = max(sstable.ref.file.created for sstable in inputs)
        interim = is_interim(sum(one.ref.size for one in inputs), tablet.entry.files, group)
        output = self._shelf.write(served, rules, group, fill, created, "", self._pause, interim)
        return self._replace(tablet, inputs, output, None)

    def sweep(self, tablet: Tablet, group: int) -> bool:
        """Rewrite a locality group without its deletes, and without the cells that are dead."""
        with self._reshaper.lock:
            if not tablet.serving:
                return False
            served = self._roster.at_work(tablet.table)
            rules = served.rules
            # A delete left in the memtable could spare an old version that the files alone
            # condemn. One that comes later sees what we see, and deletes it too.
            now = self._reshaper.flush(tablet)
            inputs = sstables_of(tablet, group)
        if not inputs:
            return True
        digest = rules_digest(families_of(rules.layout, group))
        fill = partial(sweep_rows, View([], inputs), rules.layout, group, now, self._pause)
        output = self._shelf.write(served, rules, group, fill, now, digest, self._pause)
        return self._replace(tablet, inputs, output, rules, now)

    @uninterrupted()
    def _replace(
        self,
        tablet: Tablet,
        inputs: list[SSTable],
        output: list[SSTable],
        rules: Rules | None,
        now: int = 0,
    ) -> bool:
        taken = [sstable.ref for sstable in inputs]
        with self._reshaper.lock:
            old = tablet.entry
            if not tablet.serving or not set(taken) <= set(old.files):
                return False
            current = self._roster.at_work(tablet.table).rules.entry
            if rules is not None and current.schema.families != rules.entry.schema.families:
                return False
            files: list[FileRef] = []
            for ref in old.files:
                if ref == taken[0]:
                    files += [sstable.ref for sstable in output]
                elif ref not in taken:
                    files.append(ref)
            entry = replace(old, files=tuple(files), clock=max(old.clock, now))
            try:
                self._catalog.change([old], [entry], [] if rules is None else [current])
            except Conflict:
                return False
            except OutcomeUnknown as error:
                self._lost(error)
                raise
            self._reshaper.install(tablet, entry, tablet.view.memtables)
        self.compactions += 1
        return True

    def _pause(self) -> None:
        if self.stopping:
            raise Stopped("the database is closing")
        give_way()
