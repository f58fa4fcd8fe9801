"""What `Database.sql` asks, of an engine in the same process or of a server."""

from collections.abc import Iterator
from typing import Any, Final, Protocol, TypeAlias

from msgspec import Struct

from ostraca.catalog.records import LogicalViewRecord
from ostraca.sql.types import STRING, SqlType

Columns: TypeAlias = list[tuple[str, SqlType]]
Batches: TypeAlias = Iterator[list[list[Any]]]

PLAN_COLUMNS: Final[Columns] = [("$plan", STRING)]  # Those of an EXPLAIN.


class QueryRequest(Struct, array_like=True):
    instance: str
    profile: str
    text: str
    parameters: dict[str, tuple[SqlType, Any]]
    view_parameters: dict[str, str]
    explain: bool = False  # As if the text began with EXPLAIN.
    resume_token: bytes = b""


class Queries(Protocol):
    def query(self, request: QueryRequest) -> tuple[Columns, Batches]:
        """Refuses a bad query at once. The rest of the work may be done as batches are taken."""

    def views(self, instance: str) -> list[LogicalViewRecord]: ...

    def put_view(self, view: LogicalViewRecord, replace: bool) -> None: ...

    def delete_view(self, name: str) -> None: ...


class ResumePoint(Struct, array_like=True):
    """What a resume token holds. Compiled code would lose the types that decoding checks."""

    fingerprint: int
    reached: bytes
    seen: list[int]  # By each LIMIT.
    now: int | None
