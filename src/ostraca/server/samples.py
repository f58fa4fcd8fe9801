"""SampleRowKeys: a table's tablet boundaries."""

from collections.abc import Iterator

from google.cloud.bigtable_v2.types import SampleRowKeysResponse

from ostraca.catalog.records import TableEntry
from ostraca.model.ranges import before_end, intersect
from ostraca.server.calls import Call, Reply
from ostraca.wire.v2.requests import sampled_range

_Response = SampleRowKeysResponse.pb()


def sample_row_keys(call: Call, table: TableEntry) -> Reply:
    return call.defer(lambda: _samples(call, table))


def _samples(call: Call, table: TableEntry) -> Iterator[bytes]:
    """In another key order than bytewise, boundaries would not ascend, so there are none."""
    bounds, last_key = sampled_range(call.request)
    samples: list[tuple[bytes, int]] = []
    offset = 0
    for tablet in call.backend.admin.tablets(table):
        if table.schema.key_order != "bytewise":
            offset += tablet.size
        elif intersect((tablet.start, tablet.end), bounds):
            offset += tablet.size
            if tablet.end and before_end(tablet.end, last_key):
                samples.append((tablet.end, offset))
    samples.append((last_key, offset))
    # The offset is spelled out even when it is 0, for a stream sends no empty message.
    return (
        _Response(row_key=key, offset_bytes=offset).SerializeToString() or b"\x10\x00"
        for key, offset in samples
    )
