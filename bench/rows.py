"""The rows that Python programs write and check: ten 100-byte cells each, or a web page."""

import random
from pathlib import Path

from bench.stores import COLUMNS, Row

SIZE = 100
ROW_BYTES = SIZE * len(COLUMNS)
_BATCH_BYTES = 5_000_000
_PAGES_BYTES = 100_000_000


def key(row: int) -> bytes:
    return b"user%012d" % row


class Rows:
    """What a table must hold. A row's values follow from its number and its version."""

    def __init__(self, text: bytes, size: int, row_bytes: int = ROW_BYTES) -> None:
        self._text = text
        self.count = max(1, size // row_bytes)
        self.batch = max(1, _BATCH_BYTES // row_bytes)
        self.versions = bytearray([1]) * self.count  # Zero for a deleted row.

    def shuffled(self) -> list[int]:
        return random.Random(0).sample(range(self.count), self.count)

    def values(self, row: int) -> list[bytes]:
        if not self.versions[row]:
            return []
        start = hash((row, self.versions[row])) % (len(self._text) - ROW_BYTES)
        return [self._text[at : at + SIZE] for at in range(start, start + ROW_BYTES, SIZE)]

    def row(self, row: int) -> Row:
        return key(row), dict(zip(COLUMNS, self.values(row), strict=False))

    def check(self, rows: list[int] | range, found: list[Row]) -> None:
        expected = [(key(row), self.values(row)) for row in rows if self.versions[row]]
        if [(name, list(values.values())) for name, values in found if values] != expected:
            raise SystemExit(f"wrong data in the {len(rows)} rows from {key(rows[0])!r}")


class Pages(Rows):
    """Each row is one of a random sample of the HTML files in a folder."""

    def __init__(self, folder: Path, size: int) -> None:
        paths = sorted(folder.rglob("*.html"))
        self._pages: list[bytes] = []
        total = 0
        for path in random.Random(0).sample(paths, len(paths)):
            if total < min(size, _PAGES_BYTES):
                self._pages.append(path.read_bytes())
                total += len(self._pages[-1])
        if not total:
            raise SystemExit(f"there is no HTML in {folder}")
        super().__init__(b"", size, total // len(self._pages))

    def values(self, row: int) -> list[bytes]:
        return [self._pages[row % len(self._pages)]]
