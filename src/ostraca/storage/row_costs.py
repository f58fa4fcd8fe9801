# Compiled by mypyc.
"""Which rows a page of a read spent its work on."""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64, mypyc_attr

# Work is counted in bytes looked at. This stands for finding a row by its key.
LOOKUP_COST: Final = 4096

_COUNT_BITS: Final = 26  # A page's budget ends it long before it has looked at so many rows.
_COUNT_MASK: Final = (1 << _COUNT_BITS) - 1


@final
@mypyc_attr(acyclic=True)
class RowCosts:
    """Every key that was looked at, also if its row was missing or filtered out.

    A scan must not notice this, so a row of the result costs one number, and its key stays in
    `found`, which is the page's own list.
    """

    def __init__(self, found: list[bytes]) -> None:
        self.work: i64 = 0
        self.lookups: i64 = 0
        self.scans: i64 = 0
        self._found = found
        self._dropped: list[bytes] = []
        # For each key, up to and including it: the work, and below that the count of the dropped.
        self._totals = BytesWriter()
        self._written = b""

    def add(self, key: bytes, work: i64, found: bool) -> None:
        self.work += work
        if not found:
            self._dropped.append(key)
        write_i64_le(self._totals, self.work << _COUNT_BITS | len(self._dropped))

    def at(self, work: i64) -> tuple[bytes, i64]:
        """The key that the read was at after so much work, and all the work for that key."""
        if len(self._written) != len(self._totals):
            self._written = self._totals.getvalue()
        low: i64 = 0
        high: i64 = len(self._written) // 8 - 1
        while low < high:
            middle = (low + high) >> 1
            if self._total(middle) >> _COUNT_BITS > work:
                high = middle
            else:
                low = middle + 1
        total, before = self._total(low), self._total(low - 1)
        dropped = total & _COUNT_MASK
        key = (
            self._found[low - dropped]
            if dropped == before & _COUNT_MASK
            else self._dropped[dropped - 1]
        )
        return key, (total - before) >> _COUNT_BITS

    def _total(self, index: i64) -> i64:
        return read_i64_le(self._written, 8 * index) if index >= 0 else i64(0)
