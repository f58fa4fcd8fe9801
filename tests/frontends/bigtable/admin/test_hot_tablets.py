import time

import pytest
from google.api_core.exceptions import InvalidArgument, NotFound

import ostraca
from tests.support.admin import Cloud, from_now
from tests.support.servers import serve_folder
from tests.support.world import FakeWorld


def test_only_the_busy_tablet_is_listed(tmp_path):
    world = FakeWorld()
    with serve_folder(tmp_path, world=world) as running, running.channel() as channel:
        cloud = Cloud(channel, "p")
        cloud.create_instance()
        with running.connect(project="p", instance="my-instance") as db:
            table = db.create_table("t", ["f"], splits=["g", "p"])
            db.create_table("idle", ["f"])
            assert list(cloud.instances.list_hot_tablets(parent=cloud.cluster)) == []
            with table.batch() as batch:
                for number in range(2000):
                    batch.put(f"h{number}", {"f:": "v"})
            table.get("a", "f:")
            for _ in range(2):
                began = time.process_time()
                while time.process_time() < began + 0.4:
                    table.count(prefix="h", filter=ostraca.filters.ValueRegex("v"))
                world.advance(600_000)
                db.placement.load(table)
        (hot,) = cloud.instances.list_hot_tablets(parent=cloud.cluster)
        assert (hot.table_name, hot.start_key, hot.end_key) == (table.path, "g", "p")
        assert 10 <= hot.node_cpu_usage_percent <= 100
        assert hot.start_time <= hot.end_time


def test_a_missing_cluster_and_too_long_a_time_are_refused(cloud):
    cloud.create_instance()
    with pytest.raises(NotFound):
        cloud.instances.list_hot_tablets(parent=f"{cloud.instance}/clusters/missing")
    times = {"start_time": from_now(days=-3), "end_time": from_now()}
    with pytest.raises(InvalidArgument, match="48 hours"):
        cloud.instances.list_hot_tablets({"parent": cloud.cluster, **times})
