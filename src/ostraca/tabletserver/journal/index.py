"""A server's copy of the list of a journal's files."""

import threading
from bisect import bisect_left
from collections.abc import Iterable

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import JournalFile, mark_of
from ostraca.model.ranges import KeyRange, intersect


class JournalIndex:
    """It is read from the catalog when it is first needed, so that loading a tablet need not.

    While it is `fresh` it has every file of the tablets that are served here. It may also have
    some that have since expired or been merged, and whoever finds one missing calls `invalidate`.
    """

    def __init__(self, stream: int) -> None:
        self.expired = 0  # Changes before this time may be gone.
        self._stream = stream
        self._files: list[JournalFile] = []  # By their last positions. Replaced whole.
        self._wanted = 1
        self._loaded = 0
        self._added: list[JournalFile] | None = None  # During a load.
        self._lock = threading.Lock()
        self._loading = threading.Lock()

    @property
    def fresh(self) -> bool:
        return self._loaded == self._wanted

    def invalidate(self) -> None:
        with self._lock:
            self._wanted += 1

    def refresh(self, catalog: Catalog) -> None:
        """Afterwards it is as fresh as it was asked to be when this was called."""
        with self._loading:
            if self.fresh:
                return
            with self._lock:
                wanted, self._added = self._wanted, []
            try:
                stored = catalog.scan(JournalFile, JournalFile.prefix(self._stream))
                # In this order: the mark is raised before files go, and readers look at it last.
                self.expired = mark_of(catalog, self._stream).expired
                with self._lock:
                    self._files = sorted({*stored, *self._added}, key=_last)
                    self._loaded = wanted
            finally:
                self._added = None

    def replace(self, old: Iterable[JournalFile], new: Iterable[JournalFile]) -> None:
        """The catalog has made this change."""
        new = [each for each in new if each.stream == self._stream]
        with self._lock:
            gone = {each.file.name for each in (*old, *new)}
            kept = [each for each in self._files if each.file.name not in gone]
            self._files = sorted([*kept, *new], key=_last)
            if (added := self._added) is not None:
                added.extend(new)

    def files(self, ranges: list[KeyRange], positions: KeyRange) -> list[JournalFile]:
        """Those that may have changes to the rows of `ranges`, within `positions`."""
        files = self._files
        return [
            each
            for each in files[bisect_left(files, positions[0], key=_last) :]
            if each.file.first_key < positions[1]
            and any(intersect((each.start, each.end), rows) for rows in ranges)
        ]


def _last(each: JournalFile) -> bytes:
    return each.file.last_key
