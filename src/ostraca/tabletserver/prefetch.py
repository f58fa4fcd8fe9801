"""Fetches the blocks of many rows at the same time, for a store that is slow to answer each."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import Final

from ostraca.backend.data import ReadRequest
from ostraca.model.errors import Error
from ostraca.model.mutations import ADD, APPEND, INCREMENT, RowWrite
from ostraca.model.ranges import contains, is_single_key
from ostraca.runtime.context import Context
from ostraca.storage.read_options import Incomplete, ReadOptions
from ostraca.storage.sstable.bloom import hash_key
from ostraca.storage.sstable.reader import SSTable
from ostraca.tabletserver.registry import ServedTable

PREFETCH_ROWS: Final = 128  # At one time.
_THREADS = 64


class Prefetcher:
    """It only fills the caches. An error is left for the read that follows to meet."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "ostraca-prefetch")

    def for_read(
        self, table: ServedTable, request: ReadRequest, groups: list[bool], context: Context
    ) -> None:
        ranges = request.ranges[: min(request.limit, PREFETCH_ROWS)]
        keys = [start for start, end in ranges if is_single_key(start, end)]
        self._fetch(table, keys, groups, context)

    def for_write(self, table: ServedTable, rows: list[RowWrite], context: Context) -> None:
        keys = [row.key for row in rows if _reads(row)]
        self._fetch(table, keys, [True] * table.rules.layout.groups, context)

    def _fetch(
        self, table: ServedTable, keys: list[bytes], groups: list[bool], context: Context
    ) -> None:
        cold = [
            (sstable, key)
            for key in (keys if len(keys) > 1 else ())
            if (tablet := table.map.at(key)) is not None
            for sstable in tablet.version.sstables
            if sstable.group < len(groups) and groups[sstable.group]
            if contains(sstable.ref.bounds, key) and not _is_cached(sstable, key, context)
        ]
        if len(cold) > 1:
            wait([self._threads.submit(_get, *each, context) for each in cold])


def _reads(row: RowWrite) -> bool:
    kinds = {mutation.kind for mutation in row.mutations}
    return row.predicate is not None or not kinds.isdisjoint((ADD, INCREMENT, APPEND))


def _is_cached(sstable: SSTable, key: bytes, context: Context) -> bool:
    try:
        sstable.get(key, hash_key(key), ReadOptions(context, True))
    except (Incomplete, Error):
        return False
    return True


def _get(sstable: SSTable, key: bytes, context: Context) -> None:
    context.check()
    sstable.get(key, hash_key(key), ReadOptions(context))
