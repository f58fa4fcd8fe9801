"""Carries out compactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from ostraca.model.errors import Cancelled
from ostraca.model.ranges import EVERYTHING
from ostraca.runtime.context import Context
from ostraca.runtime.tasks import Stopped
from ostraca.storage.compaction_iterator import copy_live_rows, copy_rows, families_of
from ostraca.storage.read_options import ReadOptions, uncached
from ostraca.storage.sstable.file_ref import FileRef
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.version import Version
from ostraca.tabletserver.flush import Flusher
from ostraca.tabletserver.manifest import Manifest, SchemaChanged, VersionEdit
from ostraca.tabletserver.policy import is_interim, rules_digest
from ostraca.tabletserver.registry import TableRules, TabletRegistry
from ostraca.tabletserver.sstable_store import SSTableStore
from ostraca.tabletserver.tablet import Tablet


class Compactor:
    """Callers hold the tablet's `compacting` lock.

    Files are written while the tablet goes on changing. Each method returns False, and changes
    nothing, if meanwhile its inputs or the schema have.
    """

    def __init__(
        self, registry: TabletRegistry, sstables: SSTableStore, manifest: Manifest, flusher: Flusher
    ) -> None:
        self.compactions = 0
        self._registry = registry
        self._sstables = sstables
        self._manifest = manifest
        self._flusher = flusher
        self._stopped = False
        self._running: set[Context] = set()

    def merge(self, tablet: Tablet, inputs: list[SSTable]) -> bool:
        """Make one file of some in one locality group that are neighbours in age."""
        served = self._registry.table_of(tablet)
        rules, group = served.rules, inputs[0].group
        created = max(sstable.ref.file.created for sstable in inputs)
        interim = is_interim(sum(one.ref.size for one in inputs), tablet.entry.files, group)
        with self._reading(Context()) as options:
            fill = partial(
                copy_rows, Version([], inputs), [EVERYTHING], rules.layout, group, options
            )
            output = self._sstables.write(served, rules, group, fill, created, interim=interim)
        return self._replace(tablet, rules, inputs, output, 0)

    def major(self, tablet: Tablet, group: int, context: Context) -> bool:
        """Rewrite a locality group without its tombstones, and without the cells that are dead."""
        with tablet.lock:
            if not tablet.serving:
                return False
            served = self._registry.table_of(tablet)
            rules = served.rules
            # A delete left in the memtable could spare an old version that the files alone
            # condemn. One that comes later sees what we see, and deletes it too.
            now = self._flusher.flush(tablet)
            inputs = tablet.sstables(group)
        if not inputs:
            return True
        digest = rules_digest(families_of(rules.layout, group))
        with self._reading(context) as options:
            fill = partial(copy_live_rows, Version([], inputs), rules.layout, group, now, options)
            output = self._sstables.write(served, rules, group, fill, now, digest)
        return self._replace(tablet, rules, inputs, output, now)

    def set_stopped(self, stopped: bool) -> None:
        """While it is stopped, compactions give up at their next pause."""
        self._stopped = stopped
        for context in self._running.copy():
            context.cancelled |= stopped

    @contextmanager
    def _reading(self, context: Context) -> Iterator[ReadOptions]:
        self._running.add(context)
        try:
            context.cancelled |= self._stopped
            context.check()
            yield uncached(context)
        except Cancelled:
            if self._stopped:
                raise Stopped("the database is closing") from None
            raise
        finally:
            self._running.discard(context)

    def _replace(
        self,
        tablet: Tablet,
        rules: TableRules,
        inputs: list[SSTable],
        output: list[SSTable],
        now: int,
    ) -> bool:
        taken = [sstable.ref for sstable in inputs]
        with tablet.lock:
            old = tablet.entry
            if not tablet.serving or not set(taken) <= set(old.files):
                return False
            files: list[FileRef] = []
            for ref in old.files:
                if ref == taken[0]:
                    files += [sstable.ref for sstable in output]
                elif ref not in taken:
                    files.append(ref)
            entry = replace(old, files=tuple(files), clock=max(old.clock, now))
            try:
                self._manifest.log_and_apply(VersionEdit(rules, [tablet], [entry], (), output))
            except SchemaChanged:
                return False
        self.compactions += 1
        return True
