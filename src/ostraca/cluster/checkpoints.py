"""Copies of the catalog in the store.

A checkpoint is a header with a version and a checksum, then MessagePack compressed with zstd.
Its version is the cluster's format level, so that no older node restores it.
"""

import struct
from typing import TypeVar

import cramjam
import msgspec
from xxhash import xxh3_64_intdigest

from ostraca.catalog.catalog import decode
from ostraca.catalog.records import FORMAT_LEVEL, Record
from ostraca.cluster.rollback_detection import Serial
from ostraca.model.errors import DataDamaged, FailedPrecondition
from ostraca.model.limits import MIB
from ostraca.storage.objects.bucket import Bucket

R = TypeVar("R", bound=Record)

CHECKPOINTS = "checkpoints"

_MAGIC = b"OCAT"
_HEADER = struct.Struct("<4sIQ")


class Checkpoint(msgspec.Struct, frozen=True):
    time: int  # In microseconds. Every change acknowledged before then is included.
    changes: int  # Likewise, every change up to this count.
    pairs: list[tuple[str, bytes]]
    level: int = 1

    def scan(self, kind: type[R]) -> list[R]:
        prefix = f"{kind.KIND}/"
        return [decode(kind, v, key) for key, v in self.pairs if key.startswith(prefix)]


def save(bucket: Bucket, serial: Serial, checkpoint: Checkpoint) -> None:
    body = bytes(cramjam.zstd.compress(msgspec.msgpack.encode(checkpoint), level=1))
    header = _HEADER.pack(_MAGIC, checkpoint.level, xxh3_64_intdigest(body))
    bucket.put(f"{CHECKPOINTS}/{serial}", header + body)


def load(bucket: Bucket, serial: Serial) -> Checkpoint:
    name = f"{CHECKPOINTS}/{serial}"
    data = (bucket.get(name, size=100 * MIB) or b"").ljust(_HEADER.size)
    magic, version, checksum = _HEADER.unpack_from(data)
    body = data[_HEADER.size :]
    if magic == _MAGIC and version > FORMAT_LEVEL:
        raise FailedPrecondition(f"{bucket.url}/{name} needs a newer version of Ostraca")
    if magic != _MAGIC or checksum != xxh3_64_intdigest(body):
        raise DataDamaged(f"{bucket.url}/{name} fails its checksum")
    return msgspec.msgpack.decode(cramjam.zstd.decompress(body), type=Checkpoint)
