"""Reads all of an SSTable or a blob file, past the cache, to find what is damaged."""

from collections.abc import Iterator
from contextlib import suppress

from ostraca.model.errors import DataDamaged
from ostraca.storage.files import FileReader
from ostraca.storage.read_options import uncached
from ostraca.storage.row.merge import PackedRow
from ostraca.storage.sstable import block_codec
from ostraca.storage.sstable.blob import BLOB_HEADER, BLOB_MAGIC
from ostraca.storage.sstable.block import BlockBuilder
from ostraca.storage.sstable.block_cache import BlockCache, Share
from ostraca.storage.sstable.file_ref import BlobFile, FileInfo, FileRef, StoredFile
from ostraca.storage.sstable.format import PLACE, read_label
from ostraca.storage.sstable.pins import Pin
from ostraca.storage.sstable.reader import IndexBlock, RowBlock, SSTable

Found = Iterator[tuple[bytes, PackedRow] | DataDamaged]


def verify(files: FileReader, info: StoredFile) -> None:
    for error in damage_in(files, info):
        raise error


def damage_in(files: FileReader, info: StoredFile) -> Iterator[DataDamaged]:
    """An error, which names the file, for each part that is damaged."""
    if isinstance(info, BlobFile):
        return _damage_in_blob_file(files, info)
    return _damage_in_sstable(files, info)


def read_blob_salt(files: FileReader, name: str) -> int:
    magic, salt = BLOB_HEADER.unpack(files.read(name, 0, BLOB_HEADER.size))
    if magic != BLOB_MAGIC:
        raise DataDamaged("its header is not valid")
    return int(salt)


def _damage_in_blob_file(files: FileReader, info: BlobFile) -> Iterator[DataDamaged]:
    offset = 0
    try:
        if read_blob_salt(files, info.name) != info.salt:
            raise DataDamaged("it is not the file that the catalog describes")
        offset = BLOB_HEADER.size
        for length, _, _ in _blocks(files, info, offset, info.size):
            offset += length
    except DataDamaged as error:
        yield DataDamaged(f"blob file {info.name} is damaged at byte {offset}: {error}")


def _damage_in_sstable(files: FileReader, info: FileInfo) -> Iterator[DataDamaged]:
    sstable = _open(files, info)
    try:
        root = sstable.root(uncached())
    except DataDamaged as error:
        yield error
        return
    yield from (found for found in _rows(sstable, root) if isinstance(found, DataDamaged))
    try:
        if read_label(files, info.name, info.size).info.nameless() != info.nameless():
            raise DataDamaged("it is not the file that the catalog describes")
    except DataDamaged as error:
        yield DataDamaged(f"SSTable {info.name} is damaged in its label, and in no row: {error}")


def salvage(files: FileReader, info: FileInfo) -> Found:
    """Each row that is whole, in order, and an error for each stretch that is lost."""
    sstable = _open(files, info)
    reached = b""
    if walked := _walk(files, info):
        yield from _rows_under(sstable, walked)
        reached = walked.key(walked.count - 1)
    if reached == info.last_key:
        return
    try:
        yield from _rows(sstable, sstable.root(uncached()), reached)
    except DataDamaged as error:
        yield sstable.damaged(reached or info.first_key, info.last_key, error.__cause__ or error)


def _open(files: FileReader, info: FileInfo) -> SSTable:
    return SSTable(FileRef.whole(info, 0), Pin(), files, BlockCache(0), Share(0))


def _rows(sstable: SSTable, root: IndexBlock, after: bytes = b"") -> Found:
    for number in range(root.search(after + b"\0"), root.count):
        try:
            section = sstable.section(root, number, uncached())
        except DataDamaged as error:
            yield error
        else:
            yield from _rows_under(sstable, section, after)


def _rows_under(sstable: SSTable, section: IndexBlock, after: bytes = b"") -> Found:
    for number in range(section.search(after + b"\0"), section.count):
        try:
            block = sstable.rows(section, number, uncached())
        except DataDamaged as error:
            yield error
            continue
        for at in range(block.count):
            packed = sstable.packed(block, at, uncached())
            try:
                if not isinstance(packed, bytes):
                    for piece in range(len(packed.lasts)):
                        packed.piece(piece)
            except DataDamaged as error:
                yield error
            else:
                yield block.key(at), packed


def _walk(files: FileReader, info: FileInfo) -> IndexBlock | None:
    """An index of the rows up to the first damage, made without the file's own."""
    index = BlockBuilder()
    offset = 0
    with suppress(DataDamaged):
        for length, has_rows, content in _blocks(files, info, 0, info.index[0]):
            if has_rows:
                block = RowBlock(content)
                index.add(block.key(block.count - 1), PLACE.pack(offset, length))
            offset += length
    return IndexBlock(index.take(), info.first_key) if index.count else None


def _blocks(
    files: FileReader, info: StoredFile, offset: int, end: int
) -> Iterator[tuple[int, bool, bytes]]:
    """Each block's length as stored, whether it has rows, and its content."""
    while offset < end:
        length, has_rows = block_codec.measure(files.read(info.name, offset, block_codec.HEADER))
        encoded = files.read(info.name, offset, min(length, info.size - offset))
        yield length, has_rows, block_codec.decode_block(encoded, info.salt ^ offset)
        offset += length
