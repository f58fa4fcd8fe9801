"""The same services where the catalog is etcd, and other nodes change it too."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from google.api_core.exceptions import NotFound

from tests.support.admin import Cloud, from_now, ids, mask
from tests.support.clusters import Cluster, eventually

ANYWHERE = {"multi_cluster_routing_use_any": {}}


@pytest.fixture(scope="module")
def channels(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=2) as cluster, ExitStack() as stack:
        yield [stack.enter_context(grpc.insecure_channel(node.address)) for node in cluster.nodes]


@pytest.fixture
def nodes(channels, request):
    return [Cloud(channel, request.node.name[-30:]) for channel in channels]


def test_profiles_made_through_both_nodes_at_once_are_all_kept(nodes):
    def create(number):
        cloud = nodes[number % 2]
        return cloud.instances.create_app_profile(
            parent=cloud.instance, app_profile_id=f"p{number:02}", app_profile=ANYWHERE
        )

    with ThreadPoolExecutor(10) as pool:
        made = ids(pool.map(create, range(20)))
    for cloud in nodes:
        assert ids(cloud.instances.list_app_profiles(parent=cloud.instance)) == ["default", *made]


def test_a_new_profile_works_on_another_node_at_once_and_a_deleted_one_soon_stops(nodes):
    here, there = nodes
    here.create_instance()
    table = here.create_table()
    there.put(table, b"a")
    profile = here.instances.create_app_profile(
        parent=here.instance, app_profile_id="p", app_profile=ANYWHERE
    )
    assert there.keys(table, app_profile_id="p") == [b"a"]
    here.instances.delete_app_profile(name=profile.name, ignore_warnings=True)

    def refused():
        try:
            there.keys(table, app_profile_id="p")
        except NotFound:
            return True
        return False

    eventually(refused)


def test_a_table_of_more_tablets_than_fit_a_transaction_is_backed_up_and_restored(nodes):
    here, there = nodes
    splits = [{"key": b"%03d" % number} for number in range(150)]
    request = {"parent": here.instance, "table_id": "t", "initial_splits": splits}
    table = here.tables.create_table(request | {"table": {"column_families": {"f": {}}}}).name
    there.put(table, b"007", b"140")
    backup = there.create_backup(table)
    copy = here.tables.copy_backup(
        parent=here.cluster,
        backup_id="copy",
        source_backup=backup.name,
        expire_time=from_now(days=1),
    )
    later = {"name": copy.result().name, "expire_time": from_now(days=2)}
    there.tables.update_backup(backup=later, update_mask=mask("expire_time"))
    there.tables.delete_backup(name=backup.name)
    here.tables.delete_table(name=table)
    there.tables.restore_table({"parent": here.instance, "table_id": "t", "backup": later["name"]})

    assert here.keys(table) == [b"007", b"140"]
    assert here.tables.get_backup(name=later["name"]).expire_time == later["expire_time"]
    assert there.tables.transport.operations_client.get_operation(copy.operation.name).done
