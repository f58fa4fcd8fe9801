# Compiled by mypyc.
"""PrepareQuery and ExecuteQuery.

A prepared query holds the text, the parameters' types and a fingerprint of what they meant. So any
node can run it, and it expires only when the fingerprint changes.
"""

from functools import partial
from time import monotonic, time
from typing import Any, Final, final

import google_crc32c
from google.cloud.bigtable_v2 import types as messages
from librt.strings import BytesWriter
from msgspec import DecodeError, Struct, msgpack
from mypy_extensions import i64

from ostraca.frontends.bigtable.admin.protos import parse
from ostraca.frontends.bigtable.query_lookups import RowLookup, lookup_of
from ostraca.frontends.bigtable.query_values import (
    ROW_VALUE,
    ValueWriter,
    describe_type,
    parameter_type,
    parameter_value,
    parse_value,
)
from ostraca.model.errors import InvalidArgument, QueryExpired
from ostraca.model.limits import KIB, MIB
from ostraca.model.page import Page
from ostraca.model.protobuf import (
    SIZED,
    VARINT,
    Fields,
    field_size,
    fields_of,
    varint_size,
    write_blob,
    write_number,
)
from ostraca.runtime.sized_cache import SizedCache
from ostraca.service.calls import Call, Method, Reply
from ostraca.service.queries import QueryService, ResultStream, any_table_of
from ostraca.sql.engine import FINAL_TOKEN, OpenQuery
from ostraca.sql.execution.evaluator import SqlRow
from ostraca.sql.functions.accumulators import weight
from ostraca.sql.statement import ParameterTypes, Statement, parameter_types
from ostraca.sql.table_access import QueryAccess
from ostraca.sql.types import SCALARS, SqlType, array_of

_PATH: Final = "/google.bigtable.v2.Bigtable/"
_VALID_SECONDS: Final = 3600
_MESSAGE_BYTES: Final = MIB
# A resume token is sent at the first place that allows one after either of these.
_RELEASE_BYTES: Final = 256 * KIB
_RELEASE_SECONDS: Final = 0.1

_PrepareRequest: Final[Any] = messages.PrepareQueryRequest.pb()
_Metadata: Final[Any] = messages.ResultSetMetadata.pb()
_checksum: Final[Any] = google_crc32c.value
_PARAMETER_TYPES: Final = {str(t): t for s in SCALARS.values() for t in (s, array_of(s))}


class _QueryHandle(Struct, array_like=True):
    instance: str
    text: str
    types: dict[str, str]
    fingerprint: int


@final
class _Prepared:
    def __init__(self, instance: str, text: str, statement: Statement) -> None:
        self.instance = instance
        self.statement = statement
        self.types: dict[str, SqlType] = statement.types
        self.light: bool = statement.program.light and not statement.explain
        self.brief: bool = statement.program.brief
        self.lookup = lookup_of(statement) if self.light else None
        self.writers = [ValueWriter(type) for _, type in statement.columns]
        metadata = _Metadata()
        for name, type in statement.columns:
            describe_type(type, metadata.proto_schema.columns.add(name=name).type_)
        types = {name: str(type) for name, type in self.types.items()}
        self.handle = msgpack.encode(_QueryHandle(instance, text, types, statement.fingerprint))
        out = BytesWriter()
        write_blob(out, 1 << 3 | SIZED, metadata.SerializeToString())
        self.metadata = out.getvalue()  # As the first field of either RPC's response.

    def response(self) -> bytes:
        out, until = BytesWriter(), int(time()) + _VALID_SECONDS
        out.write(self.metadata)
        write_blob(out, 2 << 3 | SIZED, self.handle)
        write_number(out, 3 << 3 | SIZED, 1 + varint_size(until))
        write_number(out, 1 << 3 | VARINT, until)
        return out.getvalue()


@final
class _ExecuteRequest:
    def __init__(self, data: bytes) -> None:
        self.instance = self.text = ""
        self.handle = self.resume_token = b""
        self.parameters: dict[str, bytes] = {}  # Each is a serialized `Value`.
        self.view_parameters: dict[str, bytes] = {}
        fields = fields_of(data)
        while fields.next():
            if fields.tag == 1 << 3 | SIZED:
                self.instance = fields.text()
            elif fields.tag == 3 << 3 | SIZED:
                self.text = fields.text()
            elif fields.tag == 7 << 3 | SIZED:
                _read_entry(fields.message(), self.parameters)
            elif fields.tag == 8 << 3 | SIZED:
                self.resume_token = fields.blob()
            elif fields.tag == 9 << 3 | SIZED:
                self.handle = fields.blob()
            elif fields.tag == 12 << 3 | SIZED:
                _read_entry(fields.message(), self.view_parameters)
        if bool(self.text) == bool(self.handle):
            raise InvalidArgument("Exactly one of query and prepared_query must be set")

    def values(self, types: dict[str, SqlType]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, data in self.parameters.items():
            lowered = name if name in types else name.lower()
            if lowered not in types or lowered in values:
                raise InvalidArgument(f"the parameter {name[:100]!r} is not one that was prepared")
            values[lowered] = parameter_value(name, data, types[lowered])
        if len(values) < len(types):
            raise InvalidArgument(
                f"no value is given for the parameter {min(types.keys() - values.keys())!r}"
            )
        for name, data in self.view_parameters.items():
            if not (message := parse_value(data)).HasField("string_value"):
                raise InvalidArgument(f"the view parameter {name[:100]!r} must be a string")
            values[f":{name}"] = message.string_value
        return values


def _read_entry(fields: Fields, entries: dict[str, bytes]) -> None:
    name, value = "", b""
    while fields.next():
        if fields.tag == 1 << 3 | SIZED:
            name = fields.text()
        elif fields.tag == 2 << 3 | SIZED:
            value = fields.blob()
    entries[name] = value


def _locate(request: bytes) -> tuple[str, str]:
    instance = profile = ""
    fields = fields_of(request)
    while fields.next():
        if fields.tag == 1 << 3 | SIZED:
            instance = fields.text()
        elif fields.tag == 2 << 3 | SIZED:
            profile = fields.text()
    return any_table_of(instance), profile


def google_query_methods(service: QueryService) -> list[Method]:
    handlers = _QueryHandlers(service)
    return [
        Method(_PATH + "PrepareQuery", handlers.prepare, False, True, "read", _locate),
        Method(_PATH + "ExecuteQuery", handlers.execute, True, True, "read", _locate),
    ]


@final
class _QueryHandlers:
    """A query that was prepared here lately, and whose table is in memory, needs no worker."""

    def __init__(self, service: QueryService) -> None:
        self._service = service
        # By a PrepareQuery request, and by a handle.
        self._requested = SizedCache(service.engine.memory // 32)
        self._handled = SizedCache(service.engine.memory // 32)

    def _access(self, call: Call, instance: str) -> QueryAccess:
        return self._service.access(call.caller, call.backend, instance)

    def prepare(self, call: Call) -> Reply:
        known: _Prepared | None = self._requested.get(call.request)
        if known is not None and self._is_ready(call, known, self._access(call, known.instance)):
            return known.response()
        return self._service.deferred(call, partial(self._prepare_afresh, call))

    def _is_ready(self, call: Call, known: _Prepared, access: QueryAccess) -> bool:
        return known.statement.is_current(access.cached) and self._service.allows(call)

    def _prepare_afresh(self, call: Call) -> Reply:
        request = parse(_PrepareRequest, call.request)
        types = {name: parameter_type(name, type) for name, type in request.param_types.items()}
        prepared = self._plan(call, request.instance_name, request.query, parameter_types(types))
        self._requested.put(call.request, prepared, prepared.statement.size + len(call.request))
        self._handled.put(prepared.handle, prepared, prepared.statement.size)
        return prepared.response()

    def _plan(self, call: Call, instance: str, text: str, types: ParameterTypes) -> _Prepared:
        access = self._access(call, instance)
        return _Prepared(instance, text, self._service.engine.prepare(text, types, access, call))

    def execute(self, call: Call) -> Reply:
        request = _ExecuteRequest(call.request)
        known: _Prepared | None = self._handled.get(request.handle)
        if known is not None and known.light and known.instance == request.instance:
            access = self._access(call, request.instance)
            if self._is_ready(call, known, access):
                if known.lookup is not None and not request.resume_token:
                    key = request.values(known.types)[known.lookup.parameter]
                    if isinstance(key, bytes) and key:
                        return self._look_up(call, request, known.lookup, access, key)
                return self._start(call, request, known, access).begin()
        return self._service.deferred(call, partial(self._execute_afresh, call, request))

    def _look_up(
        self,
        call: Call,
        request: _ExecuteRequest,
        lookup: RowLookup,
        access: QueryAccess,
        key: bytes,
    ) -> Reply:
        data = access.backend(lookup.table.name, lookup.by_view).data
        read = data.read(lookup.request(key), call)
        if read.done():
            return self._one_row(call, request, lookup, read.result())
        return read.then(partial(self._one_row, call, request, lookup))

    def _one_row(
        self, call: Call, request: _ExecuteRequest, lookup: RowLookup, page: Page
    ) -> Reply:
        """A long row is read again by a run, which works in steps and counts its memory."""
        batch = lookup.encode(page.keys[0], page.rows[0]) if page.keys else b""
        if batch is not None:
            return _results(batch, _checksum(batch) if batch else -1, FINAL_TOKEN, True)
        call.charge(-page.charged)
        return self._service.deferred(call, partial(self._execute_afresh, call, request))

    def _execute_afresh(self, call: Call, request: _ExecuteRequest) -> Reply:
        instance = request.instance
        if request.handle:
            prepared = self._revive(call, instance, request.handle)
        else:
            given = request.parameters.items()
            types = {name: parameter_type(name, parse_value(data).type_) for name, data in given}
            prepared = self._plan(call, instance, request.text, parameter_types(types))
        stream = self._start(call, request, prepared, self._access(call, instance))
        if request.text and not request.resume_token:
            stream.messages.append(prepared.metadata)
        return stream

    def _revive(self, call: Call, instance: str, data: bytes) -> _Prepared:
        try:
            handle = msgpack.decode(data, type=_QueryHandle)
            types = {name: _PARAMETER_TYPES[type] for name, type in handle.types.items()}
        except (DecodeError, KeyError, TypeError, UnicodeError):
            raise InvalidArgument("prepared_query is not one that PrepareQuery gave") from None
        if handle.instance != instance:
            raise InvalidArgument("prepared_query belongs to another instance")
        expired = "The prepared query has expired, since its table or view has changed"
        try:
            prepared = self._plan(call, instance, handle.text, parameter_types(types))
        except InvalidArgument as error:
            raise QueryExpired(f"{expired}: {error}") from None
        if prepared.handle != data:
            raise QueryExpired(expired)
        self._handled.put(data, prepared, prepared.statement.size)
        return prepared

    def _start(
        self, call: Call, request: _ExecuteRequest, prepared: _Prepared, access: QueryAccess
    ) -> "_ProtoStream":
        service, values = self._service, request.values(prepared.types)
        query = service.engine.open(
            prepared.statement,
            values,
            access,
            call,
            request.resume_token,
            service.distributor(call),
        )
        return _ProtoStream(call, query, prepared)


@final
class _ProtoStream(ResultStream):
    def __init__(self, call: Call, query: OpenQuery, prepared: _Prepared) -> None:
        super().__init__(call, query.run, prepared.brief)
        self._query = query
        self._writers = prepared.writers
        self._batch = BytesWriter()
        self._first = True
        self._unreleased: i64 = 0  # Bytes that were sent after the last token.
        self._due = 0.0

    def begin(self) -> Reply:
        """Reads the first page at once. A lookup ends there, and needs no other thread."""
        if not self.run.wants_input():
            return self
        fetched = self.run.fetch(self.call)
        if not fetched.done():
            return fetched.then(self._after_first_page)
        return self._after_first_page(fetched.result())

    def _after_first_page(self, _: object) -> Reply:
        if self.run.feed.is_small:
            self.take(self.run.step())
        return self.messages[0] if self.ended and len(self.messages) == 1 else self

    def take(self, rows: list[SqlRow]) -> None:
        batch, meter = self._batch, self.run.meter
        for row in rows:
            for index, value in enumerate(row):
                meter.make(weight(value))
                self._writers[index].write(batch, ROW_VALUE, value)
        token = b""
        if self.run.done or self._unreleased + len(batch) >= _RELEASE_BYTES or self._is_due():
            token = self._query.resume_token()
        if token or len(batch) >= _RELEASE_BYTES:
            self._flush(token)
        self.ended = self.run.done

    def _is_due(self) -> bool:
        now = monotonic()
        self._due = self._due or now + _RELEASE_SECONDS
        return now > self._due

    def _flush(self, token: bytes) -> None:
        """A long batch takes several messages, and the last has its checksum."""
        data = self._batch.getvalue()
        self._batch.truncate(0)
        self._unreleased = 0 if token else self._unreleased + len(data)
        self._due = 0.0 if token else self._due
        start: i64 = 0
        while len(data) - start > _MESSAGE_BYTES:
            self._send(data[start : start + _MESSAGE_BYTES], -1, b"")
            start += _MESSAGE_BYTES
        self._send(data[start:] if start else data, _checksum(data) if data else -1, token)

    def _send(self, data: bytes, checksum: i64, token: bytes) -> None:
        self.messages.append(_results(data, checksum, token, self._first))
        self._first = False


def _results(data: bytes, checksum: i64, token: bytes, first: bool) -> bytes:
    """The first response says `reset`, so that the client drops what a failed attempt left."""
    size: i64 = field_size(field_size(len(data))) if data else 0
    size += field_size(len(token)) if token else 0
    size += 1 + varint_size(checksum) if checksum >= 0 else 0
    out = BytesWriter()
    write_number(out, 2 << 3 | SIZED, size + 2 if first else size)
    if data:
        write_number(out, 3 << 3 | SIZED, field_size(len(data)))
        write_blob(out, 1 << 3 | SIZED, data)
    if token:
        write_blob(out, 5 << 3 | SIZED, token)
    if checksum >= 0:
        write_number(out, 6 << 3 | VARINT, checksum)
    if first:
        write_number(out, 7 << 3 | VARINT, 1)
    return out.getvalue()
