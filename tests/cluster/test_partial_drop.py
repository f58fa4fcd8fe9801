"""A drop that has removed some rows does not claim to have changed nothing."""

import pytest

import ostraca
from ostraca.cluster.rpcs import OPERATE_ONCE
from tests.support.clusters import InnerCluster, proxied


def filled(cluster):
    table = cluster.db.create_table("t", ["f"], splits=["a5"])
    for key in ("a1", "a7", "b"):
        table.put(key, {"f:": "v"})
    return table


def test_the_store_fails_at_an_owners_second_tablet(tmp_path):
    with proxied() as (proxy, url), InnerCluster(tmp_path, nodes=1, store=url) as cluster:
        table = filled(cluster)
        # Nothing is left of the first tablet, so only the second has a file to put.
        with (
            proxy.failing("denied", "PUT .*/files/"),
            pytest.raises(ostraca.OutcomeUnknown, match="only some"),
        ):
            table.delete_prefix("a")
        assert [row.key for row in table.scan()] == [b"a7", b"b"]


def test_one_of_the_owners_cannot_be_reached(tmp_path):
    def refuse_drops(call):
        if call.method.path == OPERATE_ONCE.path:
            raise ostraca.Unavailable("it is away")

    with InnerCluster(tmp_path, patience=0.5) as cluster:
        table = filled(cluster)
        cluster.owner(table, 1).on_call = refuse_drops
        with pytest.raises(ostraca.OutcomeUnknown, match="only some of the rows"):
            table.delete_all_rows()
        assert [row.key for row in table.scan()] == [b"a7", b"b"]
