"""The header of log objects and checkpoints: magic, a version, and a checksum of the rest."""

import struct
from collections.abc import Sequence

from xxhash import xxh3_64

from ostraca.model.errors import DataDamaged, FailedPrecondition

_HEADER = struct.Struct("<4sIQ")


def with_header(magic: bytes, version: int, body: Sequence[bytes], seed: int = 0) -> bytes:
    return b"".join([_HEADER.pack(magic, version, _checksum(body, seed)), *body])


def checked_body(
    what: str, data: bytes | None, magic: bytes, newest: int, seed: int = 0
) -> memoryview:
    """`what` names the object in errors, and `newest` is the highest version that is understood."""
    if data is None or len(data) < _HEADER.size:
        raise DataDamaged(f"{what} is missing or too short")
    found, version, checksum = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if found == magic and version > newest:
        raise FailedPrecondition(f"{what} needs a newer version of Ostraca")
    if found != magic or checksum != _checksum([body], seed):
        raise DataDamaged(f"{what} fails its checksum")
    return body


def _checksum(body: Sequence[bytes | memoryview], seed: int) -> int:
    digest = xxh3_64(seed=seed)
    for part in body:
        digest.update(part)
    return digest.intdigest()
