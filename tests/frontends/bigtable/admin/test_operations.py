import pytest
from google.api_core.exceptions import NotFound

from ostraca.frontends.bigtable.admin import operations
from tests.support.admin import mask


def protect(cloud, table):
    change = {"name": table, "deletion_protection": True}
    return cloud.tables.update_table(table=change, update_mask=mask("deletion_protection"))


def test_an_operation_is_done_when_returned_and_can_be_looked_up_until_deleted(cloud):
    client, table = cloud.tables.transport.operations_client, cloud.create_table()
    returned = protect(cloud, table)
    operation = returned.operation
    assert operation.done
    assert returned.metadata.name == table
    assert returned.metadata.start_time <= returned.metadata.end_time
    client.cancel_operation(operation.name)
    assert client.get_operation(operation.name) == operation
    assert list(client.list_operations(f"operations/{cloud.project}", "")) == [operation]
    client.delete_operation(operation.name)
    with pytest.raises(NotFound):
        client.get_operation(operation.name)


def test_only_the_newest_are_kept(cloud, monkeypatch):
    monkeypatch.setattr(operations, "KEPT", 3)
    table = cloud.create_table()
    made = [protect(cloud, table).operation for _ in range(5)]
    assert list(cloud.tables.transport.operations_client.list_operations("", "")) == made[-3:]
