import errno
import fcntl
import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ostraca.model.limits import MIB
from ostraca.storage.disk import BLOCK, RealDisk, whole_blocks

SIZES = [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, MIB - 1, MIB, 2 * MIB + 7]


def written(path, writes):
    disk = RealDisk()
    handle = disk.create_direct(path)
    for offset, parts in writes:
        disk.write_blocks(handle, offset, parts)
    disk.sync(handle)
    disk.close(handle)
    return path.read_bytes()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.sampled_from(SIZES), max_size=4))
def test_parts_are_followed_by_zeros_and_never_by_an_earlier_write(tmp_path_factory, sizes):
    parts = [random.Random(size).randbytes(size) for size in sizes]
    writes = [(0, [b"\xff" * MIB]), (MIB, parts)]
    found = written(tmp_path_factory.mktemp("disk") / "file", writes)
    assert found[MIB:] == b"".join(parts).ljust(whole_blocks(sum(sizes)), b"\0")


@pytest.mark.skipif(not hasattr(os, "O_DIRECT"), reason="needs direct I/O")
@pytest.mark.parametrize("refused", ["the flag", "the write"])
def test_blocks_go_through_the_page_cache_where_direct_io_is_refused(
    tmp_path, monkeypatch, refused
):
    flags, pwrite = [0], os.pwrite

    def set_flags(handle, command, value):
        if value and refused == "the flag":
            raise OSError(errno.EINVAL, "Invalid argument")
        flags.append(value)

    def write(*arguments):
        if flags[-1]:
            raise OSError(errno.EINVAL, "Invalid argument")
        return pwrite(*arguments)

    monkeypatch.setattr(fcntl, "fcntl", set_flags)
    monkeypatch.setattr(os, "pwrite", write)
    assert written(tmp_path / "file", [(0, [b"a", b"b"])]) == b"ab".ljust(BLOCK, b"\0")
