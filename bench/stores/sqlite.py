"""SQLite: one clustered index, a write-ahead log, and one synced transaction for each batch."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence

from bench.stores import Row, Store


class Sqlite(Store):
    def __init__(self, folder: str, memory: int) -> None:
        self._db = sqlite3.connect(f"{folder}/cells.db", check_same_thread=False)
        self._writing = threading.Lock()
        self._db.executescript(f"""
            PRAGMA page_size = 8192;
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA wal_autocheckpoint = 16384;
            PRAGMA cache_size = -{memory // 1024};
            PRAGMA mmap_size = {1 << 40};
            CREATE TABLE cells (
                row BLOB, name BLOB, time INTEGER, value BLOB, PRIMARY KEY (row, name, time)
            ) WITHOUT ROWID;
        """)

    def put(self, rows: Sequence[Row], timestamp: int) -> None:
        cells = (
            (key, column, timestamp, value)
            for key, values in sorted(rows)
            for column, value in values.items()
        )
        with self._writing, self._db:
            self._db.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?)", cells)

    def delete(self, keys: Sequence[bytes], timestamp: int) -> None:
        with self._db:
            self._db.executemany("DELETE FROM cells WHERE row = ?", zip(sorted(keys)))

    def flush(self) -> None:
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def read(self, key: bytes) -> dict[bytes, bytes]:
        query = "SELECT name, value FROM cells WHERE row = ? ORDER BY name, time"
        return dict(self._db.execute(query, (key,)))

    def scan(self, start: bytes, end: bytes) -> Iterator[Row]:
        query = """
            SELECT row, name, value FROM cells WHERE row >= ? AND row < ? ORDER BY row, name, time
        """
        current = b""
        values: dict[bytes, bytes] = {}
        for key, column, value in self._db.execute(query, (start, end)):
            if key != current:
                if values:
                    yield current, values
                current, values = key, {}
            values[column] = value
        if values:
            yield current, values


def open_store(place: str, memory: int) -> Store:
    return Sqlite(place, memory)
