"""The logical view RPCs."""

from ostraca.catalog.records import LogicalViewRecord
from ostraca.frontends.bigtable.admin import paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask, check_etag, etag_of
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.names import view_path
from ostraca.sql.logical_views import LogicalViews

_UPDATABLE = ("query", "deletion_protection")


def create_logical_view(admin: AdminContext, request: Proto) -> Proto:
    name = view_path(paths.checked(request.parent, paths.INSTANCE), request.logical_view_id)
    given = request.logical_view
    view = LogicalViewRecord(name, given.query, given.deletion_protection)
    LogicalViews(admin.host).change(None, view)
    return finished(admin, _message(view), pb.CreateLogicalViewMetadata(original_request=request))


def get_logical_view(admin: AdminContext, request: Proto) -> Proto:
    return _message(LogicalViews(admin.host).get(request.name))


def list_logical_views(admin: AdminContext, request: Proto) -> Proto:
    everything = LogicalViews(admin.host).of(paths.checked(request.parent, paths.INSTANCE))
    views, token = page_of(request, everything, lambda view: [view.name])
    return pb.ListLogicalViewsResponse(logical_views=map(_message, views), next_page_token=token)


def update_logical_view(admin: AdminContext, request: Proto) -> Proto:
    views = LogicalViews(admin.host)
    old = _unchanged(views.get(request.logical_view.name), request.logical_view.etag)
    message = _message(old)
    apply_mask(request.update_mask, _UPDATABLE, request.logical_view, message)
    views.change(
        old, view := LogicalViewRecord(old.name, message.query, message.deletion_protection)
    )
    return finished(admin, _message(view), pb.UpdateLogicalViewMetadata(original_request=request))


def delete_logical_view(admin: AdminContext, request: Proto) -> Proto:
    views = LogicalViews(admin.host)
    views.delete(_unchanged(views.get(request.name), request.etag))
    return pb.Empty()


def _message(view: LogicalViewRecord) -> Proto:
    message = pb.LogicalView(name=view.name, query=view.query, deletion_protection=view.protected)
    message.etag = etag_of(message)
    return message


def _unchanged(view: LogicalViewRecord, etag: str) -> LogicalViewRecord:
    check_etag(etag, _message(view))
    return view
