# Compiled by mypyc.
"""Someone who has been recognized."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Final, final

from ostraca.backend.interface import Backend
from ostraca.catalog.tables import TableEntry
from ostraca.model.limits import MIB
from ostraca.model.names import AUTHORIZED_VIEWS
from ostraca.runtime.sized_cache import SizedCache
from ostraca.service.access.grants import ROOT, Grant
from ostraca.service.access.rights import TableRights, refusal
from ostraca.service.access.table_view import TableView

_FAMILY_BYTES: Final = 600  # In a view and its table.
_SUBSET_BYTES: Final = 4096
_views: Final = SizedCache(4 * MIB)


@final
class Caller:
    """Its name is safe to log."""

    def __init__(
        self,
        name: str,
        grants: Sequence[Grant],
        expires: int = 0,
        profile: str = "",
        monitor: bool = False,
        replicates: str = "",
    ) -> None:
        self.name = name
        self.expires = expires
        self.profile = profile
        self.is_root = ROOT in grants
        self.monitors = monitor or self.is_root
        self.rights: Callable[[str], TableRights] = lru_cache(256)(
            partial(TableRights, name, grants)
        )
        self._grants = grants
        self._replicates = replicates
        self.authorized: Backend | None = None  # The last backend that was made for it.
        self.last_view: TableView | None = None  # That it was allowed.

    def view(self, table: TableEntry, authorized: str = "") -> TableView:
        """With `authorized`, through the table's authorized view of that name."""
        key: object = (self, id(table), authorized)  # Which the view keeps alive.
        view: TableView | None = _views.get(key)
        if view is None:
            name = table.name + (authorized and AUTHORIZED_VIEWS + authorized)
            view = TableView(table, self.rights(name), authorized)
            size = _FAMILY_BYTES * (len(table.schema.families) + 4)
            _views.put(key, view, size + (_SUBSET_BYTES if authorized else 0))
        return view

    def administers(self, name: str) -> bool:
        """Whether the resource with this full name is the caller's to manage."""
        return any(g.right == "admin" and not g.family and g.covers(name) for g in self._grants)

    def require_admin(self, name: str) -> None:
        if not self.administers(name):
            raise refusal(self.name, f"admin right to {name[:400] or 'the whole server'}")

    def require_some_admin(self) -> None:
        if not any(self.administers(grant.resource) for grant in self._grants):
            raise refusal(self.name, "admin right to any table")

    def require_monitor(self) -> None:
        if not self.monitors:
            raise refusal(self.name, "right to monitor: that takes --monitor or --root")

    def require_peer(self, table: str) -> None:
        if not self.is_root and not table == self._replicates != "":
            raise refusal(self.name, f"right to replicate {table[:400]}")

    def require_root(self, what: str) -> None:
        if not self.is_root:
            raise refusal(self.name, f"root right, which {what} needs")


ANYONE: Final = Caller("anyone", [ROOT])  # While access control is off.
NODE: Final = Caller("node", [ROOT])
