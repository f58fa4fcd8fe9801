"""The authorized view RPCs."""

from ostraca.catalog.tables import SetAuthorizedView
from ostraca.frontends.bigtable.admin import iam, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask, check_etag, etag_of
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.authorized_views import AuthorizedView, FamilySubset
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.names import AUTHORIZED_VIEWS

_UPDATABLE = ("subset_view", "deletion_protection")


def create_authorized_view(admin: AdminContext, request: Proto) -> Proto:
    table, id = paths.checked(request.parent, paths.TABLE), request.authorized_view_id
    if not request.authorized_view.HasField("subset_view"):
        raise InvalidArgument("an authorized view needs a subset_view")
    view = _view(request.authorized_view)
    admin.backend.admin.alter_table(table, [SetAuthorizedView(id, None, view)])
    metadata = pb.CreateAuthorizedViewMetadata(original_request=request)
    return finished(admin, _message(table + AUTHORIZED_VIEWS + id, view), metadata)


def get_authorized_view(admin: AdminContext, request: Proto) -> Proto:
    """The documented default is BASIC, but Google's Go client counts on the service giving all."""
    detail = request.view or pb.AuthorizedView.FULL
    return _in_detail(_message(request.name, _find(admin, request.name)), detail)


def list_authorized_views(admin: AdminContext, request: Proto) -> Proto:
    table = admin.backend.admin.describe(paths.checked(request.parent, paths.TABLE))
    page, token = page_of(request, table.authorized_views.items(), lambda each: [each[0]])
    detail = request.view or pb.AuthorizedView.NAME_ONLY
    views = [_in_detail(_message(table.name + AUTHORIZED_VIEWS + id, v), detail) for id, v in page]
    return pb.ListAuthorizedViewsResponse(authorized_views=views, next_page_token=token)


def update_authorized_view(admin: AdminContext, request: Proto) -> Proto:
    given, metadata = request.authorized_view, pb.UpdateAuthorizedViewMetadata()
    metadata.original_request.CopyFrom(request)
    message = _message(given.name, old := _find(admin, given.name))
    check_etag(given.etag, message)
    mask = request.update_mask
    if mask.paths == ["*"]:
        mask.paths[:] = _UPDATABLE
    elif not mask.paths:
        mask.paths[:] = [f.name for f, _ in given.ListFields() if f.name in _UPDATABLE]
    if mask.paths:
        apply_mask(mask, _UPDATABLE, given, message)
    _replace(admin, given.name, old, new := _view(message))
    return finished(admin, _message(given.name, new), metadata)


def delete_authorized_view(admin: AdminContext, request: Proto) -> Proto:
    view = _find(admin, request.name)
    check_etag(request.etag, _message(request.name, view))
    _replace(admin, request.name, view, None)
    iam.drop_policy(admin, request.name)
    return pb.Empty()


def _find(admin: AdminContext, name: str) -> AuthorizedView:
    table, id = paths.split(name, paths.AUTHORIZED_VIEW)
    if (view := admin.backend.admin.describe(table).authorized_views.get(id)) is None:
        raise NotFound(f"authorized view {name} not found")
    return view


def _replace(
    admin: AdminContext, name: str, old: AuthorizedView, new: AuthorizedView | None
) -> None:
    table, id = paths.split(name, paths.AUTHORIZED_VIEW)
    admin.backend.admin.alter_table(table, [SetAuthorizedView(id, old, new)])


def _view(message: Proto) -> AuthorizedView:
    families = {
        name: FamilySubset(tuple(each.qualifiers), tuple(each.qualifier_prefixes))
        for name, each in sorted(message.subset_view.family_subsets.items())
    }
    prefixes = tuple(message.subset_view.row_prefixes)
    return AuthorizedView(prefixes, families, message.deletion_protection)


def _message(name: str, view: AuthorizedView) -> Proto:
    families = {
        family: {"qualifiers": each.qualifiers, "qualifier_prefixes": each.prefixes}
        for family, each in view.families.items()
    }
    message = pb.AuthorizedView(
        name=name,
        subset_view={"row_prefixes": view.row_prefixes, "family_subsets": families},
        deletion_protection=view.deletion_protection,
    )
    message.etag = etag_of(message)
    return message


def _in_detail(message: Proto, detail: int) -> Proto:
    if detail == message.NAME_ONLY:
        return pb.AuthorizedView(name=message.name)
    if detail != message.FULL:
        message.ClearField("subset_view")
    return message
