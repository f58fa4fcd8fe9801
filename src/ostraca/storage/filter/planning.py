# Compiled by mypyc.
"""What the parts of a plan are made with, and the count of what they cost."""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model.layout import Layout
from ostraca.runtime.sized_cache import SizedCache
from ostraca.storage.filter.patterns import BytesRegex
from ostraca.storage.read_options import ReadOptions

RANGE_BYTES: Final = 160  # For one range of columns in one family.


@final
class Planning:
    """Lasts while one plan is made. `cache` is where regular expressions keep their automata."""

    def __init__(self, layout: Layout, cache: SizedCache, options: ReadOptions) -> None:
        self.layout = layout
        self.options = options
        self.size: i64 = 0  # The most that the plan will hold.
        self._cache = cache

    def allocate(self, size: i64) -> None:
        self.options.spend(size)
        self.options.allocate(size)
        self.size += size

    def regex(self, pattern: bytes) -> BytesRegex:
        return BytesRegex(pattern, self._cache, self.options)
