"""Rebuilding a cluster's catalog from the store, after etcd has lost it."""

import time
from contextlib import ExitStack, closing

from msgspec import Struct

from ostraca.catalog.catalog import encode, key_of
from ostraca.catalog.etcd import COUNTER, EtcdKeyValues
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.catalog.etcd_lease import SECONDS, Lease
from ostraca.catalog.records import TableEntry
from ostraca.cluster import checkpoints
from ostraca.cluster.checkpoints import CHECKPOINTS, Checkpoint
from ostraca.cluster.records import PASSING, REPAIR_LOCK, Identity, LogMark
from ostraca.cluster.rollback_detection import (
    WITNESSES,
    CatalogLost,
    Serial,
    cluster_id,
    serials,
    verify,
)
from ostraca.model.errors import Conflict, DataDamaged, FailedPrecondition
from ostraca.runtime.world import RealWorld
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log_format import LOGS, Mark
from ostraca.storage.objects.log_recovery import seal


class Rebuilt(Struct, frozen=True):
    time: int  # Of the checkpoint, in microseconds. Nothing acknowledged before then is missing.
    tables: list[str]
    # How often the catalog changed after the checkpoint. If never, nothing at all is missing.
    lost_changes: int
    damaged: list[str]  # Newer checkpoints that could not be used.


def repair(settings: EtcdSettings, store: str) -> Rebuilt | None:
    """None if the catalog is sound. It may be run again if it is interrupted."""
    bucket = Bucket(store)
    with ExitStack() as stack:
        lease = Lease(stack.enter_context(closing(EtcdClient(settings))), RealWorld())
        stack.callback(lease.revoke)
        try:
            lease.keys.commit({REPAIR_LOCK: None}, {REPAIR_LOCK: b""}, leased=[REPAIR_LOCK])
        except Conflict:
            raise Conflict("another repair of this cluster is running") from None
        try:
            if verify(lease.keys, bucket) is None:
                raise FailedPrecondition(f"neither etcd nor {bucket.url} holds a cluster")
        except CatalogLost:
            return _rebuild(lease.keys, bucket)
        return None


def _rebuild(keys: EtcdKeyValues, bucket: Bucket) -> Rebuilt:
    serial, checkpoint, damaged = _newest_checkpoint(bucket)
    witnesses = serials(bucket, WITNESSES)
    included = Serial(serial.generation, checkpoint.changes)
    lost = sum(w > included and w != serial and w.changes > 0 for w in witnesses)

    # From here on no older catalog passes for current, not even one in some other etcd.
    generation = max([serial, *witnesses]).generation + 1
    bucket.put(f"{WITNESSES}/{Serial(generation, 0)}", b"")
    identity = Identity(cluster_id(bucket) or "", generation).at_level(checkpoint.level)
    keys.note_format_level(checkpoint.level)
    keys.commit({}, {key_of(identity): None})
    keys.commit_in_batches(
        {key: None for key, _ in keys.scan("") if key not in (REPAIR_LOCK, COUNTER)}
    )
    time.sleep(SECONDS)  # Until no node of before can rely on its lease.
    restored = {key for key, _ in checkpoint.pairs}
    for log in bucket.folders(LOGS):
        if f"{LogMark.KIND}/{log}" not in restored:  # The next master seals the others.
            seal(bucket, log, Mark())
    keys.commit_in_batches({k: v for k, v in checkpoint.pairs if not k.startswith(PASSING)})
    keys.commit({}, {key_of(identity): encode(identity)})
    prefix = f"{TableEntry.KIND}/"
    tables = [key.removeprefix(prefix) for key, _ in checkpoint.pairs if key.startswith(prefix)]
    return Rebuilt(checkpoint.time, tables, lost, damaged)


def _newest_checkpoint(bucket: Bucket) -> tuple[Serial, Checkpoint, list[str]]:
    damaged: list[str] = []
    for serial in reversed(serials(bucket, CHECKPOINTS)):
        try:
            return serial, checkpoints.load(bucket, serial), damaged
        except DataDamaged as error:
            damaged.append(str(error))
    raise DataDamaged("; ".join([f"{bucket.url} has no usable checkpoint", *damaged]))
