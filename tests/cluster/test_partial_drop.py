import pytest

import ostraca
from ostraca.model.errors import StorageFailed
from tests.support.clusters import InnerCluster


def test_a_drop_that_fails_in_an_owners_second_tablet_has_an_unknown_outcome(tmp_path, monkeypatch):
    def refuse(name):
        raise StorageFailed("the store is down")

    with InnerCluster(tmp_path, nodes=1) as cluster:
        table = cluster.db.create_table("t", ["f"], splits=["a5"])
        for key in ("a1", "a7", "b"):
            table.put(key, {"f:": "v"})
        files = cluster.nodes[0].host.files
        creations = iter([files.create])
        monkeypatch.setattr(files, "create", lambda name: next(creations, refuse)(name))
        with pytest.raises(ostraca.OutcomeUnknown, match="only some"):
            table.delete_prefix("a")
        assert [row.key for row in table.scan()] == [b"a7", b"b"]
