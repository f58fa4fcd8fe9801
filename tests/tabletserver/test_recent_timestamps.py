"""Of two writes made in turn, the later is read back, whoever stamps them."""

import itertools
import time
from contextlib import closing

import pytest
from google.cloud.bigtable import data

import ostraca
from tests.support.data_api import DataApi
from tests.support.google_clients import aimed_at
from tests.support.places import Place
from tests.support.servers import serve_folder
from tests.support.world import FakeWorld

STAMPS = {
    "server": lambda wall: None,
    "rounded": lambda wall: wall - wall % 1000,  # As Google's Python and Go clients do.
    "exact": lambda wall: wall,
}


@pytest.mark.parametrize("step", [100, 450])
@pytest.mark.parametrize("stampers", list(itertools.product(STAMPS, repeat=3)), ids="-".join)
def test_within_one_millisecond(tmp_path, stampers, step):
    with closing(Place(tmp_path, world=FakeWorld())) as place:
        table = place.db.create_table("t", ["f"])
        for n, stamper in enumerate(stampers):
            place.world.advance(step)
            table.put("job", {"f:": str(n)}, timestamp=STAMPS[stamper](place.world.wall))
            (cell,) = table.cells("job")
            assert cell.value == b"%d" % n
            assert 0 <= place.world.wall - cell.timestamp < 1000


def test_a_rounded_write_resets_a_counter_and_leaves_other_rows_as_they_were_stamped(tmp_path):
    with closing(Place(tmp_path, world=FakeWorld())) as place:
        table, millisecond = place.db.create_table("t", ["f"]), place.world.wall
        place.world.advance(300)
        table.increment("counter", "f:")
        for key in ("counter", "other"):
            table.put(key, {"f:": bytes(8)}, timestamp=millisecond)
        assert table.get_counter("counter", "f:") == 0
        assert table.cells("other")[0].timestamp == millisecond


def test_googles_python_client_after_a_write_at_server_time(tmp_path):
    with serve_folder(tmp_path) as running, aimed_at(running):
        table = ostraca.Database(running.host).create_table("t", ["f"])
        with data.BigtableDataClient(project="local") as client:
            theirs = client.get_table("local", "t")
            for key in map(str, range(100)):
                table.put(key, {"f:state": "queued"})
                theirs.mutate_row(key, data.SetCell("f", "state", "done"))
        assert {row["f:state"] for row in table.scan()} == {b"done"}


@pytest.mark.parametrize("client", ["ours", "googles"])
def test_each_write_at_server_time_is_a_version_in_a_table_of_milliseconds(tmp_path, client):
    cell = {"set_cell": {"family_name": "f", "timestamp_micros": -1}}
    with serve_folder(tmp_path) as running, running.channel() as channel:
        table = ostraca.Database(running.host).create_table("t", ["f"], granularity="millis")
        api = DataApi(channel, table.path)
        for _ in range(500):
            table.put("row", {"f:": ""}) if client == "ours" else api.mutate(b"row", cell)
        cells = table.cells("row", versions="all")
        assert len(cells) == 500
        assert cells[0].timestamp <= time.time_ns() // 1000
