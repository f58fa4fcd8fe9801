"""How a node spends its memory, and when it does its background work."""

import re

from msgspec import Struct

from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB

MIN_MEMORY = 8 * MIB

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(size: int | str) -> int:
    """Bytes in a size such as `512MiB` or `2GB`."""
    if isinstance(size, int):
        return size
    match = _SIZE.fullmatch(size.strip())
    if match is None:
        raise InvalidArgument(f"{size[:50]!r} is not a size: write it like 512MiB or 2GB")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


class Options(Struct, frozen=True, kw_only=True):
    memory: int = 512 * MIB
    # Off, cells that a GC rule excludes stay visible and on disk.
    collect: bool = True
    # Off, only memory pressure and explicit calls flush, compact, split or merge.
    background: bool = True
    # A tablet splits above this size, and neighbours merge below a quarter of it together.
    tablet_size: int = 256 * MIB
    # Off in a cluster, whose planner knows which small tablets were split for their load.
    merges: bool = True
    # On in a cluster, whose syncs are slow: a group commit may wait for the last one's callers.
    commit_delay: bool = False
    # The least seconds from one group commit to the next, unless the first was full.
    commit_interval: float = 0.0
    # Past this size of log, the tablets that need its start are flushed, and past twice
    # this size, writers wait. 0 suits the memory.
    log_size: int = 0
    # Seconds without a write after which a tablet is flushed and compacted.
    idle: float = 30.0

    def __post_init__(self) -> None:
        if self.memory < MIN_MEMORY:
            raise InvalidArgument(f"memory must be at least 8MiB, not {self.memory} bytes")

    @property
    def memtable_bytes(self) -> int:
        """Flushing starts at half of this, and writers wait at all of it."""
        return self.memory * 35 // 100

    @property
    def log_bytes(self) -> int:
        return self.log_size or self.memtable_bytes * 3 // 2

    @property
    def cache_bytes(self) -> int:
        """For blocks, indexes and Bloom filters."""
        return self.memory * 45 // 100

    @property
    def plan_bytes(self) -> int:
        """For planned filters and compiled regular expressions. The largest of those must fit."""
        return max(self.memory * 4 // 100, 4 * MIB)

    @property
    def request_bytes(self) -> int:
        """For requests and responses in flight. With less, a few scans would crowd each other."""
        return max(self.memory * 16 // 100, 32 * MIB)
