# Compiled by mypyc.
"""The row loops of flushes and compactions.

Each stops once it has written `limit` bytes, and returns the key of the first row that it has
left. That is empty if there is none.
"""

from mypy_extensions import i64

from ostraca.model.layout import FamilyLayout, Layout
from ostraca.model.packed_row import PackedRowReader
from ostraca.model.ranges import EVERYTHING, KeyRange
from ostraca.storage.filter.selection import Selection, Span
from ostraca.storage.read_options import ROW_COST, ReadOptions
from ostraca.storage.row.merge import overlay, project
from ostraca.storage.row.sources import RowParts, next_row
from ostraca.storage.sstable.writer import SSTableWriter
from ostraca.storage.version import Version


def families_of(layout: Layout, group: i64) -> list[FamilyLayout]:
    return [family for family in layout.families + layout.hidden if family.group == group]


def copy_rows(
    version: Version,
    ranges: list[KeyRange],
    layout: Layout,
    group: i64,
    limit: int,
    options: ReadOptions,
    out: SSTableWriter,
) -> bytes:
    """Merge one locality group's rows, keeping the deletes that hide older files' cells."""
    families = [int(family.id) for family in families_of(layout, group)]
    mixed = len(version.memtables) > 0 and layout.groups > 1
    row = RowParts()
    for bounds in ranges:
        sources = version.sources(bounds, [True] * layout.groups, False, options)
        while next_row(sources, False, row):
            if out.written() >= limit:
                return row.key
            packed = row.only_part(out.block_size)
            if mixed:
                project(row.parts(), families, out)
            elif packed is not None:
                out.add_row(row.key, packed)
            else:
                overlay(row.parts(), out)
            out.end_row(row.key)
    return b""


def copy_live_rows(
    version: Version,
    bounds: KeyRange,
    layout: Layout,
    group: i64,
    now: i64,
    limit: int,
    options: ReadOptions,
    out: SSTableWriter,
) -> bytes:
    """Merge all that a locality group has within `bounds`, keeping what a read could see."""
    spans = [Span(family, EVERYTHING) for family in families_of(layout, group)]
    selection = Selection(spans, layout.groups)
    selection.pointers = True
    skimmer = PackedRowReader(b"", True)
    row = RowParts()
    sources = version.sources(bounds, selection.groups, False, options)
    while next_row(sources, False, row):
        if out.written() >= limit:
            return row.key
        packed = row.only_part(out.block_size)
        if packed is not None and selection.passes_whole(packed, skimmer, now):
            out.add_row(row.key, packed)
        else:
            selection.select(row, now, out, options)
            out.end_row(row.key)
        options.spend(ROW_COST)
    return b""
