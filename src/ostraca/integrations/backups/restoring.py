"""Brings tables back from a backup."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostraca.api.database import Database
from ostraca.catalog.tables import SetProtection, TableChange, TableEntry
from ostraca.integrations.backups.manifests import BackupManifest
from ostraca.integrations.backups.media import Medium
from ostraca.integrations.backups.stored_files import Advance, read_parts
from ostraca.model.gc import MaxVersions, clauses
from ostraca.model.schema import FamilySchema, SetGcRule


def aged_families(manifest: BackupManifest, now: int) -> list[FamilySchema]:
    """Those whose age limit may by now hide cells that were visible when the copy was taken.

    It knows only each file's oldest and newest timestamps, so it errs on the side of naming one.
    """
    stats = [each for one in manifest.tablets for ref in one.files for each in ref.file.families]
    return [
        family
        for family in manifest.table.schema.families
        if any(
            age and cells.oldest < now - age and cells.newest >= manifest.taken - age
            for _, age in clauses(family.gc)
            for cells in stats
            if cells.id == family.id
        )
    ]


def without_age_limit(family: FamilySchema) -> SetGcRule:
    """A limit on versions stays, if it holds whatever their age."""
    counts = [versions for versions, age in clauses(family.gc) if not age]
    return SetGcRule(family.name, MaxVersions(min(counts)) if counts else None)


def restore_table(
    db: Database,
    medium: Medium,
    manifest: BackupManifest,
    name: str,
    changes: Sequence[TableChange] = (),
    advance: Advance = lambda _: None,
) -> TableEntry:
    """The table, whose full name is `name`, appears whole or not at all."""
    uploaded: dict[str, str] = {}
    for file in manifest.files():
        new_name = ""
        for part, last in read_parts(medium, file, manifest.digests[file.name]):
            new_name = db.backups.upload(new_name, part, last)
            advance(len(part))
        uploaded[file.name] = new_name
    tablets = [one.renamed(lambda file: uploaded[file.name]) for one in manifest.tablets]
    protection = SetProtection(manifest.table.protected)
    return db.backups.import_table(
        replace(manifest.table, name=name), tablets, [protection, *changes]
    )
