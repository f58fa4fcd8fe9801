"""A manifest describes one table at one time. Once it is stored, that copy is complete."""

import re
from typing import NamedTuple

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from ostraca.catalog.records import FORMAT_LEVEL, TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.integrations.backups.media import MANIFESTS, Medium
from ostraca.model.errors import DataDamaged, FailedPrecondition
from ostraca.storage.sstable.file_ref import StoredFile

_NAME = re.compile(r"([0-9a-f]{32})-([0-9]{1,19})\.json")


class BackupManifest(Struct, frozen=True):
    table: TableEntry
    taken: int  # It has every write that was acknowledged before this time.
    tablets: list[TabletEntry]
    digests: dict[str, str]  # Of each SSTable and blob file, by its name.

    def files(self) -> list[StoredFile]:
        return files_of(self.tablets)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files())


class _ManifestFile(Struct):
    format: int
    digest: str = ""
    manifest: msgspec.Raw = msgspec.Raw(b"null")


class Entry(NamedTuple):
    """What a manifest's name tells. Entries sort by table, then by time."""

    table: str  # As `table_tag` gives it.
    time: int
    size: int = 0

    @property
    def path(self) -> str:
        return f"{MANIFESTS}/{self.table}-{self.time}.json"


def files_of(tablets: list[TabletEntry]) -> list[StoredFile]:
    """Each once, though the halves of a split tablet share them."""
    return list({file.name: file for one in tablets for file in one.stored_files()}.values())


def table_tag(table: str) -> str:
    """Stands for a table's full name, which must not become part of a path."""
    return xxh3_128_hexdigest(table.encode())


def list_entries(medium: Medium) -> dict[str, list[Entry]]:
    """Each table's, oldest first."""
    names = ((_NAME.fullmatch(name), size) for name, size in medium.sizes(MANIFESTS).items())
    entries: dict[str, list[Entry]] = {}
    for entry in sorted(Entry(name[1], int(name[2]), size) for name, size in names if name):
        entries.setdefault(entry.table, []).append(entry)
    return entries


def encode_manifest(manifest: BackupManifest) -> bytes:
    """Its format is the lowest that holds it, so that older versions restore what they can."""
    format = max(record.format_level() for record in [manifest.table, *manifest.tablets])
    body = msgspec.json.encode(manifest)
    return msgspec.json.encode(_ManifestFile(format, xxh3_128_hexdigest(body), msgspec.Raw(body)))


def read_manifest(medium: Medium, entry: Entry) -> BackupManifest:
    where = f"{medium.url}/{entry.path}"
    try:
        data = medium.read(entry.path, 0, entry.size) if entry.size else b""
        stored = msgspec.json.decode(data, type=_ManifestFile)
        if not 1 <= stored.format <= FORMAT_LEVEL:
            raise FailedPrecondition(
                f"{where} has format {stored.format}, and this version of Ostraca reads "
                f"formats 1 to {FORMAT_LEVEL}"
            )
        if xxh3_128_hexdigest(bytes(stored.manifest)) != stored.digest:
            raise ValueError("its checksum is wrong")
        return msgspec.json.decode(stored.manifest, type=BackupManifest)
    except (msgspec.DecodeError, ValueError) as error:
        raise DataDamaged(
            f"{where} is damaged: {error}. For an earlier copy, use --at {entry.time - 1}"
        ) from None
