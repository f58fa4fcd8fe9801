"""Google's data client, on an Ostraca server. Ours only creates and flushes the table."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from google.cloud.bigtable import data

import ostraca
from bench.stores import COLUMNS, FAMILY, TABLE, Row, Store

_QUALIFIERS = {column: column.partition(b":")[2] for column in COLUMNS}


class GoogleClient(Store):
    def __init__(self, address: str) -> None:
        self._admin = ostraca.connect(address).create_table(TABLE, [FAMILY])
        os.environ["BIGTABLE_EMULATOR_HOST"] = address
        warnings.filterwarnings("ignore", "Connecting to Bigtable emulator")
        self._table: Any = data.BigtableDataClient(project="local").get_table("local", TABLE)

    def put(self, rows: Sequence[Row], timestamp: int) -> None:
        def cells(values: dict[bytes, bytes]) -> list[data.Mutation]:
            return [data.SetCell(FAMILY, _QUALIFIERS[c], v, timestamp) for c, v in values.items()]

        self._table.bulk_mutate_rows([data.RowMutationEntry(key, cells(v)) for key, v in rows])

    def delete(self, keys: Sequence[bytes], timestamp: int) -> None:
        entries = [data.RowMutationEntry(key, data.DeleteAllFromRow()) for key in keys]
        self._table.bulk_mutate_rows(entries)

    def flush(self) -> None:
        self._admin.flush()

    def read(self, key: bytes) -> dict[bytes, bytes]:
        return {cell.qualifier: cell.value for cell in self._table.read_row(key) or ()}

    def scan(self, start: bytes, end: bytes) -> Iterator[Row]:
        query = data.ReadRowsQuery(row_ranges=data.RowRange(start, end))
        for row in self._table.read_rows_stream(query):
            yield row.row_key, {cell.qualifier: cell.value for cell in row.cells}


def open_store(place: str, memory: int) -> Store:
    return GoogleClient(place)
