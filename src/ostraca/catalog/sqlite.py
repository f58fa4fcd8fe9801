"""The catalog of a local folder."""

import threading
from bisect import bisect_left, insort
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ostraca.catalog.key_values import Expected, Stored
from ostraca.catalog.records import FORMAT_LEVEL
from ostraca.catalog.sqlite_file import SqliteFile, digest_of, journal_of
from ostraca.model.errors import (
    Conflict,
    DataDamaged,
    Error,
    FailedPrecondition,
    OutcomeUnknown,
    StorageFailed,
)
from ostraca.storage.disk import refused


class CommitInDoubt(OutcomeUnknown):
    """A commit failed, and could not be undone on disk.

    This process goes on as if it had not been made, and the next commit that succeeds undoes it.
    Until then it may appear after a restart.
    """


class SqliteKeyValues:
    """Answers from memory, and commits to a file and first to a spare, which only repairs read."""

    format_level = FORMAT_LEVEL  # One process has the folder.

    def __init__(
        self,
        path: Path,
        spare: Path | None = None,
        create: bool = False,
        open_file: Callable[[Path, bool], SqliteFile] = SqliteFile,
    ) -> None:
        self._lock = threading.Lock()
        self._files = [open_file(path, create)]
        self._unopened_spare = spare
        self._values = self._files[0].found
        self._keys = sorted(self._values)
        self._digest = digest_of(self._values)
        self._in_doubt: set[str] = set()  # Keys whose rows may differ from their values here.
        self._revision = 1
        self._revisions = dict.fromkeys(self._values, 1)  # They last only as long as the process.

    def read(self, keys: Sequence[str]) -> list[Stored | None]:
        with self._lock:
            values = self._values
            return [Stored(values[k], self._revisions[k]) if k in values else None for k in keys]

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        with self._lock:
            start = bisect_left(self._keys, prefix)
            end = bisect_left(self._keys, True, start, key=lambda key: not key.startswith(prefix))
            return [(key, self._values[key]) for key in self._keys[start:end]]

    def commit(self, expected: Expected, changes: Mapping[str, bytes | None]) -> None:
        with self._lock:
            if not self._files:
                raise FailedPrecondition("the database is closed")
            for key, wanted in expected.items():
                if wanted not in (self._revisions.get(key), self._values.get(key)):
                    raise Conflict(f"the catalog's record {key[:300]!r} has changed")
            if self._unopened_spare is not None:
                self._files.insert(0, self._open_spare(self._unopened_spare))
                self._unopened_spare = None
            replaced = {key: self._values.get(key) for key in changes}
            digest = self._digest ^ digest_of(replaced) ^ digest_of(changes)
            self._write(changes, digest)
            self._digest = digest
            self._revision += 1
            for key, value in changes.items():
                self._remember(key, value)

    def close(self) -> None:
        with self._lock:
            while self._files:
                self._files.pop().close()

    def _write(self, changes: Mapping[str, bytes | None], digest: int) -> None:
        """Raises `StorageFailed` only if the catalog's own file is sure not to have the changes."""
        self._in_doubt |= changes.keys()
        before = {key: self._values.get(key) for key in self._in_doubt}
        for count, file in enumerate(self._files, 1):
            try:
                file.write({**before, **changes}, digest)
            except StorageFailed as error:
                undone = [self._undo(each, before) for each in self._files[:count]]
                if file is self._files[-1] and not undone[-1]:
                    message = f"the change may appear after a restart: {error}"
                    raise CommitInDoubt(message) from error
                raise
        self._in_doubt = set()

    def _undo(self, file: SqliteFile, rows: Mapping[str, bytes | None]) -> bool:
        try:
            file.write(rows, self._digest)
        except Error:
            return False
        return True

    def _open_spare(self, path: Path) -> SqliteFile:
        try:
            spare = SqliteFile(path, create=True)
        except DataDamaged:
            with refused("replace", path):
                journal_of(path).unlink(missing_ok=True)
                path.unlink()
            spare = SqliteFile(path, create=True)
        keys = spare.found.keys() | self._values.keys()
        self._in_doubt |= {key for key in keys if spare.found.get(key) != self._values.get(key)}
        spare.found = {}
        return spare

    def _remember(self, key: str, value: bytes | None) -> None:
        if value is not None:
            if key not in self._values:
                insort(self._keys, key)
            self._values[key], self._revisions[key] = value, self._revision
        elif self._values.pop(key, None) is not None:
            del self._keys[bisect_left(self._keys, key)], self._revisions[key]
