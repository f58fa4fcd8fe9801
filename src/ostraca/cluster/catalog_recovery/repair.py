"""Rebuilding a cluster's catalog from the store, after etcd has lost it."""

from contextlib import ExitStack, closing
from queue import SimpleQueue

from msgspec import Struct

from ostraca.catalog.catalog import Catalog, encode, key_of
from ostraca.catalog.etcd import COUNTER, EtcdKeyValues
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.catalog.etcd_lease import SECONDS, Lease
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.catalog_recovery import checkpoints
from ostraca.cluster.catalog_recovery.checkpoints import CHECKPOINTS, Checkpoint
from ostraca.cluster.catalog_recovery.rollback_detection import (
    WATERMARKS,
    CatalogLost,
    CatalogSerial,
    cluster_id,
    serials,
    verify,
)
from ostraca.cluster.records import REPAIR_LOCK, Identity, LogMark
from ostraca.cluster.stores import Stores
from ostraca.host.data_loss import reset_followers
from ostraca.model.errors import Conflict, DataDamaged, FailedPrecondition
from ostraca.runtime.world import World
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log_format import LOGS, Mark
from ostraca.storage.objects.log_recovery import seal


class RebuiltCatalog(Struct, frozen=True):
    time: int  # Of the checkpoint, in microseconds. Nothing acknowledged before then is missing.
    tables: list[str]
    # How often the catalog changed after the checkpoint. If never, nothing at all is missing.
    lost_changes: int
    damaged: list[str]  # Newer checkpoints that could not be used.
    effects: list[str]  # Of what may be missing, on views, streams and replication.


def repair(settings: EtcdSettings, store: str, world: World) -> RebuiltCatalog | None:
    """None if the catalog is sound. It may be run again if it is interrupted."""
    stores = Stores(store)
    bucket = stores.main
    with ExitStack() as stack:
        lease = Lease(stack.enter_context(closing(EtcdClient(settings))), world)
        stack.callback(lease.revoke)
        try:
            lease.keys.commit({REPAIR_LOCK: None}, {REPAIR_LOCK: b""}, leased=[REPAIR_LOCK])
        except Conflict:
            raise Conflict("another repair of this cluster is running") from None
        try:
            if verify(lease.keys, bucket) is None:
                raise FailedPrecondition(f"neither etcd nor {bucket.url} holds a cluster")
        except CatalogLost:
            return _rebuild(lease.keys, stores, world)
        return None


def _rebuild(keys: EtcdKeyValues, stores: Stores, world: World) -> RebuiltCatalog:
    bucket = stores.main
    serial, checkpoint, damaged = _newest_checkpoint(bucket)
    watermarks = serials(bucket, WATERMARKS)
    included = CatalogSerial(serial.generation, checkpoint.changes)
    lost = sum(w > included and w != serial and w.changes > 0 for w in watermarks)

    # From here on no older catalog passes for current, not even one in some other etcd.
    generation = max([serial, *watermarks]).generation + 1
    bucket.put(f"{WATERMARKS}/{CatalogSerial(generation, 0)}", b"")
    identity = Identity(cluster_id(bucket) or "", generation).at_level(checkpoint.level)
    keys.note_format_level(checkpoint.level)
    keys.commit({}, {key_of(identity): None})
    keys.commit_in_batches(
        {key: None for key, _ in keys.scan("") if key not in (REPAIR_LOCK, COUNTER)}
    )
    world.wait(SimpleQueue(), SECONDS)  # Until no node of before can rely on its lease.
    restored = {key for key, _ in checkpoint.pairs}
    for log_store in map(stores.at, stores.log_urls()):
        for log in log_store.folders(LOGS):
            if f"{LogMark.KIND}/{log}" not in restored:  # The next master seals the others.
                seal(log_store, log, Mark())
    keys.commit_in_batches(dict(checkpoint.pairs))
    catalog = Catalog(keys)
    tables = {table.id: table.name for table in catalog.scan_readable(TableEntry)[0]}
    effects = reset_followers(catalog, world, tables) if lost else []
    keys.commit({}, {key_of(identity): encode(identity)})
    return RebuiltCatalog(checkpoint.time, list(tables.values()), lost, damaged, effects)


def _newest_checkpoint(bucket: Bucket) -> tuple[CatalogSerial, Checkpoint, list[str]]:
    damaged: list[str] = []
    for serial in reversed(serials(bucket, CHECKPOINTS)):
        try:
            return serial, checkpoints.load(bucket, serial), damaged
        except DataDamaged as error:
            damaged.append(str(error))
    raise DataDamaged("; ".join([f"{bucket.url} has no usable checkpoint", *damaged]))
