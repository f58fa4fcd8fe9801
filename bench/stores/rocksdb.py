"""RocksDB: raw bytes, LZ4, Bloom filters on row keys, and one synced write for each batch.

A cell's key is its row, column and timestamp. Row keys have one length, so nothing is escaped.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import rocksdict

from bench.stores import COLUMNS, Row, Store

_KEY = 16
_TIME = 8


class RocksDb(Store):
    def __init__(self, folder: str, memory: int) -> None:
        blocks = rocksdict.BlockBasedOptions()
        blocks.set_block_cache(rocksdict.Cache(memory // 2))
        blocks.set_bloom_filter(10, False)
        options = rocksdict.Options(raw_mode=True)
        options.set_block_based_table_factory(blocks)
        options.set_prefix_extractor(rocksdict.SliceTransform.create_fixed_prefix(_KEY))
        options.set_compression_type(rocksdict.DBCompressionType.lz4())
        options.set_write_buffer_size(memory // 4)
        options.set_level_compaction_dynamic_level_bytes(True)
        options.set_enable_blob_files(True)
        options.set_min_blob_size(32 << 10)
        options.set_blob_compression_type(rocksdict.DBCompressionType.lz4())
        self._db: Any = rocksdict.Rdict(folder, options)
        self._synced = rocksdict.WriteOptions()
        self._synced.sync = True
        self._one_row = rocksdict.ReadOptions()
        self._one_row.set_prefix_same_as_start(True)
        self._all_rows = rocksdict.ReadOptions()
        self._all_rows.set_total_order_seek(True)

    def put(self, rows: Sequence[Row], timestamp: int) -> None:
        batch, time = rocksdict.WriteBatch(raw_mode=True), timestamp.to_bytes(_TIME)
        put = batch.put
        for key, values in sorted(rows):
            for column, value in values.items():
                put(key + column + time, value)
        self._db.write(batch, self._synced)

    def delete(self, keys: Sequence[bytes], timestamp: int) -> None:
        # Range deletes would need no timestamp, but many of them slow every read.
        batch, time = rocksdict.WriteBatch(raw_mode=True), timestamp.to_bytes(_TIME)
        for key in sorted(keys):
            for column in COLUMNS:
                batch.delete(key + column + time)
        self._db.write(batch, self._synced)

    def flush(self) -> None:
        self._db.flush()

    def read(self, key: bytes) -> dict[bytes, bytes]:
        cells = self._db.items(from_key=key, read_opt=self._one_row)
        return {name[_KEY:-_TIME]: value for name, value in cells}

    def scan(self, start: bytes, end: bytes) -> Iterator[Row]:
        current = b""
        values: dict[bytes, bytes] = {}
        for name, value in self._db.items(from_key=start, read_opt=self._all_rows):
            if (key := name[:_KEY]) != current:
                if key >= end:
                    break
                if values:
                    yield current, values
                current, values = key, {}
            values[name[_KEY:-_TIME]] = value
        if values:
            yield current, values


def open_store(place: str, memory: int) -> Store:
    return RocksDb(place, memory)
