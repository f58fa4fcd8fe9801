"""Decides what to flush, compact, split and merge next, from plain state. No I/O."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from ostraca.catalog.records import TabletEntry
from ostraca.model.layout import FamilyLayout
from ostraca.model.limits import MIB
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import LocalityGroup
from ostraca.storage.sorted_run import into_runs
from ostraca.storage.sstable.file_ref import FamilyStats, FileInfo, FileRef
from ostraca.tabletserver.options import Options

# So many sorted runs of like size are merged: few while that is cheap or the tablet is idle, and
# otherwise enough that a load rewrites each row about once.
_TIER, _BUSY_TIER = 4, 10
_MANY_RUNS = 16  # Past this, some are merged whatever their sizes.
_MANY_FILES = 48  # In one run.
_MANY_BLOB_FILES = 128
_SMALL = 4 * MIB
_GARBAGE_SHARE = 1 / 3
_TINY = MIB // 4
_FILES_PER_GROUP = 12
# A blob file's values are copied once less than this share of it is in use.
_BLOB_SHARE, _IDLE_BLOB_SHARE = 1 - _GARBAGE_SHARE, 0.95
_FLUSHES_PER_ROUND = 16
# Estimates can miss garbage, so files that may hold any are rewritten at least this often.
_BACKSTOP_MICROS = 6 * 3600 * 1_000_000
# Ends the `gc_digest` of a file that may still have a few of the cells which those rules hide.
PROVISIONAL = "?"

_Files: TypeAlias = tuple[FileRef, ...]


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
    referenced: Mapping[str, float]  # From `referenced_bytes`.
    overlaps: Mapping[FileRef, float]  # The share of each whose rows are in older files too.
    now: int
    idle: bool  # Whether the tablet has had no write for a while.
    rest: int = 0  # How long idleness leaves the output of a major compaction alone.


class Compaction(Struct, frozen=True):
    """Merge `inputs`. A major one takes all files within their bounds, and drops what is dead."""

    group: int
    files: tuple[FileRef, ...]  # All of the group's, run by run.
    inputs: tuple[FileRef, ...]
    major: bool = False
    urgency: float = 0.0
    reclaims: bool = False  # Whether it is for the garbage, and not for the number of files.
    one_file: bool = False
    movable: tuple[FileRef, ...] = ()  # Inputs to leave alone, if no other has rows among theirs.
    copied: frozenset[str] = frozenset()  # Blob files whose values go to a new one.

    @property
    def bounds(self) -> KeyRange:
        return min(ref.start for ref in self.inputs), max(ref.end for ref in self.inputs)

    @property
    def size(self) -> int:
        return _sstable_bytes(self.inputs)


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
    """Each stretch of keys is judged alone, so the work is done only where the garbage is."""
    files = _run_by_run(state.refs)
    jobs = [_pick_in_stretch(state, files, stretch) for stretch in _stretches(files)]
    return _most_urgent(jobs + [_join_neighbours(files, run) for run in _runs(files)])


def pick_merge(refs: Sequence[FileRef]) -> Compaction | None:
    """Only for the number of a locality group's files, whatever they hold."""
    files = _run_by_run(refs)
    jobs = [_merge_runs(files, stretch, False) for stretch in _stretches(files)]
    return _most_urgent(jobs + [_join_neighbours(files, run) for run in _runs(files)])


def file_size(options: Options, group: LocalityGroup, total: int = sys.maxsize) -> int:
    """At which a new file ends, in a locality group of `total` bytes."""
    size = min(max(total // _FILES_PER_GROUP, options.tablet_size // 64), options.tablet_size // 8)
    return max(size, 8 * group.block_size)


def referenced_bytes(refs: Iterable[FileRef]) -> dict[str, float]:
    """By the name of each SSTable and blob file: how much of it `refs` have a use for."""
    referenced: defaultdict[str, float] = defaultdict(float)
    for ref in refs:
        share = ref.share
        referenced[ref.file.name] += ref.file.size * share
        for blob in ref.file.blobs:
            referenced[blob.file.name] += blob.bytes * share
    return referenced


def rules_digest(families: Sequence[FamilyLayout]) -> str:
    return xxh3_64_hexdigest(repr([(family.id, family.gc) for family in families]).encode())


def _runs(refs: Sequence[FileRef]) -> list[list[FileRef]]:
    return [[refs[index] for index in run] for run in into_runs([ref.bounds for ref in refs])]


def _run_by_run(refs: Sequence[FileRef]) -> _Files:
    return tuple(ref for run in _runs(refs) for ref in run)


def _stretches(files: _Files) -> list[_Files]:
    """The files of each stretch of keys whose ends no file crosses, in key order."""
    stretches: list[list[int]] = []
    end = b""
    for index in sorted(range(len(files)), key=lambda index: files[index].start):
        if files[index].start >= end:
            stretches.append([])
        stretches[-1].append(index)
        end = max(end, files[index].end)
    return [tuple(files[index] for index in sorted(stretch)) for stretch in stretches]


def _sstable_bytes(refs: Iterable[FileRef]) -> int:
    """What a compaction has to rewrite, which large values are no part of."""
    return math.ceil(sum(ref.file.size * ref.share for ref in refs))


def _pick_in_stretch(state: GroupState, files: _Files, stretch: _Files) -> Compaction | None:
    oldest = _runs(stretch)[-1]
    wastes = [_garbage(state, ref, oldest) for ref in stretch]
    copied, blob_waste, blob_cost = _sparse_blob_files(state, stretch)
    waste, cost = sum(wastes) + blob_waste, _sstable_bytes(stretch) + blob_cost
    clean = (ref for ref, own in zip(stretch, wastes, strict=True) if not own and ref in oldest)
    movable = tuple(
        ref
        for ref in clean
        if ref.size > _TINY and not any(blob.file.name in copied for blob in ref.file.blobs)
    )
    major = Compaction(stretch[0].group, files, stretch, True, movable=movable, copied=copied)
    if waste and _is_worth_reclaiming(state, stretch, wastes, copied, waste, cost):
        return replace(major, urgency=1 + min(waste / cost, 1), reclaims=True)
    merge = _merge_runs(files, stretch, state.idle)
    if merge is None or len(merge.inputs) < len(stretch):
        return merge
    if waste > cost / 20:
        return replace(major, urgency=merge.urgency)
    return replace(merge, movable=movable)


def _is_worth_reclaiming(
    state: GroupState,
    stretch: _Files,
    wastes: Sequence[float],
    copied: frozenset[str],
    waste: float,
    cost: float,
) -> bool:
    blobs = (blob.file for ref in stretch for blob in ref.file.blobs if blob.file.name in copied)
    times = [file.created for file in blobs] + [ref.file.created for ref in stretch if any(wastes)]
    if waste > max(cost, _SMALL) * _GARBAGE_SHARE or any(_is_overdue(state, t) for t in times):
        return True
    oldest = stretch[-1].file
    rested = not oldest.gc_digest or abs(state.now - oldest.created) >= state.rest
    # Where time alone has made the garbage, it would do so again straight after a compaction.
    untouched = len(stretch) == 1 and stretch[0].share == 1
    only_ages = untouched and _is_judged(state, oldest)
    return state.idle and rested and (waste > cost / 20 or (cost <= _SMALL and not only_ages))


def _is_judged(state: GroupState, file: FileInfo) -> bool:
    return file.gc_digest.removesuffix(PROVISIONAL) == rules_digest(state.families)


def _is_overdue(state: GroupState, created: int) -> bool:
    return abs(state.now - created) > _BACKSTOP_MICROS


def _merge_runs(files: _Files, stretch: _Files, idle: bool) -> Compaction | None:
    """So that a read has few files to look in."""
    runs = _runs(stretch)
    window = _crowded([_sstable_bytes(run) for run in runs], idle)
    if window is None:
        return None
    inputs = tuple(ref for run in runs[slice(*window)] for ref in run)
    return Compaction(stretch[0].group, files, inputs, urgency=len(runs) / _BUSY_TIER)


def _crowded(sizes: Sequence[int], idle: bool) -> tuple[int, int] | None:
    """Runs to merge, which are neighbours in age."""
    for start in range(len(sizes) - _TIER + 1):
        end, total = start + 1, sizes[start]
        while end < len(sizes) and sizes[end] <= max(1.5 * total, _TINY):
            end, total = end + 1, total + sizes[end]
        while end > start and sizes[end - 1] > max(total / (2 if idle else 6), _TINY):
            end, total = end - 1, total - sizes[end - 1]
        if end - start >= (_TIER if idle or total <= _SMALL // 2 else _BUSY_TIER):
            return start, end
    if len(sizes) <= _MANY_RUNS:
        return None
    start = min(range(len(sizes) - _TIER + 1), key=lambda at: sum(sizes[at : at + _TIER]))
    return start, start + _TIER


def _join_neighbours(files: _Files, run: Sequence[FileRef]) -> Compaction | None:
    """So that keys which are written in order do not leave a file for each flush."""
    sizes = [_sstable_bytes([ref]) for ref in run]
    for start in sorted(range(len(run) - _TIER + 1), key=lambda at: sum(sizes[at : at + _TIER])):
        window = sizes[start : start + _TIER]
        alike = max(window) <= max(sum(window) / 2, _TINY)
        if (alike and sum(window) <= _SMALL) or len(run) > _MANY_FILES:
            inputs, urgency = tuple(run[start : start + _TIER]), len(run) / _MANY_FILES
            return Compaction(run[0].group, files, inputs, urgency=urgency, one_file=True)
    return None


def _most_urgent(jobs: Iterable[Compaction | None]) -> Compaction | None:
    job = max(filter(None, jobs), key=lambda job: job.urgency, default=None)
    if job is None:
        return None
    # A file's record lists its blob files, so values are copied out of the least used.
    used = referenced_bytes(job.inputs)
    names = {blob.file.name for ref in job.inputs for blob in ref.file.blobs} - job.copied
    if len(names) <= _MANY_BLOB_FILES:
        return job
    most_used = sorted(names, key=lambda name: (-used[name], name))[: _MANY_BLOB_FILES * 3 // 4]
    return replace(job, copied=job.copied | names.difference(most_used))


def _sparse_blob_files(state: GroupState, stretch: _Files) -> tuple[frozenset[str], float, float]:
    """Those to copy values out of, and a stretch's share of their garbage and of their size."""
    own, least = referenced_bytes(stretch), _IDLE_BLOB_SHARE if state.idle else _BLOB_SHARE
    names, waste, size = set(), 0.0, 0.0
    for file in {blob.file for ref in stretch for blob in ref.file.blobs}:
        used = max(state.referenced.get(file.name, 0), own[file.name])
        unused = file.value_bytes - used
        if unused >= 1 and (used < least * file.value_bytes or _is_overdue(state, file.created)):
            names.add(file.name)
            waste += unused * own[file.name] / used
            size += file.value_bytes * own[file.name] / used
    return frozenset(names), waste, size


def _garbage(state: GroupState, ref: FileRef, oldest_run: Sequence[FileRef]) -> float:
    """Roughly the bytes that a major compaction would free for this file. Zero only if none."""
    file, families = ref.file, {family.id: family for family in state.families}

    def dead_bytes(judged: bool) -> float:
        return sum(
            _dead_bytes(stats, families.get(stats.id), file, judged, state.now)
            for stats in file.families
        )

    content = sum(stats.bytes for stats in file.families)
    dead = dead_bytes(_is_judged(state, file))
    if file.gc_digest.endswith(PROVISIONAL):  # Just enough for the backstop.
        dead = max(dead, min(dead_bytes(False), 1))
    waste = ref.size * (dead / content if content else 1)
    if file.tombstones:
        oldest = [each.file for each in oldest_run]
        row_size = sum(each.total_size for each in oldest) / sum(each.rows for each in oldest)
        waste += file.tombstones * ref.share * row_size
    own = file.size * ref.share
    used = max(state.referenced.get(file.name, 0), own)
    if used / file.size < 1 - 1e-12:
        waste += (file.total_size * (1 - used / file.size)) * own / used
    if ref not in oldest_run:
        waste += ref.size * state.overlaps.get(ref, 0)
    return waste


def _dead_bytes(
    stats: FamilyStats, family: FamilyLayout | None, file: FileInfo, judged: bool, now: int
) -> float:
    if family is None:
        return stats.bytes
    dead = 0.0
    for versions, age in family.gc:
        exposed = stats.old_version_bytes if versions else stats.bytes
        if age == 0:
            dead += 0 if judged else exposed / versions
            continue
        # Timestamps are taken to be spread evenly over those that no compaction has judged.
        first = max(stats.oldest, file.created - age) if judged else stats.oldest
        if first <= stats.newest and first < now - age:
            dead += exposed * min(1, (now - age - first) / (stats.newest + 1 - first))
    return min(dead, stats.bytes)
