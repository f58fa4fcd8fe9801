"""Which tables, and which copies of them, a user means."""

from ostraca.cli.target import Target
from ostraca.integrations.backups.manifests import (
    BackupManifest,
    list_entries,
    read_manifest,
    table_tag,
)
from ostraca.integrations.backups.media import Medium
from ostraca.model.display import show_time
from ostraca.model.errors import NotFound
from ostraca.model.escapes import escape
from ostraca.model.names import instance_path, split_table_path, table_path


class TableNames:
    """A backup spans instances, so a table of another is known by its full name."""

    def __init__(self, target: Target) -> None:
        self._instance = instance_path(target.project, target.instance)
        default = self._instance == instance_path(Target.project, Target.instance)
        self.scope = "" if default else f"{self._instance}/tables/"

    def paths(self, tables: list[str] | None) -> list[str]:
        parts = (split_table_path(it) if "/" in it else (self._instance, it) for it in tables or [])
        return list(dict.fromkeys(table_path(*part) for part in parts))

    def show(self, path: str) -> str:
        return escape(path.removeprefix(f"{self._instance}/tables/").encode())


def find_copies(
    medium: Medium, names: TableNames, tables: list[str] | None, at: int | None, every: bool
) -> list[BackupManifest]:
    """The newest copy of each table, or `every` copy."""
    entries = {
        tag: early if every else early[-1:]
        for tag, copies in list_entries(medium).items()
        if (early := [entry for entry in copies if at is None or entry.time <= at])
    }
    when = "" if at is None else f" from before {show_time(at)}"
    paths = names.paths(tables)
    for path in paths:
        if entries and table_tag(path) not in entries:
            newest = (read_manifest(medium, it[-1]) for it in entries.values())
            others = sorted(names.show(copy.table.name) for copy in newest)
            raise NotFound(
                f"{medium.url} has no copy of {names.show(path)!r}{when}, "
                f"only of: {', '.join(others[:20])}"
            )
    tags = [table_tag(path) for path in paths] or entries
    copies = [read_manifest(medium, entry) for tag in tags for entry in entries.get(tag, [])]
    copies = [copy for copy in copies if paths or copy.table.name.startswith(names.scope)]
    if not copies:
        raise NotFound(f"{medium.url} has no backup{when}{names.scope and f' of {names.scope}'}")
    return sorted(copies, key=lambda copy: copy.table.name)
