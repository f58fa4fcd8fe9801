import pytest
from google.api_core.exceptions import Aborted, NotFound

READER = {"role": "roles/bigtable.reader", "members": ["user:a@example.com"]}


def test_each_kind_of_resource_keeps_its_own_policy(cloud):
    table = cloud.create_table()
    for client, resource in [
        (cloud.instances, cloud.instance),
        (cloud.tables, table),
        (cloud.tables, cloud.create_backup(table).name),
    ]:
        empty = client.get_iam_policy(resource=resource)
        assert not empty.bindings
        request = {"resource": resource, "policy": {"bindings": [READER], "etag": empty.etag}}
        stored = client.set_iam_policy(request)
        assert stored.bindings[0].members == READER["members"]
        assert client.get_iam_policy(resource=resource) == stored
        with pytest.raises(Aborted, match="etag"):
            client.set_iam_policy(request)


def test_a_new_table_does_not_inherit_the_policy_of_its_name(cloud, running):
    table = cloud.create_table()
    cloud.tables.set_iam_policy({"resource": table, "policy": {"bindings": [READER]}})
    running.host.admin.delete_table(table)
    with pytest.raises(NotFound):
        cloud.tables.get_iam_policy(resource=table)
    assert not cloud.tables.get_iam_policy(resource=cloud.create_table()).bindings


def test_permissions_are_held_on_whatever_exists(cloud):
    asked = ["bigtable.tables.readRows"]
    for table, held in [(cloud.create_table(), asked), (f"{cloud.instance}/tables/missing", [])]:
        assert (
            cloud.tables.test_iam_permissions(resource=table, permissions=asked).permissions == held
        )
