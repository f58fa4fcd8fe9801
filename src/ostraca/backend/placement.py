"""What operators can see of load, and do about it. The same on one server as on a cluster.

Keys are in stored form. Rates are per second, over roughly the last few seconds, and load is in
cores, as `ostraca.tabletserver.load.meter` counts it.
"""

from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from ostraca.catalog.records import TableEntry

# The attribute of a table that names the pool of nodes on which to keep it.
POOL = "pool"

Verb: TypeAlias = Literal["assign", "move", "split", "merge"]


class HotRow(Struct, frozen=True, array_like=True, gc=False):
    key: bytes
    requests: float
    load: float


class TabletLoad(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    table: int
    start: bytes
    end: bytes
    reads: float
    writes: float
    traffic: float  # Bytes.
    cpu: float
    load: float
    window: float  # The seconds that the rates stand on.
    fading: bool = False  # The last interval had far less load than they say.
    # The rest is given only for a node's busiest tablets.
    hot: tuple[HotRow, ...] = ()
    shape: tuple[tuple[bytes, float], ...] = ()  # Keys, each with the share of load from it on.
    cuts: tuple[bytes, ...] = ()  # Where splitting would spread the load.
    hot_row: bytes | None = None  # The row that `cuts` isolate, if they do.


class Band(Struct, frozen=True, array_like=True):
    """A range of keys, which may be part of a tablet or several tablets."""

    start: bytes
    end: bytes
    reads: float
    writes: float
    load: float


class Frame(Struct, frozen=True):
    """A table's load at one time. Bands are in key order, and keys outside them had none."""

    time: int  # In microseconds.
    bands: list[Band]


class NodeLoad(Struct, frozen=True):
    address: str  # Empty for a single server.
    tablets: int
    size: int
    reads: float
    writes: float
    load: float
    capacity: float
    pool: str

    @classmethod
    def of(
        cls,
        address: str,
        sizes: list[int],
        loads: list[TabletLoad],
        capacity: float = 1.0,
        pool: str = "",
    ) -> "NodeLoad":
        reads, writes = sum(t.reads for t in loads), sum(t.writes for t in loads)
        load = sum(tablet.load for tablet in loads)
        return cls(address, len(sizes), sum(sizes), reads, writes, load, capacity, pool)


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


class Overview(Struct, frozen=True):
    balancing: bool  # False while it is paused, and on a single server.
    nodes: list[NodeLoad]
    decisions: list[Event]  # The latest ones of the present master, oldest first.


class Placement(Protocol):
    def load(self, table: TableEntry) -> list[TabletLoad]:
        """Of those tablets that have had requests lately, in key order."""

    def history(self, table: TableEntry) -> list[Frame]:
        """A frame for every ten seconds of up to an hour, and a last one for now."""

    def overview(self) -> Overview: ...

    def move(self, table: TableEntry, key: bytes, address: str) -> None:
        """Return once the node at `address` serves the tablet that holds `key`."""

    def set_balancing(self, on: bool) -> None: ...
