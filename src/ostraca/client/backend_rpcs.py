"""The methods that carry `Backend` calls.

Ranges travel as stored keys, for any bytes make a harmless bound. Keys that will be kept travel
as users wrote them, and the server encodes them: it never stores a form that it cannot decode.
"""

from typing import Annotated, Final, TypeAlias

from msgspec import Meta, Struct

from ostraca.backend.admin import TabletStatus
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import Snapshot, TableChange, TableEntry
from ostraca.client.methods import MAX_RANGES, Rpc
from ostraca.model.limits import KIB, MAX_MUTATIONS, MIB
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import KeyOrderName, Schema

Int64: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Name: TypeAlias = Annotated[str, Meta(max_length=KIB)]
_Bound: TypeAlias = Annotated[bytes, Meta(max_length=64 * KIB)]
_Range: TypeAlias = tuple[_Bound, _Bound]
_Filter: TypeAlias = Annotated[bytes, Meta(max_length=4 * MIB)]  # Encoded, so it can be cached.
_Changes: TypeAlias = Annotated[list[TableChange], Meta(max_length=10_000)]
_MANY: Final = Meta(max_length=5 * MAX_MUTATIONS)


class TableRef(Struct, array_like=True, gc=False):
    """An id of 0 stands for whichever table has this name and key order."""

    name: Name
    id: int
    key_order: KeyOrderName

    @classmethod
    def of(cls, table: TableEntry) -> "TableRef":
        return cls(table.name, table.id, table.schema.key_order)


class DataRequest(Struct, array_like=True, gc=False):
    table: TableRef
    profile: Name


class ReadMessage(DataRequest):
    ranges: Annotated[list[_Range], Meta(max_length=MAX_RANGES)]
    filter: _Filter
    reverse: bool
    limit: Annotated[int, Meta(ge=1)]
    budget: Annotated[int, Meta(ge=1)]


class ReadAnswer(Struct, array_like=True, gc=False):
    """A `Page`. Its runs go from the SSTable to the caller as they are."""

    families: dict[int, str]
    keys: list[bytes]
    rows: list[bytes]
    reached: bytes | None
    last_seen: bytes
    rows_seen: int
    bytes_seen: int
    cells_dropped: int


# Kind, family, qualifier, timestamp, value and end.
FlatMutation: TypeAlias = tuple[Int64, str, bytes, Int64, bytes, Int64]
# Key, number of mutations, predicate (empty if there is none), number of mutations if that
# fails, token, and whether to refuse expired cells.
FlatRow: TypeAlias = tuple[bytes, Int64, _Filter, Int64, bytes, bool]


class WriteMessage(DataRequest):
    """The mutations of all rows form one list, so that one limit bounds what decoding builds."""

    rows: Annotated[list[FlatRow], _MANY]
    mutations: Annotated[list[FlatMutation], _MANY]


class WriteAnswer(Struct, array_like=True, gc=False):
    """A `Written`, with each failure as a serialized status."""

    families: dict[int, str]
    failures: dict[int, bytes]
    matched: bool
    changed: bytes


HELLO: Rpc[None, None] = Rpc("Hello", None, None, repeatable=True)

READ: Rpc[ReadMessage, ReadAnswer] = Rpc("Read", ReadMessage, ReadAnswer, repeatable=True)
WRITE: Rpc[WriteMessage, WriteAnswer] = Rpc("Write", WriteMessage, WriteAnswer)
DROP_RANGE: Rpc[tuple[TableRef, KeyRange], None] = Rpc("DropRange", tuple[TableRef, _Range], None)

DESCRIBE: Rpc[str, TableEntry] = Rpc("Describe", Name, TableEntry, repeatable=True)
TABLES: Rpc[str, list[TableEntry]] = Rpc("Tables", Name, list[TableEntry], repeatable=True)
CREATE_TABLE: Rpc[tuple[str, Schema, list[bytes], list[TableChange]], TableEntry] = Rpc(
    "CreateTable", tuple[Name, Schema, Annotated[list[bytes], _MANY], _Changes], TableEntry
)
ALTER_TABLE: Rpc[tuple[str, list[TableChange]], TableEntry] = Rpc(
    "AlterTable", tuple[Name, _Changes], TableEntry
)
DELETE_TABLE: Rpc[tuple[str, bool], None] = Rpc("DeleteTable", tuple[Name, bool], None)
DELETED_TABLES: Rpc[str, list[Snapshot]] = Rpc(
    "DeletedTables", Name, list[Snapshot], repeatable=True
)
UNDELETE_TABLE: Rpc[tuple[str, str], TableEntry] = Rpc(
    "UndeleteTable", tuple[Name, Name], TableEntry
)
RENAME_TABLE: Rpc[tuple[str, str], TableEntry] = Rpc("RenameTable", tuple[Name, Name], TableEntry)

TABLETS: Rpc[TableRef, list[TabletStatus]] = Rpc(
    "Tablets", TableRef, list[TabletStatus], repeatable=True
)
SPLIT: Rpc[tuple[TableRef, bytes], None] = Rpc(
    "Split", tuple[TableRef, bytes], None, repeatable=True
)
FLUSH: Rpc[TableRef, None] = Rpc("Flush", TableRef, None, repeatable=True)
COMPACT: Rpc[TableRef, None] = Rpc("Compact", TableRef, None, repeatable=True)

CREATE_SNAPSHOT: Rpc[tuple[str, str, int, dict[str, bytes]], Snapshot] = Rpc(
    "CreateSnapshot", tuple[Name, Name, Int64, dict[Name, bytes]], Snapshot
)
SNAPSHOTS: Rpc[str, list[Snapshot]] = Rpc("Snapshots", Name, list[Snapshot], repeatable=True)
DELETE_SNAPSHOT: Rpc[str, None] = Rpc("DeleteSnapshot", Name, None)
RESTORE_SNAPSHOT: Rpc[tuple[str, str, list[TableChange]], TableEntry] = Rpc(
    "RestoreSnapshot", tuple[Name, Name, _Changes], TableEntry
)

SNAPSHOT_TABLETS: Rpc[str, list[TabletEntry]] = Rpc(
    "SnapshotTablets", Name, list[TabletEntry], repeatable=True
)
NOTE_BACKUP: Rpc[tuple[str, int], None] = Rpc("NoteBackup", tuple[Name, int], None, repeatable=True)
NOTE_RESTORE: Rpc[tuple[str, int, int], None] = Rpc(
    "NoteRestore", tuple[Name, int, int], None, repeatable=True
)
READ_FILE: Rpc[tuple[str, str, int, int], bytes] = Rpc(
    "ReadFile", tuple[Name, Name, Int64, Int64], bytes, repeatable=True
)
UPLOAD: Rpc[tuple[str, bytes, bool], str] = Rpc("Upload", tuple[Name, bytes, bool], str)
IMPORT_TABLE: Rpc[tuple[TableEntry, list[TabletEntry], list[TableChange]], TableEntry] = Rpc(
    "ImportTable", tuple[TableEntry, Annotated[list[TabletEntry], _MANY], _Changes], TableEntry
)
