"""A disk in memory that loses, at a power cut, whatever a real one may."""

import errno
import itertools
import os
import threading
from pathlib import Path

from ostraca.catalog.sqlite import SqliteKeyValues
from ostraca.local.folder import Folder
from ostraca.model.errors import StorageFailed
from ostraca.storage.disk import BLOCK

SECTOR = 512


def _put(content, offset, data):
    content.extend(bytes(max(0, offset - len(content))))
    content[offset : offset + len(data)] = data


class _File:
    def __init__(self, content=b""):
        self.synced = content
        self.content = bytearray(content)
        self.unsynced = []

    def after_power_cut(self, chance):
        """Each unsynced write is lost, kept or torn, whatever became of the others."""
        if not self.unsynced:
            return _File(self.synced)
        content = bytearray(self.synced)
        for offset, data in self.unsynced:
            kept = chance.choice([0, 1, 0.5, 0.9])
            grain = SECTOR if len(data) < 64 * SECTOR else 64 * SECTOR
            cuts = [0, *range(grain - offset % grain, len(data), grain), len(data)]
            for start, end in itertools.pairwise(cuts):
                if chance.random() < kept:
                    _put(content, offset + start, data[start:end])
        return _File(bytes(content))


class SimulatedDisk:
    """A `Disk`, and beside it a catalog file whose transactions are atomic, as SQLite's are.

    `before_call` gets the name and path of each call, and may raise `OSError` to fail it.
    """

    def __init__(self):
        self.before_call = lambda call, path: None
        self.skips = lambda call, path: False  # Whether a sync is to do nothing.
        self._lock = threading.RLock()
        self._files = {}
        self._synced_files = {}
        self._handles = {}
        self._numbers = itertools.count()
        self._catalogs = [{}]  # The last that was synced, and those that may have been.

    def open_folder(self, options, world):
        path = Path("/data")
        store = SqliteKeyValues(path, open_file=lambda path, create: _CatalogFile(self))
        return Folder(path, store, self, options, world)

    def after_power_cut(self, chance):
        """Another disk. This one goes on as if nothing had happened."""
        with self._lock:
            disk = SimulatedDisk()
            for path in sorted(self._files.keys() | self._synced_files.keys()):
                if file := chance.choice([self._files, self._synced_files]).get(path):
                    disk._files[path] = disk._synced_files[path] = file.after_power_cut(chance)
            disk._catalogs = [chance.choice(self._catalogs)]
            return disk

    def create(self, path):
        with self._call("create", path):
            assert path not in self._files
            self._files[path] = _File()
            return self._handle(path)

    create_direct = create

    def open(self, path):
        with self._call("open", path):
            if path not in self._files:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
            return self._handle(path)

    def write(self, handle, offset, data):
        path, file = self._handles[handle]
        with self._call("write", path):
            _put(file.content, offset, data)
            file.unsynced.append((offset, bytes(data)))

    def write_blocks(self, handle, offset, parts):
        assert offset % BLOCK == 0
        data = b"".join(parts)
        self.write(handle, offset, data + bytes(-len(data) % BLOCK))

    def read(self, handle, offset, length):
        path, file = self._handles[handle]
        with self._call("read", path):
            return bytes(file.content[offset : offset + length])

    def read_cached(self, handle, offset, length):
        return None

    def size(self, handle):
        return len(self._handles[handle][1].content)

    def sync(self, handle):
        path, file = self._handles[handle]
        with self._call("sync", path):
            if not self.skips("sync", path):
                file.synced, file.unsynced = bytes(file.content), []

    def close(self, handle):
        del self._handles[handle]

    def delete(self, path):
        with self._call("delete", path):
            self._files.pop(path, None)

    def names(self, folder):
        with self._call("names", folder):
            return [path.name for path in self._files if path.parent == folder]

    def sync_folder(self, folder):
        with self._call("sync_folder", folder):
            if not self.skips("sync_folder", folder):
                others = {p: file for p, file in self._synced_files.items() if p.parent != folder}
                own = {p: file for p, file in self._files.items() if p.parent == folder}
                self._synced_files = others | own

    def _call(self, name, path):
        self.before_call(name, path)
        return self._lock

    def _handle(self, path):
        number = next(self._numbers)
        self._handles[number] = (path, self._files[path])
        return number


class _CatalogFile:
    def __init__(self, disk):
        self._disk = disk
        self.found = dict(disk._catalogs[-1])

    def write(self, changes, digest):
        disk, path = self._disk, Path("catalog")
        try:
            with disk._call("write", path):
                merged = disk._catalogs[-1] | changes
                disk._catalogs.append({k: v for k, v in merged.items() if v is not None})
            with disk._call("sync", path):
                del disk._catalogs[:-1]
        except OSError as error:
            raise StorageFailed(f"cannot use the catalog: {error.strerror}") from error

    def close(self):
        pass
