"""Our decoders take any bytes: they give a result or a clear error, and nothing else."""

import os
import random
import shlex
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ostraca
from ostraca.model import gc
from ostraca.model.packed_row import PackedRowWriter, StoredCell, pack, unpack
from ostraca.storage.log import record as log_record
from ostraca.storage.log.segment import Segment, frame_header, read_frames, whole_frames
from ostraca.storage.row.merge import overlay
from ostraca.storage.sstable import block_codec
from ostraca.storage.sstable.block import BlockBuilder
from ostraca.storage.sstable.bloom import may_hold
from ostraca.storage.sstable.format import PLACE, Directory, encode
from ostraca.storage.sstable.reader import IndexBlock, RowBlock
from ostraca.tabletserver.options import parse_size
from tests.support.shell import Shell

SCALE = int(os.environ.get("OSTRACA_SEEDS", 1))
PACKED = pack([StoredCell(2, b"q%d" % (n // 2), 9 - n, b"v" * n, "l" * (n % 2)) for n in range(6)])
SEGMENT = Segment(5, 77)


def block(value, tail):
    builder = BlockBuilder()
    for n in range(5):
        builder.add(b"a longer key %d" % n, value)
    return builder.take(tail)


def walk(block):
    block.search(b"a longer key 3")
    may_hold(block.content, block.tail, 0xFFFF_FFFF)
    return [(block.key(at), block.value(at)) for at in range(block.count)]


def walk_index(data):
    index = IndexBlock(data, b"")
    return walk(index), [(index.offset(at), index.length(at)) for at in range(index.count)]


def decode_block_trusting(data):
    """With its checksum made right, so that the rest is reached."""
    stored = data[block_codec.HEADER :]
    with suppress(IndexError):
        seed = block_codec._mixed(1, data[8], int.from_bytes(data[9:13], "little"))
        data = block_codec._digest(stored, seed) + data[8:]
    return block_codec.decode_block(data, 1)


DECODERS = {
    "run": (PACKED, lambda data: (unpack(data), overlay([data, PACKED], PackedRowWriter()))),
    "rows": (block(PACKED, encode(Directory([(2, b"q", 0)], [0, 9]))), lambda d: walk(RowBlock(d))),
    "index": (block(PLACE.pack(1, 2), bytes(64)), walk_index),
    "lz4": (block_codec.encode_block(PACKED * 9, "lz4", 1), decode_block_trusting),
    "zstd": (block_codec.encode_block(PACKED * 9, "zstd", 1), decode_block_trusting),
    "record": (
        log_record.encode(7, [log_record.RowChange(1, b"k", PACKED)] * 2),
        log_record.decode,
    ),
    "log": (
        b"".join(frame_header(SEGMENT, position, PACKED) + PACKED for position in (5, 6)),
        lambda data: (list(whole_frames(SEGMENT, data)), list(read_frames(SEGMENT, data))),
    ),
}


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at, size = chance.randrange(len(data) + 1), chance.choice([1, 1, 2, 4, 8])
        patch = chance.choice([b"", b"\xff" * size, bytes(size), chance.randbytes(size)])
        data[at : chance.choice([at, at + size, at + size, len(data)])] = patch
    return bytes(data)


@pytest.mark.parametrize("name", DECODERS)
def test_mangled_bytes_decode_or_are_called_damaged(name):
    sample, decode = DECODERS[name]
    decode(sample)
    chance, refused = random.Random(0), 0
    for _ in range(3000 * SCALE):
        try:
            decode(mutated(sample, chance))
        except ostraca.DataDamaged:
            refused += 1
    assert refused > 0


def text_of(*words):
    return st.lists(st.sampled_from(words) | st.text(max_size=3), max_size=12).map("".join)


@settings(max_examples=300 * SCALE)
@given(text_of("maxversions=", "maxage=", "1", "9" * 19, "d", "ms", " or ", " and ", "(", ")"))
def test_a_gc_policy_is_refused_or_means_the_same_when_printed(text):
    with suppress(ostraca.InvalidArgument):
        rule = gc.parse_policy(text)
        assert gc.clauses(gc.parse_policy(gc.format_policy(rule))) == gc.clauses(rule)


@given(text_of("1", ".", "9" * 15, "MiB", "t", "b", " "))
def test_a_size_is_refused_or_a_count(text):
    with suppress(ostraca.InvalidArgument):
        assert parse_size(text) >= 0


ARGUMENT = text_of(
    *("f", ":", "=", "@", ",", "\\", "\\x", "$'", "'", "-", "1", "9" * 20, "2020-01-01", "d"),
    *("prefix=", "regex=", "count=", "columns=", "cells-per-column=", "at=", "families="),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz")
    Shell()(f"createtable t families=f --data {path}")
    return path


@settings(max_examples=150 * SCALE)
@given(
    st.sampled_from(["set t r", "addtocell t r", "read t", "lookup t r", "deletecolumn t r f"]),
    st.lists(ARGUMENT, min_size=1, max_size=2),
)
def test_a_command_never_ends_in_a_traceback(folder, verb, arguments):
    line = shlex.join([*verb.split(), "--data", str(folder), "--", *arguments])
    assert Shell().run(line).exit_code in (0, 1, 2, 3)
