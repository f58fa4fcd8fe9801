"""What operators can see of load, and do about it. The same on one server as on a cluster.

Keys are in stored form. Rates are per second, over roughly the last few seconds, and load is in
cores, as `ostraca.tabletserver.load.meter` counts it.
"""

from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from ostraca.catalog.tables import TableEntry

# The attribute of a table that names the pool of nodes on which to keep it.
POOL = "pool"

Verb: TypeAlias = Literal["assign", "move", "split", "merge"]


class HotRow(Struct, frozen=True, array_like=True, gc=False):
    key: bytes
    requests: float
    load: float


class Band(Struct, frozen=True, array_like=True, gc=False):
    """Either reads or writes in a range of keys, which may be part of a tablet or several."""

    start: bytes
    end: bytes
    reads: float
    writes: float
    load: float

    @property
    def last(self) -> bytes:
        """Its last key if it ends with a sampled row, and otherwise its end."""
        return self.end.removesuffix(b"\0")


class TabletLoad(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Nodes of different versions exchange these by position, so new fields go last."""

    table: int
    start: bytes
    end: bytes
    reads: float  # Keys looked up, and pages scanned.
    writes: float  # Rows.
    traffic: float  # Bytes.
    cpu: float
    load: float
    window: float  # The seconds that the rates stand on.
    fading: bool = False  # The last interval had far less load than they say.
    # The rest is given only for a node's busiest tablets.
    hot: tuple[HotRow, ...] = ()
    reserved: tuple[Any, ...] = ()
    cuts: tuple[bytes, ...] = ()  # Where splitting would spread the load.
    hot_row: bytes | None = None  # The row that `cuts` isolate, if they do.
    quantiles: tuple[bytes, ...] = ()  # If they do not: keys that part the load equally.
    bands: tuple[Band, ...] = ()


class Frame(Struct, frozen=True):
    """A table's load at one time. Keys outside its bands had none."""

    time: int  # In microseconds.
    bands: list[Band]


class NodeLoad(Struct, frozen=True):
    address: str  # Empty for a single server.
    tablets: int
    size: int  # In SSTables and memtables.
    reads: float
    writes: float
    load: float
    capacity: float
    pool: str

    @classmethod
    def of(
        cls,
        address: str,
        tablets: int,
        size: int,
        loads: list[TabletLoad],
        capacity: float = 1.0,
        pool: str = "",
    ) -> "NodeLoad":
        reads, writes = sum(t.reads for t in loads), sum(t.writes for t in loads)
        load = sum(tablet.load for tablet in loads)
        return cls(address, tablets, size, reads, writes, load, capacity, pool)


class Event(Struct, frozen=True):
    """A decision about the tablet from `start` to `end`, which are keys as users write them."""

    time: int
    action: Verb
    table: str
    start: bytes
    end: bytes
    source: str  # Addresses.
    target: str
    reason: str


class LostNode(Struct, frozen=True):
    """A node that stopped answering, and did not hand its tablets over first."""

    time: int
    address: str
    was_master: bool


class Overview(Struct, frozen=True):
    balancing: bool  # False while it is paused, and on a single server.
    nodes: list[NodeLoad]
    decisions: list[Event]  # The latest ones of the present master, oldest first.
    master: str = ""  # Its address, in a cluster.
    lost: list[LostNode] = []  # The latest that have not come back, oldest first.
    version: str = ""  # Of a single server.


class Placement(Protocol):
    def load(self, table: TableEntry) -> list[TabletLoad]:
        """Of those tablets that have had requests lately, in key order."""

    def history(self, table: TableEntry) -> list[Frame]:
        """A frame for every ten seconds of up to an hour, and a last one for now."""

    def overview(self) -> Overview: ...

    def move(self, table: TableEntry, key: bytes, address: str) -> None:
        """Return once the node at `address` serves the tablet that holds `key`."""

    def set_balancing(self, on: bool) -> None: ...
