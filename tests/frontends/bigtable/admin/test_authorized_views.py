import pytest
from google.api_core import exceptions

from tests.support.admin import ids, mask

SUBSET = {"row_prefixes": [b"a"], "family_subsets": {"f": {"qualifiers": [b"q"]}}}


def create(cloud, table, id="v", **settings):
    view = {"subset_view": SUBSET, **settings}
    return cloud.tables.create_authorized_view(
        parent=table, authorized_view_id=id, authorized_view=view
    ).result()


def test_get_and_list_give_as_much_as_is_asked_for(cloud):
    table = cloud.create_table()
    made = create(cloud, table)
    create(cloud, table, "empty", subset_view={})
    assert cloud.tables.get_authorized_view(name=made.name) == made
    basic = cloud.tables.get_authorized_view({"name": made.name, "view": "BASIC"})
    assert (basic.etag, "subset_view" in basic) == (made.etag, False)
    listed = list(cloud.tables.list_authorized_views({"parent": table, "page_size": 1}))
    assert (ids(listed), listed[1].etag) == (["empty", "v"], "")
    with pytest.raises(exceptions.AlreadyExists):
        create(cloud, table)
    policy = {"bindings": [{"role": "roles/bigtable.reader", "members": ["user:a@example.com"]}]}
    cloud.tables.set_iam_policy({"resource": made.name, "policy": policy})
    assert cloud.tables.get_iam_policy(resource=made.name).bindings


def test_an_update_follows_its_mask_and_etag(cloud):
    table = cloud.create_table()
    made = create(cloud, table)

    def update(*paths, **fields):
        view = {"name": made.name, **fields}
        return cloud.tables.update_authorized_view(
            authorized_view=view, update_mask=mask(*paths)
        ).result()

    protected = update(deletion_protection=True, etag=made.etag)
    assert (protected.subset_view, protected.deletion_protection) == (made.subset_view, True)
    with pytest.raises(exceptions.Aborted):
        update("deletion_protection", etag=made.etag)
    with pytest.raises(exceptions.FailedPrecondition):
        cloud.tables.delete_authorized_view(name=made.name)
    with pytest.raises(exceptions.FailedPrecondition):
        cloud.instances.delete_instance(name=cloud.instance)
    moved = update("subset_view.row_prefixes", subset_view={"row_prefixes": [b"b"]}).subset_view
    assert (moved.row_prefixes, list(moved.family_subsets)) == ([b"b"], ["f"])
    assert not update("*", subset_view=SUBSET).deletion_protection
    cloud.tables.delete_authorized_view(name=made.name)
    with pytest.raises(exceptions.NotFound):
        list(cloud.data.read_rows({"authorized_view_name": made.name}))
