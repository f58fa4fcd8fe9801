"""Carries out compactions."""

import sys
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from ostraca.model.errors import Cancelled
from ostraca.model.ranges import EVERYTHING, KeyRange, intersect, subtract
from ostraca.runtime.context import Context
from ostraca.runtime.tasks import Stopped
from ostraca.storage.compaction_iterator import copy_live_rows, copy_rows, families_of
from ostraca.storage.read_options import ReadOptions, uncached
from ostraca.storage.row.sources import RowParts, next_row
from ostraca.storage.sstable.file_ref import FileRef
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.version import Version
from ostraca.tabletserver.flush import Flusher
from ostraca.tabletserver.journal.deletions import Collection, RecordedDeletions
from ostraca.tabletserver.manifest import Manifest, SchemaChanged, VersionEdit
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.policy import PROVISIONAL, Compaction, file_size, rules_digest
from ostraca.tabletserver.registry import TableRules, TabletRegistry
from ostraca.tabletserver.sstable_store import SSTableStore, narrowed
from ostraca.tabletserver.tablet import Tablet


@dataclass
class _Progress:
    """Of one compaction."""

    rules: TableRules
    files: list[SSTable]  # All that the locality group had at the start, as they are by now.
    inputs: set[SSTable]
    time: int  # The inputs hold the tablet's writes up to this.
    digest: str = ""  # The `gc_digest` of its output.

    def leave_alone(self, ref: FileRef, options: ReadOptions) -> bool:
        """Take a file out of the inputs, if none of the others has a row within its bounds."""
        others = [each for each in self.files if each in self.inputs and each.ref != ref]
        sources = Version([], others).sources(ref.bounds, [True] * (ref.group + 1), False, options)
        if len(others) == len(self.inputs) or next_row(sources, False, RowParts()):
            return False
        self.inputs = set(others)
        return True

    def replace(self, output: list[SSTable], rest_of: Callable[[SSTable], list[SSTable]]) -> None:
        files: list[SSTable] = []
        inputs: set[SSTable] = set()
        for sstable in self.files:
            if sstable in self.inputs:
                rest = rest_of(sstable)
                files += output + rest
                inputs.update(rest)
                output = []
            else:
                files.append(sstable)
        self.files, self.inputs = files, inputs


class Compactor:
    """Callers hold the tablet's `compacting` lock.

    A compaction goes through its keys in order, and commits after each file that it has written.
    So the files behind it are freed as it goes, and it needs little more room than one file.

    The tablet goes on changing meanwhile. A method gives up, and returns False, if the files that
    it began with or the schema have changed. `freed` is called after each commit.
    """

    def __init__(
        self,
        registry: TabletRegistry,
        sstables: SSTableStore,
        manifest: Manifest,
        flusher: Flusher,
        deletions: RecordedDeletions,
        options: Options,
        freed: Callable[[], None],
    ) -> None:
        self.compactions = 0
        self._registry = registry
        self._sstables = sstables
        self._manifest = manifest
        self._flusher = flusher
        self._deletions = deletions
        self._options = options
        self._freed = freed
        self._stopped = False
        self._running: set[Context] = set()

    def before_major(
        self, tablet: Tablet, groups: Container[int], bounds: KeyRange, context: Context
    ) -> Collection | None:
        """Call this without the tablet's locks. Only a table with a stream has a result, which
        its major compaction needs."""
        if not self._registry.table_of(tablet).journal:
            return None
        with self._reading(context):
            return self._deletions.collect(tablet, groups, bounds, context)

    def rewrite(
        self, tablet: Tablet, group: int, context: Context, collection: Collection | None
    ) -> bool:
        """A major compaction of a whole locality group, which copies its large values too."""
        with tablet.lock:
            if not tablet.serving:
                return False
            self._flusher.flush(tablet)
            refs = tuple(sstable.ref for sstable in tablet.sstables(group))
        blobs = frozenset(blob.file.name for ref in refs for blob in ref.file.blobs)
        job = Compaction(group, refs, refs, major=True, copied=blobs)
        return not refs or self.run(tablet, job, context, collection)

    def run(
        self,
        tablet: Tablet,
        job: Compaction,
        context: Context,
        collection: Collection | None = None,
    ) -> bool:
        progress = self._begin(tablet, job, collection)
        if progress is None:
            return False
        with self._reading(context) as options:
            # No input has a row within a file that is left alone, and no output may cross it.
            alone = (ref.end for ref in job.movable if progress.leave_alone(ref, options))
            for start, end in pairwise(sorted({*job.bounds, *alone})):
                while start and progress.inputs:
                    left = self._step(tablet, job, progress, (start, end), options)
                    if left is None:
                        return False
                    start = left
                    self._freed()
        self.compactions += 1
        return True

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

    def _begin(
        self, tablet: Tablet, job: Compaction, collection: Collection | None
    ) -> _Progress | None:
        with tablet.lock:
            if not tablet.serving:
                return None
            served = self._registry.table_of(tablet)
            rules = served.rules
            if job.major:
                # A delete left in the memtable could spare an old version that the files alone
                # condemn. One that comes later sees what we see, and deletes it too.
                time = self._flusher.flush_within(tablet, job.bounds)
                digest = rules_digest(families_of(rules.layout, job.group))
                if rules.entry.stream:
                    if collection is None or collection.rules is not rules:
                        return None
                    time = min(time, collection.time)
                    digest += "" if collection.writes == tablet.writes else PROVISIONAL
                files = tablet.sstables(job.group)
                inputs = {each for each in files if intersect(each.ref.bounds, job.bounds)}
                return _Progress(rules, files, inputs, time, digest)
            if not set(job.files) <= set(tablet.entry.files):
                return None
            files = self._sstables.open(served, job.files)
        inputs = {sstable for sstable in files if sstable.ref in job.inputs}
        return _Progress(rules, files, inputs, max(ref.file.created for ref in job.inputs))

    def _step(
        self,
        tablet: Tablet,
        job: Compaction,
        progress: _Progress,
        bounds: KeyRange,
        options: ReadOptions,
    ) -> bytes | None:
        """Write one file from the start of `bounds`, and commit it.

        Returns the first key that is left, which is empty if there is none.
        """
        served, rules, group = self._registry.table_of(tablet), progress.rules, job.group
        inputs = [sstable for sstable in progress.files if sstable in progress.inputs]
        version, layout, time = Version([], inputs), rules.layout, progress.time
        total = sum(ref.size for ref in job.files)
        limit = file_size(self._options, layout.schema.groups[group], total)
        limit = sys.maxsize if job.one_file else limit
        if job.major:
            fill = partial(
                copy_live_rows, version, bounds, rules.compacted, group, time, limit, options
            )
        else:
            fill = partial(copy_rows, version, [bounds], layout, group, limit, options)
        output, key = self._sstables.write(
            served, rules, group, fill, time, progress.digest, inputs, job.copied
        )
        left = subtract(EVERYTHING, (job.bounds[0], key or bounds[1]))
        before = {sstable.ref for sstable in progress.files}
        progress.replace(output, lambda each: self._sstables.open(served, narrowed([each], left)))
        with tablet.lock:
            old = tablet.entry
            if not tablet.serving or not before <= set(old.files):
                return None
            newer = (ref for ref in old.files if ref not in before)
            files = (*newer, *(sstable.ref for sstable in progress.files))
            entry = replace(old, files=files, clock=max(old.clock, time if job.major else 0))
            try:
                self._manifest.log_and_apply(VersionEdit(rules, [tablet], [entry], (), output))
            except SchemaChanged:
                return None
        return key
