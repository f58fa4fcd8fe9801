"""Where tablets are, what load falls on which rows, and the means to move it."""

from dataclasses import dataclass
from itertools import accumulate

from ostraca.api.arguments import Text, to_bytes
from ostraca.api.table_admin import TableAdmin
from ostraca.backend.interface import Backend
from ostraca.backend.placement import POOL, Frame, HotRow, Overview, TabletLoad
from ostraca.catalog.tables import SetAttribute, TableEntry
from ostraca.model.errors import FailedPrecondition
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.names import check_id


@dataclass(frozen=True)
class TabletRates:
    """Per second. `traffic` is in bytes, and `cpu` and `load` are in cores."""

    reads: float = 0.0
    writes: float = 0.0
    traffic: float = 0.0
    cpu: float = 0.0
    load: float = 0.0


@dataclass(frozen=True)
class TableLoad:
    """A table's load over the last few seconds. Keys are as users write them."""

    load: float
    tablets: dict[bytes, TabletRates]  # By their starts. Idle ones are left out.
    hot_rows: list[HotRow]  # The hottest first.
    busy_rows: tuple[bytes, bytes] | None  # The first and last row of nine tenths of the load.


class PlacementAdmin:
    """The tablets of a folder, a server or a cluster, in all its instances."""

    def __init__(self, backend: Backend) -> None:
        self._admin = backend.admin

    def overview(self) -> Overview:
        """Each node's tablets and load, and the master's latest decisions."""
        return self._admin.placement().overview()

    def load(self, table: TableAdmin) -> TableLoad:
        entry = self._entry(table)
        order, loads = KEY_ORDERS[entry.schema.key_order], self._admin.placement().load(entry)
        rates = {
            t.start and order.decode(t.start): TabletRates(
                t.reads, t.writes, t.traffic, t.cpu, t.load
            )
            for t in loads
        }
        hot = sorted((row for load in loads for row in load.hot), key=lambda row: -row.load)
        first, last = map(order.row_key, _busy_range(loads))
        return TableLoad(
            sum(load.load for load in loads),
            rates,
            [HotRow(order.decode(row.key), row.requests, row.load) for row in hot],
            (first, last) if first and last else None,
        )

    def history(self, table: TableAdmin) -> list[Frame]:
        """A frame for every ten seconds of up to an hour. Keys are stored ones, which sort."""
        return self._admin.placement().history(self._entry(table))

    def move(self, table: TableAdmin, key: Text, node: str) -> None:
        """Return once the node at this address serves the tablet that holds `key`."""
        entry = self._entry(table)
        stored = KEY_ORDERS[entry.schema.key_order].bound(to_bytes(key, "row key"))
        self._admin.placement().move(entry, stored, node)

    def set_balancing(self, on: bool) -> None:
        self._admin.placement().set_balancing(on)

    def pool(self, table: TableAdmin) -> str | None:
        """The pool of nodes on which the table is kept."""
        name = self._entry(table).attributes.get(POOL)
        return None if name is None else name.decode(errors="replace")

    def set_pool(self, table: TableAdmin, pool: str | None) -> None:
        if pool is not None and not any(node.address for node in self.overview().nodes):
            raise FailedPrecondition("this is not a cluster, so it has no pools of nodes")
        value = None if pool is None else check_id("pool", pool).encode()
        self._admin.alter_table(table.path, [SetAttribute(POOL, value)])

    def _entry(self, table: TableAdmin) -> TableEntry:
        return self._admin.describe(table.path)


def _busy_range(loads: list[TabletLoad]) -> tuple[bytes, bytes]:
    """Leaves out a twentieth of the load at each end."""
    bands = sorted((band for load in loads for band in load.bands), key=lambda band: band.start)
    totals = list(accumulate(band.load for band in bands))
    inner = [
        band
        for band, total in zip(bands, totals, strict=True)
        if total > totals[-1] / 20 and total - band.load < totals[-1] * 19 / 20
    ]
    return (inner[0].start, max(band.last for band in inner)) if inner else (b"", b"")
