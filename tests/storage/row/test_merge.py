"""Merging a row's parts, as tables of cases.

A part is a string of entries. `2a5=x` is a cell of family 2, column `a`, timestamp 5 and value
`x`, and `2a5` is a tombstone there. A leading `..` makes an entry the end of a range tombstone.
"""

import re

import pytest

from ostraca.model.packed_row import RANGE_TOMBSTONE, TOMBSTONE, PackedRowReader, PackedRowWriter
from ostraca.storage.memtable.row import LongMemtableRow
from ostraca.storage.row.merge import overlay, project

# Each has parts, newest first, and the one part that stands for them all.
MERGES = {
    "nothing": ([""], ""),
    "columns interleave": (["2b1=x", "2a1=y 2c1=z"], "2a1=y 2b1=x 2c1=z"),
    "families come in order": (["4a1=x", "2b1=y"], "2b1=y 4a1=x"),
    "the newest timestamp is first": (["2a1=x", "2a9=y"], "2a9=y 2a1=x"),
    "the newer part wins a position": (["2a1=x", "2a1=y", "2a1=z"], "2a1=x"),
    "a tombstone hides its position only": (["2a2", "2a3=x 2a2=y 2a1=z"], "2a3=x 2a2 2a1=z"),
    "a tombstone hides nothing newer": (["2a2=x", "2a2"], "2a2=x"),
    "a range hides both its ends": (
        ["2a8 ..2a3", "2a9=v 2a8=w 2a5=x 2a3=y 2a2=z"],
        "2a9=v 2a8 ..2a3 2a2=z",
    ),
    "a range may start with the row": (["..9z0", "2a1=x 4a1=y"], "..9z0"),
    "a cell written after a delete goes on hiding": (
        ["2a5=x", "2a8 ..2a3", "2a6=y 2a4=z"],
        "2a8 ..2a5=x ..2a3",
    ),
    "overlapping ranges become one": (["2a8 ..2a4", "2a6 ..2a2", "2a3=x"], "2a8 ..2a2"),
    "a range within a newer one is dropped": (["2a9 ..2a1", "2a6 ..2a4"], "2a9 ..2a1"),
    "a range within an older one is dropped": (["2a6 ..2a4", "2a9 ..2a1"], "2a9 ..2a1"),
    "ranges apart stay apart": (["2a9 ..2a7", "2a3 ..2a1", "2a5=x"], "2a9 ..2a7 2a5=x 2a3 ..2a1"),
}

# Each has a part, the families of a locality group, and what that group's file gets.
PROJECTIONS = {
    "other families are left out": ("2a1=x 4a1=y 6a1=z", [2, 6], "2a1=x 6a1=z"),
    "no family is there": ("2a1=x", [4], ""),
    "a row's delete is cut to the family": ("..9z0", [4], "30 ..50"),
    "neighbours share a boundary": ("..9z0", [2, 4], "10 ..30 ..50"),
    "a cell after the delete stays": ("..4a1=x ..9z0", [4], "30 ..4a1=x ..50"),
}


def packed(entries):
    out = PackedRowWriter()
    for entry in entries.split():
        dots, family, column, time, value = re.fullmatch(
            r"(\.\.)?(\d)([a-z]*)(\d)(?:=(\w+))?", entry
        ).groups()
        flags = (RANGE_TOMBSTONE if dots else 0) | (0 if value else TOMBSTONE)
        out.add(int(family), column.encode(), int(time), (value or "").encode(), flags)
    return out.take()


def in_pieces(entries):
    """A long part, with one entry in each piece."""
    pieces = [packed(entry) for entry in entries.split()]
    readers = [PackedRowReader(piece) for piece in pieces]
    lasts = [(r.family, r.qualifier, -r.timestamp) for r in readers if r.next()]
    return LongMemtableRow(lasts, pieces, 0)


def merged(parts):
    out = PackedRowWriter()
    overlay(parts, out)
    return out.take()


@pytest.mark.parametrize("form", [packed, in_pieces])
@pytest.mark.parametrize(("parts", "expected"), MERGES.values(), ids=MERGES)
def test_parts_merge(parts, expected, form):
    assert merged([form(part) for part in parts]) == packed(expected)


@pytest.mark.parametrize(("parts", "expected"), MERGES.values(), ids=MERGES)
def test_merging_the_newer_parts_first_changes_nothing(parts, expected):
    *newer, oldest = map(packed, parts)
    assert merged([merged([b"", *newer]), oldest]) == packed(expected)


@pytest.mark.parametrize(("part", "families", "expected"), PROJECTIONS.values(), ids=PROJECTIONS)
def test_a_locality_group_gets_its_own_cells_and_deletes(part, families, expected):
    out = PackedRowWriter()
    project([packed(part)], families, out)
    assert out.take() == packed(expected)
