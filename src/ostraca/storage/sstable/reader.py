# Compiled by mypyc.
"""Reading SSTables.

A file is a tree of three levels. The root lists sections; a section lists blocks of rows, and
has a Bloom filter of their keys. Each level gives the last key of what it points to. So any
read costs at most three small blocks, however little of the file is cached.
"""

from collections.abc import Callable
from typing import Final, final

from librt.strings import read_i64_le, read_u32_le
from mypy_extensions import i64

from ostraca.model.errors import DataDamaged
from ostraca.model.packed_row import BLOB, PackedRowReader, Position
from ostraca.model.ranges import KeyRange, before_end, is_below
from ostraca.storage.files import FileReader
from ostraca.storage.read_options import Incomplete, ReadOptions, uncached
from ostraca.storage.row.merge import EXHAUSTED, LongRow, PackedRow
from ostraca.storage.row.sources import RowIterator
from ostraca.storage.sstable.blob import BlobPointer
from ostraca.storage.sstable.block import Block
from ostraca.storage.sstable.block_cache import BlockCache, Cached, Share
from ostraca.storage.sstable.block_codec import decode_block
from ostraca.storage.sstable.bloom import may_hold
from ostraca.storage.sstable.file_ref import FileRef, StoredFile
from ostraca.storage.sstable.format import Directory, decode
from ostraca.storage.sstable.pins import Pin

_PLACE: Final = 12  # In an index, a value is an offset of 8 bytes and a length of 4.
_LONG_PLACE: Final = _PLACE + 8
_PIECE_OVERHEAD: Final = 300
_ONE_PIECE: Final[list[Position]] = [(EXHAUSTED, b"", 0)]


@final
class RowBlock(Block):
    """If it has a tail, that is the directory of its last row, which is long."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.directory: Directory | None = None
        self.pieces: list[Cached | None] | None = None  # Those in the cache.
        if self.tail < len(content):
            directory = self.directory = decode(Directory, content[self.tail :])
            if len(directory.offsets) != len(directory.lasts) + 1:
                raise DataDamaged("a long row's directory is not valid")
            self.pieces = [None] * len(directory.lasts)
            self.size += len(content) + _PIECE_OVERHEAD * len(directory.lasts)


@final
class IndexBlock(Block):
    """The root or a section. No key under it is below `floor`."""

    def __init__(self, content: bytes, floor: bytes) -> None:
        super().__init__(content)
        self.floor = floor
        for at in range(self.count):
            if self._place_size(at) != _PLACE and self._place_size(at) != _LONG_PLACE:
                raise DataDamaged("an index is not valid")
        self.children: list[Cached | None] = [None] * self.count  # Those in the cache.
        self.size += 8 * self.count

    def offset(self, at: i64) -> i64:
        return read_i64_le(self.content, self.value_start(at))

    def length(self, at: i64) -> i64:
        return i64(read_u32_le(self.content, self.value_start(at) + 8))

    def bytes_through(self, at: i64) -> i64:
        """How much of the file, and of its large values, lies before the end of a child."""
        end = self.offset(at) + self.length(at)
        if self._place_size(at) == _PLACE:
            return end
        return end + read_i64_le(self.content, self.value_start(at) + _PLACE)

    def floor_of(self, at: i64) -> bytes:
        return self.key(at - 1) if at else self.floor

    def _place_size(self, at: i64) -> i64:
        return self.value_start(at + 1) - self.value_start(at)


@final
class _Piece(Cached):
    """Of a long row; or a large value."""

    def __init__(self, packed: bytes) -> None:
        super().__init__(len(packed) + _PIECE_OVERHEAD)
        self.packed = packed


@final
class SSTable:
    """A tablet's share of a file. Without `read_cached`, a quick read sees only the cache."""

    def __init__(
        self,
        ref: FileRef,
        pin: Pin,
        files: FileReader,
        cache: BlockCache,
        share: Share,
        read_cached: Callable[[str, int, int], bytes | None] | None = None,
        blob_pins: list[Pin] | None = None,
    ) -> None:
        self.ref = ref
        self.start = ref.start
        self.end = ref.end
        self.group: i64 = ref.group
        self._file: StoredFile = ref.file
        self._blobs = {
            blob.file.salt: (blob.file, blob_pins[at] if blob_pins else Pin())
            for at, blob in enumerate(ref.file.blobs)
        }
        self._root: IndexBlock | None = None
        self._pin = pin
        self._read_file = files.read
        self._read_cached = read_cached
        self._cache = cache
        self._share = share

    def get(self, key: bytes, digest: i64, options: ReadOptions) -> PackedRow | None:
        """The packed row of a key within the bounds, whose Bloom hash is `digest`."""
        root = self.root(options)
        section = self.section(root, min(root.search(key), root.count - 1), options)
        if not may_hold(section.content, section.tail, digest):
            return None
        block = self.rows(section, min(section.search(key), section.count - 1), options)
        at = block.search(key)
        return self.packed(block, at, options) if block.holds(at, key) else None

    def root(self, options: ReadOptions) -> IndexBlock:
        if self._root is not None:
            return self._root
        root, file = self._pin.root, self.ref.file
        if not isinstance(root, IndexBlock):
            try:
                root = IndexBlock(
                    self._read(self._file, file.index[0], file.index[1], options), file.first_key
                )
            except DataDamaged as error:
                raise self.damaged(file.first_key, file.last_key, error) from error
        self._root = self._pin.root = root
        return root

    def section(self, root: IndexBlock, at: i64, options: ReadOptions) -> IndexBlock:
        found = self._cached(root.children, at, options)
        if isinstance(found, IndexBlock):
            return found
        try:
            content = self._read(self._file, root.offset(at), root.length(at), options)
            section = IndexBlock(content, root.floor_of(at))
        except DataDamaged as error:
            raise self.damaged(root.floor_of(at), root.key(at), error) from error
        if options.fill_cache:
            self._cache.add(root.children, at, section, self._share)
        return section

    def rows(self, section: IndexBlock, at: i64, options: ReadOptions) -> RowBlock:
        found = self._cached(section.children, at, options)
        if isinstance(found, RowBlock):
            self._cache.hits += 1
            return found
        offset = section.offset(at)
        try:
            block = RowBlock(self._read(self._file, offset, section.length(at), options))
        except DataDamaged as error:
            raise self.damaged(section.floor_of(at), section.key(at), error) from error
        self._offer(section.children, at, block, self._file.salt ^ offset, options)
        return block

    def packed(self, block: RowBlock, at: i64, options: ReadOptions) -> PackedRow:
        if block.directory is not None and at == block.count - 1:
            return _StoredPieces(self, block, block.directory, options)
        packed = block.value(at)
        if len(self._blobs) > 0 and _has_pointer(packed):
            return _RowWithPointers(self, block.key(at), packed, options)
        return packed

    def large_value(self, pointer: BlobPointer, key: bytes, options: ReadOptions) -> bytes:
        """`key` is its row's, if that is known, for an error."""
        found = self._blobs.get(pointer.salt)
        if found is None or pointer.number >= found[0].count:
            raise self.damaged(key, key, DataDamaged("a pointer to a large value is not valid"))
        file, pin = found
        options.spend(pointer.size)
        options.borrow(2 * pointer.size)
        if pin.values is None:
            pin.values = [None] * file.count
        cached = self._cached(pin.values, pointer.number, options)
        if isinstance(cached, _Piece):
            self._cache.hits += 1
            return cached.packed
        try:
            value = self._read(file, pointer.offset, pointer.length, options)
        except DataDamaged as error:
            where = f"in row {key[:200]!r}" if key else f"at byte {pointer.offset}"
            raise DataDamaged(
                f"blob file {file.name} is damaged {where}: {error}. Run `ostraca check`"
            ) from error
        self._offer(pin.values, pointer.number, _Piece(value), file.salt ^ pointer.offset, options)
        return value

    def piece(self, block: RowBlock, at: i64, options: ReadOptions) -> bytes:
        assert block.directory is not None
        assert block.pieces is not None
        found = self._cached(block.pieces, at, options)
        if isinstance(found, _Piece):
            self._cache.hits += 1
            return found.packed
        offsets = block.directory.offsets
        try:
            piece = _Piece(
                self._read(self._file, offsets[at], offsets[at + 1] - offsets[at], options)
            )
        except DataDamaged as error:
            key = block.key(block.count - 1)
            raise self.damaged(key, key, error) from error
        self._offer(block.pieces, at, piece, self._file.salt ^ offsets[at], options)
        return piece.packed

    def bytes_before(self, key: bytes) -> int:
        """Roughly the size of the rows below `key`, with their large values."""
        file = self.ref.file
        if key <= file.first_key or key > file.last_key:
            return file.total_size if key > file.last_key else 0
        options = uncached()
        index = self.root(options)
        at = min(index.search(key), index.count - 1)
        section = self.section(index, at, options)
        if section.search(key) > 0:
            index, at = section, section.search(key)
        return index.bytes_through(at - 1) if at else 0

    def damaged(self, first: bytes, last: bytes, cause: BaseException) -> DataDamaged:
        return DataDamaged(
            f"SSTable {self._file.name} is damaged from row {first[:200]!r} to {last[:200]!r}: "
            f"{cause}. Run `ostraca check`"
        )

    def _cached(self, home: list[Cached | None], at: i64, options: ReadOptions) -> Cached | None:
        found = home[at]
        if found is not None and options.fill_cache:
            found.used = True
        return found

    def _offer(
        self, home: list[Cached | None], at: i64, entry: Cached, identity: int, options: ReadOptions
    ) -> None:
        if options.fill_cache:
            self._cache.offer(home, at, entry, self._share, identity)

    def _read(self, file: StoredFile, offset: int, length: int, options: ReadOptions) -> bytes:
        if not 0 <= offset <= file.size or not 0 <= length <= file.size - offset:
            raise DataDamaged("a block lies outside the file")
        options.spend(length)
        if not options.quick:
            return decode_block(self._read_file(file.name, offset, length), file.salt ^ offset)
        block = None if self._read_cached is None else self._read_cached(file.name, offset, length)
        if block is None:
            raise Incomplete
        return decode_block(block, file.salt ^ offset)


@final
class _StoredPieces(LongRow):
    def __init__(
        self, sstable: SSTable, block: RowBlock, directory: Directory, options: ReadOptions
    ) -> None:
        super().__init__(directory.lasts)
        self._sstable = sstable
        self._block = block
        self._options = options

    def piece(self, index: i64) -> bytes:
        return self._sstable.piece(self._block, index, self._options)

    def large_value(self, pointer: bytes) -> bytes:
        key = self._block.key(self._block.count - 1)
        return self._sstable.large_value(BlobPointer(pointer), key, self._options)


@final
class _RowWithPointers(LongRow):
    """A short row with large values. As a long one of one piece, it is never taken for a result."""

    def __init__(self, sstable: SSTable, key: bytes, packed: bytes, options: ReadOptions) -> None:
        super().__init__(_ONE_PIECE)
        self._sstable = sstable
        self._key = key
        self._packed = packed
        self._options = options

    def piece(self, index: i64) -> bytes:
        return self._packed

    def large_value(self, pointer: bytes) -> bytes:
        return self._sstable.large_value(BlobPointer(pointer), self._key, self._options)


def _has_pointer(packed: bytes) -> bool:
    entry = PackedRowReader(packed, True)
    while entry.next():
        if entry.flags & BLOB:
            return True
    return False


@final
class SSTableIterator(RowIterator):
    """`bounds` must lie within the SSTable's own, and so have an end."""

    def __init__(
        self, sstable: SSTable, bounds: KeyRange, reverse: bool, options: ReadOptions
    ) -> None:
        super().__init__(sstable.group)
        self._sstable = sstable
        self._start, self._end = bounds
        self._options = options
        self._step: i64 = i64(-1) if reverse else i64(1)
        edge = bounds[1] if reverse else bounds[0]
        root = self._root = sstable.root(options)
        self._in_root = min(root.search(edge), root.count - 1)
        section = self._section = sstable.section(root, self._in_root, options)
        self._in_section = min(section.search(edge), section.count - 1)
        self._block = sstable.rows(section, self._in_section, options)
        self._in_block = self._block.search(edge)
        if not reverse:
            self._in_block -= 1

    def advance(self) -> None:
        self._in_block += self._step
        if 0 <= self._in_block < self._block.count or self._next_block():
            key = self._block.key(self._in_block)
            inside = (
                before_end(key, self._end) if self._step > 0 else not is_below(key, self._start)
            )
            self.key = key if inside else b""
        else:
            self.key = b""

    def packed(self) -> PackedRow:
        return self._sstable.packed(self._block, self._in_block, self._options)

    def _next_block(self) -> bool:
        forward = self._step > 0
        if (self.key + b"\0" == self._end) if forward else (self.key == self._start):
            return False
        self._in_section += self._step
        if not 0 <= self._in_section < self._section.count:
            self._in_root += self._step
            if not 0 <= self._in_root < self._root.count:
                return False
            self._section = self._sstable.section(self._root, self._in_root, self._options)
            self._in_section = i64(0) if forward else self._section.count - 1
        self._block = self._sstable.rows(self._section, self._in_section, self._options)
        self._in_block = i64(0) if forward else self._block.count - 1
        return True
