import os
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from ostraca.model.errors import FailedPrecondition, InvalidArgument, StorageFailed
from ostraca.storage.objects.bucket import Bucket, Refused
from tests.support.clusters import new_bucket, new_store_url, proxied

KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def bucket():
    return new_bucket()


def test_the_first_claim_wins(bucket):
    bucket.check_create_if_absent()
    assert [bucket.claim("a", b"1"), bucket.claim("a", b"2")] == [b"1", b"1"]


@pytest.mark.parametrize("status", [200, 400, 501])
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
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    for query, complaint in [("profile=absent", "absent"), ("regoin=x", "takes parameters")]:
        with pytest.raises(InvalidArgument, match=complaint):
            Bucket(f"{url}?{query}")


@pytest.mark.parametrize("fault", ["slow down", "conflict", "reset"])
def test_a_passing_error_does_not_fail_the_probe(fault):
    with proxied() as (proxy, url):
        proxy.fail_next("PUT .*/probes/[0-9a-f]+$", fault, count=3)
        Bucket(url).check_create_if_absent()
        with proxy.failing(fault, "PUT .*/probes/[0-9a-f]+$"), pytest.raises(StorageFailed):
            Bucket(url, patience=0.5).check_create_if_absent()


def test_the_probe_waits_for_a_store_that_takes_one_write_a_second_to_a_name():
    with proxied(write_interval=1.0) as (_, url):
        bucket = Bucket(url)
        bucket.check_create_if_absent()
        assert bucket.failures


def test_reads_and_listings_that_hang_are_sent_again():
    with proxied() as (proxy, url):
        bucket = Bucket(url)
        bucket.put("folder/a", b"bytes")
        proxy.fail_next("GET .*/a$", "hang")
        proxy.fail_next("GET .*list-type", "hang")
        assert bucket.read("folder/a", 1, 100) == b"ytes"
        assert bucket.sizes("folder", few=True) == {"a": 5}
        assert bucket.failures >= 2
        assert bucket.failing_since is None


@pytest.fixture
def aws_files(tmp_path, monkeypatch):
    """The shared store's keys and endpoint are only in the profile `work`."""
    new_store_url()
    config = tmp_path / "config"
    lines = ["[profile work]", f"endpoint_url = {os.environ['AWS_ENDPOINT_URL']}"]
    lines += [f"{name.lower()} = {os.environ[name]}" for name in KEYS] + ["region = eu-north-1"]
    config.write_text("\n".join(lines) + "\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    for name in (*KEYS, "AWS_REGION"):
        monkeypatch.delenv(name)


@pytest.mark.usefixtures("aws_files")
def test_keys_and_region_come_from_a_profile(monkeypatch):
    with proxied() as (proxy, url):
        with pytest.raises(InvalidArgument, match="found no credentials"):
            Bucket(url)
        monkeypatch.setenv("AWS_PROFILE", "work")
        Bucket(url).put("a", b"1")
        assert "/eu-north-1/" in proxy.requests[-1].headers["authorization"]


@pytest.mark.usefixtures("aws_files")
def test_a_profile_in_the_url_outranks_the_variables(monkeypatch):
    with proxied() as (proxy, _):
        for name, value in (proxy.env | dict.fromkeys(KEYS, "wrong")).items():
            monkeypatch.setenv(name, value)
        Bucket(f"{new_store_url()}?profile=work").put("a", b"1")
        assert not proxy.requests


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "AWS_PROXY_URL"])
def test_a_proxy_is_used(monkeypatch, variable):
    with proxied() as (proxy, _):
        for name in ("NO_PROXY", "no_proxy", "http_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(variable, proxy.url)
        Bucket(new_store_url()).put("a", b"1")
        assert proxy.seen("PUT http://127.0.0.1")


def test_a_private_authority_is_trusted_only_if_it_is_named(monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with proxied(tls=tls) as (_, url):
        with pytest.raises(Refused, match=r"not trusted \(UnknownIssuer\).*AWS_CA_BUNDLE"):
            Bucket(url).put("a", b"1")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        assert Bucket(url).claim("a", b"2") == b"2"
