import pytest

from ostraca.storage.sstable.block import Block, BlockBuilder
from ostraca.storage.sstable.block_cache import BlockCache, Share

BLOCKS = 1000  # That the cache holds.


def new_block():
    builder = BlockBuilder()
    builder.add(b"key", bytes(8000))
    return Block(builder.take())


SIZE = new_block().size


class File:
    def __init__(self, cache, blocks, salt, share=None):
        self.cache, self.salt, self.share = cache, salt, share or Share(0)
        self.blocks = [None] * blocks

    def scan(self):
        """Returns the share of its blocks that were cached."""
        hits = 0
        for at, found in enumerate(self.blocks):
            if found is None:
                self.cache.offer(self.blocks, at, new_block(), self.share, self.salt ^ at * 8192)
            else:
                found.used = True
                hits += 1
        return hits / len(self.blocks)


@pytest.fixture
def cache():
    return BlockCache(BLOCKS * SIZE)


@pytest.fixture
def full_cache(cache):
    File(cache, BLOCKS, 1).scan()
    return cache


def test_a_cache_with_room_takes_in_every_block(cache):
    file = File(cache, BLOCKS, 1)
    assert (file.scan(), file.scan()) == (0, 1)


def test_a_long_scan_leaves_the_hot_blocks_cached(cache):
    hot = File(cache, BLOCKS // 2, 1)
    hot.scan(), hot.scan()
    File(cache, 10 * BLOCKS, 2**64 - 1).scan()
    assert hot.scan() == 1
    assert cache.size <= cache.capacity
    assert cache.misses == BLOCKS // 2 + 10 * BLOCKS


@pytest.mark.parametrize("earlier", [0, BLOCKS, 2 * BLOCKS - 50])
@pytest.mark.parametrize("blocks", [10, BLOCKS // 2, BLOCKS * 8 // 10])
def test_new_hot_blocks_take_over_a_full_cache(full_cache, earlier, blocks):
    if earlier:  # It decides where in these scans the doorkeeper starts afresh.
        File(full_cache, earlier, 2**40).scan()
    hot = File(full_cache, blocks, 2**50)
    assert [hot.scan() for _ in range(4)][-1] == 1


def test_a_reserved_share_takes_in_a_block_at_once(full_cache):
    file = File(full_cache, 100, 2**50, Share(100 * SIZE))
    assert (file.scan(), file.scan()) == (0, 1)
