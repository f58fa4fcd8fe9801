# Compiled by mypyc.
"""Writing SSTables."""

from typing import Final, final

from librt.strings import BytesWriter, write_u32_le
from msgspec.structs import replace
from mypy_extensions import i64, u32

from ostraca.model.limits import MAX_TIMESTAMP, MIB
from ostraca.model.packed_row import (
    BLOB,
    NEW_COLUMN,
    NEW_FAMILY,
    NOTE_FAMILY,
    TOMBSTONE,
    PackedRowReader,
    PackedRowWriter,
    Position,
)
from ostraca.runtime.gil import give_way
from ostraca.storage.files import NewFile
from ostraca.storage.row.notes import without_notes
from ostraca.storage.sstable import bloom
from ostraca.storage.sstable.blob import BlobWriter, value_size
from ostraca.storage.sstable.block import BlockBuilder
from ostraca.storage.sstable.block_codec import encode_block
from ostraca.storage.sstable.file_ref import FamilyStats, FileInfo
from ostraca.storage.sstable.format import (
    FOOTER,
    LONG_PLACE,
    MAGIC,
    PLACE,
    VERSION,
    Directory,
    Origin,
    SSTableLabel,
    encode,
)

_BUFFER_BYTES: Final = MIB // 4
_MOST_PLAIN_BLOCKS: Final = 31
_BLOB_BLOCKS: Final = 4
# A block of rows ends once it points to so many blocks' worth, so that sizes can be estimated.
_BLOB_BLOCKS_PER_BLOCK: Final = 32
_SECTION_BYTES: Final = 4096
_SECTION_KEYS: Final = 8192
_SECTION_BLOCKS: Final = 32  # Or long keys would fill the root, which is always in memory.


@final
class _Tally:
    def __init__(self) -> None:
        self.bytes: i64 = 0
        self.old_version_bytes: i64 = 0
        self.oldest: i64 = MAX_TIMESTAMP
        self.newest: i64 = 0


@final
class _CellStats:
    """Counts what `FileInfo` says about a file's cells."""

    def __init__(self) -> None:
        self.tombstones: i64 = 0
        self._tallies: dict[int, _Tally] = {}
        self._entry = PackedRowReader(b"", True)
        self._family: i64 = -1
        self._tally = _Tally()

    def count(self, packed: bytes, continues_column: bool) -> None:
        entry = self._entry
        entry.restart(packed)
        start: i64 = 0
        while entry.next():
            if entry.flags & NEW_FAMILY and entry.family != self._family:
                self._family = entry.family
                if entry.family not in self._tallies:
                    self._tallies[entry.family] = _Tally()
                self._tally = self._tallies[entry.family]
            if entry.flags & TOMBSTONE:
                self.tombstones += 1
            else:
                tally = self._tally
                size = entry.value_end - start
                if entry.flags & BLOB:
                    size += value_size(packed, entry.value_start, entry.value_end)
                tally.bytes += size
                if not entry.flags & NEW_COLUMN or (start == 0 and continues_column):
                    tally.old_version_bytes += size
                tally.oldest = min(tally.oldest, entry.timestamp)
                tally.newest = max(tally.newest, entry.timestamp)
            start = entry.value_end

    def families(self) -> tuple[FamilyStats, ...]:
        stats: list[FamilyStats] = []
        for id in sorted(self._tallies):
            t = self._tallies[id]
            if t.bytes:
                stats.append(FamilyStats(id, t.bytes, t.old_version_bytes, t.oldest, t.newest))
        return tuple(stats)


@final
class SSTableWriter(PackedRowWriter):
    """Takes rows in key order: whole, or as entries followed by `end_row`.

    With `blobs`, values of four blocks or more go there, and leave a pointer.
    """

    def __init__(
        self,
        file: NewFile,
        origin: Origin,
        salt: int,
        blobs: BlobWriter | None = None,
    ) -> None:
        group = origin.schema.groups[origin.group]
        super().__init__(group.block_size)
        self.block_size: i64 = group.block_size
        self.rows: i64 = 0
        self.settled: i64 = 0  # A replicated table's notes from before this time are left out.
        self._compression: str = group.compression
        self._blobs = blobs
        self._blob_bytes = 0  # That the rows placed so far point to.
        self._blob_bytes_indexed = 0
        self._plain_blocks: i64 = 0  # To write before compression is tried again.
        self._backoff: i64 = 0  # How many the next trial adds, if it fails.
        self._file = file
        self._origin = origin
        self._salt = salt
        self._buffer: list[bytes] = []
        self._written = 0
        self._offset = 0
        self._block = BlockBuilder()
        self._section = BlockBuilder()
        self._root = BlockBuilder()
        self._hashes = BytesWriter()  # Of the section's keys.
        self._stats = _CellStats()
        self._uncounted: list[bytes] = []  # The block's rows.
        self._first_key = b""
        # Of the row's pieces so far.
        self._lasts: list[Position] = []
        self._offsets: list[int] = []

    def written(self) -> int:
        """Bytes so far, in its own file and its own blob file."""
        return self._offset + (0 if self._blobs is None else self._blobs.written)

    def add(
        self,
        family: i64,
        qualifier: bytes,
        timestamp: i64,
        value: bytes,
        flags: i64 = 0,
        label: str = "",
    ) -> None:
        if family == NOTE_FAMILY and timestamp < self.settled:
            return
        if flags & BLOB:
            assert self._blobs is not None
            value = self._blobs.carry(value, self._compression)
        elif self._blobs is not None and len(value) >= _BLOB_BLOCKS * self.block_size:
            value, flags = self._blobs.add(value, self._compression), flags | BLOB
        super().add(family, qualifier, timestamp, value, flags, label)

    def add_row(self, key: bytes, packed: bytes) -> None:
        """It must have no pointer."""
        if self.settled > 0:
            packed = without_notes(packed, self.settled)
        if packed:
            self._place(key, packed)
            self._uncounted.append(packed)

    def add_opaque(self, key: bytes, value: bytes) -> None:
        """For a file whose values are not packed rows."""
        self._place(key, value)

    def overflow(self) -> None:
        last = self.last()
        piece = self.take()
        first = PackedRowReader(piece)
        first.next()
        previous = self._lasts[-1] if self._lasts else (0, b"", 0)
        self._stats.count(piece, previous[0] == first.family and previous[1] == first.qualifier)
        self._lasts.append(last)
        self._offsets.append(self._emit_cells(piece, False))

    def end_row(self, key: bytes) -> None:
        """A row without entries is left out."""
        if self._lasts:
            self.overflow()
            directory = encode(Directory(self._lasts, [*self._offsets, self._offset]))
            if len(directory) > self.block_size // 4:
                self._end_block()
            self._place(key, b"")
            self._end_block(directory)
            self._lasts, self._offsets = [], []
        elif self.entries:
            self.add_row(key, self.take())

    def finish(self, name: str, created: int, gc_digest: str) -> FileInfo:
        """Make the files durable. It must have a row."""
        self._end_block()
        self._end_section()
        start = self._emit(self._root.take())
        info = FileInfo(
            name="",
            size=0,
            salt=self._salt,
            index=(start, self._offset - start),
            first_key=self._first_key,
            last_key=self._root.last_key,
            rows=self.rows,
            tombstones=self._stats.tombstones,
            families=self._stats.families(),
            created=created,
            gc_digest=gc_digest,
            blobs=() if self._blobs is None else self._blobs.finish(created),
        )
        start = self._emit(encode(SSTableLabel(self._origin, info.nameless())))
        version = VERSION if info.blobs else 1
        self._file.write(b"".join([*self._buffer, FOOTER.pack(start, self._salt, version, MAGIC)]))
        self._file.finish()
        return replace(info, name=name, size=self._offset + FOOTER.size)

    def _place(self, key: bytes, packed: bytes) -> None:
        pointed = (self._blob_bytes - self._blob_bytes_indexed) // _BLOB_BLOCKS_PER_BLOCK
        if self._block.size() + len(packed) > self.block_size or pointed > self.block_size:
            self._end_block()
        self._block.add(key, packed)
        write_u32_le(self._hashes, u32(bloom.hash_key(key)))
        if self.rows == 0:
            self._first_key = key
        self.rows += 1
        if self._blobs is not None:
            self._blob_bytes = self._blobs.referenced

    def _end_block(self, tail: bytes = b"") -> None:
        if self._block.count:
            offset = self._emit_cells(self._block.take(tail), True)
            for packed in self._uncounted:  # Only now: copying has put them in the CPU's cache.
                self._stats.count(packed, False)
            self._uncounted.clear()
            self._blob_bytes_indexed = self._blob_bytes
            self._section.add(self._block.last_key, self._place_since(offset))
            full = self._section.size() >= _SECTION_BYTES and self._section.count >= _SECTION_BLOCKS
            if full or len(self._hashes) >= 4 * _SECTION_KEYS:
                self._end_section()

    def _end_section(self) -> None:
        if self._section.count:
            offset = self._emit(self._section.take(bloom.build(self._hashes.getvalue())))
            self._root.add(self._section.last_key, self._place_since(offset))
            self._hashes.truncate(0)

    def _place_since(self, offset: int) -> bytes:
        if self._blob_bytes == 0:
            return PLACE.pack(offset, self._offset - offset)
        return LONG_PLACE.pack(offset, self._offset - offset, self._blob_bytes)

    def _emit_cells(self, content: bytes, has_rows: bool) -> int:
        """Compression is tried more and more rarely, for as long as it does not pay."""
        if self._plain_blocks > 0:
            self._plain_blocks -= 1
            return self._emit(content, has_rows, False)
        offset = self._emit(content, has_rows)
        if self._offset - offset < len(content):
            self._backoff = 0
        else:
            self._plain_blocks = self._backoff
            self._backoff = min(2 * self._backoff + 1, _MOST_PLAIN_BLOCKS)
        return offset

    def _emit(self, content: bytes, has_rows: bool = False, compress: bool = True) -> int:
        offset = self._offset
        block = encode_block(
            content, self._compression if compress else "none", self._salt ^ offset, has_rows
        )
        self._offset += len(block)
        self._buffer.append(block)
        if self._offset - self._written >= _BUFFER_BYTES:
            self._file.write(b"".join(self._buffer))
            self._buffer, self._written = [], self._offset
        give_way()
        return offset
