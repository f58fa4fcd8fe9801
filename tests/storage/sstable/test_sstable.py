import random
from bisect import bisect_left

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostraca.model.packed_row import StoredCell, pack
from ostraca.model.schema import LocalityGroup, Schema
from ostraca.runtime.context import BLOCKING
from ostraca.storage.disk import RealDisk
from ostraca.storage.local_files import LocalFiles
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.sstable import bloom
from ostraca.storage.sstable.block import Block, BlockBuilder
from ostraca.storage.sstable.block_cache import BlockCache, Share
from ostraca.storage.sstable.block_codec import decode_block, encode_block
from ostraca.storage.sstable.file_ref import FileRef
from ostraca.storage.sstable.format import Origin
from ostraca.storage.sstable.pins import Pin
from ostraca.storage.sstable.reader import SSTable, SSTableIterator
from ostraca.storage.sstable.sampling import middle_key
from ostraca.storage.sstable.writer import SSTableWriter

OPTIONS = ReadOptions(BLOCKING)
KEYS = [b"%060d" % n for n in range(0, 6000, 2)]
CACHE_BYTES = 40_000

keys = st.lists(st.sampled_from([b"\0", b"a", b"\xff", b"a" * 7]), max_size=6).map(b"".join)


@given(st.sets(keys, min_size=1), keys)
def test_a_packed_block_is_searched_like_a_sorted_list(stored, wanted):
    builder = BlockBuilder()
    for key in sorted(stored):
        builder.add(key, key[::-1])
    block = Block(builder.take())
    assert block.search(wanted) == bisect_left(sorted(stored), wanted)
    assert block.holds(block.search(wanted), wanted) == (wanted in stored)
    assert [block.value(at)[::-1] for at in range(block.count)] == sorted(stored)


def test_a_bloom_filter_holds_its_keys_and_few_others():
    hashes = [bloom.hash_key(b"%d" % n) for n in range(12_000)]
    bits = bloom.build(b"".join(digest.to_bytes(4, "little") for digest in hashes[:2000]))
    assert all(bloom.may_hold(bits, 0, digest) for digest in hashes[:2000])
    assert sum(bloom.may_hold(bits, 0, digest) for digest in hashes[2000:]) < 200


def row_of(key):
    return pack([StoredCell(2, b"", 0, key)])


@pytest.fixture(scope="module")
def sstable(tmp_path_factory):
    """Of several sections, behind a cache that is much too small for it."""
    files = LocalFiles(RealDisk(), tmp_path_factory.mktemp("files"))
    schema = Schema(groups=(LocalityGroup("default", block_size=1024),))
    out = SSTableWriter(files.create("f"), Origin("t", 1, schema, 0), 7)
    for key in KEYS:
        out.add_row(key, row_of(key))
    ref = FileRef.whole(out.finish("f", 0, ""), 0)
    sstable = SSTable(ref, Pin(), files, BlockCache(CACHE_BYTES), Share(0))
    assert sstable.root(OPTIONS).count > 4
    return sstable


def test_every_row_is_found_and_no_other(sstable):
    for n in range(5999):
        key = b"%060d" % n
        assert sstable.get(key, bloom.hash_key(key), OPTIONS) == (None if n % 2 else row_of(key))


@pytest.mark.parametrize("reverse", [False, True])
def test_ranges_cross_blocks_and_sections(sstable, reverse):
    root, chance = sstable.root(OPTIONS), random.Random(0)
    edges = [root.key(at) + tail for at in range(root.count) for tail in (b"", b"\0")]
    for _ in range(40):
        start, end = sorted(chance.sample([*edges, *chance.sample(KEYS, 5), b"0"], 2))
        rows, found = SSTableIterator(sstable, (start, end), reverse, OPTIONS), []
        rows.advance()
        while rows.key:
            found.append(rows.key)
            rows.advance()
        assert found == sorted((key for key in KEYS if start <= key < end), reverse=reverse)


def test_the_middle_key_halves_the_rows(sstable):
    assert KEYS[1300] < middle_key([sstable]) < KEYS[1700]


@pytest.mark.parametrize(
    ("compression", "repeated", "shrinks"),
    [("lz4", 250, False), ("lz4", 500, True), ("zstd", 250, True), ("zstd", 0, False)],
)
def test_a_file_is_compressed_only_where_that_pays(tmp_path, compression, repeated, shrinks):
    files, chance = LocalFiles(RealDisk(), tmp_path), random.Random(0)
    origin = Origin("t", 1, Schema(groups=(LocalityGroup("default", compression),)), 0)
    rows = {key[-6:]: row_of(bytes(repeated) + chance.randbytes(1000 - repeated)) for key in KEYS}
    out = SSTableWriter(files.create("f"), origin, 7)
    for key, packed in rows.items():
        out.add_row(key, packed)
    ref = FileRef.whole(out.finish("f", 0, ""), 0)
    sstable = SSTable(ref, Pin(), files, BlockCache(CACHE_BYTES), Share(0))
    assert {key: sstable.get(key, bloom.hash_key(key), OPTIONS) for key in rows} == rows
    assert (ref.size < 1000 * len(rows)) == shrinks


def test_a_block_too_large_to_expand_can_be_read_back():
    content = bytes((256 << 20) + 1)
    assert len(decode_block(encode_block(content, "lz4", 7), 7)) == len(content)
