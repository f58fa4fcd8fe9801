"""Cloud Bigtable, or any server of Google's API, as a place to copy from or to."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import google.auth
import grpc
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.grpc import AuthMetadataPlugin
from google.auth.transport.requests import Request
from google.cloud.bigtable_v2 import types as data
from google.rpc.status_pb2 import Status

from ostraca.api.cell import Cell
from ostraca.api.key_parts import stored_parts
from ostraca.catalog.tables import ROW_KEY_SCHEMA
from ostraca.client.credentials import read_token
from ostraca.client.status import from_status
from ostraca.frontends.bigtable.admin import protos as admin
from ostraca.frontends.bigtable.admin.families import creation, schema_message
from ostraca.integrations.copying.bigtable_rows import ChunkMerger, entries
from ostraca.integrations.copying.places import TableSpec
from ostraca.integrations.copying.rows import Batcher, RowCopy, writes
from ostraca.model.errors import Error, InvalidArgument, Unauthenticated, Unavailable
from ostraca.model.layout import Layout
from ostraca.model.mutations import unpack_int
from ostraca.model.names import instance_path, table_path
from ostraca.model.schema import AddFamily, Schema

_DATA = "/google.bigtable.v2.Bigtable/"
_ADMIN = "/google.bigtable.admin.v2.BigtableTableAdmin/"
_SCOPES = [f"https://www.googleapis.com/auth/bigtable.{it}" for it in ("data", "admin.table")]
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.keepalive_time_ms", 30_000),  # What Google's own clients send.
    ("grpc.keepalive_timeout_ms", 10_000),
    ("SingleThreadedUnaryStream", 1),  # Or each response crosses between two threads.
]
_TIMEOUT = 300
_PASSING = (grpc.StatusCode.RESOURCE_EXHAUSTED.value[0], grpc.StatusCode.INTERNAL.value[0])


class BigtablePlace:
    def __init__(
        self,
        data_channel: grpc.Channel,
        admin_channel: grpc.Channel,
        instance: str,
        app_profile: str,
    ) -> None:
        self._data, self._admin = data_channel, admin_channel
        self._instance = instance
        self._app_profile = app_profile

    def tables(self) -> list[str]:
        names: list[str] = []
        request = admin.ListTablesRequest(parent=self._instance)
        while True:
            page = admin.ListTablesResponse.FromString(self._ask("ListTables", request, "parent"))
            names += [table.name.rpartition("/")[2] for table in page.tables]
            if not page.next_page_token:
                return sorted(names)
            request.page_token = page.next_page_token

    def describe(self, table: str) -> TableSpec:
        request = admin.GetTableRequest(name=table_path(self._instance, table))
        found = admin.Table.FromString(self._ask("GetTable", request, "name"))
        changes = [
            change
            for name, family in sorted(found.column_families.items())
            for change in creation(name, family)
            if isinstance(change, AddFamily)
        ]
        in_micros = found.granularity == _MICROS
        schema = Schema(granularity="micros" if in_micros else "millis").changed(*changes)
        parts = stored_parts({ROW_KEY_SCHEMA: found.row_key_schema.SerializeToString()})
        settings = ["change_stream_config", "automated_backup_policy", "row_key_schema"]
        omitted = [name for name in settings[: 2 if parts else 3] if found.HasField(name)]
        return TableSpec(schema, parts, omitted)

    def create(self, table: str, spec: TableSpec) -> None:
        request = admin.CreateTableRequest(parent=self._instance, table_id=table)
        for family in spec.schema.families:
            request.table.column_families[family.name].CopyFrom(schema_message(family))
        if spec.key_parts:
            stored = spec.key_parts.attributes(request.table.column_families)
            request.table.row_key_schema.ParseFromString(stored[ROW_KEY_SCHEMA])
        if spec.schema.granularity == "micros":
            request.table.granularity = _MICROS
            try:
                self._ask("CreateTable", request, "parent")
                return
            except InvalidArgument:  # Not every server has it.
                request.table.ClearField("granularity")
        self._ask("CreateTable", request, "parent")

    def split_keys(self, table: str) -> list[bytes]:
        parse = data.SampleRowKeysResponse.pb().FromString
        with self._stream("SampleRowKeys", table, data.SampleRowKeysRequest.pb()()) as responses:
            return sorted({parse(response).row_key for response in responses} - {b""})

    def read(self, table: str, start: bytes, end: bytes) -> Generator[list[RowCopy]]:
        bounds = {"start_key_closed": start or None, "end_key_open": end or None}
        request = data.ReadRowsRequest.pb()(rows={"row_ranges": [bounds]})
        rows = Batcher()
        merger = ChunkMerger(rows)
        with self._stream("ReadRows", table, request, timeout=None) as responses:
            for response in responses:
                merger.add(response)
                if rows.is_full():
                    yield rows.take()
        merger.finish()
        if last := rows.take():
            yield last

    def write(self, table: str, rows: list[RowCopy], schema: Schema) -> None:
        aggregates = {family.name for family in schema.families if family.aggregate}
        for group in writes(rows):
            cells = (cell for row in group for cell in row.cells) if aggregates else ()
            tick = Layout(schema).tick
            added = {cell: _replacing(cell, tick) for cell in cells if cell.family in aggregates}
            request, answered = data.MutateRowsRequest.pb()(), 0
            with self._stream("MutateRows", table, request, entries(group, added)) as responses:
                for response in responses:
                    for entry in data.MutateRowsResponse.pb().FromString(response).entries:
                        answered += 1
                        if entry.status.code:
                            entry.status.message += f" (row {group[entry.index].key[:200]!r})"
                            raise _error(entry.status)
            if answered < len(group):
                raise Unavailable(f"the server answered for {answered} of {len(group)} rows")

    def close(self) -> None:
        self._data.close()
        self._admin.close()

    def _ask(self, method: str, request: Any, routed_by: str) -> bytes:
        call: Any = self._admin.unary_unary(_ADMIN + method)
        routing = _routing({routed_by: getattr(request, routed_by)})
        with _translated():
            answer: bytes = call(request.SerializeToString(), _TIMEOUT, routing)
        return answer

    @contextmanager
    def _stream(
        self,
        method: str,
        table: str,
        request: Any,
        more: bytes = b"",
        timeout: int | None = _TIMEOUT,
    ) -> Iterator[Iterator[bytes]]:
        """`more` is further fields of the request, already encoded."""
        request.table_name = name = table_path(self._instance, table)
        request.app_profile_id = self._app_profile
        call: Any = self._data.unary_stream(_DATA + method)
        routing = _routing({"table_name": name, "app_profile_id": self._app_profile})
        responses = call(request.SerializeToString() + more, timeout, routing)
        try:
            with _translated():
                yield responses
        finally:
            responses.cancel()


_MICROS = 2  # Of `Table.TimestampGranularity`. Older releases of Google's client lack the name.


def cloud_bigtable(
    project: str,
    instance: str,
    *,
    endpoint: str = "",
    app_profile: str = "",
    token_file: str = "",
    tls_ca: str = "",
) -> BigtablePlace:
    """With Google's Application Default Credentials, unless `token_file` has an access token."""
    if token_file:
        caller = grpc.access_token_call_credentials(read_token(token_file))
    else:
        try:
            credentials, _ = google.auth.default(_SCOPES)
        except GoogleAuthError as error:
            advice = "run 'gcloud auth application-default login'"
            raise Unauthenticated(f"for Cloud Bigtable, {advice}: {error}") from error
        plugin = AuthMetadataPlugin(credentials, Request())  # type: ignore[no-untyped-call]
        caller = grpc.metadata_call_credentials(plugin)
    secured = grpc.composite_channel_credentials(_tls(tls_ca), caller)
    channels = [
        grpc.secure_channel(endpoint or f"{service}.googleapis.com:443", secured, _OPTIONS)
        for service in ("bigtable", "bigtableadmin")
    ]
    return BigtablePlace(channels[0], channels[1], instance_path(project, instance), app_profile)


def bigtable_server(
    address: str,
    *,
    project: str = "local",
    instance: str = "local",
    app_profile: str = "",
    token_file: str = "",
    tls: bool = False,
    tls_ca: str = "",
    tls_cert: str = "",
    tls_key: str = "",
) -> BigtablePlace:
    if tls or tls_ca or tls_cert:
        secured = _tls(tls_ca, tls_key, tls_cert)
        if token_file:
            caller = grpc.access_token_call_credentials(read_token(token_file))
            secured = grpc.composite_channel_credentials(secured, caller)
        channel = grpc.secure_channel(address, secured, _OPTIONS)
    elif token_file:
        raise InvalidArgument(f"the token would travel to {address} unencrypted: add tls=true")
    else:
        channel = grpc.insecure_channel(address, _OPTIONS)
    return BigtablePlace(channel, channel, instance_path(project, instance), app_profile)


def _tls(*files: str) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(*(Path(it).read_bytes() if it else None for it in files))


def _routing(parameters: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return (("x-goog-request-params", urlencode(parameters, safe="/")),)


def _replacing(cell: Cell, tick: int) -> bytes:
    """An entry's mutations for an aggregate's cell. With the delete, a repeat adds nothing."""
    times = {
        "start_timestamp_micros": cell.timestamp,
        "end_timestamp_micros": cell.timestamp + tick,
    }
    delete = {"family_name": cell.family, "column_qualifier": cell.qualifier, "time_range": times}
    is_counter = len(cell.value) == 8  # Otherwise it is a sketch.
    add = {
        "family_name": cell.family,
        "column_qualifier": {"raw_value": cell.qualifier},
        "timestamp": {"raw_timestamp_micros": cell.timestamp},
        "input": {"int_value": unpack_int(cell.value)}
        if is_counter
        else {"bytes_value": cell.value},
    }
    mutations = [
        {"delete_from_column": delete},
        {"add_to_cell" if is_counter else "merge_to_cell": add},
    ]
    encoded: bytes = data.MutateRowsRequest.Entry.pb()(mutations=mutations).SerializeToString()
    return encoded


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise _error(Status(code=error.code().value[0], message=error.details())) from None


def _error(status: Any) -> Error:
    """The service also sheds load, and resets streams, with codes that a retry gets past."""
    return Unavailable(status.message) if status.code in _PASSING else from_status(status)
