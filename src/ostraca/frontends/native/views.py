"""Materialized views in `ostraca.v1`."""

from ostraca.catalog.tables import TableEntry
from ostraca.frontends.native.backend import serve
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.names import split_table_path
from ostraca.service.calls import Call, Method
from ostraca.views import remote
from ostraca.views.interface import MaterializedViews, NewView, ViewProgress


def view_methods(views: MaterializedViews) -> list[Method]:
    """No token limits what a view reads, so only an instance's administrators make one."""

    def create(call: Call, view: NewView) -> None:
        call.caller.require_admin(split_table_path(view.name)[0])
        views.create(view)

    def delete(call: Call, name: str) -> None:
        call.caller.require_admin(split_table_path(name)[0])
        views.delete(name)

    def readable(call: Call, instance: str) -> list[TableEntry]:
        return [view for view in views.of(instance) if call.caller.rights(view.name).read.whole]

    def progress(call: Call, request: tuple[str, int]) -> ViewProgress:
        name, until = request
        call.caller.rights(name).require("read")
        if not 0 <= until <= MAX_TIMESTAMP:
            raise InvalidArgument("the request is malformed: its time is out of range")
        return views.progress(name, until)

    return [
        serve(remote.CREATE, create),
        serve(remote.DELETE, delete),
        serve(remote.LIST, readable, "read"),
        serve(remote.PROGRESS, progress, "read"),
    ]
