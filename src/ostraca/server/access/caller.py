"""Someone who has been recognized."""

from collections.abc import Sequence
from functools import lru_cache, partial

from ostraca.backend.interface import Backend
from ostraca.catalog.records import TableEntry
from ostraca.server.access.authorized_backend import AuthorizedBackend
from ostraca.server.access.grants import ROOT, Grant
from ostraca.server.access.rights import TableRights, refusal
from ostraca.server.access.table_view import TableView


class Caller:
    """Its name is safe to log."""

    def __init__(
        self, name: str, grants: Sequence[Grant], expires: int = 0, profile: str = ""
    ) -> None:
        self.name = name
        self.expires = expires
        self.profile = profile
        self.is_root = ROOT in grants
        self.rights = lru_cache(256)(partial(TableRights, name, grants))
        self._grants = grants
        self._authorized: AuthorizedBackend | None = None  # The last one made.
        self._views: dict[str, TableView] = {}

    def narrow(self, backend: Backend) -> Backend:
        """The backend as this caller may see and use it."""
        if self.is_root:
            return backend
        authorized = self._authorized
        if authorized is None or authorized.inner is not backend:
            authorized = self._authorized = AuthorizedBackend(backend, self)
        return authorized

    def view(self, table: TableEntry) -> TableView:
        view = self._views.get(table.name)
        if view is None or view.real is not table:
            view = self._views[table.name] = TableView(table, self.rights(table.name))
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

    def require_root(self, what: str) -> None:
        if not self.is_root:
            raise refusal(self.name, f"root right, which {what} needs")


ANYONE = Caller("anyone", [ROOT])  # While access control is off.
NODE = Caller("node", [ROOT])
