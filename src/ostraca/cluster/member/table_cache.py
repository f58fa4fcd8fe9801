"""A node's copy of the tables' entries."""

import threading
from collections.abc import Callable

from ostraca.catalog.catalog import decode
from ostraca.catalog.etcd_watch import Changes
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.records import TableClosing
from ostraca.model.errors import Unavailable

PREFIX = TableEntry.KIND  # Without the slash, it also covers `TableClosing` and the tick.


class TableCache:
    """Follows etcd. `changed` is told the id of each table that changes, closes or goes."""

    def __init__(self, changed: Callable[[int], None]) -> None:
        self.by_name: dict[str, TableEntry] = {}
        self.by_id: dict[int, TableEntry] = {}
        self.closing = 0  # A table's id.
        self._changed = changed
        self._revision = 0
        self._advanced = threading.Condition()

    def wait_for(self, revision: int, seconds: float) -> None:
        """Until `changed` has been told of everything up to a change to a key with `PREFIX`."""
        with self._advanced:
            if not self._advanced.wait_for(lambda: self._revision >= revision, seconds):
                raise Unavailable("this node has yet to hear from etcd of a change to the tables")

    def apply(self, revision: int, changes: Changes) -> None:
        touched, closing = set(), self.closing
        for key, value in changes.items():
            kind, _, name = key.partition("/")
            if kind == TableClosing.KIND:
                closing = 0 if value is None else decode(TableClosing, value).table
            elif kind == TableEntry.KIND:
                touched |= self._set(name, None if value is None else decode(TableEntry, value))
        self.closing = closing  # Only now, or a deleted table would take writes for a moment.
        for id in touched | {closing}:
            self._changed(id)
        with self._advanced:
            self._revision = revision
            self._advanced.notify_all()

    def _set(self, name: str, table: TableEntry | None) -> set[int]:
        old = self.by_name.get(name)
        if table is None:
            self.by_name.pop(name, None)
        else:
            self.by_name[name] = self.by_id[table.id] = table
        if old is not None and (table is None or table.id != old.id):
            del self.by_id[old.id]
        return {each.id for each in (old, table) if each is not None}
