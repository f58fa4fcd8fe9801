"""The `Streams` of a server, and the methods that carry their calls."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from ostraca.backend.streams import ChangesRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import DataRequest, TableRef
from ostraca.client.connection import Connection
from ostraca.client.methods import MAX_RANGES, Rpc
from ostraca.client.rows import check_ranges
from ostraca.model.changes import ChangePage, check_start
from ostraca.model.limits import KIB, MAX_TIMESTAMP, MIB
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.future import Future

_Key = Annotated[bytes, Meta(max_length=64 * KIB)]
_Number = Annotated[int, Meta(ge=0, le=MAX_TIMESTAMP)]
_LARGEST_BUDGET = 4 * MIB


class ChangesMessage(DataRequest):
    ranges: Annotated[list[tuple[_Key, _Key]], Meta(max_length=MAX_RANGES)]
    start: _Key
    stream: _Number
    until: _Number
    budget: _Number
    floor: _Number

    def request(self, table: TableEntry, from_node: bool) -> ChangesRequest:
        check_ranges(self.ranges, False)
        start, budget = check_start(self.start), min(self.budget, _LARGEST_BUDGET)
        floor = self.floor if from_node else 0
        return ChangesRequest(table, self.ranges, start, self.stream, self.until, budget, floor)


class ChangesAnswer(Struct, array_like=True, gc=False):
    """A `ChangePage`."""

    stream: int
    families: dict[int, str]
    reached: bytes
    head: int
    positions: list[bytes]
    changes: list[bytes]
    full: bool
    splits: list[bytes]

    @classmethod
    def of(cls, page: ChangePage) -> "ChangesAnswer":
        return cls(*(getattr(page, name) for name in cls.__struct_fields__))

    def page(self) -> ChangePage:
        page = ChangePage(self.stream, self.families, self.reached, self.head)
        page.positions, page.changes = self.positions, self.changes
        page.full, page.splits = self.full, self.splits
        return page


READ_CHANGES: Rpc[ChangesMessage, ChangesAnswer] = Rpc(
    "ReadChanges", ChangesMessage, ChangesAnswer, repeatable=True
)
AWAIT_CHANGES: Rpc[ChangesMessage, None] = Rpc(
    "AwaitChanges", ChangesMessage, None, repeatable=True
)


class RemoteStreams:
    def __init__(
        self,
        connection: Connection,
        profile: str = "",
        ref: Callable[[TableEntry], TableRef] = TableRef.of,
    ) -> None:
        self._connection = connection
        self._profile = profile
        self._ref = ref

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        message = self._message(request, context)
        if context.may_wait:
            return BLOCKING.defer(lambda: self._connection.call(READ_CHANGES, message).page())
        return self._connection.submit(READ_CHANGES, message, ChangesAnswer.page)

    def wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        return self._connection.submit(AWAIT_CHANGES, self._message(request, context), _nothing)

    def _message(self, request: ChangesRequest, context: Context) -> ChangesMessage:
        return ChangesMessage(
            self._ref(request.table),
            self._profile or context.profile,
            request.ranges,
            request.start,
            request.stream,
            request.until,
            request.budget,
            request.floor,
        )


def _nothing(answer: None) -> None:
    pass
