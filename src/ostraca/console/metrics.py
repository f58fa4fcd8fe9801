"""`/metrics` and `/healthz`. Both are worked out when they are asked for."""

import shutil
from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from starlette.responses import PlainTextResponse, Response

import ostraca
from ostraca.console.server_parts import ServerParts
from ostraca.console.table_metrics import table_metrics
from ostraca.console.visit import Visit
from ostraca.service.request_stats import BOUNDS, RequestStats, method_name
from ostraca.tabletserver.server import TabletServerStats

if TYPE_CHECKING:
    from ostraca.cluster.member.lifecycle import Lifecycle

# By the field of `TabletServerStats`, which is also the metric's name.
_COUNTERS = {
    "syncs": "Group commits of the log.",
    "sync_seconds": "Time spent making the log durable.",
    "cache_hits": "Blocks, indexes and filters found in memory.",
    "cache_misses": "Blocks, indexes and filters read from a file.",
    "flushes": "Memtables written as SSTables.",
    "compactions": "Compactions finished.",
    "sstable_bytes_written": "Bytes written by flushes and compactions.",
    "write_stalls": "Times that writers waited for a flush.",
}
_GAUGES = {
    "cache_bytes": "Memory in the block cache.",
    "memtable_bytes": "Memory in memtables.",
    "tablets": "Tablets that this node serves.",
    "sstables": "SSTables of those tablets.",
    "sstable_bytes": "Their size.",
    "compaction_debt_bytes": "Bytes that compactions are due to rewrite.",
}


def metrics(visit: Visit) -> Response:
    visit.caller.require_monitor()
    registry = CollectorRegistry()
    registry.register(_Server(visit.server))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def health(server: ServerParts) -> Response:
    """Anyone may ask, so the reason, which may name files, stays in the log."""
    if not _is_healthy(server, server.host.tablet_server.stats()):
        return PlainTextResponse("failing: the server's log says why\n", 503)
    return PlainTextResponse("ok\n")


def _is_healthy(server: ServerParts, stats: TabletServerStats) -> bool:
    if server.tls is not None and server.tls.expired():
        return False
    if stats.failure or server.lifecycle is None:
        return not stats.failure
    if server.lifecycle.is_leaving():  # So that a load balancer turns away before the port closes.
        return False
    session = server.lifecycle.session
    troubled = server.lifecycle.trouble or session.trouble() or session.faults()
    return session.membership.lease.holds() and not troubled


class _Server(Collector):
    def __init__(self, server: ServerParts) -> None:
        self._server = server

    def collect(self) -> Iterator[Metric]:
        stats = self._server.host.tablet_server.stats()
        healthy = _is_healthy(self._server, stats)
        yield InfoMetricFamily("ostraca", "The version.", {"version": ostraca.__version__})
        yield GaugeMetricFamily("ostraca_healthy", "1 if /healthz is OK.", healthy)
        yield from _requests(self._server.requests)
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"ostraca_{name}", meaning, getattr(stats, name))
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"ostraca_{name}", meaning, getattr(stats, name))
        yield GaugeMetricFamily(
            "ostraca_memory_budget_bytes", "As set by --memory.", self._server.host.options.memory
        )
        yield from table_metrics(self._server)
        if self._server.folder is not None:
            disk = shutil.disk_usage(self._server.folder)
            yield GaugeMetricFamily("ostraca_disk_bytes", "The data or cache disk.", disk.total)
            yield GaugeMetricFamily("ostraca_disk_free_bytes", "What is left of it.", disk.free)
        if self._server.tls is not None:
            name = "ostraca_certificate_expiry_timestamp_seconds"
            yield GaugeMetricFamily(
                name, "Of the one in use.", self._server.tls.expires.timestamp()
            )
        if self._server.lifecycle is not None:
            session = self._server.lifecycle.session
            members, leads = len(session.membership.members), session.master is not None
            yield GaugeMetricFamily(
                "ostraca_cluster_nodes", "Members that this node sees.", members
            )
            yield GaugeMetricFamily("ostraca_master", "1 if this node is the master.", leads)
            if (master := session.master) is not None:
                meaning = "Tablets that have no node, or that theirs has not loaded."
                yield GaugeMetricFamily("ostraca_unserved_tablets", meaning, master.unserved())
            yield from _store_requests(self._server.lifecycle)


def _store_requests(lifecycle: "Lifecycle") -> Iterator[Metric]:
    requests = CounterMetricFamily(
        "ostraca_store_requests", "Requests sent to object stores.", labels=["store", "kind"]
    )
    failures = CounterMetricFamily(
        "ostraca_store_failures", "Those that failed, or met with silence.", labels=["store"]
    )
    for bucket in lifecycle.stores.opened():
        failures.add_metric([bucket.url], bucket.failures)
        for kind, count in sorted(dict(bucket.requests).items()):
            requests.add_metric([bucket.url, kind], count)
    yield requests
    yield failures


def _requests(stats: RequestStats) -> Iterator[Metric]:
    seconds = HistogramMetricFamily(
        "ostraca_request_seconds", "From a call's arrival to its end.", labels=["method"]
    )
    errors = CounterMetricFamily(
        "ostraca_request_errors", "Calls that failed, by gRPC status.", labels=["method", "code"]
    )
    rows = CounterMetricFamily(
        "ostraca_failed_rows", "Rows that were not written.", labels=["method", "code"]
    )
    bounds = [*map(str, BOUNDS), "+Inf"]
    for path, method in sorted(stats.methods.copy().items()):
        buckets = list(zip(bounds, accumulate(method.buckets), strict=True))
        seconds.add_metric([method_name(path)], buckets, method.seconds)
        for code, count in method.errors.copy().items():
            errors.add_metric([method_name(path), code], count)
        for code, count in method.failed_rows.copy().items():
            rows.add_metric([method_name(path), code], count)
    yield from (seconds, errors, rows)
    yield GaugeMetricFamily("ostraca_requests_in_flight", "Calls under way.", stats.in_flight)
    yield CounterMetricFamily("ostraca_slow_requests", "Calls past --slow-ms.", stats.slow_count)
