"""Where a tablet server opens and writes its SSTables and blob files."""

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from ostraca.model.ranges import KeyRange, intersect
from ostraca.runtime.world import World
from ostraca.storage.files import FileStore
from ostraca.storage.read_options import uncached
from ostraca.storage.sstable.blob import BlobPointer, BlobWriter
from ostraca.storage.sstable.block_cache import BlockCache
from ostraca.storage.sstable.file_ref import BLOB_LEVEL, FileRef
from ostraca.storage.sstable.format import Origin
from ostraca.storage.sstable.pins import Pins
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.sstable.writer import SSTableWriter
from ostraca.tabletserver.registry import ServedTable, TableRules

# The table attribute that holds the bytes of cache reserved for it, in decimal.
CACHE_RESERVATION = "cache_reservation"

SSTABLE_SUFFIX, BLOB_SUFFIX, JOURNAL_SUFFIX = SUFFIXES = (".sst", ".blob", ".journal")


class SSTableStore:
    """A file is pinned from before its creation until no version has it.

    Names start with `owner`. Blob files are written only at a `format_level` that has them.
    """

    def __init__(
        self,
        files: FileStore,
        owner: str,
        cache_bytes: int,
        world: World,
        format_level: Callable[[], int],
    ) -> None:
        self.files = files
        self.cache = BlockCache(cache_bytes)
        self.pins = Pins()
        self.bytes_written = 0
        self._owner = owner
        self._world = world
        self._format_level = format_level

    def new_name(self, suffix: str) -> str:
        return f"{self._owner}-{self._world.new_id():016x}{suffix}"

    def open(self, served: ServedTable, refs: Iterable[FileRef]) -> list[SSTable]:
        groups = served.rules.entry.schema.groups
        return [
            SSTable(
                ref,
                self.pins.pin(ref.file.name),
                self.files,
                self.cache,
                served.in_memory if groups[ref.group].in_memory else served.reserved,
                self.files.read_cached,
                [self.pins.pin(blob.file.name) for blob in ref.file.blobs],
            )
            for ref in refs
        ]

    def reserve(self, served: ServedTable, active: bool = True) -> None:
        """Give a table the shares of the cache that its settings ask for, or take them back."""
        table = served.rules.entry
        wanted = table.attributes.get(CACHE_RESERVATION, b"")[:18]
        self.cache.resize(served.reserved, int(wanted) if active and wanted.isdigit() else 0)
        in_memory = active and any(group.in_memory for group in table.schema.groups)
        self.cache.resize(served.in_memory, self.cache.capacity if in_memory else 0)

    def write(
        self,
        served: ServedTable,
        rules: TableRules,
        group: int,
        fill: Callable[[SSTableWriter], bytes],
        created: int,
        gc_digest: str = "",
        inputs: Sequence[SSTable] = (),
        copied: Container[str] = (),
    ) -> tuple[list[SSTable], bytes]:
        """A durable SSTable of the rows from `fill`, unless there are none, and what `fill` gave.

        Large values of `inputs` stay where they are, but for those in the blob files `copied`.
        """
        name, blob_name = self.new_name(SSTABLE_SUFFIX), self.new_name(BLOB_SUFFIX)
        pins = [self.pins.pin(name), self.pins.pin(blob_name)]
        table = rules.entry
        origin = Origin(table.name, table.id, table.schema, group, bool(table.writer))
        blobs = self._blob_writer(blob_name, inputs, copied)
        file = self.files.create(name)
        with ExitStack() as undo:
            undo.callback(file.abandon)
            undo.callback(blobs.abandon)
            separates = self._format_level() >= BLOB_LEVEL
            out = SSTableWriter(file, origin, self._world.new_id(), blobs if separates else None)
            out.settled = served.settled if rules.origin else 0
            left = fill(out)
            if out.rows == 0:
                return [], left
            info = out.finish(name, created, gc_digest)
            undo.pop_all()
        self.bytes_written += info.size + blobs.written
        sstables = self.open(served, [FileRef.whole(info, group)])
        del pins  # Not before the SSTable has its own.
        return sstables, left

    def _blob_writer(
        self, name: str, inputs: Sequence[SSTable], copied: Container[str]
    ) -> BlobWriter:
        files = [(blob.file, sstable) for sstable in inputs for blob in sstable.ref.file.blobs]
        kept = {file.salt: file for file, _ in files if file.name not in copied}
        readers = {file.salt: sstable for file, sstable in files}

        def read(pointer: BlobPointer) -> bytes:
            return readers.get(pointer.salt, inputs[0]).large_value(pointer, b"", uncached())

        return BlobWriter(name, self._world.new_id(), self.files.create, kept, read)


def narrowed(sstables: list[SSTable], ranges: list[KeyRange]) -> tuple[FileRef, ...]:
    """References to the parts of some SSTables that lie within `ranges`."""
    refs = []
    for sstable in sstables:
        for part in filter(None, (intersect(sstable.ref.bounds, bounds) for bounds in ranges)):
            if part == sstable.ref.bounds:
                refs.append(sstable.ref)
            else:
                size = sstable.bytes_before(part[1]) - sstable.bytes_before(part[0])
                refs.append(replace(sstable.ref, start=part[0], end=part[1], size=max(size, 1)))
    return tuple(refs)
