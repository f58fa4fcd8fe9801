"""Google's data API with nothing in between: no retries, no checks of its own."""

from contextlib import contextmanager

import grpc
import pytest
from google.cloud.bigtable_v2 import types

_STREAMING = {"ReadRows", "MutateRows", "SampleRowKeys"}
_STREAMING |= {"GenerateInitialChangeStreamPartitions", "ReadChangeStream"}
_IN_LATER_PIECES = {"row_key", "value", "value_size", "commit_row"}


class DataApi:
    def __init__(self, channel, table: str):
        self.channel = channel
        self.table = table

    def request(self, rpc, **fields) -> bytes:
        return (
            getattr(types, f"{rpc}Request")
            .pb()(**{"table_name": self.table} | fields)
            .SerializeToString()
        )

    def send(self, rpc, request: bytes, **options):
        """A response, or a stream of them. `options` are grpcio's."""
        kind = self.channel.unary_stream if rpc in _STREAMING else self.channel.unary_unary
        parse = getattr(types, f"{rpc}Response").pb().FromString
        return kind(f"/google.bigtable.v2.Bigtable/{rpc}", None, parse)(request, **options)

    def call(self, rpc, metadata=(), **fields):
        """A response, or a list of them."""
        answer = self.send(rpc, self.request(rpc, **fields), metadata=metadata)
        return list(answer) if rpc in _STREAMING else answer

    def mutate(self, key, *mutations, **fields):
        self.call("MutateRow", row_key=key, mutations=mutations, **fields)

    def mutate_rows(self, *entries):
        """Takes pairs of a key and its mutations, and gives each one's status."""
        entries = [{"row_key": key, "mutations": mutations} for key, mutations in entries]
        results = [
            each for part in self.call("MutateRows", entries=entries) for each in part.entries
        ]
        assert sorted(result.index for result in results) == list(range(len(entries)))
        return [result.status for result in sorted(results, key=lambda result: result.index)]

    def cells(self, **fields):
        return merge_chunks(self.call("ReadRows", **fields))

    def keys(self, **fields):
        return list(dict.fromkeys(cell[0] for cell in self.cells(**fields)))

    def values(self, **fields):
        return [cell[4] for cell in self.cells(**fields)]


def merge_chunks(responses):
    """Cells as (key, family, qualifier, timestamp, value, *labels). Checks the rules of chunks."""
    cells, pieces = [], []
    key = family = qualifier = first = None
    for chunk in (chunk for response in responses for chunk in response.chunks):
        assert not chunk.reset_row
        if key is None:
            assert chunk.row_key
            assert chunk.HasField("family_name")
            key = chunk.row_key
        assert chunk.row_key in (b"", key)
        if pieces:
            assert {field.name for field, _ in chunk.ListFields()} <= _IN_LATER_PIECES
            assert chunk.value_size in (0, first.value_size)
        else:
            first = chunk
            if chunk.HasField("family_name"):
                assert chunk.HasField("qualifier")
                family = chunk.family_name.value
            if chunk.HasField("qualifier"):
                qualifier = chunk.qualifier.value
        pieces.append(chunk.value)
        if chunk.value_size:
            assert chunk.value
            assert not chunk.commit_row
            continue
        value, pieces = b"".join(pieces), []
        assert first.value_size in (0, len(value))
        cells.append((key, family, qualifier, first.timestamp_micros, value, *first.labels))
        if chunk.commit_row:
            key = None
    assert key is None, "the stream ended within a row"
    return cells


def set_cell(value=b"v", qualifier=b"q", timestamp=1000, family="f"):
    return {
        "set_cell": _column(family, qualifier) | {"timestamp_micros": timestamp, "value": value}
    }


def increment(amount, qualifier=b"q", family="f"):
    return _column(family, qualifier) | {"increment_amount": amount}


def append(value, qualifier=b"q", family="f"):
    return _column(family, qualifier) | {"append_value": value}


def aggregate(kind="add_to_cell", family="sum", timestamp=0, **given):
    cell = _column(family, {"raw_value": b"q"}) | {"timestamp": {"raw_timestamp_micros": timestamp}}
    return {kind: cell | ({"input": given} if given else {})}


def int64(number):
    return number.to_bytes(8, "big", signed=True)


@contextmanager
def refused(code: str, text: str = ""):
    with pytest.raises(grpc.RpcError) as caught:
        yield caught
    assert (caught.value.code().name, text in caught.value.details()) == (code, True), caught.value


def _column(family, qualifier):
    return {"family_name": family, "column_qualifier": qualifier}
