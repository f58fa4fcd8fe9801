"""Ways to keep the same cells from Python. Each module has a function `open_store`."""

from collections.abc import Iterator, Sequence
from typing import Protocol

# A key, and the newest value of each column, in the columns' order.
Row = tuple[bytes, dict[bytes, bytes]]

FAMILY = "f"
COLUMNS = [b"f:field%d" % number for number in range(10)]
TABLE = "rows"


class Store(Protocol):
    """Keeps each cell under its row, column and timestamp. Writes are durable on return."""

    def put(self, rows: Sequence[Row], timestamp: int) -> None: ...

    def put_row(self, row: Row, timestamp: int) -> None:
        """Several threads may call this at once."""
        self.put([row], timestamp)

    def delete(self, keys: Sequence[bytes], timestamp: int) -> None:
        """Remove rows, whose cells all have this timestamp."""

    def flush(self) -> None:
        """Move what has been written from the log to its lasting place."""

    def read(self, key: bytes) -> dict[bytes, bytes]: ...

    def scan(self, start: bytes, end: bytes) -> Iterator[Row]: ...
