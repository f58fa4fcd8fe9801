from tests.frontends.bigtable.data.test_change_streams import Stream
from tests.support.servers import grpc_channel
from tests.support.waiting import eventually


def test_every_site_shows_a_change_with_its_source_and_its_commit_time_there(pair):
    a, b = pair
    with grpc_channel(a.address) as to_a, grpc_channel(b.address) as to_b:
        streams = Stream(a.db.table("t"), to_a), Stream(b.db.table("t"), to_b)
        streams[0].table.put("k", {"f:q": "v"})
        eventually(lambda: streams[1].table.get("k", "f:q"))
        made, arrived = ([c for c in each.read() if c.row_key == b"k"] for each in streams)
    assert [each.source_cluster_id for each in (*made, *arrived)] == ["a", "a"]
    assert made[0].commit_timestamp == arrived[0].commit_timestamp
