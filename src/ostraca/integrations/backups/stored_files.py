"""A backup's files. Each is named with its digest, and was checked before it was stored."""

import re
from collections.abc import Callable, Iterator

from xxhash import xxh3_128

from ostraca.integrations.backups.media import SSTABLES, Medium
from ostraca.model.errors import DataDamaged
from ostraca.model.limits import MIB
from ostraca.storage.sstable.file_ref import StoredFile

# Is told the number of bytes each time that some more are done.
Advance = Callable[[int], None]

_PART_BYTES = 8 * MIB
_NAME = re.compile(r"[\w-][\w.-]*", re.ASCII)


def stored_path(name: str, digest: str) -> str:
    if not _NAME.fullmatch(f"{name}.{digest}"):
        raise DataDamaged(f"{name[:100]!r} is not a stored file's name")
    return f"{SSTABLES}/{name}.{digest}"


def list_digests(medium: Medium) -> dict[tuple[str, int], str]:
    """By each file's name and size."""
    found = ((name.rpartition("."), size) for name, size in medium.sizes(SSTABLES).items())
    return {(name, size): digest for (name, _, digest), size in found}


def spans(size: int) -> Iterator[tuple[int, int]]:
    """The offset and length of each part of a file."""
    return ((at, min(_PART_BYTES, size - at)) for at in range(0, size, _PART_BYTES))


def read_parts(medium: Medium, file: StoredFile, digest: str) -> Iterator[tuple[bytes, bool]]:
    """Each part, and whether it is the last, which comes only if the whole file was right."""
    path = stored_path(file.name, digest)
    found = xxh3_128()
    for offset, length in spans(file.size):
        part = medium.read(path, offset, length)
        found.update(part)
        last = offset + length == file.size
        if len(part) < length:
            raise DataDamaged(f"{medium.url}/{path} is missing or cut short")
        if last and found.hexdigest() != digest:
            raise DataDamaged(f"{medium.url}/{path} is damaged: its checksum is wrong")
        yield part, last


def verify(
    medium: Medium, file: StoredFile, digest: str, advance: Advance = lambda _: None
) -> None:
    for part, _ in read_parts(medium, file, digest):
        advance(len(part))
