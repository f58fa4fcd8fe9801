"""What is flushed, compacted, split and merged next."""

import itertools

import pytest
from msgspec.structs import replace

from ostraca.catalog.records import TabletEntry
from ostraca.model.gc import parse_policy
from ostraca.model.layout import Layout
from ostraca.model.limits import MIB
from ostraca.model.schema import AddFamily, Schema
from ostraca.storage.sstable.file_ref import BlobFile, BlobRef, FamilyStats, FileInfo, FileRef
from ostraca.tabletserver import policy
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.policy import Compaction, GroupState, MemtableState, TabletState
from tests.support.world import DAY

# Flushing starts at 17.5 MiB of memtables, or 10 MiB of log.
OPTIONS = Options(memory=100 * MIB, log_size=10 * MIB, tablet_size=100 * MIB, idle=30)
NOW = 1000 * DAY
NAMES = map(str, itertools.count())


def memtable(mib, position, idle=0, locked=False):
    return MemtableState(mib * MIB, position, idle, locked)


FLUSHES = {
    "nothing to flush": ([], 0, []),
    "room in both": ([memtable(5, 1), memtable(9, 2)], 9, []),
    "memory: the largest": ([memtable(5, 1), memtable(14, 2)], 0, [1]),
    "log: the oldest": ([memtable(5, 2), memtable(1, 1)], 11, [1]),
    "log: all that pin it": ([memtable(1, 1), memtable(1, 2), memtable(1, 1)], 11, [0, 2]),
    "both: a cold row has its turn": ([memtable(0, 1), memtable(20, 9)], 11, [1, 0]),
    "both, by one tablet": ([memtable(20, 1), memtable(1, 9)], 11, [0]),
    "idle": ([memtable(1, 1, idle=29), memtable(1, 2, idle=30)], 0, [1]),
    "memory before idleness": ([memtable(20, 1), memtable(1, 2, idle=99)], 0, [0]),
    "a locked tablet is passed over": ([memtable(20, 1, locked=True), memtable(1, 2)], 0, [1]),
    "no other frees its log": ([memtable(1, 1, locked=True), memtable(1, 2)], 11, []),
}


@pytest.mark.parametrize("case", FLUSHES)
def test_flushes(case):
    tablets, log_mib, expected = FLUSHES[case]
    assert policy.pick_flushes(tablets, log_mib * MIB, OPTIONS) == expected


def file(mib, keys="az", old_versions=0.0, days_old=0.0, deletes=0, share=1.0, blobs=()):
    """It holds `keys` from the first letter to the last, with one timestamp. The tablet refers to
    a `share` of it. Each of `blobs` is the share of a 10 MiB blob file that it points to."""
    size, time, name = int(mib * MIB), int(NOW - days_old * DAY), next(NAMES)
    stats = FamilyStats(2, size, int(size * old_versions), time, time)
    stored = [BlobFile(f"{name}-{n}", 10 * MIB, n, 99, NOW) for n in range(len(blobs))]
    used = tuple(BlobRef(b, int(b.value_bytes * u)) for b, u in zip(stored, blobs, strict=True))
    first, last = (letter.encode() for letter in keys)
    info = FileInfo(name, size, 0, (0, 0), first, last, 1000, deletes, (stats,), NOW, "", used)
    return replace(FileRef.whole(info, 0), size=int(info.total_size * share))


def alike(count, mib, **more):
    return [file(mib, **more) for _ in range(count)]


def in_order(count, mib):
    return [file(mib, chr(48 + n) * 2) for n in range(count)]


def group(*refs, gc="never", overlap=0.0, idle=False, hours_later=0):
    families = Layout(Schema().changed(AddFamily("f", parse_policy(gc)))).families
    overlaps = dict.fromkeys(refs, overlap)
    return GroupState(refs, families, {}, overlaps, NOW + hours_later * DAY // 24, idle)


# Each has a locality group, and which of its files are merged, or get a major compaction.
COMPACTIONS = {
    "no file": (group(), None),
    "one clean file": (group(file(50), idle=True, hours_later=99), None),
    "nine alike, under load": (group(*alike(9, 8)), None),
    "ten alike": (group(*alike(10, 8)), "merge 0-9"),
    "ten alike, with some garbage": (group(*alike(10, 8), overlap=0.1), "major 0-9"),
    "ten alike above a large one": (group(*alike(10, 8), file(90)), "merge 0-9"),
    "ten alike above two halves": (group(*alike(10, 8), *alike(2, 40)), "merge 0-9"),
    "three alike, and idle": (group(*alike(3, 8), idle=True), None),
    "four alike, and idle": (group(*alike(4, 8), file(90), idle=True), "merge 0-3"),
    "four small ones": (group(*alike(4, 0.1), file(90)), "merge 0-3"),
    "sizes that double": (group(file(2), file(4), file(10), file(30), idle=True), None),
    "too many, of any sizes": (group(*(file(3**n) for n in range(17))), "merge 0-3"),
    "keys in order": (group(*in_order(40, 8), idle=True, hours_later=99), None),
    "keys in order, a few at a time": (group(*in_order(4, 0.1), file(8, "zz")), "merge 0-3"),
    "keys in order, in too many files": (group(*in_order(49, 2)), "merge 0-3"),
    "a new row": (group(file(0.001, "mm"), file(50), idle=True, hours_later=99), None),
    "overwritten": (group(file(40), file(50), overlap=1), "major 0-1"),
    "a little overwritten": (group(file(5), file(50), overlap=1), None),
    "a little, and idle": (group(file(5), file(50), overlap=1, idle=True), "major 0-1"),
    "one row, hours later": (
        group(file(0.001, "cc"), file(30, "ak"), file(30, "lz"), overlap=1, hours_later=7),
        "major 0-1",
    ),
    "old versions": (group(file(50, old_versions=0.5), gc="maxversions=1"), "major 0-0"),
    "old versions that are kept": (group(file(50, old_versions=0.5)), None),
    "expired": (group(file(50, "lz"), file(9, "ak", days_old=2), gc="maxage=1d"), "major 1-1"),
    "not yet expired": (group(file(50, days_old=2), gc="maxage=3d", idle=True), None),
    "half the rows deleted": (group(file(0.01, deletes=500), file(50)), "major 0-1"),
    "most of a file dropped": (group(file(50, share=0.2)), "major 0-0"),
    "blob files mostly in use": (group(file(0.1, blobs=[1, 0.7])), None),
    "a sparse blob file": (group(file(0.1, blobs=[1, 0.7, 0.5])), "major 0-0, copying 1"),
    "blob files, and idle": (group(file(0.1, blobs=[1, 0.7]), idle=True), "major 0-0, copying 1"),
    "too many blob files": (group(*alike(4, 0.1, blobs=[1] * 33)), "merge 0-3, copying 36"),
}


@pytest.mark.parametrize("case", COMPACTIONS)
def test_compactions(case):
    state, expected = COMPACTIONS[case]
    job = policy.pick_compaction(state)
    assert (job and describe(job, state.refs)) == expected


def describe(job, refs):
    indexes = sorted(map(refs.index, job.inputs))
    assert indexes == list(range(indexes[0], indexes[-1] + 1))
    words = f"{'major' if job.major else 'merge'} {indexes[0]}-{indexes[-1]}"
    return f"{words}, copying {len(job.copied)}" if job.copied else words


def tablet(start, end, mib=50, table=1, fixed=False, split_key=None, urgency=None):
    jobs = [] if urgency is None else [Compaction(0, (), (), urgency=urgency)]
    return TabletState(TabletEntry(table, start, end, (), fixed), mib * MIB, split_key, jobs)


JOBS = {
    "nothing to do": ([tablet(b"", b"m"), tablet(b"m", b"")], None),
    "the most urgent": ([tablet(b"", b"m", urgency=1), tablet(b"m", b"", urgency=2)], "Compact 1"),
    "a split first": (
        [tablet(b"", b"m", urgency=9), tablet(b"m", b"", split_key=b"t")],
        "SplitTablet 1",
    ),
    "small neighbours": ([tablet(b"", b"m", 12), tablet(b"m", b"", 12)], "MergeTablets 0"),
    "not small enough": ([tablet(b"", b"m", 12), tablet(b"m", b"", 13)], None),
    "a user's split": ([tablet(b"", b"m", 1), tablet(b"m", b"", 1, fixed=True)], None),
    "a gap between": ([tablet(b"", b"k", 1), tablet(b"m", b"", 1)], None),
    "two tables": ([tablet(b"", b"", 1), tablet(b"", b"", 1, table=2)], None),
}


@pytest.mark.parametrize("case", JOBS)
def test_jobs(case):
    tablets, expected = JOBS[case]
    job = policy.pick_job(tablets, OPTIONS)
    assert (job and f"{type(job).__name__} {job.tablet}") == expected
