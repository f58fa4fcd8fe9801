"""The materialized view RPCs."""

from ostraca.catalog.tables import SetProtection, TableEntry
from ostraca.frontends.bigtable.admin import iam, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask, check_etag, etag_of
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import InvalidArgument
from ostraca.model.names import materialized_path, materialized_table
from ostraca.views.interface import NewView, await_writes
from ostraca.views.maintenance_threads import maintained_views

# The operation is done when it is returned. A view that takes longer than this is filled later.
_FILLING_SECONDS = 5.0


def create_materialized_view(admin: AdminContext, request: Proto) -> Proto:
    instance, given = paths.checked(request.parent, paths.INSTANCE), request.materialized_view
    name = materialized_table(f"{instance}/materializedViews/{request.materialized_view_id}")
    views = maintained_views(admin.host)
    views.create(NewView(name, given.query, given.deletion_protection))
    await_writes(views, name, _FILLING_SECONDS)
    metadata = pb.CreateMaterializedViewMetadata(original_request=request)
    return finished(admin, _message(views.get(name)[0]), metadata)


def get_materialized_view(admin: AdminContext, request: Proto) -> Proto:
    return _message(_find(admin, request.name))


def list_materialized_views(admin: AdminContext, request: Proto) -> Proto:
    everything = maintained_views(admin.host).of(paths.checked(request.parent, paths.INSTANCE))
    page, token = page_of(request, everything, lambda view: [view.name])
    views = map(_message, page)
    return pb.ListMaterializedViewsResponse(materialized_views=views, next_page_token=token)


def update_materialized_view(admin: AdminContext, request: Proto) -> Proto:
    given, mask = request.materialized_view, request.update_mask
    with admin.host.admin.lock:
        view = _find(admin, given.name)
        old, new = _message(view), _message(view)
        check_etag(given.etag, old)
        apply_mask(mask, ("query", "deletion_protection"), given, new)
        if new.query != old.query:
            raise InvalidArgument("a materialized view's query cannot be changed: make another")
        view = admin.host.admin.alter_table(view.name, [SetProtection(new.deletion_protection)])
    metadata = pb.UpdateMaterializedViewMetadata(original_request=request)
    return finished(admin, _message(view), metadata)


def delete_materialized_view(admin: AdminContext, request: Proto) -> Proto:
    with admin.host.admin.lock:
        view = _find(admin, request.name)
        check_etag(request.etag, _message(view))
        maintained_views(admin.host).delete(view.name)
    iam.drop_policy(admin, request.name)
    return pb.Empty()


def _find(admin: AdminContext, name: str) -> TableEntry:
    return maintained_views(admin.host).get(materialized_table(name))[0]


def _message(view: TableEntry) -> Proto:
    assert view.view is not None
    message = pb.MaterializedView(
        name=materialized_path(view.name), query=view.view.query, deletion_protection=view.protected
    )
    message.etag = etag_of(message)
    return message
