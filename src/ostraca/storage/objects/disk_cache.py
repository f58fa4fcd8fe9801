"""A bounded cache, on the local disk, of parts of immutable objects.

The file `chunks` is a row of slots. The file `index` has an entry for each: whose chunk it holds,
and the checksums of its pages. Neither is ever synced, because every read is checked.
"""

import os
import shutil
import struct
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_digest, xxh3_128_digest

from ostraca.model.errors import FailedPrecondition, StorageFailed
from ostraca.model.limits import KIB
from ostraca.storage.disk import RealDisk

CHUNK = 256 * KIB  # What is fetched and evicted at once.
_PAGE = 16 * KIB  # What is checked at once.
_SUM = 8  # The size of a checksum.
# A digest of the object's name and the chunk's number, its length, and its pages' checksums.
_ENTRY = struct.Struct(f"<16sI{_SUM * CHUNK // _PAGE}s")
_UNWRITTEN = 32  # Chunks that are kept in memory while the disk takes none.
_DISK = RealDisk()
_MARKER = "OSTRACA-CACHE"


class _Chunk(NamedTuple):
    slot: int
    length: int
    checksums: bytes


class DiskCache:
    """Thread-safe, and kept across restarts. Whatever goes wrong with its files, be it damage, a
    power cut, a full disk or a chunk evicted in the middle of a read, is no more than a miss."""

    def __init__(self, folder: Path, capacity: int) -> None:
        self._lock = threading.Lock()
        self._chunks: OrderedDict[bytes, _Chunk] = OrderedDict()  # Coldest first.
        self._unwritten: OrderedDict[bytes, bytes] = OrderedDict()
        self._free: list[int] = []  # Slots. The last is used next.
        try:
            _adopt(folder)
            self._data, self._index = (
                open(folder / name, "r+b", buffering=0, opener=_private)  # noqa: SIM115
                for name in ("chunks", "index")
            )
            room = shutil.disk_usage(folder).free + os.fstat(self._data.fileno()).st_blocks * 512
            self.slots = max(1, min(capacity, room * 4 // 5) // CHUNK)  # That it can use now.
            self._load()
        except OSError as error:
            raise StorageFailed(f"cannot use {folder} as a cache: {error.strerror}") from error

    def has(self, name: str, index: int) -> bool:
        return (key := _key(name, index)) in self._chunks or key in self._unwritten

    def get(
        self,
        name: str,
        index: int,
        start: int,
        end: int,
        read: Callable[[int, int, int], bytes | None] = _DISK.read,
    ) -> bytes | None:
        """The bytes from `start` to `end` within an object's chunk number `index`."""
        key = _key(name, index)
        with self._lock:
            chunk = self._chunks.get(key)
            if chunk is None or chunk.length < end:
                held = self._unwritten.get(key, b"")
                return held[start:end] if end <= len(held) else None
            self._chunks.move_to_end(key)
        first, last = start // _PAGE, -(-end // _PAGE)
        base = first * _PAGE
        try:
            length = min(last * _PAGE, chunk.length) - base
            data = read(self._data.fileno(), chunk.slot * CHUNK + base, length)
        except OSError:
            return None
        if data is None or _checksums(data) != chunk.checksums[first * _SUM : last * _SUM]:
            return None
        return data[start - base : end - base]

    def put(self, name: str, index: int, data: bytes) -> None:
        key, checksums = _key(name, index), _checksums(data)
        for grow in (True, False):  # On a full disk, a slot that is in use can still be written.
            if (slot := self._take_slot(key, grow)) is None:
                break
            with suppress(OSError):
                if os.pwrite(self._data.fileno(), data, slot * CHUNK) == len(data):
                    self._add(key, _Chunk(slot, len(data), checksums))
                    return
            with self._lock:
                self._free.append(slot)
                self.slots = max(len(self._chunks), _UNWRITTEN)
        with self._lock:
            self._unwritten[key] = data
            if len(self._unwritten) > _UNWRITTEN:
                self._unwritten.popitem(last=False)

    def close(self) -> None:
        self._data.close()
        self._index.close()

    def _take_slot(self, key: bytes, grow: bool) -> int | None:
        with self._lock:
            if old := self._chunks.pop(key, None):
                return old.slot
            if grow and self._free:
                return self._free.pop()
            return self._chunks.popitem(last=False)[1].slot if self._chunks else None

    def _add(self, key: bytes, chunk: _Chunk) -> None:
        entry = _ENTRY.pack(key, chunk.length, chunk.checksums)
        with suppress(OSError):
            stored = entry + xxh3_64_digest(entry)
            os.pwrite(self._index.fileno(), stored, chunk.slot * len(stored))
        with self._lock:
            if twin := self._chunks.pop(key, None):
                self._free.append(twin.slot)
            self._chunks[key] = chunk
            self.slots = max(self.slots, len(self._chunks))

    def _load(self) -> None:
        size = _ENTRY.size + _SUM
        for file, each in ((self._data, CHUNK), (self._index, size)):
            file.truncate(min(os.fstat(file.fileno()).st_size, self.slots * each))
        entries = self._index.read()
        for slot in reversed(range(self.slots)):
            stored = entries[slot * size : (slot + 1) * size]
            if xxh3_64_digest(stored[:-_SUM]) == stored[-_SUM:] and len(stored) == size:
                key, length, checksums = _ENTRY.unpack_from(stored)
                if self._chunks.setdefault(key, _Chunk(slot, length, checksums)).slot == slot:
                    continue
            self._free.append(slot)


def _key(name: str, index: int) -> bytes:
    return xxh3_128_digest(name.encode(), seed=index)


def _checksums(data: bytes) -> bytes:
    view = memoryview(data)
    pages = range(0, len(data), _PAGE)
    return b"".join([xxh3_64_digest(view[start : start + _PAGE]) for start in pages])


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def _adopt(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {"lost+found"}
    if names and _MARKER not in names:
        raise FailedPrecondition(
            f"{folder} is not empty and is not a cluster's cache folder: give --cache a folder of "
            "its own. A data folder is served with --data"
        )
    (folder / _MARKER).touch()  # Empty, so that a node starts on a full disk.
