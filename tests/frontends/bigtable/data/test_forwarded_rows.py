import grpc

from ostraca.model.limits import MIB
from tests.support.clusters import InnerCluster
from tests.support.data_api import DataApi
from tests.support.waiting import eventually


def test_large_rows_come_whole_through_any_node_and_leave_no_memory_charged(tmp_path):
    values = [key * 3 * MIB for key in (b"a", b"b")]
    with InnerCluster(tmp_path, nodes=2) as cluster:
        table = cluster.db.create_table("t", ["f"])
        for value in values:
            table.put(value[:1], {"f:": value})
        for node in cluster.nodes:
            with grpc.insecure_channel(node.address) as channel:
                api = DataApi(channel, table.path)
                assert api.values() == values
                assert api.values(rows={"row_keys": [b"b"]}) == values[1:]
        budgets = [node.server.memory for node in cluster.nodes]
        eventually(lambda: not any(each.total or each.overdrawn for each in budgets))
