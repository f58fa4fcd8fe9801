"""Copies tables into a backup."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from xxhash import xxh3_128

from ostraca.api.database import Database
from ostraca.catalog.tables import Snapshot
from ostraca.integrations.backups.manifests import (
    BackupManifest,
    Entry,
    encode_manifest,
    files_of,
    list_entries,
    read_manifest,
    table_tag,
)
from ostraca.integrations.backups.media import Medium
from ostraca.integrations.backups.stored_files import (
    Advance,
    list_digests,
    spans,
    stored_path,
    verify,
)
from ostraca.model.errors import DataDamaged, Error
from ostraca.model.names import split_table_path
from ostraca.storage.disk import RealDisk
from ostraca.storage.local_files import LocalFiles
from ostraca.storage.sstable import verification as verifying
from ostraca.storage.sstable.file_ref import StoredFile

# A run that is killed leaves its snapshot, which holds on to disk space for this long.
_SNAPSHOT_MICROS = 86_400 * 1_000_000


@dataclass
class Saved:
    table: str
    taken: int
    size: int
    copied: int = 0  # Bytes that were not in the backup yet.
    replaced: int = 0  # Files that were, and had been damaged since.


@contextmanager
def temporary_snapshot(db: Database, table: str) -> Iterator[Snapshot]:
    """The table as it is now, while writes and compactions go on."""
    name = f"{split_table_path(table)[0]}/copying/{secrets.token_hex(8)}"
    snapshot = db.backups.create_snapshot(
        table, name, time.time_ns() // 1000 + _SNAPSHOT_MICROS, {}
    )
    try:
        yield snapshot
    finally:
        with suppress(Error):
            db.backups.delete_snapshot(name)


class Saver:
    """With `recheck`, files that earlier runs stored are read again, and replaced if need be."""

    def __init__(self, db: Database, medium: Medium, recheck: bool = True) -> None:
        self._db = db
        self._medium = medium
        self._recheck = recheck
        medium.prepare()
        self._digests = list_digests(medium)
        self._entries = list_entries(medium)

    def save(self, snapshot: Snapshot, advance: Advance = lambda _: None) -> Saved:
        tablets = self._db.backups.snapshot_tablets(snapshot.name)
        files = files_of(tablets)
        saved = Saved(snapshot.table.name, snapshot.created, sum(file.size for file in files))
        digests = {}
        for file in files:
            digest = self._digests.get((file.name, file.size), "")
            if digest and self._is_whole(file, digest):
                advance(file.size)
            else:
                saved.replaced += bool(digest)
                saved.copied += file.size
                digest = self._digests[file.name, file.size] = self._copy(snapshot, file, advance)
            digests[file.name] = digest
        self._commit(BackupManifest(snapshot.table, snapshot.created, tablets, digests))
        return saved

    def _is_whole(self, file: StoredFile, digest: str) -> bool:
        try:
            if self._recheck:
                verify(self._medium, file, digest)
        except DataDamaged:
            return False
        return True

    def _copy(self, snapshot: Snapshot, file: StoredFile, advance: Advance) -> str:
        digest = xxh3_128()
        with self._medium.draft() as draft:
            for offset, length in spans(file.size):
                part = self._db.backups.read_file(snapshot.name, file.name, offset, length)
                digest.update(part)
                draft.write(part)
                advance(length)
            draft.flush()
            path = Path(draft.name)
            try:
                verifying.verify(LocalFiles(RealDisk(), path.parent), replace(file, name=path.name))
            except DataDamaged as error:
                fault = str(error).replace(path.name, file.name)
                raise DataDamaged(
                    f"table {snapshot.table.short_name!r} was not backed up: {fault}"
                ) from error
            self._medium.keep(draft, stored_path(file.name, digest.hexdigest()))
        verify(self._medium, file, digest.hexdigest())
        return digest.hexdigest()

    def _commit(self, manifest: BackupManifest) -> None:
        tag = table_tag(manifest.table.name)
        earlier = self._entries.setdefault(tag, [])
        data = encode_manifest(manifest)
        # The latest copy must sort last, even if a clock has been set back.
        entry = Entry(tag, max([manifest.taken, *(it.time + 1 for it in earlier)]), len(data))
        with self._medium.draft() as draft:
            draft.write(data)
            self._medium.keep(draft, entry.path)
        read_manifest(self._medium, entry)
        earlier.append(entry)


def prune(medium: Medium, tables: list[str], keep: int) -> int:
    """Remove all but the newest `keep` copies of each of `tables`, and return how many went."""
    entries = list_entries(medium)
    old = {entry for table in tables for entry in entries.get(table_tag(table), [])[:-keep]}
    if not old:
        return 0
    unused: set[str] = set()
    for entry in old:
        with suppress(DataDamaged):
            unused |= _paths(read_manifest(medium, entry))
    for entry in {entry for copies in entries.values() for entry in copies} - old:
        unused -= _paths(read_manifest(medium, entry))
    # In this order, so that no manifest ever lacks its files.
    medium.delete([entry.path for entry in old])
    medium.delete(sorted(unused))
    return len(old)


def _paths(manifest: BackupManifest) -> set[str]:
    return {stored_path(name, digest) for name, digest in manifest.digests.items()}
