# Compiled by mypyc.
"""The tables and views of one instance, as one caller may read them."""

from collections.abc import Callable
from typing import final

from ostraca.backend.interface import Backend
from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import LogicalViewRecord, TableEntry
from ostraca.model.errors import NotFound, PermissionDenied


@final
class QueryAccess:
    """A view reads its table through `definer`, which no token narrows.

    `reads_all` says whether the caller may read the whole of the table with a given full name.
    Views share the tables' names, so it answers for those too.
    """

    def __init__(
        self,
        instance: str,
        catalog: Catalog,
        backend: Backend,
        definer: Backend,
        reads_all: Callable[[str], bool] | None = None,
    ) -> None:
        self.instance = instance
        self._catalog = catalog
        self._backend = backend
        self._definer = definer
        self._reads_all = reads_all

    def backend(self, by_view: bool) -> Backend:
        return self._definer if by_view else self._backend

    def reads_all(self, table: str) -> bool:
        return self._reads_all is None or self._reads_all(table)

    def cached(self, name: str, by_view: bool) -> TableEntry | None:
        """From memory."""
        return self.backend(by_view).admin.cached_table(self.instance + "/tables/" + name)

    def find(self, name: str, by_view: bool) -> TableEntry | str:
        """A table, or a view's query. May wait."""
        if "/" in name or len(name) > 128:
            raise NotFound(name)
        path = f"{self.instance}/tables/{name}"
        if (table := self.cached(name, by_view)) is not None:
            return table
        view = self._catalog.get(LogicalViewRecord, f"{self.instance}/logicalViews/{name}")
        if view is None:
            return self.backend(by_view).admin.describe(path)
        if not by_view and not self.reads_all(path):
            raise PermissionDenied(f"the token has no read right to the view {name!r}")
        return view.query
