"""A query that Google's protocol began on one node goes on at another, after SIGKILL."""

import grpc
import pytest
from google.api_core.exceptions import ServiceUnavailable
from google.cloud.bigtable_v2 import types

from tests.support.admin import Cloud
from tests.support.clusters import Cluster
from tests.support.tokens import INSTANCE

KEYS = [b"%05d" % number for number in range(6000)]


@pytest.mark.parametrize("where", ["", "WHERE f['v'] != 'x'"], ids=["pages", "fragments"])
def test_no_row_is_lost_or_repeated(tmp_path, where):
    with Cluster(tmp_path, nodes=3) as cluster:
        with cluster.connect() as db:
            table = db.create_table("t", ["f"], splits=KEYS[1000::1000])
            with table.batch() as batch:
                for key in KEYS:
                    batch.put(key, {"f:v": key * 2000})
            victim = cluster.node(table.tablets()[-1].owner)
        survivor = next(node for node in cluster.nodes if node is not victim)
        request, released = {"instance_name": INSTANCE}, []

        def follow(node):
            # Without this, gRPC would widen its window and take the whole result at once.
            with grpc.insecure_channel(node.address, [("grpc.http2.bdp_probe", 0)]) as channel:
                data, pending = Cloud(channel, "local").data, b""
                if "prepared_query" not in request:
                    query = request | {"query": f"SELECT _key, f['v'] FROM t {where}"}
                    request["prepared_query"] = data.prepare_query(query).prepared_query
                for response in data.execute_query(request, timeout=120):
                    pending += response.results.proto_rows_batch.batch_data
                    if response.results.resume_token:
                        values = types.ProtoRows.pb().FromString(pending).values
                        released.extend(value.bytes_value for value in values[::2])
                        request["resume_token"], pending = response.results.resume_token, b""
                        victim.kill()

        with pytest.raises(ServiceUnavailable):
            follow(victim)
        assert 0 < len(released) < len(KEYS)
        follow(survivor)
        assert released == KEYS
