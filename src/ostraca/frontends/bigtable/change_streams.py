"""Google's two RPCs for change streams. A partition is the rows of a tablet."""

from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic

from google.cloud.bigtable_v2 import types
from google.rpc.code_pb2 import OK, OUT_OF_RANGE

from ostraca.backend.streams import ChangePager, ChangesRequest
from ostraca.catalog.tables import TableEntry
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.messages.data_changes import Chunk, chunk_lists
from ostraca.frontends.bigtable.messages.requests import Addressing
from ostraca.frontends.bigtable.stream_partitions import (
    PartitionCursor,
    divided,
    parse_partition,
    partition_message,
)
from ostraca.model.changes import (
    LATEST,
    ChangePage,
    is_collection,
    key_of,
    mutations_of,
    position_after,
    position_at,
    stamp_of,
    time_of,
)
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import KIB, MAX_TIMESTAMP
from ostraca.model.ranges import EVERYTHING
from ostraca.model.schema import COUNTERS
from ostraca.service.calls import Call, Method, Reply, StreamStep
from ostraca.service.instances import DEFAULT_PROFILE
from ostraca.service.profile_check import ProfileCheck
from ostraca.service.table_lookup import with_table

_PATH = "/google.bigtable.v2.Bigtable/"
_Request = types.ReadChangeStreamRequest.pb()
_Response = types.ReadChangeStreamResponse.pb()
_Partition = types.GenerateInitialChangeStreamPartitionsResponse.pb()

_PAGE_BYTES = 256 * KIB
_HEARTBEAT_SECONDS = 5.0
_CALLERS_LEAD_MICROS = 10_000_000  # By this much, a caller's "now" may be ahead of ours.


def change_stream_methods(profiles: ProfileCheck) -> list[Method]:
    def method(name: str, answer: Callable[[Call, TableEntry, str], Reply]) -> Method:
        def begin(call: Call, table: TableEntry) -> Reply:
            return call.defer(lambda: answer(call, table, _cluster_of(call, profiles)))

        handle = partial(with_table, handler=begin, profiles=profiles)
        return Method(_PATH + name, handle, True, True, "read", Addressing(2, 0).read)

    return [
        method("GenerateInitialChangeStreamPartitions", _initial_partitions),
        method("ReadChangeStream", lambda *arguments: _PartitionStream(*arguments).steps()),
    ]


def _cluster_of(call: Call, profiles: ProfileCheck) -> str:
    """The id of the one cluster that the call's app profile routes to."""
    id = call.app_profile or DEFAULT_PROFILE
    instance = profiles.instance_of(call.table)
    if instance is None or id not in instance.profiles:
        return call.table.split("/")[3] + "-c1"
    profile = pb.AppProfile.FromString(instance.profiles[id].message)
    if not profile.HasField("single_cluster_routing"):
        raise FailedPrecondition(
            f"change streams need single-cluster routing, which app profile {id!r} does not have"
        )
    return str(profile.single_cluster_routing.cluster_id)


def _initial_partitions(call: Call, table: TableEntry, cluster: str) -> Reply:
    def partitions(page: ChangePage) -> Iterator[bytes]:
        for bounds in divided(EVERYTHING, _splits(table, page)):
            yield _Partition(partition=partition_message(bounds)).SerializeToString()

    request = ChangesRequest(table, [EVERYTHING], LATEST)
    return call.backend.streams.read(request, call).then(partitions)


def _splits(table: TableEntry, page: ChangePage) -> list[bytes]:
    """In another key order than bytewise, tablets are not ranges that a client could name."""
    return page.splits if table.schema.key_order == "bytewise" else []


class _PartitionStream:
    """It holds one page, and reads the next only once the caller has taken that."""

    def __init__(self, call: Call, table: TableEntry, cluster: str) -> None:
        request = pb.parse(_Request, call.request)
        self._call = call
        self._table = table
        self._cluster = cluster
        self._order = KEY_ORDERS[table.schema.key_order]
        self._counters = {f.name for f in table.schema.families if f.aggregate in COUNTERS}
        self._cursor = cursor = _cursor_of(request)
        if cursor.bounds != EVERYTHING and table.schema.key_order != "bytewise":
            raise InvalidArgument(f"table {table.short_name!r} has one partition, of all its rows")
        self._heartbeat = _heartbeat_seconds(request)
        until = _micros(request.end_time) + 1 if request.HasField("end_time") else 0
        self._pager = ChangePager(
            call.backend.streams,
            ChangesRequest(table, [cursor.bounds], cursor.start, cursor.stream, until, _PAGE_BYTES),
        )

    def steps(self) -> Iterator[StreamStep]:
        sent = monotonic()
        fetched: list[ChangePage] = []
        while True:
            yield self._pager.fetch(self._call).then(fetched.append)
            page = fetched.pop()
            if not self._cursor.stream and time_of(page.reached) > page.head + _CALLERS_LEAD_MICROS:
                raise InvalidArgument("start_time is in the future")
            for position, change in zip(page.positions, page.changes, strict=True):
                if not self._cursor.was_sent(position):
                    for message in self._data_changes(page, position, change):
                        yield message
                        sent = monotonic()
            self._call.refund()
            if self._pager.done():
                yield _encoded(close_stream={"status": {"code": OK}})
                return
            if splits := _splits(self._table, page):
                yield self._close_for(page, splits)
                return
            if monotonic() >= sent + self._heartbeat:
                yield self._heartbeat_at(page)
                sent = monotonic()

    def _data_changes(self, page: ChangePage, position: bytes, change: bytes) -> Iterator[bytes]:
        kinds, time = _Response.DataChange, _timestamp(time_of(position))
        key = self._order.decode(key_of(position))
        committed, origin = stamp_of(change, time_of(position), 0)
        fields: dict[str, object] = {"row_key": key, "commit_timestamp": _timestamp(committed)}
        if is_collection(change):
            fields["type_"] = kinds.GARBAGE_COLLECTION
        else:
            fields |= {"type_": kinds.USER, "source_cluster_id": self._source(origin)}
        mutations = mutations_of(change, page.families)
        held: list[Chunk] = []
        for chunks in chunk_lists(mutations, page.families.values(), self._counters):
            if held:
                yield _encoded(data_change={**fields, "chunks": held})
                fields = {"type_": kinds.CONTINUATION}
            held = chunks
        if held:
            token = self._cursor.token(page.stream, position_after(position))
            fields |= {"done": True, "token": token, "estimated_low_watermark": time}
            yield _encoded(data_change={**fields, "chunks": held})

    def _source(self, origin: int) -> str:
        """The cluster that made a change. A copy that has since been replaced has only a number."""
        table = self._call.backend.admin.cached_table(self._table.name) or self._table
        if not origin:
            return table.replication.site if table.replication else self._cluster
        sites = table.replication.sites if table.replication else ()
        return next((site.name for site in sites if site.origin == origin), f"{origin:016x}")

    def _heartbeat_at(self, page: ChangePage) -> StreamStep:
        heartbeat = {
            "continuation_token": {
                "partition": partition_message(self._cursor.bounds),
                "token": self._cursor.token(page.stream, page.reached),
            },
            "estimated_low_watermark": _timestamp(time_of(page.reached)),
        }
        return _encoded(heartbeat=heartbeat)

    def _close_for(self, page: ChangePage, splits: list[bytes]) -> StreamStep:
        token = self._cursor.token(page.stream, page.reached)
        parts = [partition_message(bounds) for bounds in divided(self._cursor.bounds, splits)]
        close = {
            "status": {"code": OUT_OF_RANGE, "message": "the partition has been split"},
            "continuation_tokens": [{"partition": part, "token": token} for part in parts],
            "new_partitions": parts,
        }
        return _encoded(close_stream=close)


def _cursor_of(request: Proto) -> PartitionCursor:
    bounds = parse_partition(request.partition)
    if tokens := list(request.continuation_tokens.tokens):
        return PartitionCursor.from_tokens(bounds, tokens)
    if request.HasField("continuation_tokens"):
        raise InvalidArgument("continuation_tokens has no token")
    start = position_at(_micros(request.start_time)) if request.HasField("start_time") else LATEST
    return PartitionCursor(bounds, 0, {bounds[0]: start})


def _heartbeat_seconds(request: Proto) -> float:
    seconds: float = request.heartbeat_duration.seconds + request.heartbeat_duration.nanos / 1e9
    if seconds < 0:
        raise InvalidArgument("heartbeat_duration must not be negative")
    return seconds or _HEARTBEAT_SECONDS


def _encoded(**record: object) -> bytes:
    return bytes(_Response(**record).SerializeToString())


def _micros(time: Proto) -> int:
    return int(min(max(0, time.seconds * 1_000_000 + time.nanos // 1000), MAX_TIMESTAMP - 1))


def _timestamp(micros: int) -> dict[str, int]:
    return {"seconds": micros // 1_000_000, "nanos": micros % 1_000_000 * 1000}
