"""Estimates from SSTables' indexes, which read few rows."""

from itertools import accumulate

from ostraca.model.ranges import intersect
from ostraca.runtime.context import BLOCKING
from ostraca.storage.read_options import ReadOptions, uncached
from ostraca.storage.row.sources import RowParts
from ostraca.storage.sstable.reader import IndexBlock, SSTable, SSTableIterator
from ostraca.storage.version import Version

_SAMPLES = 24
_FEW_ROWS = 256
_SOME = 1e-6


def _fences(sstable: SSTable, index: IndexBlock) -> list[tuple[bytes, int]]:
    """Keys within the bounds, each with the bytes up to the end of its row."""
    inside = range(index.search(sstable.start), index.search(sstable.end))
    return [(index.key(at), index.bytes_through(at)) for at in inside]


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


def overlap(newer: SSTable, older: list[SSTable]) -> float:
    """Roughly the share of a file whose rows are in older ones too. Zero only if none is."""
    version, row, options = Version([], older), RowParts(), ReadOptions(BLOCKING)
    groups = [True] * (newer.group + 1)

    def is_older(key: bytes) -> bool:
        row.reset(key)
        version.look_up(key, groups, row, options)
        return row.count > 0

    if not any(intersect(newer.ref.bounds, each.ref.bounds) for each in older):
        return 0.0
    if newer.ref.file.rows > _FEW_ROWS:
        samples = _samples(newer)
        total = sum(size for _, size in samples)
        return max(sum(size for key, size in samples if is_older(key)) / (total or 1), _SOME)
    rows, found = SSTableIterator(newer, newer.ref.bounds, False, uncached()), []
    rows.advance()
    while rows.key:
        found.append(is_older(rows.key))
        rows.advance()
    return sum(found) / (len(found) or 1)
