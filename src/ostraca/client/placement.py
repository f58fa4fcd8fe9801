"""`Placement` over a connection."""

from collections.abc import Callable

from ostraca.backend.placement import Frame, Overview, TabletLoad
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import Name, TableRef
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc

LOAD: Rpc[TableRef, list[TabletLoad]] = Rpc("Load", TableRef, list[TabletLoad], repeatable=True)
HISTORY: Rpc[TableRef, list[Frame]] = Rpc("LoadHistory", TableRef, list[Frame], repeatable=True)
OVERVIEW: Rpc[None, Overview] = Rpc("Overview", None, Overview, repeatable=True)
MOVE: Rpc[tuple[TableRef, bytes, str], None] = Rpc(
    "MoveTablet", tuple[TableRef, bytes, Name], None, repeatable=True
)
SET_BALANCING: Rpc[bool, None] = Rpc("SetBalancing", bool, None, repeatable=True)


class RemotePlacement:
    def __init__(self, connection: Connection, ref: Callable[[TableEntry], TableRef]) -> None:
        self._connection = connection
        self._ref = ref

    def load(self, table: TableEntry) -> list[TabletLoad]:
        return self._connection.call(LOAD, self._ref(table))

    def history(self, table: TableEntry) -> list[Frame]:
        return self._connection.call(HISTORY, self._ref(table))

    def overview(self) -> Overview:
        return self._connection.call(OVERVIEW, None)

    def move(self, table: TableEntry, key: bytes, address: str) -> None:
        self._connection.call(MOVE, (self._ref(table), key, address))

    def set_balancing(self, on: bool) -> None:
        self._connection.call(SET_BALANCING, on)
