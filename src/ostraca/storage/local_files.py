"""SSTables in a local folder."""

import errno
import resource
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from ostraca.model.errors import DataDamaged, StorageFailed
from ostraca.storage.disk import Disk, refused

_OPEN_AT_LEAST = 128


class _Handle:
    """Closed when its last user lets go, so that no read ever meets a reused number."""

    def __init__(self, disk: Disk, number: int) -> None:
        self.number = number
        weakref.finalize(self, disk.close, number).atexit = False


class _NewFile:
    def __init__(self, disk: Disk, path: Path) -> None:
        self._disk = disk
        self._path = path
        self._size = 0
        with refused("create", path):
            self._handle = _Handle(disk, disk.create(path))

    def write(self, data: bytes) -> None:
        with refused("write", self._path):
            self._disk.write(self._handle.number, self._size, data)
        self._size += len(data)

    def finish(self) -> None:
        with refused("sync", self._path):
            self._disk.sync(self._handle.number)
            self._disk.sync_folder(self._path.parent)

    def abandon(self) -> None:
        with suppress(OSError):
            self._disk.delete(self._path)


class LocalFiles:
    """It keeps open an eighth of the files that the process may have: connections need the most."""

    def __init__(self, disk: Disk, folder: Path) -> None:
        self._most_open = max(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 8, _OPEN_AT_LEAST)
        self._disk = disk
        self._folder = folder
        self._open: dict[str, _Handle] = {}
        self._lock = threading.Lock()  # Guards changes to `_open`.

    def create(self, name: str) -> _NewFile:
        return _NewFile(self._disk, self._folder / name)

    def read(self, name: str, offset: int, length: int) -> bytes:
        try:
            handle = self._open.get(name) or self._opened(name)
            data = self._disk.read(handle.number, offset, length)
        except FileNotFoundError as error:
            raise DataDamaged(f"{self._folder / name} is missing") from error
        except OSError as error:
            raise StorageFailed(f"cannot read {self._folder / name}: {error.strerror}") from error
        if len(data) != length:
            raise DataDamaged(f"{self._folder / name} is cut short")
        return data

    def read_cached(self, name: str, offset: int, length: int) -> bytes | None:
        handle = self._open.get(name)
        return None if handle is None else self._disk.read_cached(handle.number, offset, length)

    def names(self) -> list[str]:
        with refused("list", self._folder):
            return self._disk.names(self._folder)

    def delete(self, name: str) -> None:
        with self._lock:
            self._open.pop(name, None)
        with refused("delete", self._folder / name):
            self._disk.delete(self._folder / name)

    def close(self) -> None:
        with self._lock:
            self._open.clear()

    def _opened(self, name: str) -> _Handle:
        try:
            number = self._disk.open(self._folder / name)
        except OSError as error:
            if error.errno != errno.EMFILE:
                raise
            self.close()  # Reads can go on with the descriptors that they had.
            number = self._disk.open(self._folder / name)
        with self._lock:
            if len(self._open) >= self._most_open:
                del self._open[next(iter(self._open))]
            handle = self._open[name] = _Handle(self._disk, number)
        return handle
