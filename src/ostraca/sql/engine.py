# Compiled by mypyc.
"""Prepares and starts queries for one host, and lets them resume on any other."""

from typing import Any, Final, Protocol, final

from msgspec import DecodeError
from msgspec.msgpack import Decoder, Encoder

from ostraca.model.errors import InvalidArgument, QueryExpired
from ostraca.model.ranges import KeyRange, overlap
from ostraca.runtime.context import Context
from ostraca.runtime.sized_cache import SizedCache
from ostraca.sql.execution.meter import Meter
from ostraca.sql.execution.program import Program
from ostraca.sql.execution.run import Feed, PageFeed, QueryRun, given, start_meter
from ostraca.sql.limits import MAX_QUERY_TOKENS
from ostraca.sql.messages import QueryRequest, ResumePoint
from ostraca.sql.planning.explain import describe_plan
from ostraca.sql.python_values import check_parameter
from ostraca.sql.statement import ParameterTypes, Statement, parameter_types
from ostraca.sql.table_access import QueryAccess
from ostraca.sql.types import TIMESTAMP

# Resuming from here gives no more rows.
FINAL_TOKEN: Final = b"\xc0"
_PLANNING_BYTES: Final = 128  # For each character of a query.


_encode: Final = Encoder().encode
_RESUME_POINTS: Final = Decoder(ResumePoint)


class Distributor(Protocol):
    def feed(
        self, statement: Statement, ranges: list[KeyRange], values: dict[str, Any], meter: Meter
    ) -> Feed:
        """Rows for `statement.gathering`, which the owners of these ranges have worked on."""


@final
class OpenQuery:
    """A run, and what it takes to resume it."""

    def __init__(
        self, statement: Statement, run: QueryRun, values: dict[str, Any], resumable: bool
    ) -> None:
        self.statement = statement
        self.run = run
        self._values = values
        self._resumable = resumable

    def resume_token(self) -> bytes:
        """For going on after the rows given so far. Empty if that cannot be done from here."""
        run = self.run
        if run.done:
            return FINAL_TOKEN
        if not self._resumable or not run.feed.reached or not run.is_between_pages():
            return b""
        seen = [each.seen for each in run.limits]
        fingerprint, now = self.statement.fingerprint, self._values.get("$now")
        return _encode(ResumePoint(fingerprint, run.feed.reached, seen, now))


@final
class QueryEngine:
    """`memory` is the most that one query may hold."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self._statements = SizedCache(memory // 16)

    def prepare(
        self,
        text: str,
        types: ParameterTypes,
        access: QueryAccess,
        context: Context,
        loose: bool = False,
        explain: bool = False,
    ) -> Statement:
        """May wait."""
        key = (access.instance, text, types, loose, explain)
        statement: Statement | None = self._statements.get(key)
        if statement is None or not statement.is_current(access.find):
            context.charge(_PLANNING_BYTES * min(len(text), 8 * MAX_QUERY_TOKENS))
            statement = Statement(text, types, access.find, loose, explain, context=context)
            self._statements.put(key, statement, statement.size)
        return statement

    def open_request(
        self,
        request: QueryRequest,
        access: QueryAccess,
        context: Context,
        distributor: Distributor | None = None,
    ) -> OpenQuery:
        """For our own API, whose parameters convert as literals do. May wait."""
        values = {f":{name}": value for name, value in request.view_parameters.items()}
        for name, (type, value) in request.parameters.items():
            values[name.lower()] = check_parameter(name, type, value)
        types = parameter_types({name: each[0] for name, each in request.parameters.items()})
        statement = self.prepare(request.text, types, access, context, True, request.explain)
        return self.open(statement, values, access, context, request.resume_token, distributor)

    def open(
        self,
        statement: Statement,
        values: dict[str, Any],
        access: QueryAccess,
        context: Context,
        resume_token: bytes = b"",
        distributor: Distributor | None = None,
    ) -> OpenQuery:
        """`values` has the parameters by their names in lower case, and takes more entries."""
        program: Program = statement.program
        scan = program.scan
        reads_all = scan is None or access.reads_all(scan.table.name)
        # A token holds a key and can be forged, so it would see past what a view hides.
        resumable = reads_all or not statement.by_view
        point = None
        if resume_token and resume_token != FINAL_TOKEN:
            point = _resume_point(resume_token, statement, resumable)
            if point.now is not None:
                values["$now"] = point.now
        meter = start_meter(program, values, context, self.memory)
        if resume_token == FINAL_TOKEN:
            return OpenQuery(statement, QueryRun(given([]), [], meter), values, False)
        ranges = [] if scan is None else scan.ranges(meter)
        if point is not None and scan is not None:
            ranges = overlap(
                ranges, [(b"", point.reached) if scan.reverse else (point.reached, b"")]
            )
        if distributor is not None and not (reads_all and _is_worth_spreading(statement, ranges)):
            distributor = None
        if statement.explain:
            lines = describe_plan(statement, ranges, meter, distributor is not None)
            run = QueryRun(given([[line] for line in lines]), [], meter)
        elif scan is None:
            run = QueryRun(given([[]]), program.stages, meter)
        elif distributor is not None and statement.gathering is not None:
            meter = start_meter(statement.gathering, values, context, self.memory)
            feed = distributor.feed(statement, ranges, values, meter)
            run = QueryRun(feed, statement.gathering.stages, meter)
        else:
            data = access.backend(scan.table.name, statement.by_view).data
            run = QueryRun(PageFeed(scan, ranges, data, meter), program.stages, meter)
        if point is not None:
            if len(point.seen) != len(run.limits) or not statement.streams:
                raise _bad_token()
            for limit, seen in zip(run.limits, point.seen, strict=True):
                limit.seen = max(seen, 0)
        return OpenQuery(statement, run, values, resumable)


def _is_worth_spreading(statement: Statement, ranges: list[KeyRange]) -> bool:
    """A few single rows are read sooner than a plan is sent."""
    few = len(ranges) <= 16 and all(end == start + b"\0" for start, end in ranges)
    return not few and statement.gathering is not None


def _bad_token() -> InvalidArgument:
    return InvalidArgument("the resume token is not one that this query gave")


def _resume_point(token: bytes, statement: Statement, resumable: bool) -> ResumePoint:
    try:
        point = _RESUME_POINTS.decode(token)
    except DecodeError:
        raise _bad_token() from None
    if not resumable or not point.reached:
        raise _bad_token()
    if point.fingerprint != statement.fingerprint:
        raise QueryExpired("the table or view has changed since the query began: run it again")
    if point.now is not None:
        check_parameter("now", TIMESTAMP, point.now)
    return point
