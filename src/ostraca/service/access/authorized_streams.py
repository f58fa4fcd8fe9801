"""Change streams as one caller may read them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from ostraca.backend.streams import ChangesRequest, Streams
from ostraca.catalog.tables import TableEntry
from ostraca.model.changes import LATEST, TIME_BYTES, ChangePage, narrowed, position_after
from ostraca.model.errors import PermissionDenied
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.service.access.table_view import TableView

_WithView = Callable[[TableEntry, Context, Callable[[TableView], Future[Any]]], Future[Any]]


class AuthorizedStreams:
    """Whoever may read only some families sees the changes to those, and no tablet's bounds."""

    def __init__(self, inner: Streams, with_view: _WithView) -> None:
        self._inner = inner
        self._with_view = with_view

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        def read(view: TableView) -> Future[ChangePage]:
            page = self._inner.read(_allowed(request, view), context)
            if view.reads_all:
                return page
            censor = partial(self._censor, _allowed(request, view), view, context)
            return page.then(lambda found: context.defer(partial(censor, found)))

        return self._with_view(request.table, context, read)

    def _censor(
        self, request: ChangesRequest, view: TableView, context: Context, found: ChangePage
    ) -> ChangePage:
        """A page may end at a row that must stay unknown. Read on if it has got no further."""
        page = _censored(found, view.names)
        while page.reached <= request.start < found.reached:
            onward = replace(request, start=found.reached)
            found = self._inner.read(onward, context.waiting()).result()
            page = _censored(found, view.names)
            if found.reached == onward.start:
                break
        page.reached = page.reached if request.start == LATEST else max(page.reached, request.start)
        return page

    def wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        return self._with_view(
            request.table, context, lambda view: self._inner.wait(_allowed(request, view), context)
        )


def _allowed(request: ChangesRequest, view: TableView) -> ChangesRequest:
    view.rights.require_some(view.rights.read, "read right")
    if view.subset is not None:
        raise PermissionDenied("a change stream cannot be read through an authorized view")
    return replace(request, table=view.real)


def _censored(found: ChangePage, families: dict[int, str]) -> ChangePage:
    page = ChangePage(found.stream, families, found.reached[:TIME_BYTES], found.head)
    page.full = found.full
    for position, change in zip(found.positions, found.changes, strict=True):
        if shown := narrowed(change, families):
            page.positions.append(position)
            page.changes.append(shown)
            page.reached = max(page.reached, position_after(position))
    return page
