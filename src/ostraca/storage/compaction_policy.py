"""Decides which of a locality group's files to compact. No I/O."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from ostraca.model.layout import FamilyLayout
from ostraca.model.limits import MIB
from ostraca.storage.file_ref import FamilyStats, FileInfo, FileRef

_TIER = 4  # This many neighbours of like size are merged.
_MANY = 10  # Past this many files, some are merged whatever their sizes.
_SMALL = 4 * MIB
# Estimates can miss garbage, so files that may hold any are swept at least this often.
_BACKSTOP_MICROS = 6 * 3600 * 1_000_000


class GroupState(Struct, frozen=True):
    refs: Sequence[FileRef]  # Newest first.
    families: Sequence[FamilyLayout]
    held: Mapping[str, int]  # By file name: the bytes that any tablet here still refers to.
    overlap: float  # The share of the newer files' bytes whose rows are in older files too.
    now: int
    idle: bool  # Whether the tablet has had no write and no sweep for a while.


class Compaction(Struct, frozen=True):
    """Merge `refs[start:end]`. A sweep takes them all, and drops dead cells and deletes."""

    start: int
    end: int
    sweep: bool
    urgency: float
    reclaims: bool = False  # Whether it is for the garbage, and not for the number of files.


def rules_digest(families: Sequence[FamilyLayout]) -> str:
    return xxh3_64_hexdigest(repr([(family.id, family.gc) for family in families]).encode())


def choose(state: GroupState) -> Compaction | None:
    sizes = [ref.size for ref in state.refs]
    total = sum(sizes)
    if not sizes:
        return None
    if waste := garbage(state):
        overdue = state.now - state.refs[-1].file.created > _BACKSTOP_MICROS
        worthwhile = waste > total / 3 and total > _SMALL
        cheap = total <= _SMALL and not _only_ages(state)
        if worthwhile or overdue or (state.idle and (waste > total / 20 or cheap)):
            return Compaction(0, len(sizes), True, 1 + waste / total, reclaims=True)
    if window := crowded(sizes):
        return Compaction(*window, window == (0, len(sizes)), len(sizes) / _TIER)
    return None


def _only_ages(state: GroupState) -> bool:
    """Whether time alone has made the garbage, as it would again straight after a sweep."""
    first = state.refs[0]
    untouched = len(state.refs) == 1 and first.size == first.file.size
    return untouched and first.file.swept == rules_digest(state.families)


def crowded(sizes: Sequence[int]) -> tuple[int, int] | None:
    """Neighbours to merge so that reads have few files to look in."""
    for start in range(len(sizes) - _TIER + 1):
        end, total = start + 1, sizes[start]
        while end < len(sizes) and sizes[end] <= max(1.5 * total, MIB):
            end, total = end + 1, total + sizes[end]
        if end - start >= _TIER and max(sizes[start:end]) <= max(total / 2, MIB):
            return start, end
    if len(sizes) <= _MANY:
        return None
    start = min(range(len(sizes) - _TIER + 1), key=lambda at: sum(sizes[at : at + _TIER]))
    return start, start + _TIER


def is_interim(size: int, refs: Iterable[FileRef], group: int) -> bool:
    """Whether a new file is so small beside its locality group that it will be merged again."""
    return _TIER * size < sum(ref.size for ref in refs if ref.group == group)


def garbage(state: GroupState) -> float:
    """Roughly the bytes that a sweep would free. Zero only if it would free none."""
    families = {family.id: family for family in state.families}
    digest = rules_digest(state.families)
    oldest = state.refs[-1].file
    waste = 0.0
    for ref in state.refs:
        file = ref.file
        content = sum(stats.bytes for stats in file.families)
        dead = sum(
            _dead_bytes(stats, families.get(stats.id), file, file.swept == digest, state.now)
            for stats in file.families
        )
        waste += ref.size * (dead / content if content else 1)
        waste += file.blanks * (ref.size / file.size) * (oldest.size / oldest.rows)
        held = max(state.held.get(file.name, 0), ref.size)
        waste += max(0, file.size - held) * ref.size / held
    if len(state.refs) > 1:
        waste += 1 + state.overlap * sum(ref.size for ref in state.refs[:-1])
    return waste


def _dead_bytes(
    stats: FamilyStats, family: FamilyLayout | None, file: FileInfo, swept: bool, now: int
) -> float:
    if family is None:
        return stats.bytes
    dead = 0.0
    for versions, age in family.gc:
        exposed = stats.old_version_bytes if versions else stats.bytes
        if age == 0:
            dead += 0 if swept else exposed / versions
            continue
        # Timestamps are taken to be spread evenly over those that no sweep has judged.
        first = max(stats.oldest, file.created - age) if swept else stats.oldest
        if first <= stats.newest and first < now - age:
            dead += exposed * min(1, (now - age - first) / (stats.newest + 1 - first))
    return min(dead, stats.bytes)
