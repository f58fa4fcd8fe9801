"""The records in the catalog."""

from typing import ClassVar, Self, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from ostraca.model.authorized_views import AuthorizedView, check_views
from ostraca.model.errors import AlreadyExists, Conflict, FailedPrecondition, InvalidArgument
from ostraca.model.limits import MAX_RETENTION_MICROS, MIN_RETENTION_MICROS
from ostraca.model.names import short_name
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import DropFamily, FamilySchema, Schema, SchemaChange, SetGcRule
from ostraca.model.view_definition import Dependent, ViewDefinition
from ostraca.storage.log.local import LogState
from ostraca.storage.sstable.file_ref import BLOB_LEVEL, FileRef, StoredFile

# The highest format level that this version understands. docs/formats.md lists what each adds.
FORMAT_LEVEL = 2


class Record(Struct, frozen=True, omit_defaults=True):
    """Stored as JSON under `KIND/name`. Higher layers add kinds of their own."""

    KIND: ClassVar[str]

    def key(self) -> str:
        raise NotImplementedError

    def format_level(self) -> int:
        """The lowest that has every field which is set here. Below it, the record is refused."""
        return 1

    def holds_in(self, stored: Self) -> bool:
        """Whether a transaction that relies on this record may commit while `stored` is there."""
        return self == stored


class NamedRecord(Record, frozen=True):
    name: str

    def key(self) -> str:
        return self.name


class SetProtection(Struct, frozen=True, tag=True):
    protected: bool


class SetAttribute(Struct, frozen=True, tag=True):
    name: str
    value: bytes | None


class SetAuthorizedView(Struct, frozen=True, tag=True):
    """Fails unless the table has `old` under this name. None stands for no view."""

    name: str
    old: AuthorizedView | None
    new: AuthorizedView | None


class SetChangeStream(Struct, frozen=True, tag=True):
    """A stream that is on already goes on, with the new settings."""

    retention: int | None  # In microseconds. None turns it off.
    restorable: bool | None = None  # None leaves that as it is.


TableChange: TypeAlias = (
    SchemaChange | SetProtection | SetAttribute | SetChangeStream | SetAuthorizedView
)


class FormerFamily(Struct, frozen=True, array_like=True):
    """A family as it was until it was deleted, or got another GC rule."""

    until: int
    family: FamilySchema


class ChangeStream(Struct, frozen=True, omit_defaults=True):
    retention: int
    restorable: bool = False  # Whether snapshots are kept from which it can be replayed.
    for_views: bool = False  # Whether it goes with the table's last materialized view.
    id: int = 0  # New each time that the stream is turned on.
    start: int = 0  # No change has an earlier commit time.
    former: tuple[FormerFamily, ...] = ()  # If it is restorable. The oldest first.


class TableEntry(NamedRecord, frozen=True):
    """A live table. Its name is its full path; its id is new each time that the name is used."""

    KIND = "tables"

    id: int
    schema: Schema
    created: int
    version: int = 0  # Rises with each change.
    protected: bool = False
    # Settings of higher layers, which the engine stores and does not read.
    attributes: dict[str, bytes] = field(default_factory=dict)
    authorized_views: dict[str, AuthorizedView] = field(default_factory=dict)
    # The materialized views that read it, by their full names.
    dependents: dict[str, Dependent] = field(default_factory=dict)
    view: ViewDefinition | None = None  # If it holds the rows of such a view.
    # Of that table and its state table: the token that every write must have.
    writer: int = 0
    stream: ChangeStream | None = None

    @property
    def stream_id(self) -> int:
        return self.stream.id if self.stream else 0

    @property
    def short_name(self) -> str:
        return short_name(self.name)

    def holds_in(self, stored: Self) -> bool:
        """Files depend on a table's schema and stream, and on none of its other settings."""
        own = (self.id, self.schema, self.stream_id)
        return own == (stored.id, stored.schema, stored.stream_id)

    def refuse_if_streaming(self, action: str) -> None:
        if self.stream:
            raise FailedPrecondition(
                f"cannot {action} {self.short_name!r} until its change stream is turned off"
            )

    def format_level(self) -> int:
        sketches = any(family.aggregate == "hll" for family in self.schema.families)
        return 2 if sketches or self.authorized_views or self.writer or self.stream else 1

    def refuse_if_protected(self, action: str) -> None:
        if self.protected:
            raise FailedPrecondition(
                f"cannot {action} {self.short_name!r}: its deletion protection field is set to true"
            )

    def refuse_if_derived(self, action: str) -> None:
        if self.writer:
            raise FailedPrecondition(
                f"cannot {action} {self.short_name!r}: it is a materialized view, not a table"
            )

    def refuse_if_read_by_view(self, action: str, needed: str | None = None) -> None:
        """With `needed`, only a view that needs that family or attribute is in the way."""
        for name, dependent in self.dependents.items():
            if needed is None or needed in dependent.needs:
                raise FailedPrecondition(
                    f"cannot {action} {self.short_name!r}: first delete the materialized view or "
                    f"index {short_name(name)!r}, which reads it"
                )

    def refuse_if_views_protected(self, action: str) -> None:
        for name, view in self.authorized_views.items():
            if view.deletion_protection:
                raise FailedPrecondition(
                    f"cannot {action} {self.short_name!r}: its authorized view {name!r} has "
                    "deletion protection"
                )

    def changed(self, *changes: TableChange) -> "TableEntry":
        table = replace(self, version=self.version + 1)
        for change in changes:
            table = _heeding_views(table, change)
            if isinstance(change, SetProtection):
                table = replace(table, protected=change.protected)
            elif isinstance(change, SetAuthorizedView):
                table = replace(table, authorized_views=_changed_views(table, change))
            elif isinstance(change, SetChangeStream):
                table = replace(table, stream=_changed_stream(table.stream, change))
            elif isinstance(change, SetAttribute):
                merged = {**table.attributes, change.name: change.value}
                table = replace(
                    table, attributes={k: v for k, v in merged.items() if v is not None}
                )
            else:
                if isinstance(change, DropFamily):
                    table.refuse_if_protected("drop a family of")
                table = replace(table, schema=table.schema.changed(change))
        return table


def _heeding_views(table: TableEntry, change: TableChange) -> TableEntry:
    """Refuses a change that would break a materialized view, and notes one that it must follow."""
    if not isinstance(change, SetProtection | SetAuthorizedView | SetAttribute):
        table.refuse_if_derived("change the schema or stream of")
    if isinstance(change, SetAttribute) and change.value != table.attributes.get(change.name):
        table.refuse_if_read_by_view("change the row key schema of", change.name)
    elif isinstance(change, SetChangeStream) and change.retention is None:
        table.refuse_if_read_by_view("turn off the change stream of")
    elif isinstance(change, DropFamily):
        table.refuse_if_read_by_view(f"delete family {change.family!r} of", change.family)
    if not isinstance(change, DropFamily | SetGcRule):
        return table
    revised = {n: replace(each, revision=each.revision + 1) for n, each in table.dependents.items()}
    return replace(table, dependents=revised)


def _changed_views(table: TableEntry, change: SetAuthorizedView) -> dict[str, AuthorizedView]:
    views = table.authorized_views.copy()
    stored = views.pop(change.name, None)
    what = f"authorized view {change.name[:100]!r} of table {table.short_name!r}"
    if stored != change.old:
        raise Conflict(f"{what} has changed") if change.old else AlreadyExists(f"{what} exists")
    if change.new is not None:
        check_views(views := views | {change.name: change.new})
    elif stored and stored.deletion_protection:
        raise FailedPrecondition(f"cannot delete {what}: it has deletion protection")
    return views


def _changed_stream(old: ChangeStream | None, change: SetChangeStream) -> ChangeStream | None:
    if change.retention is None:
        return None
    if not MIN_RETENTION_MICROS <= change.retention <= MAX_RETENTION_MICROS:
        raise InvalidArgument("a change stream keeps changes for at least 1 hour, at most 90 days")
    new = replace(old or ChangeStream(0), retention=change.retention, for_views=False)
    return new if change.restorable is None else replace(new, restorable=change.restorable)


class LogicalViewRecord(NamedRecord, frozen=True):
    """A stored SQL query. Its name is its full path, and no table has the same short name."""

    KIND = "logical_views"

    query: str
    protected: bool = False


class TabletEntry(Record, frozen=True):
    """A range of a table or snapshot. Its data is `files` plus its log from `position` on."""

    KIND = "tablets"

    table: int
    start: bytes
    end: bytes
    files: tuple[FileRef, ...] = ()  # Newest first.
    fixed_start: bool = False  # A user chose `start`, so no merge may remove it.
    log: str = ""  # Empty if `files` hold everything.
    position: int = 0
    clock: int = 0  # Whoever serves the tablet next must not use an earlier time.
    owner: str = ""  # In a cluster, the node that may serve it.
    epoch: int = 0  # Rises with each change of owner.

    @staticmethod
    def prefix(table: int) -> str:
        return f"{table:016x}/"

    def key(self) -> str:
        return self.prefix(self.table) + self.start.hex()

    @property
    def bounds(self) -> KeyRange:
        return (self.start, self.end)

    @property
    def size(self) -> int:
        return sum(ref.size for ref in self.files)

    def stored_files(self) -> list[StoredFile]:
        """Its SSTables and their blob files. One may come up several times."""
        return [file for ref in self.files for file in ref.file.stored_files()]

    def format_level(self) -> int:
        return BLOB_LEVEL if any(ref.file.blobs for ref in self.files) else 1


def copies(tablets: list[TabletEntry], id: int) -> list[TabletEntry]:
    """The same files under another id, with no owner and no log."""
    return [TabletEntry(id, t.start, t.end, t.files, t.fixed_start, clock=t.clock) for t in tablets]


class Snapshot(NamedRecord, frozen=True):
    """A table at one time: tablets under an id of their own, which nobody serves.

    Google-style backups and deleted tables are snapshots. They share the table's files.
    """

    KIND = "snapshots"

    id: int
    table: TableEntry
    created: int
    expires: int
    size: int = 0
    attributes: dict[str, bytes] = field(default_factory=dict)

    def format_level(self) -> int:
        return self.table.format_level()


class LogEntry(Record, frozen=True):
    """The segments of a folder's log."""

    KIND = "log"

    state: LogState = LogState()

    def key(self) -> str:
        return ""


class ClockEntry(Record, frozen=True):
    """The state of a folder's clock, or of a cluster's."""

    KIND = "clock"

    micros: int = 0  # From which it goes on: its horizon, or where it stood at the close.
    doubted_since: int = 0  # The wall clock just after its last step, until it has held a day.
    trusted: int = 0  # Meanwhile, a time that is known to have passed.

    def key(self) -> str:
        return ""
