import os
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ostraca.model.errors import DataDamaged, FailedPrecondition, InvalidArgument, StorageFailed
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.disk_cache import CHUNK, DiskCache
from ostraca.storage.objects.files import ObjectFiles
from tests.support.clusters import new_bucket, new_store_url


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
    assert not cache or os.fstat(cache._file.fileno()).st_size <= capacity


def test_a_new_file_is_read_from_the_cache(bucket, tmp_path):
    files = ObjectFiles(bucket, DiskCache(tmp_path, 10 * CHUNK))
    data = stored(files, 600_000)
    bucket.delete(["files/file"])
    assert files.read("file", 0, len(data)) == data


def test_damage_in_the_cache_is_only_a_miss(bucket, tmp_path):
    files = ObjectFiles(bucket, DiskCache(tmp_path, 10 * CHUNK))
    data = stored(files, 600_000)
    os.pwrite(files.cache._file.fileno(), b"damage", 20_000)
    os.ftruncate(files.cache._file.fileno(), 500_000)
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


def test_the_first_claim_wins(bucket):
    bucket.check_create_if_absent()
    assert [bucket.claim("a", b"1"), bucket.claim("a", b"2")] == [b"1", b"1"]


@pytest.mark.parametrize("status", [200, 400])
def test_a_store_that_ignores_or_rejects_conditions_is_refused(monkeypatch, status):
    class Store(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status if "if-none-match" in self.headers else 200)
            self.send_header("etag", '"1"')
            self.end_headers()

    url = new_store_url()
    with HTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(FailedPrecondition, match="does not support create-if-absent"):
            Bucket(url).check_create_if_absent()
        server.shutdown()


def test_bad_settings_are_named(monkeypatch):
    url = new_store_url()
    with pytest.raises(InvalidArgument, match="not an object store"):
        Bucket("file:///data")
    with pytest.raises(StorageFailed, match="bucket does not exist"):
        Bucket("s3://no-such-bucket/x").check_create_if_absent()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StorageFailed, match="SignatureDoesNotMatch"):
        Bucket(url).check_create_if_absent()
