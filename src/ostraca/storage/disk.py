"""The few file-system calls that durability rests on."""

import errno
import fcntl
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from ostraca.model.errors import StorageFailed
from ostraca.model.limits import KIB, MIB

BLOCK = 4 * KIB
_BUFFER_BYTES = MIB

if sys.platform == "darwin":
    _DIRECT = 0

    def _sync_data(handle: int) -> None:
        fcntl.fcntl(handle, fcntl.F_FULLFSYNC)  # A plain fsync stops at the drive's cache.
else:
    _DIRECT = os.O_DIRECT
    _sync_data = os.fdatasync

# macOS has no way to ask, and nor has a Python that was built for an old C library, as conda's is.
_NO_WAIT: int = getattr(os, "RWF_NOWAIT", 0)


def whole_blocks(size: int) -> int:
    return size + -size % BLOCK


def read_cached(handle: int, offset: int, length: int) -> bytes | None:
    if not _NO_WAIT:
        return None
    buffer = bytearray(length)
    try:
        read = os.preadv(handle, (buffer,), offset, _NO_WAIT)
    except OSError:
        return None
    return bytes(buffer) if read == length else None


@contextmanager
def refused(action: str, path: Path) -> Iterator[None]:
    """Reports an `OSError` as a failure of storage."""
    try:
        yield
    except OSError as error:
        raise StorageFailed(f"cannot {action} {path}: {error.strerror}") from error


class Disk(Protocol):
    """Failures are `OSError`. Nothing survives a power cut until it is synced: a file's bytes by
    `sync`, and its creation or deletion by `sync_folder`."""

    def create(self, path: Path) -> int:
        """A handle for writing a file that must not exist yet."""

    def create_direct(self, path: Path) -> int:
        """Like `create`, for `write_blocks`. Its bytes need not pass through the page cache."""

    def open(self, path: Path) -> int:
        """A handle for reading."""

    def write(self, handle: int, offset: int, data: bytes) -> None: ...

    def write_blocks(self, handle: int, offset: int, parts: list[bytes]) -> None:
        """From the start of a `BLOCK`: the parts, and then zeros to the end of one."""

    def read(self, handle: int, offset: int, length: int) -> bytes:
        """Fewer than `length` bytes only at the end of the file."""

    def read_cached(self, handle: int, offset: int, length: int) -> bytes | None:
        """All those bytes, if the system has them in memory. Never raises."""

    def size(self, handle: int) -> int: ...

    def sync(self, handle: int) -> None: ...

    def close(self, handle: int) -> None: ...

    def delete(self, path: Path) -> None:
        """Succeeds also if the file is gone."""

    def names(self, folder: Path) -> list[str]: ...

    def sync_folder(self, folder: Path) -> None: ...


class RealDisk:
    def __init__(self) -> None:
        self._buffers: dict[int, memoryview] = {}  # Direct writes must come from whole pages.

    def create(self, path: Path) -> int:
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)

    def create_direct(self, path: Path) -> int:
        buffer = memoryview(mmap.mmap(-1, _BUFFER_BYTES))
        handle = self.create(path)
        self._buffers[handle] = buffer
        with suppress(OSError):  # Some file systems have no direct I/O.
            fcntl.fcntl(handle, fcntl.F_SETFL, _DIRECT)
        return handle

    def open(self, path: Path) -> int:
        return os.open(path, os.O_RDONLY)

    def write(self, handle: int, offset: int, data: bytes | memoryview) -> None:
        done = os.pwrite(handle, data, offset)
        while done < len(data):
            done += os.pwrite(handle, memoryview(data)[done:], offset + done)

    def write_blocks(self, handle: int, offset: int, parts: list[bytes]) -> None:
        buffer, used = self._buffers[handle], 0
        for part in parts:
            rest: bytes | memoryview = part
            while len(rest) > (room := _BUFFER_BYTES - used):
                rest = memoryview(rest)
                buffer[used:] = rest[:room]
                self._write_direct(handle, offset, buffer)
                offset, used, rest = offset + _BUFFER_BYTES, 0, rest[room:]
            buffer[used : used + len(rest)] = rest
            used += len(rest)
        end = whole_blocks(used)
        buffer[used:end] = bytes(end - used)
        self._write_direct(handle, offset, buffer[:end])

    def _write_direct(self, handle: int, offset: int, data: memoryview) -> None:
        try:
            self.write(handle, offset, data)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            fcntl.fcntl(handle, fcntl.F_SETFL, 0)  # The device's blocks are larger than ours.
            self.write(handle, offset, data)

    def read(self, handle: int, offset: int, length: int) -> bytes:
        return os.pread(handle, length, offset)

    def read_cached(self, handle: int, offset: int, length: int) -> bytes | None:
        return read_cached(handle, offset, length)

    def size(self, handle: int) -> int:
        return os.fstat(handle).st_size

    def sync(self, handle: int) -> None:
        _sync_data(handle)

    def close(self, handle: int) -> None:
        self._buffers.pop(handle, None)
        os.close(handle)

    def delete(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def names(self, folder: Path) -> list[str]:
        return [path.name for path in folder.iterdir()]

    def sync_folder(self, folder: Path) -> None:
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
