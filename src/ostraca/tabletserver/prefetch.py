"""Fetches the blocks of many rows at the same time, for a store that is slow to answer each."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Final

from ostraca.backend.data import ReadRequest
from ostraca.model.errors import Error
from ostraca.model.limits import KIB
from ostraca.model.mutations import ADD, APPEND, INCREMENT, RowWrite
from ostraca.model.packed_row import BLOB, NEW_COLUMN, PackedRowReader
from ostraca.model.ranges import KeyRange, contains, is_single_key
from ostraca.runtime.context import Context
from ostraca.storage.filter.selection import Selection
from ostraca.storage.read_options import Incomplete, ReadOptions
from ostraca.storage.row.merge import LongRow
from ostraca.storage.sstable.blob import BlobPointer
from ostraca.storage.sstable.bloom import hash_key
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.version import Version
from ostraca.tabletserver.registry import ServedTable

if TYPE_CHECKING:
    from ostraca.storage.objects.files import ObjectFiles

PREFETCH_ROWS: Final = 128  # At one time.
_THREADS = 64
_FILES_AHEAD = 32
_LARGEST_VALUE = 512 * KIB  # It bounds the memory that the threads hold.


class Prefetcher:
    """It only fills the caches. An error is left for the read that follows to meet."""

    def __init__(self, files: "ObjectFiles") -> None:
        self._files = files
        self._threads = ThreadPoolExecutor(_THREADS, "ostraca-prefetch")

    def for_read(
        self, table: ServedTable, request: ReadRequest, selection: Selection, context: Context
    ) -> None:
        ranges = request.ranges[: min(request.limit, PREFETCH_ROWS)]
        keys = [start for start, end in ranges if is_single_key(start, end)]
        lookups = _lookups(table, keys, selection.groups)
        self._fetch_blocks(lookups, context)
        if not selection.strip or selection.has_tests():
            self._fetch_large_values(lookups, selection, context)

    def for_scan(self, version: Version, bounds: KeyRange, reverse: bool) -> None:
        """Fetches nothing: the files read ahead once a scan proves long."""
        for run in () if is_single_key(*bounds) else version.runs:
            ahead = run.within(bounds)[:: -1 if reverse else 1][:_FILES_AHEAD]
            infos = [sstable.ref.file for sstable in ahead]
            blobs = (b.file for info in infos for b in info.blobs[:: -1 if reverse else 1])
            for files in (infos, islice(blobs, _FILES_AHEAD)):
                self._files.note_order({file.name: file.size for file in files})

    def for_write(self, table: ServedTable, rows: list[RowWrite], context: Context) -> None:
        keys = [row.key for row in rows if _reads(row)]
        self._fetch_blocks(_lookups(table, keys, [True] * table.rules.layout.groups), context)

    def _fetch_blocks(self, lookups: list[tuple[SSTable, bytes]], context: Context) -> None:
        cold = [each for each in lookups if not _is_cached(*each, context)]
        if len(cold) > 1:
            wait([self._threads.submit(_get, *each, context) for each in cold])

    def _fetch_large_values(
        self, lookups: list[tuple[SSTable, bytes]], selection: Selection, context: Context
    ) -> None:
        files = self._files
        places = (place for each in lookups for place in _large_values(*each, selection, context))
        cold = [
            (name, offset, length)
            for name, offset, length in islice(places, PREFETCH_ROWS)
            if not all(files.read_cached(name, at, 1) for at in (offset, offset + length - 1))
        ]
        if len(cold) > 1:
            wait([self._threads.submit(_read, files, *place, context) for place in cold])


def _reads(row: RowWrite) -> bool:
    kinds = {mutation.kind for mutation in row.mutations}
    return row.predicate is not None or not kinds.isdisjoint((ADD, INCREMENT, APPEND))


def _lookups(
    table: ServedTable, keys: list[bytes], groups: list[bool]
) -> list[tuple[SSTable, bytes]]:
    """Each key with each SSTable that may have it. None for a single key."""
    return [
        (sstable, key)
        for key in (keys if len(keys) > 1 else ())
        if (tablet := table.map.at(key)) is not None
        for run in tablet.version.runs
        if run.group < len(groups) and groups[run.group]
        if (sstable := run.at(key)) is not None
    ]


def _large_values(
    sstable: SSTable, key: bytes, selection: Selection, context: Context
) -> Iterator[tuple[str, int, int]]:
    """The file, offset and length of each that is the newest in a selected column."""
    blobs = {blob.file.salt: blob.file.name for blob in sstable.ref.file.blobs}
    with suppress(Incomplete, Error):
        row = sstable.get(key, hash_key(key), ReadOptions(context, True)) if blobs else None
        cell = PackedRowReader(row.piece(0) if isinstance(row, LongRow) else b"")
        while cell.next():
            if cell.flags & BLOB and cell.flags & NEW_COLUMN and _is_selected(cell, selection):
                pointer = BlobPointer(cell.value())
                if pointer.salt in blobs and pointer.length <= _LARGEST_VALUE:
                    yield blobs[pointer.salt], pointer.offset, pointer.length


def _is_selected(cell: PackedRowReader, selection: Selection) -> bool:
    spans = (span for span in selection.spans if span.family.id == cell.family)
    return any(contains((span.start, span.end), cell.qualifier) for span in spans)


def _is_cached(sstable: SSTable, key: bytes, context: Context) -> bool:
    try:
        sstable.get(key, hash_key(key), ReadOptions(context, True))
    except (Incomplete, Error):
        return False
    return True


def _get(sstable: SSTable, key: bytes, context: Context) -> None:
    context.check()
    sstable.get(key, hash_key(key), ReadOptions(context))


def _read(files: "ObjectFiles", name: str, offset: int, length: int, context: Context) -> None:
    context.check()
    files.read(name, offset, length)
