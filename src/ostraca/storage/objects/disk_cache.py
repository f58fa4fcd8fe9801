"""A bounded cache, on the local disk, of parts of immutable objects."""

import os
import shutil
import tempfile
import threading
from array import array
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from ostraca.model.errors import FailedPrecondition, StorageFailed
from ostraca.model.limits import KIB
from ostraca.storage.disk import RealDisk

CHUNK = 256 * KIB  # What is fetched and evicted at once.
_PAGE = 16 * KIB  # What is checked at once.
_DISK = RealDisk()
_MARKER = "OSTRACA-CACHE"


class _Chunk(NamedTuple):
    offset: int
    length: int
    checksums: "array[int]"


class DiskCache:
    """Chunks in one nameless file, which vanishes with the process. Thread-safe.

    Checksums stay in memory. So whatever goes wrong with the file, be it damage, a full disk or
    a chunk evicted in the middle of a read, is no more than a miss.
    """

    def __init__(self, folder: Path, capacity: int) -> None:
        self.folder = folder
        try:
            _adopt(folder)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
            # New SSTables are staged on the same disk, so it must not be filled.
            capacity = min(capacity, shutil.disk_usage(folder).free * 4 // 5)
        except OSError as error:
            raise StorageFailed(f"cannot use {folder} as a cache: {error.strerror}") from error
        self._slots = max(1, capacity // CHUNK)
        self._lock = threading.Lock()
        self._chunks: OrderedDict[tuple[str, int], _Chunk] = OrderedDict()  # Coldest first.

    def get(
        self,
        name: str,
        index: int,
        start: int,
        end: int,
        read: Callable[[int, int, int], bytes | None] = _DISK.read,
    ) -> bytes | None:
        """The bytes from `start` to `end` within an object's chunk number `index`."""
        with self._lock:
            chunk = self._chunks.get((name, index))
            if chunk is None or chunk.length < end:
                return None
            self._chunks.move_to_end((name, index))
        first, last = start // _PAGE, -(-end // _PAGE)
        base = first * _PAGE
        try:
            length = min(last * _PAGE, chunk.length) - base
            data = read(self._file.fileno(), chunk.offset + base, length)
        except OSError:
            return None
        if data is None or _checksums(data) != chunk.checksums[first:last]:
            return None
        return data[start - base : end - base]

    def put(self, name: str, index: int, data: bytes) -> None:
        checksums = _checksums(data)
        with self._lock:
            if old := self._chunks.pop((name, index), None):
                offset = old.offset
            elif len(self._chunks) < self._slots:
                offset = len(self._chunks) * CHUNK
            else:
                offset = self._chunks.popitem(last=False)[1].offset
            self._chunks[name, index] = _Chunk(offset, len(data), checksums)
        try:
            os.pwrite(self._file.fileno(), data, offset)
        except OSError:
            return

    def close(self) -> None:
        self._file.close()


def _checksums(data: bytes) -> "array[int]":
    view = memoryview(data)
    pages = range(0, len(data), _PAGE)
    return array("Q", [xxh3_64_intdigest(view[start : start + _PAGE]) for start in pages])


def _adopt(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {"lost+found"}
    if names and _MARKER not in names:
        raise FailedPrecondition(
            f"{folder} is not empty and is not a cluster's cache folder: give --cache a folder of "
            "its own. A data folder is served with --data"
        )
    (folder / _MARKER).write_text("A cache of an Ostraca cluster. It is safe to delete.\n")
