import os
import random
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from ostraca.model.errors import DataDamaged, FailedPrecondition
from ostraca.storage.objects.bucket import PART, Bucket
from ostraca.storage.objects.disk_cache import CHUNK, DiskCache
from ostraca.storage.objects.files import ObjectFiles
from tests.support.clusters import new_bucket, proxied
from tests.support.waiting import eventually


@pytest.fixture
def bucket():
    return new_bucket()


def stored(files, size, name="file"):
    data = random.Random(size).randbytes(size)
    new = files.create(name)
    for at in range(0, size, 100_000):
        new.write(data[at : at + 100_000])
    new.finish()
    return data


@pytest.mark.parametrize("capacity", [None, 2 * CHUNK, 100 * CHUNK])
def test_any_range_reads_back_whatever_the_cache_holds(bucket, tmp_path, capacity):
    cache = capacity and DiskCache(tmp_path, capacity)
    files = ObjectFiles(bucket, cache)
    data = stored(files, 9_000_001)
    chance = random.Random(1)
    for length in [0, 1, 5000, CHUNK, 3 * CHUNK + 1] * 5:
        for offset in (chance.randrange(len(data) - length), len(data) - length, CHUNK):
            assert files.read("file", offset, length) == data[offset : offset + length]
    assert not cache or (tmp_path / "chunks").stat().st_size <= capacity


def test_a_new_file_is_read_from_the_cache(bucket, tmp_path):
    files = ObjectFiles(bucket, DiskCache(tmp_path, 10 * CHUNK))
    data = stored(files, 600_000)
    bucket.delete(["files/file"])
    assert files.read("file", 0, len(data)) == data


def test_damage_in_the_cache_is_only_a_miss(bucket, tmp_path):
    files = ObjectFiles(bucket, DiskCache(tmp_path, 10 * CHUNK))
    data = stored(files, 600_000)
    with (tmp_path / "chunks").open("r+b") as chunks:
        os.pwrite(chunks.fileno(), b"damage", 20_000)
        chunks.truncate(500_000)
    assert files.read("file", 19_000, 2000) == data[19_000:21_000]
    assert files.read("file", 0, len(data)) == data


@pytest.mark.parametrize(("name", "offset"), [("file", 995), ("file", 2 * CHUNK), ("other", 0)])
def test_a_missing_or_short_file_is_damage(bucket, tmp_path, name, offset):
    stored(ObjectFiles(bucket), 1000)
    for cache in (None, DiskCache(tmp_path, CHUNK)):
        with pytest.raises(DataDamaged, match=f"files/{name} is missing or too short"):
            ObjectFiles(bucket, cache).read(name, offset, 10)


def test_only_finished_files_are_listed_and_deleting_twice_is_fine(bucket):
    files = ObjectFiles(bucket)
    stored(files, 10)
    new = files.create("unfinished")
    new.write(b"x")
    new.abandon()
    assert files.names() == ["file"]
    files.delete("file")
    files.delete("file")
    assert files.names() == []


def test_a_folder_with_other_files_is_not_taken_for_a_cache(tmp_path):
    (tmp_path / "catalog.sqlite").touch()
    with pytest.raises(FailedPrecondition, match="not a cluster's cache folder"):
        DiskCache(tmp_path, CHUNK)


def test_the_cache_is_kept_across_a_restart(bucket, tmp_path):
    data = stored(ObjectFiles(bucket, DiskCache(tmp_path, 10 * CHUNK)), 600_000)
    bucket.delete(["files/file"])
    assert ObjectFiles(bucket, DiskCache(tmp_path, 10 * CHUNK)).read("file", 0, len(data)) == data


@pytest.mark.parametrize("seed", range(8))
def test_whatever_a_power_cut_leaves_of_the_cache_is_only_a_miss(bucket, tmp_path, seed):
    """Each of its files may be older than the other, cut short, or garbled."""
    chance, files = random.Random(seed), ObjectFiles(bucket, DiskCache(tmp_path, 4 * CHUNK))
    wanted = {"old": stored(files, 700_000, "old")}
    path = tmp_path / ("chunks", "index")[seed % 2]
    earlier = path.read_bytes()
    wanted["new"] = stored(files, 900_000, "new")
    content = bytearray(earlier if seed & 2 else path.read_bytes())
    content[chance.randrange(len(content))] ^= 1
    path.write_bytes(content[: chance.randrange(len(content))] if seed & 4 else content)
    files = ObjectFiles(bucket, DiskCache(tmp_path, chance.choice([2, 4, 8]) * CHUNK))
    assert {name: files.read(name, 0, len(data)) for name, data in wanted.items()} == wanted


@pytest.mark.parametrize("room", [0, 3 * CHUNK + 100])
def test_a_full_disk_stops_neither_uploads_nor_reads(bucket, tmp_path, room):
    files = ObjectFiles(bucket, DiskCache(tmp_path, 1000 * CHUNK))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        data = stored(files, 12_000_000)
        blocks = [files.read("file", at, 12_000) for at in range(0, len(data), 12_000)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert b"".join(blocks) == data
    assert bucket.requests["get"] < 100


@pytest.mark.parametrize("step", [1, -1])
def test_a_scan_is_read_ahead_and_scattered_reads_are_not(bucket, tmp_path, step):
    data = stored(ObjectFiles(bucket), 100 * CHUNK)
    files = ObjectFiles(bucket, DiskCache(tmp_path / "scan", 1000 * CHUNK))
    for at in range(0, len(data), CHUNK // 4)[::step]:
        assert files.read("file", at, CHUNK // 4) == data[at : at + CHUNK // 4]
    assert bucket.requests.pop("get") <= 20
    files = ObjectFiles(bucket, DiskCache(tmp_path / "scattered", 1000 * CHUNK))
    for index in (50, 10, 90, 30, 70):
        files.read("file", index * CHUNK, 10)
    assert sum(files.cache.has("file", index) for index in range(100)) == 5


def test_readers_of_one_chunk_share_a_request(tmp_path):
    with proxied(delay=0.2) as (_, url), ThreadPoolExecutor(8) as pool:
        files = ObjectFiles(Bucket(url, patience=30), DiskCache(tmp_path, 10 * CHUNK))
        data = stored(ObjectFiles(files.bucket), 8000)
        assert b"".join(pool.map(lambda n: files.read("file", n * 1000, 1000), range(8))) == data
        assert files.bucket.requests["get"] == 1


def test_an_upload_in_parts_outlasts_a_failed_part_and_is_aborted_if_abandoned():
    with proxied() as (proxy, url):
        files = ObjectFiles(Bucket(url))
        proxy.fail_next("PUT .*partNumber=2", "slow down")
        data = stored(files, 2 * PART + 1)
        assert files.read("file", 0, len(data)) == data
        new = files.create("abandoned")
        new.write(data)
        new.abandon()
        eventually(lambda: proxy.seen("DELETE .*abandoned.*uploadId"))
        assert files.names() == ["file"]
