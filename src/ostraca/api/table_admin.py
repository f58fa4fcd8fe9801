"""The half of `Table` that is about the table as a whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from ostraca.api.arguments import Text, to_bytes, to_name
from ostraca.api.authorized_views import to_view
from ostraca.api.changes import ChangeStreamInfo, describe_stream, to_stream_change
from ostraca.api.family import Family, FamilySpec, describe_family, to_addition
from ostraca.api.key_parts import KeyParts, stored_parts
from ostraca.backend.interface import Backend
from ostraca.catalog.tables import (
    KEY_WIDTHS,
    ROW_KEY_SCHEMA,
    AllowLooserGc,
    SetAttribute,
    SetAuthorizedView,
    SetProtection,
    TableChange,
    TableEntry,
)
from ostraca.model.authorized_views import AuthorizedView
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.gc import parse_policy
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.names import short_name
from ostraca.model.schema import DropFamily, LocalityGroup, Schema, SetGcRule, SetGroup
from ostraca.tabletserver.options import parse_size
from ostraca.tabletserver.sstable_store import CACHE_RESERVATION


@dataclass(frozen=True)
class TabletInfo:
    """The rows from `start` up to `end`, in the table's order. An empty key is no bound."""

    start: bytes
    end: bytes
    size: int
    files: int
    owner: str


class TableAdmin:
    def __init__(self, backend: Backend, path: str) -> None:
        self._backend = backend
        self.path = path
        self.name = short_name(path)

    def __repr__(self) -> str:
        return f"<ostraca.Table {self.path}>"

    @property
    def schema(self) -> Schema:
        """The key order, granularity, families and locality groups together, as plain data."""
        return self._backend.admin.describe(self.path).schema

    @property
    def families(self) -> dict[str, Family]:
        schema = self._backend.admin.describe(self.path).schema
        return {family.name: describe_family(schema, family) for family in schema.families}

    @property
    def locality_groups(self) -> list[LocalityGroup]:
        return list(self._backend.admin.describe(self.path).schema.groups)

    @property
    def key_order(self) -> str:
        return self._entry().schema.key_order

    @property
    def key_parts(self) -> KeyParts | None:
        """What the row keys are joined from, if that has been recorded."""
        return stored_parts(self._backend.admin.describe(self.path).attributes)

    @property
    def granularity(self) -> str:
        return self._entry().schema.granularity

    @property
    def deletion_protection(self) -> bool:
        return self._backend.admin.describe(self.path).protected

    @property
    def cache_reservation(self) -> int:
        return int(self._backend.admin.describe(self.path).attributes.get(CACHE_RESERVATION, 0))

    @property
    def change_stream(self) -> ChangeStreamInfo | None:
        return describe_stream(self._backend.admin.describe(self.path))

    def set_change_stream(
        self, retention: timedelta | str | None, *, restorable: bool | None = None
    ) -> None:
        """Record every change from now on, and keep it for `retention`, such as `"7d"`.

        With `restorable`, `Database.restore_table` reaches back as far. That stays as it is unless
        it is given. A retention of None turns the stream off, and discards all that it has kept.
        """
        self._alter(to_stream_change(retention, restorable))

    def create_family(self, name: str, family: FamilySpec = None) -> None:
        self._alter(to_addition(name, family))

    def set_gc_policy(self, family: str, policy: str | None, *, force: bool = False) -> None:
        """The rule applies at once, to old cells too. Loosening it may bring some back.

        In a replicated table those may differ from site to site, so that takes `force`.
        """
        rule = None if policy is None else parse_policy(policy)
        self._alter(SetGcRule(to_name(family, "family"), rule), *[AllowLooserGc()] * bool(force))

    def delete_family(self, name: str) -> None:
        """Remove a family and all of its cells."""
        self._alter(DropFamily(to_name(name, "family")))

    def set_locality_group(self, group: LocalityGroup) -> None:
        """Add a group, or change how its new SSTables are stored."""
        self._alter(SetGroup(group))

    def set_key_parts(self, parts: Iterable[str], delimiter: Text = "#") -> None:
        """Name the parts of the keys, as in `["site", "day:3"]`, for frames and SQL to show.

        `:3` is a number padded with zeros to three digits. No row changes. `[]` forgets the parts.
        """
        words = [parts] if isinstance(parts, str) else list(parts)
        stored: dict[str, bytes | None] = dict.fromkeys([ROW_KEY_SCHEMA, KEY_WIDTHS])
        if words:
            stored |= KeyParts(words, to_bytes(delimiter, "delimiter")).attributes(self.families)
        self._backend.admin.alter_table(self.path, [SetAttribute(*each) for each in stored.items()])

    def set_deletion_protection(self, protected: bool) -> None:
        self._alter(SetProtection(bool(protected)))

    def set_cache_reservation(self, size: int | str) -> None:
        """Other tables cannot push this many bytes, such as `"64MiB"`, out of each node's cache."""
        if (count := parse_size(size)) < 0:
            raise InvalidArgument(f"a cache reservation must not be negative: {count}")
        self._alter(SetAttribute(CACHE_RESERVATION, b"%d" % count if count else None))

    def authorized_views(self) -> dict[str, AuthorizedView]:
        """By name. Only those who administer the table are shown any."""
        return dict(sorted(self._backend.admin.describe(self.path).authorized_views.items()))

    def create_authorized_view(
        self,
        name: str,
        *,
        row_prefixes: Text | Iterable[Text],
        columns: Text | Iterable[Text] = (),
        column_prefixes: Text | Iterable[Text] = (),
        deletion_protection: bool = False,
        replace: bool = False,
    ) -> None:
        """Name a part of the table, which `db.table("TABLE/NAME")` and tokens can be held to.

        It has the rows whose keys start with one of `row_prefixes`, where `""` is every row. Of
        those, it has the families and columns in `columns`, and the columns that start with one of
        `column_prefixes`, such as `"orders:2027-"`.
        """
        view = to_view(row_prefixes, columns, column_prefixes, deletion_protection)
        if not view.families:
            raise InvalidArgument("an authorized view needs columns or column prefixes")
        old = self.authorized_views().get(name) if replace else None
        self._alter(SetAuthorizedView(to_name(name, "authorized view"), old, view))

    def delete_authorized_view(self, name: str) -> None:
        """No row changes. Its tokens can do nothing until the name is used again."""
        if (view := self.authorized_views().get(to_name(name, "authorized view"))) is None:
            raise NotFound(f"table {self.name!r} has no authorized view {name[:100]!r}")
        self._alter(SetAuthorizedView(name, view, None))

    def tablets(self) -> list[TabletInfo]:
        table = self._entry()
        order = KEY_ORDERS[table.schema.key_order]
        return [
            TabletInfo(
                tablet.start and order.decode(tablet.start),
                tablet.end and order.decode(tablet.end),
                tablet.size,
                tablet.files,
                tablet.owner,
            )
            for tablet in self._backend.admin.tablets(table)
        ]

    def split(self, key: Text) -> None:
        """Make a tablet start at `key`. It is never merged with the one before it."""
        table = self._entry()
        order = KEY_ORDERS[table.schema.key_order]
        self._backend.admin.split(table, order.stored(to_bytes(key, "row key")))

    def flush(self) -> None:
        """Move recent writes from memory to SSTables. They are durable either way."""
        self._backend.admin.flush(self._entry())

    def compact(self) -> None:
        """Free the space of deleted and collected cells now."""
        self._backend.admin.compact(self._entry())

    def _entry(self) -> TableEntry:
        return self._backend.table(self.path)

    def _alter(self, *changes: TableChange) -> None:
        self._backend.admin.alter_table(self.path, changes)
