"""The files that a name stands for: a path, a folder, a zip archive, or objects in a store."""

import errno
import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any

from ostraca.integrations.files.formats import unreadable
from ostraca.model.errors import InvalidArgument, StorageFailed
from ostraca.model.limits import MIB

if TYPE_CHECKING:
    from ostraca.storage.objects.bucket import Bucket

STANDARD = "-"


@dataclass(frozen=True)
class Input:
    name: str
    size: int  # Or 0, for a pipe.
    open: Callable[[], AbstractContextManager[IO[bytes]]]


def find_inputs(name: str, member: str = "") -> list[Input]:
    """In the order of their names. `member` is a pattern for the files to read in an archive."""
    if name == STANDARD:
        return [Input(name, 0, lambda: nullcontext(sys.stdin.buffer))]
    found = _objects(name) if "://" in name else _files(Path(name))
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No such file", name)
    return [each for file in found for each in _unpacked(file, member)]


@contextmanager
def seekable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """For formats whose table of contents is at the end. Seeking back must be cheap."""
    if isinstance(file, io.BufferedReader) and file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        with unreadable():
            shutil.copyfileobj(file, copy)
        yield copy


def locate(url: str) -> tuple["Bucket", str]:
    """The bucket, and the path within it."""
    from ostraca.storage.objects.bucket import Bucket

    scheme, _, rest = url.partition("://")
    top, _, path = rest.partition("/")
    return Bucket(f"{scheme}://{top}"), path


def _is_data(path: str) -> bool:
    """Hadoop and macOS leave files of their own, such as `_SUCCESS`, beside the data."""
    return not path.endswith("/") and not any(p[0] in "._" for p in PurePosixPath(path).parts)


def _files(path: Path) -> list[Input]:
    paths = sorted(it for it in path.iterdir() if _is_data(it.name)) if path.is_dir() else [path]
    return [Input(str(it), it.stat().st_size, partial(_open_file, it)) for it in paths]


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _objects(url: str) -> list[Input]:
    """The last part of the URL is a name, a pattern with `*`, or nothing for all."""
    bucket, path = locate(url)
    folder, _, last = path.rpartition("/")
    if last and "*" not in last:
        sizes = {} if (size := bucket.size(path)) is None else {path: size}
    else:
        sizes = {
            f"{folder}/{name}".lstrip("/"): size
            for name, size in bucket.sizes(folder).items()
            if _is_data(name) and fnmatchcase(name, last or "*")
        }
    return [
        Input(f"{bucket.url}/{name}", size, partial(_open_object, bucket, name, size))
        for name, size in sorted(sizes.items())
    ]


class _Object(io.RawIOBase):
    """Each read is a request of its own, so no connection has to outlast a slow import."""

    def __init__(self, bucket: "Bucket", name: str, size: int) -> None:
        self._bucket, self._name, self._size, self._at = bucket, name, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        wanted = max(0, min(len(buffer), self._size - self._at))
        data = self._bucket.read(self._name, self._at, wanted) if wanted else b""
        if len(data) < wanted:
            raise StorageFailed(f"{self._bucket.url}/{self._name} changed while it was being read")
        buffer[:wanted] = data
        self._at += wanted
        return wanted


def _open_object(bucket: "Bucket", name: str, size: int) -> IO[bytes]:
    return io.BufferedReader(_Object(bucket, name, size), 8 * MIB)


def _unpacked(file: Input, pattern: str) -> list[Input]:
    if not file.name.lower().endswith(".zip"):
        return [file]
    with file.open() as stream, unreadable("a zip archive", file.name):
        members = [it for it in zipfile.ZipFile(stream).infolist() if _is_data(it.filename)]
    chosen = [it for it in members if fnmatchcase(it.filename, pattern or "*")]
    if not chosen or (len(chosen) > 1 and not pattern):
        names = ", ".join(repr(it.filename) for it in members[:20]) or "no files"
        raise InvalidArgument(
            f"{file.name} holds {names}: choose with --member, which takes a name or a "
            "pattern such as '*.csv'"
        )
    return [
        Input(f"{file.name}/{it.filename}", it.file_size, partial(_open_member, file, it))
        for it in sorted(chosen, key=lambda it: it.filename)
    ]


@contextmanager
def _open_member(file: Input, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with file.open() as stream, ExitStack() as stack:
        with unreadable("a zip archive"):
            opened = stack.enter_context(zipfile.ZipFile(stream).open(member))
        yield opened
