"""Estimates from SSTables' indexes, which read no rows."""

from itertools import accumulate

from ostraca.runtime.context import BLOCKING
from ostraca.storage.read_options import ReadOptions, uncached
from ostraca.storage.sstable.bloom import hash_key, may_hold
from ostraca.storage.sstable.reader import IndexBlock, SSTable

_SAMPLES = 24


def _fences(sstable: SSTable, index: IndexBlock) -> list[tuple[bytes, int]]:
    """Keys within the bounds, each with the offset at which its row has ended."""
    inside = range(index.search(sstable.start), index.search(sstable.end))
    return [(index.key(at), index.offset(at) + index.length(at)) for at in inside]


def _samples(sstable: SSTable) -> list[tuple[bytes, int]]:
    """Keys within the bounds, each with the bytes since the one before."""
    options = uncached()
    root = sstable.root(options)
    fences = _fences(sstable, root)
    if len(fences) < _SAMPLES:
        inside = range(root.search(sstable.start), min(root.search(sstable.end) + 1, root.count))
        sections = (sstable.section(root, at, options) for at in inside)
        fences = [fence for section in sections for fence in _fences(sstable, section)]
    samples = []
    before = sstable.bytes_before(sstable.start)
    for key, after in fences[:: -max(1, len(fences) // _SAMPLES)][::-1]:
        samples.append((key, after - before))
        before = after
    return samples


def middle_key(sstables: list[SSTable]) -> bytes | None:
    """A row key with about half of the bytes on either side, unless one row has nearly all."""
    samples = sorted(sample for sstable in sstables for sample in _samples(sstable))
    totals = list(accumulate(size for _, size in samples))
    cuts = [at for at in range(1, len(samples)) if samples[at][0] != samples[at - 1][0]]
    if not cuts:
        return None
    best = min(cuts, key=lambda at: abs(2 * totals[at - 1] - totals[-1]))
    return samples[best][0] if 1 / 8 < totals[best - 1] / totals[-1] < 7 / 8 else None


def overlap(sstables: list[SSTable]) -> float:
    """The share of all but the oldest file's bytes whose rows are in an older one too."""
    shared = total = 0
    for at, newer in enumerate(sstables[:-1]):
        for key, size in _samples(newer):
            total += size
            shared += size * any(_may_hold(older, key) for older in sstables[at + 1 :])
    return shared / total if total else 0.0


def _may_hold(sstable: SSTable, key: bytes) -> bool:
    if not sstable.start <= key < sstable.end:
        return False
    options = ReadOptions(BLOCKING)
    root = sstable.root(options)
    section = sstable.section(root, root.search(key), options)
    return may_hold(section.content, section.tail, hash_key(key))
