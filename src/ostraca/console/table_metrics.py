"""The metrics that have a table's full name as a label."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ostraca.console.server_parts import ServerParts
from ostraca.model.errors import Error
from ostraca.views.maintenance_threads import maintained_views

_LABEL = ["table"]


def table_metrics(server: ServerParts) -> Iterator[Metric]:
    yield from _calls(server)
    yield from _tablets(server)
    yield _last_backups(server)
    yield from _views(server)
    yield from _replication(server)


def _calls(server: ServerParts) -> Iterator[Metric]:
    calls = CounterMetricFamily("ostraca_table_requests", "Data calls.", labels=_LABEL)
    seconds = CounterMetricFamily("ostraca_table_request_seconds", "Their time.", labels=_LABEL)
    errors = CounterMetricFamily("ostraca_table_errors", "Those that failed.", labels=_LABEL)
    written = CounterMetricFamily("ostraca_table_rows_written", "Rows written.", labels=_LABEL)
    failed = CounterMetricFamily("ostraca_table_rows_failed", "Rows not written.", labels=_LABEL)
    for name, stats in sorted(server.requests.tables.copy().items()):
        if server.host.admin.cached_table(name) is None:
            server.requests.tables.pop(name, None)
            continue
        calls.add_metric([name], stats.calls)
        seconds.add_metric([name], stats.seconds)
        errors.add_metric([name], stats.errors)
        written.add_metric([name], stats.rows_written)
        failed.add_metric([name], stats.rows_failed)
    yield from (calls, seconds, errors, written, failed)


def _tablets(server: ServerParts) -> Iterator[Metric]:
    count = GaugeMetricFamily("ostraca_table_tablets", "Tablets on this node.", labels=_LABEL)
    size = GaugeMetricFamily("ostraca_table_bytes", "Their size, flushed or not.", labels=_LABEL)
    load = GaugeMetricFamily("ostraca_table_load_cores", "Their load.", labels=_LABEL)
    monitor = server.host.tablet_server.load_monitor
    loads: defaultdict[int, float] = defaultdict(float)
    for busy in monitor.report().tablets:
        loads[busy.table] += busy.load
    for table, tablets in monitor.served():
        count.add_metric([table.name], len(tablets))
        size.add_metric([table.name], sum(tablet.size for tablet in tablets))
        load.add_metric([table.name], loads[table.id])
    yield from (count, size, load)


def _last_backups(server: ServerParts) -> Metric:
    """In a cluster the master alone reports these, as they take a scan of the catalog."""
    taken = GaugeMetricFamily(
        "ostraca_table_last_backup_timestamp_seconds", "When it was taken.", labels=_LABEL
    )
    session = server.lifecycle.session if server.lifecycle else None
    if session is None or (session.master is not None and session.membership.lease.holds()):
        with suppress(Error):
            for name, micros in sorted(server.host.backups.last_backups().items()):
                taken.add_metric([name], micros / 1e6)
    return taken


def _views(server: ServerParts) -> Iterator[Metric]:
    """Each materialized view is reported by the node that maintains it."""
    lag = GaugeMetricFamily(
        "ostraca_view_lag_seconds", "The age of the oldest change that it lacks.", labels=["view"]
    )
    left_out = GaugeMetricFamily(
        "ostraca_view_rows_left_out", "Rows and groups on which its query fails.", labels=["view"]
    )
    views = maintained_views(server.host)
    for view in views.own():
        with suppress(Error):
            progress = views.progress(view.name)
            lag.add_metric([view.name], progress.lag / 1e6)
            left_out.add_metric([view.name], progress.left_out)
    yield from (lag, left_out)


def _replication(server: ServerParts) -> Iterator[Metric]:
    """In a cluster the master alone reports these."""
    meanings = {
        "lag_seconds": "This site has all of the peer's writes but those of so many seconds.",
        "backlog_bytes": "What the peer has yet to read from this site.",
        "failing": "1 if the peer's changes cannot be read, or it has to be seeded again.",
    }
    lag, backlog, failing = (
        GaugeMetricFamily(f"ostraca_replication_{name}", meaning, labels=["table", "peer"])
        for name, meaning in meanings.items()
    )
    for table in server.replicator.status() if server.replicator.leads() else ():
        for peer in table.peers:
            labels = [table.table, peer.name]
            if peer.lag is not None:
                lag.add_metric(labels, peer.lag)
            backlog.add_metric(labels, peer.backlog)
            failing.add_metric(labels, bool(peer.error or table.error or peer.state == "stale"))
    yield from (lag, backlog, failing)
