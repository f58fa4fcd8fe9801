# Compiled by mypyc.
"""One slice of a read."""

from typing import final

from mypy_extensions import i64, mypyc_attr


@final
@mypyc_attr(acyclic=True)
class Page:
    """Whole rows in reading order: stored keys, each with its packed row."""

    def __init__(self, families: dict[int, str]) -> None:
        self.families = families  # Names by id, for reading `rows`.
        self.keys: list[bytes] = []
        self.rows: list[bytes] = []
        # None if the ranges were read to their end. Otherwise what is left lies at and above
        # this key or, in reverse, below it. A page may stop early and yet hold no row.
        self.reached: bytes | None = None
        # The last key examined, whether or not the filter kept its row.
        self.last_seen = b""
        self.rows_seen: i64 = 0
        self.bytes_seen: i64 = 0
        self.cells_dropped: i64 = 0  # Cells that were read, and then filtered out.
        self.charged: i64 = 0  # To the context of its read, which may give that back.

    def followed_by(self, later: "Page") -> "Page":
        """Take in the page that comes next."""
        if later.families is not self.families:
            self.families = self.families | later.families
        self.keys += later.keys
        self.rows += later.rows
        self.reached = later.reached
        self.last_seen = later.last_seen or self.last_seen
        self.rows_seen += later.rows_seen
        self.bytes_seen += later.bytes_seen
        self.cells_dropped += later.cells_dropped
        self.charged += later.charged
        return self
