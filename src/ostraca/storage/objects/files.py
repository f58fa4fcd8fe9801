"""SSTables in an object store."""

import tempfile
from contextlib import suppress

from ostraca.model.errors import DataDamaged, StorageFailed
from ostraca.model.limits import MIB
from ostraca.storage.disk import read_cached
from ostraca.storage.files import NewFile
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.disk_cache import CHUNK, DiskCache

_IN_MEMORY = 2 * MIB  # A larger file waits on the local disk until it is complete.


class ObjectFiles:
    """A `FileStore` in a folder of a bucket, read through `cache` if there is one."""

    def __init__(self, bucket: Bucket, cache: DiskCache | None = None, folder: str = "files"):
        self.bucket = bucket
        self.cache = cache
        self._folder = folder

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def create(self, name: str) -> NewFile:
        return _StagedFile(self, name)

    def read(self, name: str, offset: int, length: int) -> bytes:
        if self.cache is None:
            return self._fetch(name, offset, length, length)
        parts = []
        end = offset + length
        while offset < end:
            index, start = divmod(offset, CHUNK)
            part = self.cache.get(name, index, start, min(end - index * CHUNK, CHUNK))
            if part is None:  # Fetch all the rest in one request.
                needed = end - index * CHUNK
                data = self._fetch(name, index * CHUNK, needed + -needed % CHUNK, needed)
                for at in range(0, len(data), CHUNK):
                    self.cache.put(name, index + at // CHUNK, data[at : at + CHUNK])
                part = data[start:needed]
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

    def names(self) -> list[str]:
        return list(self.bucket.sizes(self._folder))

    def delete(self, name: str) -> None:
        self.bucket.delete([self.path(name)])

    def close(self) -> None:
        """The cache stays open: it may serve other users."""

    def _fetch(self, name: str, offset: int, length: int, needed: int) -> bytes:
        data = self.bucket.read(self.path(name), offset, length) if length else b""
        if len(data) < needed:
            raise DataDamaged(f"{self.bucket.url}/{self.path(name)} is missing or too short")
        return data


class _StagedFile:
    def __init__(self, files: ObjectFiles, name: str) -> None:
        self._files = files
        self._name = name
        folder = str(files.cache.folder) if files.cache else None
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=folder)  # noqa: SIM115

    def write(self, data: bytes) -> None:
        try:
            self._spool.write(data)
        except OSError as error:
            raise StorageFailed(f"cannot stage {self._name} on the local disk: {error}") from error

    def finish(self) -> None:
        files, spool = self._files, self._spool
        try:
            with spool:
                spool.seek(0)
                files.bucket.upload(files.path(self._name), spool)
                if files.cache:
                    spool.seek(0)
                    for index, chunk in enumerate(iter(lambda: spool.read(CHUNK), b"")):
                        files.cache.put(self._name, index, chunk)
        except OSError as error:
            raise StorageFailed(f"cannot stage {self._name} on the local disk: {error}") from error

    def abandon(self) -> None:
        with suppress(OSError):
            self._spool.close()
