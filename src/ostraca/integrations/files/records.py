# Compiled by mypyc.
"""What every reader of a file yields: records, each of which writes to one row."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import ADD, SET, Mutation

# A file with exactly these columns has one record for each cell. Any other has one for each row.
CELL_COLUMNS: Final = ["key", "family", "qualifier", "timestamp", "value"]


@final
@mypyc_attr(acyclic=True)
class ImportedRow:
    """A cell's kind is ADD if its value is known to be a packed integer, and otherwise SET."""

    def __init__(self, key: bytes, cells: list[Mutation], identity: i64, partial: bool) -> None:
        self.key = key
        self.cells = cells
        self.identity = identity  # Records that would overwrite each other have the same.
        self.partial = partial  # Whether the next record may go on with this row.


@final
class FilePosition:
    """Where in its file a reader is, so that whoever catches an error can name the line."""

    def __init__(self, unit: str) -> None:
        self.unit = unit
        self.number: i64 = 0  # On which the record being read starts.


def cell_record(
    key: bytes, family: str, qualifier: bytes, timestamp: i64, value: bytes, packed: bool
) -> ImportedRow:
    cell = Mutation(ADD if packed else SET, family, qualifier, timestamp, value)
    return ImportedRow(key, [cell], hash((key, family, qualifier, timestamp)), True)


def whole_row(key: bytes, cells: list[Mutation]) -> ImportedRow:
    if len({(cell.family, cell.qualifier, cell.timestamp) for cell in cells}) < len(cells):
        raise InvalidArgument("two cells have the same column and timestamp")
    return ImportedRow(key, cells, hash(key), False)
