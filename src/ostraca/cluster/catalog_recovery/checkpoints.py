"""Copies of the catalog in the store.

A checkpoint is a header with a version and a checksum, then MessagePack compressed with zstd.
Its version is the cluster's format level, so that no older node restores it.
"""

import threading
from typing import TypeVar

import cramjam
import msgspec

from ostraca.catalog.catalog import Catalog, decode
from ostraca.catalog.etcd import COUNTER, EtcdKeyValues
from ostraca.catalog.records import FORMAT_LEVEL, Record
from ostraca.cluster.catalog_recovery.rollback_detection import (
    WATERMARKS,
    CatalogLost,
    CatalogSerial,
    WatermarkedKeyValues,
    serials,
    verify,
)
from ostraca.cluster.orders import Order
from ostraca.cluster.records import (
    ADMIN_LOCK,
    REPAIR_LOCK,
    TABLES_TICK,
    VIEW_TICK,
    Identity,
    Mastership,
    Member,
    MemberLevel,
    TableClosing,
)
from ostraca.runtime.world import World
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.header import checked_body, with_header

R = TypeVar("R", bound=Record)

CHECKPOINTS = "checkpoints"

_MAGIC = b"OCAT"
_KEPT = 3
# How those keys start that mean nothing once the nodes of the time are gone.
_TRANSIENT = (
    *(f"{kind.KIND}/" for kind in (Identity, Member, MemberLevel, Mastership, TableClosing, Order)),
    *(ADMIN_LOCK, REPAIR_LOCK, VIEW_TICK, TABLES_TICK, COUNTER),
)


class Checkpoint(msgspec.Struct, frozen=True):
    time: int  # In microseconds. Every change acknowledged before then is included.
    changes: int  # Likewise, every change up to this count.
    pairs: list[tuple[str, bytes]]
    level: int = 1

    def scan(self, kind: type[R]) -> list[R]:
        prefix = f"{kind.KIND}/"
        return [decode(kind, v, key) for key, v in self.pairs if key.startswith(prefix)]


class Checkpointer:
    """Thread-safe. An etcd that has lost data gets no checkpoint, but `CatalogLost`."""

    def __init__(self, keys: EtcdKeyValues, bucket: Bucket, own: Identity, world: World) -> None:
        self._keys = keys
        self._bucket = bucket
        self._identity = own
        self._world = world
        self._lock = threading.Lock()
        self._saved = 0

    def changes(self) -> int:
        """A number that changes with the catalog. The watermarks of checkpoints do not count."""
        return self._keys.counted() - self._saved

    def save(self) -> Checkpoint:
        keys, bucket, own = self._keys, self._bucket, self._identity
        with self._lock:
            found = verify(keys, bucket)
            if found is None or found.at_level(own.level) != own:
                raise CatalogLost("the catalog in etcd has been replaced")
            now, changes = self._world.micros(), keys.counted()
            pairs = [pair for pair in keys.scan("") if not pair[0].startswith(_TRANSIENT)]
            # Read after the pairs, so that it covers whatever they hold.
            level = (Catalog(keys).get(Identity, "") or found).level
            checkpoint = Checkpoint(now, changes, pairs, level)
            serial = WatermarkedKeyValues(keys, bucket, own.generation).raise_watermark()
            self._saved += 1
            body = bytes(cramjam.zstd.compress(msgspec.msgpack.encode(checkpoint), level=1))
            bucket.put(f"{CHECKPOINTS}/{serial}", with_header(_MAGIC, level, [body]))
            older = [s for s in serials(bucket, CHECKPOINTS) if s <= serial][:-_KEPT]
            included = CatalogSerial(serial.generation, changes)
            bucket.delete(
                [f"{CHECKPOINTS}/{s}" for s in older]
                + [f"{WATERMARKS}/{s}" for s in serials(bucket, WATERMARKS) if s <= included]
            )
            return checkpoint


def load(bucket: Bucket, serial: CatalogSerial) -> Checkpoint:
    name = f"{CHECKPOINTS}/{serial}"
    data = bucket.get(name)
    body = checked_body(f"{bucket.url}/{name}", data, _MAGIC, FORMAT_LEVEL)
    return msgspec.msgpack.decode(cramjam.zstd.decompress(body), type=Checkpoint)
