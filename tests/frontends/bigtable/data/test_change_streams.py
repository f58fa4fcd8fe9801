import itertools
import time
from datetime import timedelta

import grpc
import pytest
from google.cloud.bigtable_v2.types import ReadChangeStreamResponse
from google.rpc.code_pb2 import OK, OUT_OF_RANGE

import ostraca
from tests.support.data_api import DataApi

KINDS = ReadChangeStreamResponse.pb().DataChange
_numbers = itertools.count()


def partition(start=b"", end=b""):
    return {"row_range": {"start_key_closed": start, "end_key_open": end}}


def at(micros):
    return {"seconds": micros // 10**6, "nanos": micros % 10**6 * 1000}


def now():
    return at(time.time_ns() // 1000)


class Stream:
    def __init__(self, table, channel):
        self.table, self.api, self.began = table, DataApi(channel, table.path), now()

    def open(self, bounds=(), tokens=(), **fields):
        start = {"start_time": self.began}
        if tokens:
            start = {"continuation_tokens": {"tokens": tokens}}
        fields = {"partition": partition(*bounds)} | start | fields
        request = self.api.request("ReadChangeStream", **fields)
        return self.api.send("ReadChangeStream", request, timeout=60)

    def read(self, *arguments):
        *messages, last = self.open(*arguments, end_time=now())
        assert last.HasField("close_stream")
        assert last.close_stream.status.code == OK
        return [each.data_change for each in messages if each.HasField("data_change")]


@pytest.fixture
def stream(db, channel):
    families = {"f": "maxversions=1", "sum": ostraca.Family(aggregate="sum")}
    table = db.create_table(f"streamed{next(_numbers)}", families, change_stream="1d")
    yield Stream(table, channel)
    table.set_change_stream(None)
    db.delete_table(table.name, purge=True)


def kinds(change):
    return [chunk.mutation.WhichOneof("mutation") for chunk in change.chunks]


def token_of(change, *bounds):
    return {"partition": partition(*bounds), "token": change.token}


def test_each_kind_of_write_appears_as_googles_clients_expect_it(stream):
    table = stream.table
    table.put("a", {"f:q": "old"})
    table.append("a", "f:q", "er")
    table.add("a", "sum:", 5)
    table.compact()
    table.delete("a")
    put, appended, added, collected, deleted = stream.read()
    assert (put.type_, put.source_cluster_id, put.row_key) == (KINDS.USER, "local-c1", b"a")
    assert appended.chunks[0].mutation.set_cell.value == b"older"
    assert added.chunks[0].mutation.add_to_cell.input.int_value == 5
    assert (collected.type_, collected.source_cluster_id) == (KINDS.GARBAGE_COLLECTION, "")
    assert kinds(collected) == ["delete_from_column"]
    assert kinds(deleted) == ["delete_from_family"] * 2
    assert stream.read((), [token_of(added)]) == [collected, deleted]


def test_a_large_value_comes_in_pieces_that_each_end_a_message(stream):
    value = bytes(range(256)) * 20_000
    stream.table.put("k", {"f:a": "before", "f:b": value, "f:c": "after"})
    first, *pieces, last = stream.read()
    assert [each.done for each in (first, *pieces, last)] == [False] * 6 + [True]
    assert {(each.type_, each.row_key, len(each.chunks)) for each in pieces} == {
        (KINDS.CONTINUATION, b"", 1)
    }
    assert b"".join(each.chunks[0].mutation.set_cell.value for each in pieces) == value
    assert [each.chunks[0].chunk_info.last_chunk for each in pieces] == [False] * 4 + [True]


def test_a_split_closes_the_stream_with_a_token_for_each_half(stream):
    messages = stream.open()
    stream.table.put("a", {"f:": "1"})
    assert next(messages).data_change.row_key == b"a"
    stream.table.split("m")
    close = list(messages)[-1].close_stream
    assert close.status.code == OUT_OF_RANGE
    initial = stream.api.call("GenerateInitialChangeStreamPartitions")
    assert list(close.new_partitions) == [each.partition for each in initial]
    for key in "zb":
        stream.table.put(key, {"f:": "2"})
    left, right = close.continuation_tokens
    assert [each.row_key for each in stream.read((b"", b"m"), [left])] == [b"b"]
    assert [each.row_key for each in stream.read((b"m", b""), [right])] == [b"z"]


def test_partitions_that_were_read_unequally_far_are_joined_without_repeats(stream):
    for key in "aybzc":
        stream.table.put(key, {"f:": "v"})
    _, _, _, z, _ = stream.read()
    a, *_ = stream.read((b"", b"m"))
    b, c = stream.read((), [token_of(z, b"m", b""), token_of(a, b"", b"m")])
    assert (b.row_key, c.row_key) == (b"b", b"c")
    assert stream.read((), [token_of(b)]) == [c]
    assert stream.read((b"m", b""), [token_of(b, b"m", b"")]) == []


def test_a_quiet_stream_has_heartbeats_whose_tokens_miss_nothing(stream):
    messages = stream.open(heartbeat_duration=timedelta(milliseconds=1))
    first, second = next(messages).heartbeat, next(messages).heartbeat
    messages.cancel()
    stream.table.put("k", {"f:": "v"})
    (change,) = stream.read((), [second.continuation_token])
    times = first.estimated_low_watermark, second.estimated_low_watermark, change.commit_timestamp
    assert times[0].ToMicroseconds() < times[1].ToMicroseconds() <= times[2].ToMicroseconds()


def test_a_long_call_gives_back_the_memory_of_each_page(stream, running):
    with stream.table.batch() as batch:
        for number in range(60):
            batch.put(f"{number}", {"f:": bytes(100_000)})
    stream.table.flush()
    messages = stream.open(heartbeat_duration=timedelta(milliseconds=1))
    changes = (each for each in messages if each.HasField("data_change"))
    assert len(list(itertools.islice(changes, 60))) == 60
    assert next(messages).HasField("heartbeat")
    budget = running.server.memory
    assert budget.overdrawn is None
    assert budget.total < 1_000_000
    messages.cancel()


def tokens(*given):
    return {"continuation_tokens": {"tokens": [{"partition": p, "token": t} for p, t in given]}}


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"partition": {}}, "INVALID_ARGUMENT", "even if empty"),
        ({"partition": partition(b"z", b"a")}, "INVALID_ARGUMENT", "less than"),
        ({"start_time": at(2**61)}, "INVALID_ARGUMENT", "future"),
        ({"start_time": at(1)}, "FAILED_PRECONDITION", "it began then"),
        (tokens((partition(b"", b"m"), "x")), "INVALID_ARGUMENT", "exactly cover"),
        (tokens((partition(), "x"), (partition(), "x")), "INVALID_ARGUMENT", "exactly cover"),
        (tokens((partition(), "é.é")), "INVALID_ARGUMENT", "not a token"),
        (tokens(), "INVALID_ARGUMENT", "no token"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(stream, fields, code, words):
    with pytest.raises(grpc.RpcError, match=words) as refused:
        stream.api.call("ReadChangeStream", **{"partition": partition()} | fields)
    assert refused.value.code().name == code


def test_turning_the_stream_off_ends_its_readers(stream):
    messages = stream.open(heartbeat_duration=timedelta(milliseconds=1))
    next(messages)
    stream.table.set_change_stream(None)
    with pytest.raises(grpc.RpcError, match="has no change stream"):
        list(messages)
