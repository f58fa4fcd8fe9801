"""Ostraca, on a folder or through its client."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import ostraca
from bench.stores import FAMILY, TABLE, Row, Store


class Ostraca:
    def __init__(self, database: ostraca.Database) -> None:
        self._table = database.create_table(TABLE, [FAMILY])

    def put(self, rows: Sequence[Row], timestamp: int) -> None:
        with self._table.batch() as batch:
            for key, values in rows:
                batch.put(key, values, timestamp=timestamp)

    def put_row(self, row: Row, timestamp: int) -> None:
        self._table.put(row[0], row[1], timestamp=timestamp)

    def delete(self, keys: Sequence[bytes], timestamp: int) -> None:
        with self._table.batch() as batch:
            for key in keys:
                batch.delete(key)

    def flush(self) -> None:
        self._table.flush()

    def read(self, key: bytes) -> dict[bytes, bytes]:
        row = self._table.row(key)
        return {} if row is None else row.to_dict()

    def scan(self, start: bytes, end: bytes) -> Iterator[Row]:
        for row in self._table.scan(start=start, end=end):
            yield row.key, row.to_dict()


def open_store(place: str, memory: int) -> Store:
    return Ostraca(
        ostraca.open(place, memory=memory) if Path(place).is_dir() else ostraca.connect(place)
    )
