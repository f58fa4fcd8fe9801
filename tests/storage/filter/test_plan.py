"""What each filter makes of a row, whichever parts of it a plan moves, merges or cuts short."""

import pytest

import ostraca
from ostraca.model.filters import (
    KEYS_ONLY,
    BlockAll,
    ColumnRange,
    Condition,
    FamilyRegex,
    FirstCells,
    KeyPrefix,
    KeyRegex,
    Label,
    Latest,
    PassAll,
    QualifierRegex,
    Sink,
    SkipCells,
    StripValue,
    TimeRange,
    ValueBitmask,
    ValueRange,
    ValueRegex,
    chain,
    interleave,
)
from ostraca.model.mutations import SET, Mutation, RowWrite
from ostraca.model.packed_row import unpack
from ostraca.model.ranges import single_key
from tests.support import requests
from tests.support.places import Place

# A cell is written as its column and timestamp. Its value is a digit: its place in this list.
# In results, "-" follows a cell whose value was stripped, and "/x" one with a label.
ROW = "f:a3 f:a2 f:a1 f:b2 f:c3 f:c1 g:a2 g:d1"
A, B = QualifierRegex("a"), QualifierRegex("b")

CASES = [
    (PassAll(), ROW),
    (BlockAll(), ""),
    (KeyRegex("r.w"), ROW),
    (KeyRegex("r"), ""),
    (KeyPrefix("ro"), ROW),
    (FamilyRegex("g"), "g:a2 g:d1"),
    (FamilyRegex("[^f]"), "g:a2 g:d1"),
    (A, "f:a3 f:a2 f:a1 g:a2"),
    (QualifierRegex("[bd]"), "f:b2 g:d1"),
    (ColumnRange("f", "b", "c"), "f:b2"),
    (ColumnRange("f", "b", "b"), ""),
    (TimeRange(2, 3), "f:a2 f:b2 g:a2"),
    (ValueRegex("[15]"), "f:a2 f:c1"),
    (ValueRange("2", "4"), "f:a1 f:b2"),
    (ValueBitmask("6"), "g:a2 g:d1"),
    (SkipCells(6), "g:a2 g:d1"),
    (FirstCells(2), "f:a3 f:a2"),
    (Latest(1), "f:a3 f:b2 f:c3 g:a2 g:d1"),
    (KEYS_ONLY, "f:a3-"),
    # In a chain, the order matters.
    (chain(Latest(1), TimeRange(0, 3)), "f:b2 g:a2 g:d1"),
    (chain(TimeRange(0, 3), Latest(1)), "f:a2 f:b2 f:c1 g:a2 g:d1"),
    (chain(Latest(2), ValueRegex("[12]"), Latest(1)), "f:a2"),
    (chain(FirstCells(3), B), ""),
    (chain(B, FirstCells(3)), "f:b2"),
    (chain(SkipCells(1), FirstCells(2)), "f:a2 f:a1"),
    (chain(FirstCells(2), SkipCells(1)), "f:a2"),
    (chain(SkipCells(1), Latest(1), FirstCells(2)), "f:a2 f:b2"),
    (chain(StripValue(), ValueRegex("3")), ""),
    (chain(ValueRegex("3"), StripValue()), "f:b2-"),
    (chain(StripValue(), Latest(1), FirstCells(2)), "f:a3- f:b2-"),
    (chain(Label("x"), FamilyRegex("g"), KEYS_ONLY), "g:a2-/x"),
    # An interleave keeps duplicates, in the order of its members, and later filters count them.
    (interleave(QualifierRegex("d"), B), "f:b2 g:d1"),
    (chain(B, interleave(Label("x"), StripValue(), Label("a"))), "f:b2/x f:b2- f:b2/a"),
    (interleave(FamilyRegex("g"), A, B), "f:a3 f:a2 f:a1 f:b2 g:a2 g:a2 g:d1"),
    (chain(interleave(PassAll(), PassAll()), FirstCells(3)), "f:a3 f:a3 f:a2"),
    (chain(interleave(A, A), Latest(2)), "f:a3 f:a3 g:a2 g:a2"),
    (chain(interleave(ValueRegex("7"), ValueRegex("6")), FirstCells(1)), "g:a2"),
    (chain(interleave(ValueRegex("8"), ValueRegex("9")), FirstCells(1)), ""),
    # A condition looks at the whole of its input.
    (Condition(ValueRegex("7"), B, A), "f:b2"),
    (Condition(ValueRegex("8"), B, FirstCells(1)), "f:a3"),
    (chain(Condition(ValueRegex("7"), B, A), FirstCells(1)), "f:b2"),
    (chain(FamilyRegex("f"), Condition(ValueRegex("7"), B)), ""),
    # A sink passes all that follows it.
    (chain(B, Sink(), BlockAll()), "f:b2"),
    (chain(interleave(chain(B, Label("s"), Sink()), A), FirstCells(1)), "f:a3 f:b2/s"),
]


@pytest.fixture(scope="module", params=["memtable", "pieces", "groups"])
def stored(request, tmp_path_factory):
    """Padding makes the row long enough to be stored in pieces."""
    place = Place(tmp_path_factory.mktemp("filters"))
    table = place.db.create_table("t", ["f"])
    if request.param == "groups":
        table.set_locality_group(ostraca.LocalityGroup("apart"))
    table.create_family("g", ostraca.Family(locality_group=table.locality_groups[-1].name))
    table.create_family("padding")
    entry = place.folder.table(table.path)
    cells = [
        Mutation(SET, cell[0], cell[2].encode(), int(cell[3]), b"%d" % index)
        for index, cell in enumerate(ROW.split())
    ]
    if request.param == "pieces":
        cells += [Mutation(SET, "padding", b"%d" % n, 0, bytes(4096)) for n in range(100)]
    requests.write(place.folder.data, entry, [RowWrite(b"row", cells)]).raise_first()
    if request.param != "memtable":
        table.flush()
    yield place.folder.data, entry
    place.close()


def spelled(cell, families):
    marks = ("" if cell.value else "-") + (f"/{cell.label}" if cell.label else "")
    return f"{families[cell.family]}:{cell.qualifier.decode()}{cell.timestamp}{marks}"


def test_each_filter_gives_its_cells_and_holds_as_a_predicate_if_there_are_any(stored):
    data, table = stored
    for filter, expected in CASES:
        unpadded = chain(FamilyRegex("."), filter)
        page = requests.read(data, table, [single_key(b"row")], unpadded)
        cells = unpack(b"".join(page.rows))
        assert " ".join(spelled(cell, page.families) for cell in cells) == expected, filter
        check = RowWrite(b"row", [Mutation(SET, "padding", b"checked", 0, b"")])
        check.predicate, check.otherwise = unpadded, []
        assert requests.write(data, table, [check]).raise_first().matched == bool(cells), filter
