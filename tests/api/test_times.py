from datetime import UTC, datetime

import pyarrow as pa
import pytest

import ostraca
from ostraca import filters as f
from ostraca import mutations as m

SECONDS = 1_798_761_600


def batch_put(table, time):
    with table.batch() as batch:
        batch.put("r", {"anchor:x": "new"}, timestamp=time)


def frame(times):
    return pa.table({"key": ["r"] * len(times), "anchor:x": ["new"] * len(times), "t": times})


USES = {
    "put": lambda table, time: table.put("r", {"anchor:x": "new"}, timestamp=time),
    "batch": batch_put,
    "add": lambda table, time: table.add("r", "anchor:x", 1, timestamp=time),
    "set_cell": lambda table, time: m.set_cell("anchor:x", "new", time),
    "get": lambda table, time: table.get("r", "anchor:x", at=time),
    "scan": lambda table, time: table.scan(since=time),
    "delete from": lambda table, time: table.delete("r", "anchor:x", start=time),
    "delete until": lambda table, time: table.delete("r", "anchor:x", end=time),
    "TimeRange": lambda table, time: table.row("r", filter=f.TimeRange(0, time)),
    "frame": lambda table, time: table.write_frame(frame([0]).drop("t"), timestamp=time),
    "frame's column": lambda table, time: table.write_frame(
        frame([0, time, SECONDS * 10**6]), timestamp="t"
    ),
}


@pytest.mark.parametrize("use", USES)
def test_a_date_in_another_unit_is_refused_and_changes_nothing(web, use):
    web.put("r", {"anchor:x": "old"})
    for unit, scale in {" seconds": 1, "milliseconds": 10**3, "nanoseconds": 10**9}.items():
        with pytest.raises(ostraca.InvalidArgument, match=unit):
            USES[use](web, SECONDS * scale)
    assert [cell.value for cell in web.cells("r", versions="all")] == [b"old"]


@pytest.mark.parametrize("micros", [0, 40, 10**7 - 1, 10**14, SECONDS * 10**6])
def test_small_numbers_and_dates_in_microseconds_are_taken(web, micros):
    web.put("r", {"anchor:x": "v"}, timestamp=micros)
    assert [cell.timestamp for cell in web.cells("r", since=micros, at=micros)] == [micros]
    assert web.get("r", "anchor:x", at=2**63 - 1) == b"v"


@pytest.mark.parametrize(
    "time", [ostraca.Micros(SECONDS), datetime.fromtimestamp(SECONDS / 1e6, UTC)]
)
def test_a_time_in_1970_is_taken_if_its_unit_is_certain(web, time):
    web.put("r", {"anchor:x": "v"}, timestamp=time)
    [cell] = web.cells("r", at=time, filter=f.TimeRange(time))
    assert cell.timestamp == SECONDS
    web.write_frame(web.scan().to_arrow("long"), "long")
    web.delete("r", "anchor:x", start=time)
    assert web.row("r") is None
