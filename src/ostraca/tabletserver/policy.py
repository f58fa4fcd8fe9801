"""Decides what to flush, compact, split and merge next, from plain state. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from ostraca.catalog.records import TabletEntry
from ostraca.model.layout import FamilyLayout
from ostraca.model.limits import MIB
from ostraca.storage.sstable.file_ref import FamilyStats, FileInfo, FileRef
from ostraca.tabletserver.options import Options

_TIER = 4  # This many neighbours of like size are merged.
_MANY = 10  # Past this many files, some are merged whatever their sizes.
_SMALL = 4 * MIB
_FLUSHES_PER_ROUND = 16
# Estimates can miss garbage, so files that may hold any are rewritten at least this often.
_BACKSTOP_MICROS = 6 * 3600 * 1_000_000


class MemtableState(Struct, frozen=True):
    """Of a tablet that has rows to flush."""

    size: int
    position: int  # From where it needs the log.
    idle: float = 0.0  # Seconds since its last write.
    locked: bool = False  # By something slow.


class GroupState(Struct, frozen=True):
    """Of one locality group in a tablet."""

    refs: Sequence[FileRef]  # Newest first.
    families: Sequence[FamilyLayout]
    held: Mapping[str, int]  # By file name: the bytes that any tablet here still refers to.
    overlap: float  # The share of the newer files' bytes whose rows are in older files too.
    now: int
    idle: bool  # Whether the tablet has had no write and no major compaction for a while.


class Compaction(Struct, frozen=True):
    """Merge a group's `refs[start:end]`. A major one takes all, and drops what is dead."""

    group: int
    start: int
    end: int
    size: int
    major: bool
    urgency: float
    reclaims: bool = False  # Whether it is for the garbage, and not for the number of files.


class TabletState(Struct, frozen=True):
    entry: TabletEntry
    size: int  # With its memtables.
    split_key: bytes | None = None  # If it is too large, and can be split.
    compactions: Sequence[Compaction] = ()  # From `pick_compaction`.


class SplitTablet(Struct, frozen=True):
    tablet: int  # An index into the states.
    key: bytes


class MergeTablets(Struct, frozen=True):
    tablet: int  # With the one after it.


class Compact(Struct, frozen=True):
    tablet: int
    compaction: Compaction


Job: TypeAlias = SplitTablet | MergeTablets | Compact


def pick_flushes(tablets: Sequence[MemtableState], log_bytes: int, options: Options) -> list[int]:
    """Indexes into `tablets`. Memory and the log are both served, or either could starve."""
    free = [index for index, tablet in enumerate(tablets) if not tablet.locked]
    if not free:
        return []
    due = []
    if sum(tablet.size for tablet in tablets) >= options.memtable_bytes // 2:
        due.append(max(free, key=lambda index: tablets[index].size))
    if options.background and log_bytes > options.log_bytes:
        oldest = min(tablet.position for tablet in tablets)
        due += [index for index in free if tablets[index].position == oldest and index not in due]
    if options.background and not due:
        due = [index for index in free if tablets[index].idle >= options.idle]
    return due[:_FLUSHES_PER_ROUND]


def pick_job(tablets: Sequence[TabletState], options: Options) -> Job | None:
    """Splits and merges come first, since they spoil compactions. Each table is in key order."""
    for index, tablet in enumerate(tablets):
        if tablet.split_key is not None:
            return SplitTablet(index, tablet.split_key)
    for index, (left, right) in enumerate(pairwise(tablets if options.merges else ())):
        adjacent = left.entry.table == right.entry.table and left.entry.end == right.entry.start
        small = left.size + right.size < options.tablet_size // 4
        if adjacent and small and not right.entry.fixed_start:
            return MergeTablets(index)
    jobs = [Compact(index, job) for index, each in enumerate(tablets) for job in each.compactions]
    return max(jobs, key=lambda job: job.compaction.urgency, default=None)


def pick_compaction(state: GroupState) -> Compaction | None:
    sizes = [ref.size for ref in state.refs]
    if not sizes:
        return None
    group, total = state.refs[0].group, sum(sizes)
    if waste := garbage(state):
        overdue = abs(state.now - state.refs[-1].file.created) > _BACKSTOP_MICROS
        worthwhile = waste > total / 3 and total > _SMALL
        cheap = total <= _SMALL and not _only_ages(state)
        if worthwhile or overdue or (state.idle and (waste > total / 20 or cheap)):
            return Compaction(group, 0, len(sizes), total, True, 1 + waste / total, reclaims=True)
    if window := crowded(sizes):
        start, end = window
        major = end - start == len(sizes)
        return Compaction(group, start, end, sum(sizes[start:end]), major, len(sizes) / _TIER)
    return None


def rules_digest(families: Sequence[FamilyLayout]) -> str:
    return xxh3_64_hexdigest(repr([(family.id, family.gc) for family in families]).encode())


def _only_ages(state: GroupState) -> bool:
    """Whether time alone has made the garbage, as it would again straight after a compaction."""
    first = state.refs[0]
    untouched = len(state.refs) == 1 and first.size == first.file.size
    return untouched and first.file.gc_digest == rules_digest(state.families)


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
    """Roughly the bytes that a major compaction would free. Zero only if it would free none."""
    families = {family.id: family for family in state.families}
    digest = rules_digest(state.families)
    oldest = state.refs[-1].file
    waste = 0.0
    for ref in state.refs:
        file = ref.file
        content = sum(stats.bytes for stats in file.families)
        dead = sum(
            _dead_bytes(stats, families.get(stats.id), file, file.gc_digest == digest, state.now)
            for stats in file.families
        )
        waste += ref.size * (dead / content if content else 1)
        waste += file.tombstones * (ref.size / file.size) * (oldest.size / oldest.rows)
        held = max(state.held.get(file.name, 0), ref.size)
        waste += max(0, file.size - held) * ref.size / held
    if len(state.refs) > 1:
        waste += 1 + state.overlap * sum(ref.size for ref in state.refs[:-1])
    return waste


def _dead_bytes(
    stats: FamilyStats, family: FamilyLayout | None, file: FileInfo, gc_digest: bool, now: int
) -> float:
    if family is None:
        return stats.bytes
    dead = 0.0
    for versions, age in family.gc:
        exposed = stats.old_version_bytes if versions else stats.bytes
        if age == 0:
            dead += 0 if gc_digest else exposed / versions
            continue
        # Timestamps are taken to be spread evenly over those that no compaction has judged.
        first = max(stats.oldest, file.created - age) if gc_digest else stats.oldest
        if first <= stats.newest and first < now - age:
            dead += exposed * min(1, (now - age - first) / (stats.newest + 1 - first))
    return min(dead, stats.bytes)
