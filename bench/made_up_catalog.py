"""The records of a large cluster that does not exist."""

from collections.abc import Iterator

from ostraca.backend.placement import POOL
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.records import Member
from ostraca.model.schema import AddFamily, Schema
from ostraca.storage.sstable.file_ref import FamilyStats, FileInfo, FileRef

TABLETS_PER_NODE = 200
TABLETS_PER_TABLE = 10_000
_POOL = "made-up"  # So that real nodes are given none of these tablets.
_TIME = 1_800_000_000_000_000
_SIZE = 250_000_000


def members(tablets: int, address: str = "") -> list[Member]:
    names = map(_node, range(tablets // TABLETS_PER_NODE))
    return [Member(name, address or f"{name}:8086", pool=_POOL) for name in names]


def tables(tablets: int) -> list[TableEntry]:
    schema = Schema().changed(AddFamily("f"))
    prefix = "projects/local/instances/local/tables/made-up-"
    return [
        TableEntry(f"{prefix}{id}", id, schema, _TIME, attributes={POOL: _POOL.encode()})
        for id in range(1, (tablets - 1) // TABLETS_PER_TABLE + 2)
    ]


def entries(tablets: int, sstables: int) -> Iterator[TabletEntry]:
    """Keys have 24 bytes, and each SSTable 250 MB."""
    for number in range(tablets):
        table, place = divmod(number, TABLETS_PER_TABLE)
        last = place == TABLETS_PER_TABLE - 1 or number == tablets - 1
        start, end = _key(place) if place else b"", b"" if last else _key(place + 1)
        owner = _node(number % (tablets // TABLETS_PER_NODE))
        files = tuple(_file(f"{owner}-{number:014x}{n:02x}", place) for n in range(sstables))
        yield TabletEntry(table + 1, start, end, files, False, owner, number, _TIME, owner, 1)


def _file(name: str, place: int) -> FileRef:
    start, end = _key(place), _key(place + 1)
    families = (FamilyStats(2, 2 * _SIZE, 0, _TIME, _TIME),)
    salt, index = 1 << 62, (_SIZE - _SIZE // 200, _SIZE // 200)
    file = FileInfo(name, _SIZE, salt, index, start, end, 500_000, 0, families, _TIME)
    return FileRef(file, 0, start, end, _SIZE)


def _node(number: int) -> str:
    return f"{number:016x}"


def _key(place: int) -> bytes:
    return b"user%020d" % place
