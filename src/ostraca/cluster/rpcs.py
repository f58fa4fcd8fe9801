"""The methods that a cluster adds to `ostraca.v1`."""

from typing import Literal, TypeAlias

from msgspec import Struct

from ostraca.backend.admin import TabletStatus
from ostraca.client.backend_rpcs import (
    Name,
    ReadAnswer,
    ReadMessage,
    TableRef,
    WriteAnswer,
    WriteMessage,
)
from ostraca.client.methods import Rpc
from ostraca.model.ranges import KeyRange

# A call with this header is meant for the node with that id, and is never forwarded.
DIRECT = "ostraca-direct"


class Located(Struct, frozen=True, array_like=True):
    start: bytes
    end: bytes
    node: str
    address: str  # Empty if the tablet has no living owner.


class NodeStatus(Struct, frozen=True):
    address: str
    tablets: int
    loading: int  # Of its tablets, those that it does not serve yet.
    size: int  # In SSTables.
    draining: bool
    id: str
    version: str


class ClusterStatus(Struct, frozen=True):
    master: str  # An address.
    nodes: list[NodeStatus]
    unassigned: int  # Tablets.


# For clients.

# The tablets around a key, as `Lookup.lookup` gives them.
LOCATE: Rpc[tuple[TableRef, bytes, bool], list[Located]] = Rpc(
    "Locate", tuple[TableRef, bytes, bool], list[Located], repeatable=True
)
# The addresses of `SPARES` nodes, and then of those with the given ids that are alive.
SPARES = 4
MEMBERS: Rpc[list[str], dict[str, str]] = Rpc(
    "Members", list[Name], dict[str, str], repeatable=True
)

# For operators.

STATUS: Rpc[None, ClusterStatus] = Rpc("ClusterStatus", None, ClusterStatus, repeatable=True)
# Whether the node with this address is to give up its tablets.
DRAIN: Rpc[tuple[str, bool], None] = Rpc("Drain", tuple[Name, bool], None, repeatable=True)

# Between nodes.

# A read gets no answer here if it fails or would hold up the others. It is then sent by itself.
READ_MANY: Rpc[list[ReadMessage], list[ReadAnswer | None]] = Rpc(
    "ReadMany", list[ReadMessage], list[ReadAnswer | None], repeatable=True
)
# A write that fails as a whole is answered with a packed error.
WRITE_MANY: Rpc[list[WriteMessage], list[WriteAnswer | bytes]] = Rpc(
    "WriteMany", list[WriteMessage], list[WriteAnswer | bytes]
)

TabletOperation: TypeAlias = Literal["report", "flush", "compact", "split", "drop"]
_OPERATE = (tuple[TableRef, TabletOperation, list[KeyRange]], list[TabletStatus])

# Do an operation on those of the node's tablets that overlap the ranges, and say which they were.
OPERATE: Rpc[tuple[TableRef, TabletOperation, list[KeyRange]], list[TabletStatus]] = Rpc(
    "Tend", *_OPERATE, repeatable=True
)
OPERATE_ONCE: Rpc[tuple[TableRef, TabletOperation, list[KeyRange]], list[TabletStatus]] = Rpc(
    "TendOnce", *_OPERATE
)
# Answer once all tablets here obey the tables' entries as of this revision of etcd.
AWAIT_SCHEMA: Rpc[int, None] = Rpc("Obey", int, None, repeatable=True)
# The node's wall clock, in microseconds.
TIME: Rpc[None, int] = Rpc("Time", None, int, repeatable=True)
# The files that the node has begun, and may yet add to the catalog.
UNCOMMITTED: Rpc[None, list[str]] = Rpc("Uncommitted", None, list[str], repeatable=True)
# Whether the node gets an answer from its object stores, if it asks them now.
REACHES_STORE: Rpc[None, bool] = Rpc("ReachesStore", None, bool, repeatable=True)
