"""A table's record in the catalog, the changes that can be made to it, and its snapshots."""

from typing import Self, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from ostraca.catalog.records import NamedRecord
from ostraca.model.authorized_views import AuthorizedView, check_views
from ostraca.model.errors import AlreadyExists, Conflict, FailedPrecondition, InvalidArgument
from ostraca.model.gc import tightens
from ostraca.model.limits import MAX_RETENTION_MICROS, MIN_RETENTION_MICROS
from ostraca.model.names import short_name
from ostraca.model.schema import DropFamily, FamilySchema, Schema, SchemaChange, SetGcRule
from ostraca.model.sites import Replication
from ostraca.model.view_definition import Dependent, ViewDefinition

# Attributes of a table. Google's `row_key_schema` has no type for a number that is written in
# digits, so their widths are kept beside it. The last, with a family's name, is that one's type.
ROW_KEY_SCHEMA = "google.row_key_schema"
KEY_WIDTHS = "key_widths"
FAMILY_ATTRIBUTE = "google.value_type."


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


class AllowLooserGc(Struct, frozen=True, tag=True):
    """Lets the changes beside it loosen the GC rules of a replicated table."""


def is_schema_attribute(name: str) -> bool:
    """Whether it is the same at all sites of a replicated table."""
    return name in (ROW_KEY_SCHEMA, KEY_WIDTHS) or name.startswith(FAMILY_ATTRIBUTE)


TableChange: TypeAlias = (
    SchemaChange
    | SetProtection
    | SetAttribute
    | SetChangeStream
    | AllowLooserGc
    | SetAuthorizedView
)


class FormerFamily(Struct, frozen=True, array_like=True):
    """A family as it was until it was deleted, or got another GC rule."""

    until: int
    family: FamilySchema


class ChangeStream(Struct, frozen=True, omit_defaults=True):
    retention: int
    restorable: bool = False  # Whether snapshots are kept from which it can be replayed.
    implicit: bool = False  # No user asked for it: it is on for materialized views or replication.
    id: int = 0  # New each time that the stream is turned on.
    start: int = 0  # No change has an earlier commit time.
    former: tuple[FormerFamily, ...] = ()  # If it is restorable. The oldest first.
    repair: int = 0  # New with each repair that loses rows of the table.

    @property
    def token_id(self) -> int:
        """What its pages and tokens name it by."""
        return self.repair or self.id


IMPLICIT_STREAM = ChangeStream(MIN_RETENTION_MICROS, implicit=True)


class SetReplication(Struct, frozen=True):
    """For a table that is being created. It is no `TableChange`, so no caller can send one."""

    replication: Replication
    stream: ChangeStream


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
    replication: Replication | None = None  # It has a stream too.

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
        """An implicit stream goes with whatever needs it."""
        if self.replication:
            raise FailedPrecondition(
                f"cannot {action} {self.short_name!r} while it is replicated: first run "
                "`ostraca replication end` at this site, which leaves the other copies as they are"
            )
        if self.stream and not self.stream.implicit:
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

    def changed(self, *changes: TableChange | SetReplication) -> "TableEntry":
        table = replace(self, version=self.version + 1)
        for change in changes:
            table = _heeding_views(table, change)
            if isinstance(change, SetProtection):
                table = replace(table, protected=change.protected)
            elif isinstance(change, SetAuthorizedView):
                table = replace(table, authorized_views=_changed_views(table, change))
            elif isinstance(change, SetReplication):
                table = replace(table, replication=change.replication, stream=change.stream)
            elif isinstance(change, SetChangeStream):
                table = replace(table, stream=_changed_stream(table.stream, change))
            elif isinstance(change, SetAttribute):
                merged = {**table.attributes, change.name: change.value}
                table = replace(
                    table, attributes={k: v for k, v in merged.items() if v is not None}
                )
            elif not isinstance(change, AllowLooserGc):
                if isinstance(change, DropFamily):
                    table.refuse_if_protected("drop a family of")
                table = replace(table, schema=table.schema.changed(change))
        return _for_all_sites(self, table, AllowLooserGc() in changes)

    def with_views_outdated(self) -> Self:
        """For a change that hides or shows cells without a write. Its views are then rebuilt."""
        revised = {n: replace(d, revision=d.revision + 1) for n, d in self.dependents.items()}
        return replace(self, dependents=revised)

    def with_needed_stream(self) -> Self:
        """With an implicit stream for as long as views or replication read it."""
        if self.dependents or self.replication:
            return replace(self, stream=self.stream or IMPLICIT_STREAM)
        return replace(self, stream=None) if self.stream and self.stream.implicit else self

    def _shared(self) -> object:
        return self.schema, {k: v for k, v in self.attributes.items() if is_schema_attribute(k)}


def _for_all_sites(old: TableEntry, new: TableEntry, may_loosen: bool) -> TableEntry:
    """`new`, if a replicated table may be changed so here, and marked for its other sites."""
    if (replication := old.replication) is None:
        return new
    if new.stream is None:
        old.refuse_if_streaming("turn off the change stream of")
    if new._shared() != old._shared():
        if refusal := replication.refusal_of("schema changes"):
            raise refusal
        rules = {family.id: family.gc for family in old.schema.families}
        for family in new.schema.families:
            if not may_loosen and family.id in rules and tightens(family.gc, rules[family.id]):
                raise FailedPrecondition(
                    f"a looser GC rule for family {family.name!r} may bring back different old "
                    "cells at each site of the table. To go on, force it (force=True; on the "
                    "command line, --yes; in Google's API, ignore_warnings)"
                )
        replication = replace(replication, primary=replication.primary.revised())
    return replace(new, replication=replication)


def _heeding_views(table: TableEntry, change: TableChange | SetReplication) -> TableEntry:
    """Refuses a change that would break a materialized view, and notes one that it must follow."""
    if not isinstance(change, SetProtection | SetAuthorizedView | SetAttribute):
        table.refuse_if_derived("change the schema or stream of")
    if isinstance(change, SetAttribute) and change.value != table.attributes.get(change.name):
        table.refuse_if_read_by_view("change the row key schema of", change.name)
    elif isinstance(change, SetChangeStream) and change.retention is None:
        table.refuse_if_read_by_view("turn off the change stream of")
    elif isinstance(change, DropFamily):
        table.refuse_if_read_by_view(f"delete family {change.family!r} of", change.family)
    return table.with_views_outdated() if isinstance(change, DropFamily | SetGcRule) else table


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
    new = replace(old or ChangeStream(0), retention=change.retention, implicit=False)
    return new if change.restorable is None else replace(new, restorable=change.restorable)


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
