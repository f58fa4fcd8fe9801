"""The materialized views of a server."""

from typing import Final

from ostraca.catalog.tables import TableEntry
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.views.interface import NewView, ViewProgress

CREATE: Final[Rpc[NewView, None]] = Rpc("CreateMaterializedView", NewView, None)
DELETE: Final[Rpc[str, None]] = Rpc("DeleteMaterializedView", str, None)
LIST: Final[Rpc[str, list[TableEntry]]] = Rpc(
    "MaterializedViews", str, list[TableEntry], repeatable=True
)
PROGRESS: Final[Rpc[tuple[str, int], ViewProgress]] = Rpc(
    "ViewProgress", tuple[str, int], ViewProgress, repeatable=True
)


class RemoteViews:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, view: NewView) -> None:
        self._connection.call(CREATE, view)

    def delete(self, name: str) -> None:
        self._connection.call(DELETE, name)

    def of(self, instance: str) -> list[TableEntry]:
        return self._connection.call(LIST, instance)

    def progress(self, name: str, until: int = 0) -> ViewProgress:
        return self._connection.call(PROGRESS, (name, until))
