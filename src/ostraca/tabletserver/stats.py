"""What a tablet server says about its own work."""

from msgspec import Struct


class TabletServerStats(Struct, frozen=True, kw_only=True):
    # Counted since it started.
    syncs: int
    sync_seconds: float
    cache_hits: int
    cache_misses: int
    flushes: int
    compactions: int
    sstable_bytes_written: int
    write_stalls: int
    # At this moment.
    cache_bytes: int
    memtable_bytes: int
    tablets: int
    sstables: int
    sstable_bytes: int
    compaction_debt_bytes: int
    failure: str  # Why writes or flushes are failing, if they are.
