"""Where a tablet server opens and writes its SSTables."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ostraca.model.ranges import KeyRange, intersect
from ostraca.runtime.world import World
from ostraca.storage.files import FileStore
from ostraca.storage.sstable.block_cache import BlockCache
from ostraca.storage.sstable.file_ref import FileRef
from ostraca.storage.sstable.format import Origin
from ostraca.storage.sstable.pins import Pins
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.sstable.writer import SSTableWriter
from ostraca.tabletserver.registry import ServedTable, TableRules

# The table attribute that holds the bytes of cache reserved for it, in decimal.
CACHE_RESERVATION = "cache_reservation"


class SSTableStore:
    """A file is pinned from before its creation until no version has it.

    Names start with `owner`.
    """

    def __init__(self, files: FileStore, owner: str, cache_bytes: int, world: World) -> None:
        self.files = files
        self.cache = BlockCache(cache_bytes)
        self.pins = Pins()
        self.bytes_written = 0
        self._owner = owner
        self._world = world

    def new_name(self) -> str:
        return f"{self._owner}-{self._world.new_id():016x}.sst"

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
        fill: Callable[[SSTableWriter], None],
        created: int,
        gc_digest: str = "",
        interim: bool = False,
    ) -> list[SSTable]:
        """A durable SSTable of the rows from `fill`, unless there are none."""
        name = self.new_name()
        pin = self.pins.pin(name)
        origin = Origin(rules.entry.name, rules.entry.id, rules.entry.schema, group)
        file = self.files.create(name)
        try:
            out = SSTableWriter(file, origin, self._world.new_id(), interim)
            fill(out)
            if out.rows == 0:
                file.abandon()
                return []
            info = out.finish(name, created, gc_digest)
        except BaseException:
            file.abandon()
            raise
        self.bytes_written += info.size
        sstables = self.open(served, [FileRef.whole(info, group)])
        del pin  # Not before the SSTable has its own.
        return sstables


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
