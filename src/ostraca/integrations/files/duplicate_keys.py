"""Finds the records that repeat an earlier one, in little memory however long the file is."""

import sqlite3

import msgspec

from ostraca.model.errors import StorageFailed


class Repeats:
    """Keeps records' identities in a temporary file.

    A chunk whose keys all lie past the earlier ones can repeat only itself. So identities are
    indexed only once some chunk is out of order, and a sorted file never pays for the index.
    """

    def __init__(self) -> None:
        self._highest = b""
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -65536;
            CREATE TABLE unindexed (identities TEXT);
            CREATE TABLE indexed (identity INTEGER PRIMARY KEY);
        """)

    def find(self, identities: list[int], keys: list[bytes]) -> list[int]:
        """The indexes of a chunk's records that repeat one in it, or in an earlier chunk."""
        if not keys:
            return []
        listed = msgspec.json.encode(identities).decode()
        try:
            seen = set() if min(keys) > self._highest else self._among_earlier(listed)
            self._db.execute("INSERT INTO unindexed VALUES (?)", [listed])
        except sqlite3.OperationalError as error:
            raise StorageFailed(f"cannot note the keys in a temporary file: {error}") from error
        self._highest = max(self._highest, *keys)
        if not seen and len(set(identities)) == len(identities):
            return []
        repeated = []
        for index, identity in enumerate(identities):
            if identity in seen:
                repeated.append(index)
            seen.add(identity)
        return repeated

    def close(self) -> None:
        self._db.close()

    def _among_earlier(self, listed: str) -> set[int]:
        self._db.executescript("""
            INSERT OR IGNORE INTO indexed SELECT value FROM unindexed, json_each(identities);
            DELETE FROM unindexed;
        """)
        query = "SELECT value FROM json_each(?) WHERE value IN indexed"
        return {identity for (identity,) in self._db.execute(query, [listed])}
