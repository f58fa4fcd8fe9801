"""The master's copy of the catalog."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from ostraca.catalog.catalog import decode, key_of
from ostraca.catalog.records import Record, TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.orders import Order
from ostraca.cluster.records import LogMark, Member, MemberLevel
from ostraca.model.errors import DataDamaged

_logger = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)


class CatalogView:
    """The whole catalog as of one revision, less its unreadable records. Not thread-safe."""

    def __init__(self) -> None:
        self.revision = 0
        self.members: dict[str, Member] = {}  # By node id.
        self.marks: dict[str, LogMark] = {}
        self.tables: dict[int, TableEntry] = {}  # By id.
        # By `key()`, in no order. Those of snapshots and of unfinished tables are here too.
        self.tablets: dict[str, TabletEntry] = {}
        self.orders: dict[str, Order] = {}  # By `key()`.
        self.owned: dict[str, set[str]] = defaultdict(set)  # Keys of tablets, by owner.
        self.levels: dict[str, MemberLevel] = {}  # By node id.
        self.unreadable: dict[str, str] = {}  # Why, by the whole key.
        self._table_ids: dict[str, int] = {}  # By the whole key.
        self._others: set[str] = set()

    def has(self, record: Record) -> bool:
        """Whether its key is there. It is of a kind that has no attribute here."""
        return key_of(record) in self._others

    def lowest_level(self) -> int:
        """The highest format level that every member understands."""
        nodes = (
            node for node, member in self.members.items() if key_of(member) not in self.unreadable
        )
        return min((self.levels[n].level if n in self.levels else 1 for n in nodes), default=1)

    def void_orders(self) -> list[Order]:
        """Those for a node or a table that is gone. A table that is unreadable is not."""
        sure = not any(key.startswith(f"{TableEntry.KIND}/") for key in self.unreadable)
        return [
            order
            for order in self.orders.values()
            if order.node not in self.members or (sure and order.table not in self.tables)
        ]

    def orphans(self) -> list[TabletEntry]:
        """The tablets of tables that no living node owns."""
        keys = (
            key for node, owned in self.owned.items() if node not in self.members for key in owned
        )
        tablets = (self.tablets[key] for key in keys)
        return sorted((t for t in tablets if t.table in self.tables), key=TabletEntry.key)

    def apply(self, revision: int, changes: Mapping[str, bytes | None]) -> None:
        for key, value in changes.items():
            self.unreadable.pop(key, None)
            try:
                self._set(key, value)
            except DataDamaged as error:
                _logger.error("%s", error)
                self.unreadable[key] = str(error)
                self._set(key, None)
                kind, _, name = key.partition("/")
                if kind == Member.KIND:  # Its lease holds, so it may be serving its tablets.
                    self.members[name] = Member(name, "", draining=True)
        self.revision = revision

    def _set(self, key: str, value: bytes | None) -> None:
        kind = key.partition("/")[0]
        if kind == TabletEntry.KIND:
            self._set_tablet(key, value)
        elif kind == TableEntry.KIND:
            self._set_table(key, value)
        elif kind == Order.KIND:
            _update(self.orders, Order, key, value)
        elif kind == LogMark.KIND:
            _update(self.marks, LogMark, key, value)
        elif kind == Member.KIND:
            _update(self.members, Member, key, value)
        elif kind == MemberLevel.KIND:
            _update(self.levels, MemberLevel, key, value)
        elif value is None:
            self._others.discard(key)
        else:
            self._others.add(key)

    def _set_table(self, key: str, value: bytes | None) -> None:
        old = self.tables.get(self._table_ids.pop(key, 0))
        if old is not None and key_of(old) == key:  # Else its id has gone to another name.
            del self.tables[old.id]
        if value is not None:
            table = decode(TableEntry, value, key)
            self.tables[table.id], self._table_ids[key] = table, table.id

    def _set_tablet(self, key: str, value: bytes | None) -> None:
        name = key.partition("/")[2]
        if old := self.tablets.pop(name, None):
            self.owned[old.owner].discard(name)
            if not self.owned[old.owner]:
                del self.owned[old.owner]
        if value is not None:
            tablet = self.tablets[name] = decode(TabletEntry, value, key)
            self.owned[tablet.owner].add(name)


def _update(records: dict[str, R], kind: type[R], key: str, value: bytes | None) -> None:
    name = key.partition("/")[2]
    if value is None:
        records.pop(name, None)
    else:
        records[name] = decode(kind, value, key)
