# Compiled by mypyc.
"""The tables and views of one instance, as one caller may read them."""

from collections.abc import Callable
from typing import final

from ostraca.backend.interface import Backend
from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import LogicalViewRecord
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import NotFound, PermissionDenied
from ostraca.model.names import AUTHORIZED_VIEWS, split_rows_path


@final
class QueryAccess:
    """A view reads its table through `definer`, which no token narrows.

    Authorized views are read through `narrowing`.

    `reads_all` says whether the caller may read the whole of the table with a given full name.
    Views share the tables' names, so it answers for those too.
    """

    def __init__(
        self,
        instance: str,
        catalog: Catalog,
        backend: Backend,
        definer: Backend,
        narrowing: Callable[[], Backend] | None = None,
        reads_all: Callable[[str], bool] | None = None,
    ) -> None:
        self.instance = instance
        self._catalog = catalog
        self._backend = backend
        self._definer = definer
        self._narrowing = narrowing
        self._reads_all = reads_all

    def backend(self, table: str, by_view: bool) -> Backend:
        """For the table or authorized view with this full name."""
        if not split_rows_path(table)[1]:
            return self._definer if by_view else self._backend
        if by_view or self._narrowing is None:
            raise NotFound(table)
        return self._narrowing()

    def reads_all(self, table: str) -> bool:
        if split_rows_path(table)[1]:
            return False
        return self._reads_all is None or self._reads_all(table)

    def cached(self, name: str, by_view: bool) -> TableEntry | None:
        """From memory."""
        path = self._path(name)
        return self.backend(path, by_view).admin.cached_table(path)

    def find(self, name: str, by_view: bool) -> TableEntry | str:
        """A table, or a view's query. May wait."""
        if name.count("/") > 1 or len(name) > 128:
            raise NotFound(name)
        path = self._path(name)
        if (table := self.cached(name, by_view)) is not None:
            return table
        view = self._catalog.get(LogicalViewRecord, f"{self.instance}/logicalViews/{name}")
        if view is None:
            return self.backend(path, by_view).admin.describe(path)
        if not by_view and not self.reads_all(path):
            raise PermissionDenied(f"the token has no read right to the view {name!r}")
        return view.query

    def _path(self, name: str) -> str:
        return self.instance + "/tables/" + name.replace("/", AUTHORIZED_VIEWS)
