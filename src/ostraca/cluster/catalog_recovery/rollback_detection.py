"""Evidence in the store by which an empty, rolled-back or foreign etcd is recognized.

Each change to the catalog that matters raises a counter in etcd, and leaves a watermark in the
store: an empty object named for that number. An etcd whose counter is behind it has lost data.
"""

import secrets
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.key_values import Expected, Stored
from ostraca.catalog.records import FORMAT_LEVEL
from ostraca.cluster.records import Identity
from ostraca.model.errors import Conflict, Error, FailedPrecondition, OutcomeUnknown, StorageFailed
from ostraca.storage.objects.bucket import Bucket

WATERMARKS = "witnesses"  # The folder's name is part of the stored format.
IDENTITY = "identity"

_REMEDY = "'ostraca repair' with the same --etcd and --store rebuilds the catalog from the store"


class CatalogLost(FailedPrecondition):
    """etcd does not hold the catalog that goes with the store."""


class CatalogSerial(NamedTuple):
    """A point in the catalog's history. As text it names watermarks and checkpoints."""

    generation: int
    changes: int

    def __str__(self) -> str:
        return f"{self.generation:06}-{self.changes:015}"


def serials(bucket: Bucket, folder: str) -> list[CatalogSerial]:
    return sorted(
        CatalogSerial(*map(int, name.split("-"))) for name in bucket.sizes(folder, few=True)
    )


def cluster_id(bucket: Bucket) -> str | None:
    found = bucket.get(IDENTITY)
    return None if found is None else found.decode(errors="replace")


def claim_for_cluster(bucket: Bucket, id: str) -> bool:
    """False if it is another's. It reads first, for R2 takes one write a second to a name."""
    return (cluster_id(bucket) or bucket.claim(IDENTITY, id.encode()).decode()) == id


def verify(keys: EtcdKeyValues, bucket: Bucket) -> Identity | None:
    """Raise unless etcd knows all that the store does. None if both are new.

    Everything reaches etcd before it reaches the store, so the store is read first.
    """
    stored = cluster_id(bucket)
    highest = max(serials(bucket, WATERMARKS), default=CatalogSerial(0, 0))
    identity, changes = Catalog(keys).get(Identity, ""), keys.counted()
    settings = keys.client.settings
    etcd = f"etcd at {settings.endpoints} (under {settings.prefix})"
    if identity is None:
        if stored is not None:
            raise CatalogLost(
                f"{bucket.url} belongs to a cluster of which {etcd} knows nothing. If that is "
                f"another cluster, correct --etcd or --store. If etcd lost its data, {_REMEDY}"
            )
    elif identity.level > FORMAT_LEVEL:
        raise FailedPrecondition(
            f"the cluster is at format level {identity.level}, and this version of Ostraca "
            f"understands up to {FORMAT_LEVEL}: upgrade Ostraca"
        )
    elif stored is None:
        if changes and cluster_id(bucket) is None:
            raise FailedPrecondition(
                f"{etcd} belongs to a cluster whose files are not in {bucket.url}: correct "
                "--store or, to start another cluster, give it an --etcd-prefix of its own"
            )
    elif stored != identity.cluster_id:
        raise FailedPrecondition(f"{bucket.url} belongs to another cluster than {etcd} does")
    elif CatalogSerial(identity.generation, changes) < highest:
        raise CatalogLost(f"{etcd} has been rolled back: {bucket.url} is newer. {_REMEDY}")
    return identity


def establish(keys: EtcdKeyValues, bucket: Bucket) -> Identity:
    """Like `verify`, but makes a new cluster of a new etcd and a new store."""
    while True:
        identity = verify(keys, bucket)
        if identity is None:
            with suppress(Conflict):
                Catalog(keys).change(new=[Identity(secrets.token_hex(16)).at_level(FORMAT_LEVEL)])
        elif claim_for_cluster(bucket, identity.cluster_id):
            keys.note_format_level(identity.level)
            return identity


class WatermarkedKeyValues:
    """`KeyValues` whose commits return only once the store has a watermark of them."""

    def __init__(self, keys: EtcdKeyValues, bucket: Bucket, generation: int) -> None:
        self._keys = keys
        self._bucket = bucket
        self._generation = generation
        self._raising = threading.Lock()  # Guards what follows.
        self._begun = 0  # Watermarks.
        self._latest = (0, CatalogSerial(generation, 0))  # The last that was put, after its number.

    @property
    def format_level(self) -> int:
        return self._keys.format_level

    def read(self, keys: Sequence[str]) -> list[Stored | None]:
        return self._keys.read(keys)

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return self._keys.scan(prefix)

    def commit(self, expected: Expected, changes: Mapping[str, bytes | None]) -> None:
        self._refuse_if_down()
        self._keys.commit(expected, changes)
        try:
            self.raise_watermark()
        except Error as error:
            raise OutcomeUnknown(f"a catalog change could not be confirmed: {error}") from error

    def raise_watermark(self) -> CatalogSerial:
        """Put one that covers every commit so far. Callers who wait together share the next."""
        begun = self._begun
        with self._raising:
            if self._latest[0] <= begun:
                self._refuse_if_down()
                self._begun += 1
                serial = CatalogSerial(self._generation, self._keys.count())
                self._bucket.put(f"{WATERMARKS}/{serial}", b"")
                self._latest = (self._begun, serial)
            return self._latest[1]

    def close(self) -> None:
        """The connection belongs to the holder of the lease."""

    def _refuse_if_down(self) -> None:
        if self._bucket.is_down():
            raise StorageFailed(f"the catalog cannot change while {self._bucket.url} is down")
