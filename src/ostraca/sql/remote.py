"""Queries that a server runs. Each call brings a part of the result, and may be repeated."""

from typing import Any, Final

from msgspec import Struct
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from ostraca.catalog.records import LogicalViewRecord
from ostraca.catalog.tables import TableEntry
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.model.ranges import KeyRange
from ostraca.sql.messages import Batches, Columns, QueryRequest


class QueryAnswer(Struct, array_like=True):
    columns: Columns
    batches: list[bytes]  # Each is a list of rows, in MessagePack.
    resume_token: bytes  # Empty at the end.


class FragmentRequest(Struct, array_like=True):
    """From one node to another: run a part of a plan on these ranges of one tablet."""

    name: str  # The table's.
    profile: str
    table: TableEntry
    plan: bytes
    values: dict[str, Any]
    ranges: list[KeyRange]
    seconds: float | None  # Until the query's deadline.
    forward: bool = False  # Whether to read rows that other nodes serve.


class FragmentAnswer(Struct, array_like=True):
    batches: list[bytes]
    reached: bytes  # As for a page. Empty if the ranges were read to their end.


QUERY: Final[Rpc[QueryRequest, QueryAnswer]] = Rpc(
    "Query", QueryRequest, QueryAnswer, repeatable=True
)
FRAGMENT: Final[Rpc[FragmentRequest, FragmentAnswer]] = Rpc(
    "Fragment", FragmentRequest, FragmentAnswer, repeatable=True
)
VIEWS: Final[Rpc[str, list[LogicalViewRecord]]] = Rpc(
    "Views", str, list[LogicalViewRecord], repeatable=True
)
PUT_VIEW: Final[Rpc[tuple[LogicalViewRecord, bool], None]] = Rpc(
    "PutView", tuple[LogicalViewRecord, bool], None
)
DELETE_VIEW: Final[Rpc[str, None]] = Rpc("DeleteView", str, None)

decode_rows: Final = Decoder(list[list[Any]]).decode


class RemoteQueries:
    def __init__(self, connection: Connection, profile: str) -> None:
        self._connection = connection
        self._profile = profile

    def query(self, request: QueryRequest) -> tuple[Columns, Batches]:
        request = replace(request, profile=self._profile)
        first = self._connection.call(QUERY, request)
        return first.columns, self._batches(request, first)

    def _batches(self, request: QueryRequest, answer: QueryAnswer) -> Batches:
        while True:
            yield from map(decode_rows, answer.batches)
            if not answer.resume_token:
                return
            answer = self._connection.call(
                QUERY, replace(request, resume_token=answer.resume_token)
            )

    def views(self, instance: str) -> list[LogicalViewRecord]:
        return self._connection.call(VIEWS, instance)

    def put_view(self, view: LogicalViewRecord, replace: bool) -> None:
        self._connection.call(PUT_VIEW, (view, replace))

    def delete_view(self, name: str) -> None:
        self._connection.call(DELETE_VIEW, name)
