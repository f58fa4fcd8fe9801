"""What makes a folder ours, and one process's at a time."""

import fcntl
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from ostraca.catalog.records import FORMAT_LEVEL
from ostraca.model.errors import (
    DataDamaged,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    StorageFailed,
)
from ostraca.storage.disk import RealDisk, refused

FORMAT = FORMAT_LEVEL  # A folder may hold whatever its format, as a level, has.
MARKER, LOCK, CATALOG, LOG, SSTABLES = "OSTRACA", "LOCK", "catalog.db", "log", "sstables"
SPARE, ORIGINALS = "catalog-spare.db", "before-repair"

_MARKER_TEXT = re.compile(rb"Ostraca data folder, format ([0-9]{1,9})\n")
# What a creation that was cut short can leave, and what file systems put in empty folders.
_HARMLESS = {LOCK, CATALOG, f"{CATALOG}-journal", LOG, SSTABLES, f"{MARKER}.new"}
_HARMLESS |= {"lost+found", ".DS_Store", ".gitignore", ".gitkeep"}
# What the start of a relative path is more likely to mean than a new folder.
_NOT_FOLDERS = {
    r".*:memory:.*": "Ostraca keeps data on disk. For a database that does not last, open a "
    "tempfile.TemporaryDirectory(), or run `ostraca serve --temporary`",
    r".*:[0-9]{3,5}|[0-9]+(\.[0-9]+){3}": "it looks like an address. "
    "Reach a server with ostraca.connect, or --server",
    r"[a-zA-Z][-+.a-zA-Z0-9]*:": "it looks like a URL. "
    "A server is reached by HOST:PORT, with ostraca.connect or --server",
}


def check_name(path: Path) -> None:
    """Raises for a name that cannot be meant as a folder's, unless there is such a folder."""
    for pattern, advice in _NOT_FOLDERS.items():
        if path.parts and re.fullmatch(pattern, path.parts[0]) and not os.path.lexists(path):
            raise InvalidArgument(
                f"{str(path)[:200]!r} is not a folder: {advice}. "
                "To make a folder of this name, give its absolute path"
            )


def is_database(path: Path) -> bool:
    """False for a folder that can become one. Raises for any other, and changes nothing."""
    with refused("open", path):
        if not path.exists():
            return False
        if not path.is_dir():
            raise FailedPrecondition(f"{path} is a file, and a database is a folder")
        names = {entry.name for entry in path.iterdir()}
        if MARKER in names:
            _read_format(path / MARKER)
            return True
        stored = (path / name for name in names & {LOG, SSTABLES})
        if SPARE in names or any(any(folder.glob("*-????????????????.*")) for folder in stored):
            raise DataDamaged(f"{path / MARKER} is missing, but there is data. Run `ostraca check`")
        filled = {name for name in names & {LOG, SSTABLES} if any((path / name).iterdir())}
        if strangers := sorted(names - _HARMLESS | filled):
            raise FailedPrecondition(
                f"{path} is not an Ostraca data folder, and is not empty (it has "
                f"{strangers[0]!r}): choose a new or empty folder"
            )
        return False


def no_database(path: Path) -> NotFound:
    return NotFound(f"there is no Ostraca database in {path}")


def _read_format(marker: Path) -> int:
    match = _MARKER_TEXT.fullmatch(marker.read_bytes())
    if match is None:
        raise DataDamaged(f"{marker} is damaged. Run `ostraca check`")
    if not 1 <= int(match[1]) <= FORMAT:
        raise FailedPrecondition(
            f"{marker.parent} has format {int(match[1])}, and this version of Ostraca reads "
            f"formats 1 to {FORMAT}: upgrade Ostraca"
        )
    return int(match[1])


def upgrade(path: Path) -> int:
    """Raise a locked folder's format, so that older versions refuse it. Returns its format.

    Only the marker changes. If the disk will not take that, the folder is used as it is.
    """
    with refused("open", path):
        found = _read_format(path / MARKER)
    if found < FORMAT:
        try:
            write_marker(path)
        except StorageFailed:
            return found
    else:
        with suppress(OSError):  # An earlier upgrade may have ended before this.
            RealDisk().sync_folder(path)
    return FORMAT


def make_folder(path: Path) -> None:
    """With its parents, durably."""
    with refused("create", path):
        for folder in [*reversed(path.parents), path]:
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                RealDisk().sync_folder(folder.parent)


def write_marker(path: Path) -> None:
    """The last step in making a database."""
    draft = path / f"{MARKER}.new"
    with refused("create", draft):
        with draft.open("w") as file:
            file.write(f"Ostraca data folder, format {FORMAT}\n")
            file.flush()
            os.fsync(file.fileno())
        RealDisk().sync_folder(path)
        draft.replace(path / MARKER)
        RealDisk().sync_folder(path)


class FolderLock:
    """The system lets it go when the process ends, however that happens."""

    def __init__(self, folder: Path) -> None:
        with refused("lock", folder):
            self._file = (folder / LOCK).open("a+b", buffering=0)
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                with self._file:
                    holder = os.pread(self._file.fileno(), 1000, 0).decode(errors="replace")
                raise FailedPrecondition(
                    f"{folder} is in use by {holder.strip() or 'another process'}"
                ) from None
        self.announce("")

    def announce(self, address: str) -> None:
        """Say who holds the lock and, if it is a server, where."""
        how = (
            f"Connect to it: --server {address}, or ostraca.connect({address!r})"
            if address
            else "Close it there, or share the folder with `ostraca serve --data` and connect"
        )
        program = Path(sys.argv[0]).name if sys.argv else ""
        try:
            self._file.truncate(0)
            self._file.write(f"process {os.getpid()} ({program or 'python'}). {how}\n".encode())
        except OSError:
            pass  # A full disk must not keep anyone from reading.

    def close(self) -> None:
        self._file.close()
