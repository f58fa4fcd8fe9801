"""What a backup is written on: a folder, or a prefix in an object store."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol

from ostraca.local.folder_layout import check_name, make_folder
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.storage.disk import RealDisk, refused

MANIFESTS, SSTABLES, _DRAFTS = "manifests", "sstables", "drafts"

_ABANDONED_SECONDS = 86_400


class Medium(Protocol):
    """Files are named `FOLDER/NAME`. Each appears whole and durable, or not at all."""

    url: str

    def prepare(self) -> None:
        """Get ready for writing."""

    def draft(self) -> AbstractContextManager[IO[bytes]]:
        """A local file to fill and give to `keep`. Its `name` is its path."""

    def keep(self, draft: IO[bytes], name: str) -> None:
        """Store a finished draft, in place of any file of that name."""

    def sizes(self, folder: str) -> dict[str, int]: ...

    def read(self, name: str, offset: int, length: int) -> bytes:
        """Fewer than `length` bytes only if the file ends sooner, or is missing."""

    def delete(self, names: Sequence[str]) -> None: ...


def open_medium(place: str) -> Medium:
    if not place:
        raise InvalidArgument("name a folder or an object store for the backup")
    if "://" not in place:
        check_name(Path(place))
        return _Folder(Path(place))
    from ostraca.integrations.backups.bucket_medium import BucketMedium

    return BucketMedium(place, patience=30)


class _Folder:
    def __init__(self, path: Path) -> None:
        self.url = str(path)
        self._path = path

    def prepare(self) -> None:
        path = self._path
        with refused("open", path):
            names = {entry.name for entry in path.iterdir()} if path.exists() else set()
            strangers = sorted(name for name in names - {"lost+found"} if name[0] != ".")
            if strangers and MANIFESTS not in names:
                raise FailedPrecondition(
                    f"{path} is not a backup, and is not empty (it has {strangers[0]!r}): "
                    "choose a new or empty folder"
                )
            for folder in (MANIFESTS, SSTABLES, _DRAFTS):
                make_folder(path / folder)
            # An interrupted run may have renamed a file, which this one will rely on.
            RealDisk().sync_folder(path / SSTABLES)
            for draft in (path / _DRAFTS).glob("ostraca-*.part"):
                with suppress(FileNotFoundError):
                    if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        draft.unlink()

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        path = self._path / _DRAFTS / f"ostraca-{secrets.token_hex(8)}.part"
        try:
            with refused("write", path), path.open("x+b") as draft:
                yield draft
        finally:
            path.unlink(missing_ok=True)

    def keep(self, draft: IO[bytes], name: str) -> None:
        path, disk = self._path / name, RealDisk()
        with refused("write", path):
            draft.flush()
            disk.sync(draft.fileno())
            Path(draft.name).replace(path)
            disk.sync_folder(path.parent)

    def sizes(self, folder: str) -> dict[str, int]:
        path = self._path / folder
        with refused("list", path):
            return {it.name: it.stat().st_size for it in path.iterdir()} if path.is_dir() else {}

    def read(self, name: str, offset: int, length: int) -> bytes:
        path = self._path / name
        with refused("read", path), suppress(FileNotFoundError), path.open("rb") as file:
            return os.pread(file.fileno(), length, offset)
        return b""

    def delete(self, names: Sequence[str]) -> None:
        paths = [self._path / name for name in names]
        with refused("delete from", self._path):
            for path in paths:
                path.unlink(missing_ok=True)
            for folder in {path.parent for path in paths}:
                RealDisk().sync_folder(folder)
