import json
import logging
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import urlopen

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

import ostraca
from ostraca.client.methods import SERVICE
from ostraca.cluster.trial import free_port
from ostraca.model.errors import NotServing
from ostraca.service.calls import Call
from ostraca.service.request_stats import MethodStats, RequestStats
from tests.support.admin import Cloud
from tests.support.clusters import eventually
from tests.support.servers import Authority, serve_process
from tests.support.shell import Shell


def scrape(served):
    """Values by the name and the labels' values."""
    families = text_string_to_metric_families(served.get("/metrics")[1])
    samples = [sample for family in families for sample in family.samples]
    return {(s.name.removeprefix("ostraca_"), *sorted(s.labels.values())): s.value for s in samples}


def test_requests_errors_and_the_engines_work_are_counted(served, db):
    table = db.create_table("t", ["f"], splits=["m"])
    for key in "abc":
        table.put(key, {"f:": "v"})
    table.flush()
    with pytest.raises(ostraca.NotFound):
        table.get("a", "missing:")
    eventually(lambda: served.stats.in_flight == 0)
    found = scrape(served)
    assert found["request_seconds_count", "Ostraca/Write"] == 3
    assert found["request_seconds_bucket", "10.0", "Ostraca/Write"] == 3
    assert found["request_seconds_sum", "Ostraca/Write"] > 0
    assert found["request_errors_total", "NOT_FOUND", "Ostraca/Read"] == 1
    assert found["syncs_total",] >= 3
    assert [found[name,] for name in ("tablets", "sstables", "healthy")] == [2, 1, 1]


def test_refused_rows_are_counted_and_listed_with_their_table_and_caller(served, db, page):
    table = db.create_table("t", ["f"])
    table.put("text", {"f:n": "not a number"})
    for _ in range(10):
        with pytest.raises(ostraca.Error):
            table.increment("text", "f:n")
        with pytest.raises(ostraca.NotFound):
            table.put("text", {"missing:n": "v"})
    bad = {"set_cell": {"family_name": "missing"}}
    with served.server.channel() as channel:
        entries = [{"row_key": key, "mutations": [bad]} for key in (b"a", b"b", b"c")]
        list(Cloud(channel, "local").data.mutate_rows(table_name=table.path, entries=entries))
    eventually(lambda: served.stats.in_flight == 0)
    found = scrape(served)
    assert found["table_errors_total", table.path] == 21
    assert found["table_rows_failed_total", table.path] == 23
    assert found["table_rows_written_total", table.path] == 1
    assert found["failed_rows_total", "Bigtable/MutateRows", "NOT_FOUND"] == 3
    page.goto(served.url("requests"))
    listed = [row.split("\t") for row in page.locator(".failures tr").all_inner_texts()[1:]]
    assert [(row[1], row[2], row[4], row[5]) for row in listed] == [
        ("Bigtable/MutateRows", "t", "1", "3"),
        ("Ostraca/Write", "t", "10", "10"),
        ("Ostraca/Write", "t", "10", "10"),
    ]
    assert all("127.0.0.1" in row[3] for row in listed)


@pytest.mark.parametrize(
    ("service", "failures"), [(SERVICE, 0), ("google.bigtable.v2.Bigtable", 1)]
)
def test_a_tablet_that_has_moved_is_a_failure_only_for_a_client_that_cannot_follow(
    served, service, failures
):
    path = next(
        path for path in served.server.server.methods if path.startswith(f"/{service}/Read")
    )
    call, stats = Call(served.server.server.methods[path], b""), RequestStats()
    stats.begin(call)
    stats.end(call, NotServing("moved"))
    assert stats.methods[path].errors.total() == len(stats.failures) == failures


def test_a_call_slower_than_every_bucket_shows_its_own_time():
    stats = MethodStats()
    stats.buckets[-1], stats.longest = 1, 12.5
    assert stats.quantile(0.99) == 12.5


def test_the_disk_the_certificate_and_the_last_backup_are_reported(serve, tmp_path):
    tls = Authority(tmp_path).server_tls()
    served = serve(tls=tls, folder=tmp_path)
    with served.server.connect() as db:
        table = db.create_table("t", ["f"])
        table.put("a", {"f:": "v"})
        last_backup = ("table_last_backup_timestamp_seconds", table.path)
        assert last_backup not in scrape(served)
        began = time.time()
        Shell()(f"backup {tmp_path}/copy --server {served.server.address}")
        found = scrape(served)
        assert began <= found[last_backup] <= time.time()
        assert 0 < found["disk_free_bytes",] <= found["disk_bytes",]
        assert found["certificate_expiry_timestamp_seconds",] == tls.expires.timestamp()
        assert found["table_bytes", table.path] > 0
        db.delete_table("t")
        assert [key for key in scrape(served) if table.path in key] == []


def test_every_metric_is_documented(served, db):
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    lines = served.get("/metrics")[1].splitlines()
    names = [line.split()[2] for line in lines if line.startswith("# TYPE ostraca_")]
    assert names
    assert [name for name in names if f"`{name}`" not in page] == []


def test_a_failing_node_is_unhealthy_and_keeps_the_reason_to_itself(served, monkeypatch):
    node = served.server.host.tablet_server
    failing = replace(node.stats(), failure="cannot write /secret/path")
    monkeypatch.setattr(node, "stats", lambda: failing)
    status, body, _ = served.get("/healthz")
    assert (status, "secret" in body, scrape(served)["healthy",]) == (503, False, 0)


def test_a_server_whose_certificate_has_expired_is_unhealthy(serve, tmp_path):
    tls = Authority(tmp_path).server_tls()
    served = serve(tls=tls)
    assert served.get("/healthz")[0] == 200
    tls.expires = datetime.now(UTC)
    assert served.get("/healthz")[0] == 503


def test_slow_requests_are_logged_without_their_data(served, db, caplog):
    table = db.create_table("t", ["f"])
    eventually(lambda: served.stats.in_flight == 0)
    served.stats.slow_seconds = 0
    with caplog.at_level(logging.WARNING, "ostraca.slow"):
        table.put("private-key", {"f:": "private-value"})
        (record,) = eventually(
            lambda: [r for r in caplog.records if getattr(r, "method", "") == "Ostraca/Write"]
        )
    assert (record.table, record.code) == (table.path, "OK")
    assert "private" not in repr(vars(record))
    assert "Ostraca/Write" in served.get("/requests")[1]


def console_url(server):
    lines = iter(server.process.stdout.readline, b"")
    return next(line.decode().split()[1] for line in lines if line.startswith(b"Console:"))


def test_serve_has_the_console_1000_ports_up_and_logs_json():
    port = free_port()
    flags = ["--temporary", "--log-format", "json", "--slow-ms", 0]
    with serve_process(*flags, port=port, stderr=subprocess.PIPE) as server:
        assert console_url(server) == f"http://127.0.0.1:{port + 1000}/"
        with urlopen(f"http://127.0.0.1:{port + 1000}/healthz") as answer:
            assert answer.read() == b"ok\n"
        server.connect().close()
        server.process.terminate()
        events = [json.loads(line) for line in server.process.stderr]
        assert server.process.wait() == 0
    assert "slow request" in [event["message"] for event in events]


def test_a_taken_port_stops_the_server_only_if_it_was_asked_for():
    port = free_port()
    with socket.create_server(("127.0.0.1", port + 1000)):
        with serve_process("--temporary", port=port) as server:
            assert not console_url(server).endswith(f":{port + 1000}/")
        flags = ["serve", "--temporary", "--port", "0", "--http-port", str(port + 1000)]
        refused = subprocess.run([sys.executable, "-m", "ostraca", *flags], capture_output=True)
    assert refused.returncode != 0
    assert b"--http-port" in refused.stderr


def test_a_view_reports_its_lag(served, db):
    db.create_table("t", ["f"]).put("k", {"f:x": "v" * 5000})
    db.create_index("by_x", "t", "f:x")
    text, label = served.get("/metrics")[1], f'{{view="{db.path}/tables/by_x"}}'
    assert f"ostraca_view_lag_seconds{label} 0.0" in text
    assert f"ostraca_view_rows_left_out{label} 1.0" in text
