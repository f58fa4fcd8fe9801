"""SQL in `ostraca.v1`: queries and views for our own client, and fragments for other nodes."""

from functools import partial
from time import monotonic
from typing import Final

from msgspec import Struct, msgpack

from ostraca.catalog.records import LogicalViewRecord
from ostraca.client.methods import decode, encode
from ostraca.frontends.native.backend import serve
from ostraca.model.errors import OutOfRange
from ostraca.model.limits import MIB
from ostraca.model.names import split_view_path
from ostraca.runtime.sized_cache import SizedCache
from ostraca.service.calls import Call, Method, Reply
from ostraca.service.queries import QueryService, ResultStream, any_table_of
from ostraca.sql import remote
from ostraca.sql.engine import OpenQuery
from ostraca.sql.execution.evaluator import SqlRow
from ostraca.sql.execution.program import Program
from ostraca.sql.execution.run import PageFeed, QueryRun, start_meter
from ostraca.sql.functions.accumulators import weight
from ostraca.sql.plan import QueryPlan

# An answer ends at the first place from which it can be resumed after either of these.
_ANSWER_BYTES: Final = MIB
_ANSWER_SECONDS: Final = 0.2


class _QueryHead(Struct, array_like=True):
    instance: str
    profile: str


class _FragmentHead(Struct, array_like=True):
    table: str
    profile: str


_QUERY_HEADS: Final = msgpack.Decoder(_QueryHead)
_FRAGMENT_HEADS: Final = msgpack.Decoder(_FragmentHead)


def query_methods(service: QueryService) -> list[Method]:
    def query(call: Call) -> Reply:
        request = remote.QUERY.request(call.request)
        access = service.access(call.caller, call.backend, request.instance)
        distributor = service.distributor(call)
        return _QueryStream(call, service.engine.open_request(request, access, call, distributor))

    def views(call: Call, instance: str) -> list[LogicalViewRecord]:
        """Those that the caller may read."""
        access = service.access(call.caller, call.backend, instance)
        return [
            view
            for view in service.views.of(instance)
            if access.reads_all(any_table_of(instance) + split_view_path(view.name)[1])
        ]

    def put_view(call: Call, request: tuple[LogicalViewRecord, bool]) -> None:
        call.caller.require_admin(split_view_path(request[0].name)[0])
        service.views.put(*request)

    def delete_view(call: Call, name: str) -> None:
        call.caller.require_admin(split_view_path(name)[0])
        service.views.delete(service.views.get(name))

    def locate_query(request: bytes) -> tuple[str, str]:
        head = decode(_QUERY_HEADS, request)
        return any_table_of(head.instance), head.profile

    def locate_fragment(request: bytes) -> tuple[str, str]:
        head = decode(_FRAGMENT_HEADS, request)
        return head.table, head.profile

    def ask(call: Call) -> Reply:
        return service.deferred(call, partial(query, call))

    fragment = partial(_fragment, service, SizedCache(service.engine.memory // 32))
    # Each is a stream of one message, so that its steps take turns with other calls'.
    return [
        Method(remote.QUERY.path, ask, True, True, "read", locate_query),
        Method(remote.FRAGMENT.path, fragment, True, True, "node", locate_fragment),
        serve(remote.VIEWS, views, "read"),
        serve(remote.PUT_VIEW, put_view),
        serve(remote.DELETE_VIEW, delete_view),
    ]


class _BatchStream(ResultStream):
    def __init__(self, call: Call, run: QueryRun, brief: bool) -> None:
        super().__init__(call, run, brief)
        self.batches: list[bytes] = []
        self._bytes = 0
        self._due = monotonic() + _ANSWER_SECONDS

    def gather(self, rows: list[SqlRow]) -> bool:
        """Returns whether the answer is long or late enough."""
        if rows:
            self.run.meter.make(weight(rows))
            try:
                self.batches.append(msgpack.encode(rows))
            except OverflowError:
                raise OutOfRange("int64 overflow in an aggregate") from None
            self._bytes += len(self.batches[-1])
            self.run.meter.keep(2 * len(self.batches[-1]))
        return self._bytes >= _ANSWER_BYTES or monotonic() > self._due

    def answer(self, message: object) -> None:
        self.messages.append(encode(message))
        self.ended = True


class _QueryStream(_BatchStream):
    def __init__(self, call: Call, query: OpenQuery) -> None:
        super().__init__(call, query.run, query.statement.program.brief)
        self._query = query

    def take(self, rows: list[SqlRow]) -> None:
        if (self.gather(rows) or self.run.done) and (token := self._query.resume_token()):
            columns = self._query.statement.columns
            self.answer(remote.QueryAnswer(columns, self.batches, b"" if self.run.done else token))


def _fragment(service: QueryService, programs: SizedCache, call: Call) -> Reply:
    def start() -> Reply:
        request = remote.FRAGMENT.request(call.request)
        if request.seconds is not None:
            call.deadline = min(call.deadline, monotonic() + request.seconds)
        key = (request.table.id, request.table.version, request.plan)
        if (program := programs.get(key)) is None:
            program = Program(msgpack.decode(request.plan, type=QueryPlan), request.table)
            programs.put(key, program, 4096 + 16 * len(request.plan) + 512 * program.size)
        assert program.scan is not None, "a fragment starts with its scan"
        meter = start_meter(program, request.values, call, service.engine.memory)
        data = (service.host if request.forward else call.backend).data
        feed = PageFeed(program.scan, request.ranges, data, meter)
        return _FragmentStream(call, QueryRun(feed, program.stages, meter), program.brief)

    return call.defer(start)


class _FragmentStream(_BatchStream):
    """When it has read enough it closes its input, so that groups and sorted rows come out."""

    def __init__(self, call: Call, run: QueryRun, brief: bool) -> None:
        super().__init__(call, run, brief)
        self._reached = b""

    def take(self, rows: list[SqlRow]) -> None:
        feed = self.run.feed
        enough = self.gather(rows) or self.run.meter.kept > _ANSWER_BYTES
        if enough and feed.reached and not feed.inlet.closed:
            self._reached, feed.inlet.closed = feed.reached, True
        if self.run.done:
            self.answer(remote.FragmentAnswer(self.batches, self._reached))
