"""SSTables in an object store: read through the disk cache, and uploaded as they are written."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Full, Queue

from ostraca.model.errors import DataDamaged, StorageFailed
from ostraca.storage.disk import read_cached
from ostraca.storage.files import NewFile
from ostraca.storage.objects.bucket import PART, Bucket
from ostraca.storage.objects.disk_cache import CHUNK, DiskCache
from ostraca.storage.objects.read_ahead import ReadAhead

_FETCHERS = 8
_FETCH_CHUNKS = 8  # In one request of a read-ahead.
_WIDEST = 64  # Chunks in one read-ahead.
_MOST_UNDER_WAY = 256  # Chunks. With more, reading ahead would only make a queue.


class ObjectFiles:
    """A `FileStore` in a folder of a bucket, read through `cache` if there is one."""

    def __init__(self, bucket: Bucket, cache: DiskCache | None = None, folder: str = "files"):
        self.bucket = bucket
        self.cache = cache
        self._folder = folder
        self._lock = threading.Lock()  # Guards the next two.
        self._read_ahead = ReadAhead()
        self._under_way: dict[tuple[str, int], Future[None]] = {}  # By file and chunk.
        self._fetchers = ThreadPoolExecutor(_FETCHERS, "ostraca-read-ahead")

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def create(self, name: str) -> NewFile:
        return _NewObject(self, name)

    def read(self, name: str, offset: int, length: int) -> bytes:
        if (cache := self.cache) is None:
            return self._whole(name, self.bucket.read(self.path(name), offset, length), length)
        parts = []
        end = offset + length
        while offset < end:
            index, start = divmod(offset, CHUNK)
            needed = end - index * CHUNK
            part = cache.get(name, index, start, min(needed, CHUNK))
            if part is None:
                missed = range(index, index - (-needed // CHUNK))
                fetch, own = self._join_or_begin(cache, name, missed)
                if not own:
                    wait([fetch])
                    part = cache.get(name, index, start, min(needed, CHUNK))
                if part is None:  # All the rest, in one request.
                    data = self._fetch(cache, name, missed, fetch if own else Future())
                    part = self._whole(name, data, needed)[start:needed]
            parts.append(part)
            offset += len(part)
        return b"".join(parts)

    def read_cached(self, name: str, offset: int, length: int) -> bytes | None:
        parts = []
        end = offset + length
        while offset < end:
            index, start = divmod(offset, CHUNK)
            stop = min(end - index * CHUNK, CHUNK)
            part = self.cache.get(name, index, start, stop, read_cached) if self.cache else None
            if part is None:
                return None
            parts.append(part)
            offset += len(part)
        return b"".join(parts)

    def note_order(self, sizes: dict[str, int]) -> None:
        """A scan would read these files one after another, so reading ahead may cross into them."""
        with self._lock:
            self._read_ahead.note_order([(name, -(-n // CHUNK)) for name, n in sizes.items()])

    def names(self) -> list[str]:
        return list(self.bucket.sizes(self._folder))

    def delete(self, name: str) -> None:
        self.bucket.delete([self.path(name)])

    def close(self) -> None:
        """The cache stays open: it may serve other users."""

    def _join_or_begin(
        self, cache: DiskCache, name: str, missed: range
    ) -> tuple[Future[None], bool]:
        """The fetch of the first missed chunk, and whether it is the caller's to carry out."""
        with self._lock:
            if fetch := self._under_way.get((name, missed[0])):
                return fetch, False
            fetch = self._begin(name, missed)
            most = min(_WIDEST, cache.slots // 8)
            for file, window in self._read_ahead.windows(name, missed, most):
                if len(self._under_way) < _MOST_UNDER_WAY:
                    for chunks in self._lacking(cache, file, window):
                        self._fetch_ahead(cache, file, chunks)
        return fetch, True

    def _lacking(self, cache: DiskCache, name: str, window: range) -> list[range]:
        """What is neither cached nor under way, in parts of one request each."""
        runs: list[list[int]] = []
        for index in window:
            if (name, index) not in self._under_way and not cache.has(name, index):
                if not runs or len(runs[-1]) == _FETCH_CHUNKS or abs(runs[-1][-1] - index) > 1:
                    runs.append([])
                runs[-1].append(index)
        return [range(min(run), max(run) + 1) for run in runs]

    def _begin(self, name: str, chunks: range) -> Future[None]:
        fetch: Future[None] = Future()
        self._under_way.update({(name, index): fetch for index in chunks})
        return fetch

    def _fetch_ahead(self, cache: DiskCache, name: str, chunks: range) -> None:
        """If it fails, whoever needs a chunk fetches it, and meets the error if that lasts."""
        fetch = self._begin(name, chunks)
        try:
            self._fetchers.submit(self._fetch, cache, name, chunks, fetch)
        except RuntimeError:  # The process is ending.
            self._end(name, chunks, fetch)

    def _fetch(self, cache: DiskCache, name: str, chunks: range, fetch: Future[None]) -> bytes:
        size = 0
        try:
            place = (chunks.start * CHUNK, len(chunks) * CHUNK)
            data, size = self.bucket.read_with_size(self.path(name), *place)
            for at in range(0, len(data), CHUNK):
                cache.put(name, chunks.start + at // CHUNK, data[at : at + CHUNK])
        finally:
            with self._lock:
                if size:
                    self._read_ahead.note_size(name, -(-size // CHUNK), chunks)
                self._end(name, chunks, fetch)
        return data

    def _end(self, name: str, chunks: range, fetch: Future[None]) -> None:
        for index in chunks:
            if self._under_way.get((name, index)) is fetch:
                del self._under_way[name, index]
        fetch.set_result(None)

    def _whole(self, name: str, data: bytes, needed: int) -> bytes:
        if len(data) < needed:
            raise DataDamaged(f"{self.bucket.url}/{self.path(name)} is missing or too short")
        return data


class _NewObject:
    """It needs no room on the local disk. A small file is one put, and a large one is sent in
    parts by a thread of its own."""

    def __init__(self, files: ObjectFiles, name: str) -> None:
        self._files = files
        self._name = name
        self._buffer = bytearray()
        self._chunks = 0  # That have been given to the cache.
        self._parts: Queue[bytes] = Queue(1)  # An empty one ends the upload.
        self._upload: Future[None] | None = None
        self._abandoned = False

    def write(self, data: bytes) -> None:
        self._buffer += data
        while len(self._buffer) > PART:
            self._send(self._take(PART))

    def finish(self) -> None:
        rest = self._take(len(self._buffer))
        if self._upload is None:
            self._files.bucket.put(self._files.path(self._name), rest)
        else:
            self._send(rest)
            self._send(b"")
            self._upload.result()

    def abandon(self) -> None:
        self._abandoned = True
        self._buffer.clear()
        with suppress(Full):
            self._parts.put_nowait(b"")

    def _take(self, size: int) -> bytes:
        part = bytes(memoryview(self._buffer)[:size])
        del self._buffer[:size]
        if cache := self._files.cache:
            for at in range(0, size, CHUNK):
                cache.put(self._name, self._chunks, part[at : at + CHUNK])
                self._chunks += 1
        return part

    def _send(self, part: bytes) -> None:
        if self._upload is None:
            self._upload = Future()
            threading.Thread(None, self._run, "ostraca-upload", [self._upload], daemon=True).start()
        while not self._upload.done():
            with suppress(Full):
                self._parts.put(part, timeout=0.1)
                return
        self._upload.result()

    def _run(self, upload: Future[None]) -> None:
        try:
            self._files.bucket.stream(self._files.path(self._name), self._each_part())
            upload.set_result(None)
        except Exception as error:
            upload.set_exception(error)

    def _each_part(self) -> Iterator[bytes]:
        while (part := self._parts.get()) and not self._abandoned:
            yield part
        if self._abandoned:
            raise StorageFailed(f"{self._name} has been abandoned")
