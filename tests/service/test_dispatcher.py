"""A call's life on each transport, with handlers that the tests hold and watch."""

import queue
import threading
import time

import pytest

from ostraca.model.errors import Cancelled, NotFound, PermissionDenied
from ostraca.rpc.streams import BURST_BYTES
from ostraca.runtime.future import Future
from ostraca.service.calls import Interceptor, Method
from tests.support.data_api import refused
from tests.support.servers import TRANSPORTS, serve_folder
from tests.support.waiting import eventually

PATIENCE = 60


class Probe(Interceptor):
    """Methods, and an interceptor that tells how each call ended."""

    def __init__(self):
        self.ends = queue.Queue()
        self.futures = queue.Queue()
        self.produced = 0

    def begin(self, call):
        if call.request == b"unwelcome":
            raise PermissionDenied("go away")
        return call.defer(lambda: None) if call.request == b"stranger" else None

    def end(self, call, error):
        self.ends.put(error)

    def next_end(self):
        return self.ends.get(timeout=PATIENCE)

    def methods(self):
        def method(name, handler, streaming=False, inline=True, access="read"):
            return Method(f"/test/{name}", handler, streaming, inline, access)

        return [
            method("Echo", lambda call: call.request),
            method("Inline", lambda call: thread_name()),
            method("Computes", lambda call: call.compute(thread_name)),
            method("Waits", lambda call: call.defer(thread_name)),
            method("Slow", lambda call: thread_name(), inline=False),
            method("Missing", self._missing),
            method("BuggyRead", lambda call: 1 / 0),
            method("BuggyWrite", lambda call: 1 / 0, access="write"),
            method("Write", self._write, access="write"),
            method("Endless", lambda call: self._endless(int(call.request)), streaming=True),
            method("Breaks", self._breaks, streaming=True),
        ]

    def _missing(self, call):
        raise NotFound("é" * 10_000)

    def _write(self, call):
        self.futures.put(future := Future())
        return future.then(bytes)

    def _endless(self, size):
        while True:
            self.produced += size
            yield bytes(size) or None

    def _breaks(self, call):
        yield b"first"
        raise NotFound("gone")


def thread_name():
    return threading.current_thread().name.partition("_")[0].encode()


@pytest.fixture(scope="module", params=TRANSPORTS)
def shared(request, tmp_path_factory):
    probe, folder = Probe(), tmp_path_factory.mktemp("server")
    with serve_folder(folder, request.param, None, probe.methods(), [probe]) as running:
        yield probe, running


@pytest.fixture
def probe(shared):
    probe, running = shared
    eventually(lambda: not running.server._dispatcher._open)  # Those of the test before.
    probe.__init__()
    return probe


@pytest.fixture
def channel(shared, probe):
    with shared[1].channel() as channel:
        yield channel


def test_each_kind_of_work_has_its_kind_of_thread(channel):
    def thread_of(name, request=b""):
        return channel.unary_unary(f"/test/{name}")(request)

    assert thread_of("Inline") == b"receive"
    assert thread_of("Inline", bytes(100_000)) == thread_of("Computes") == b"compute"
    assert thread_of("Inline", b"stranger") == b"compute"
    assert thread_of("Waits") == thread_of("Slow") == b"worker"


def test_an_interceptor_hears_the_end_of_each_call_that_it_accepted(channel, probe):
    with refused("PERMISSION_DENIED", "go away"):
        channel.unary_unary("/test/Echo")(b"unwelcome")
    with refused("NOT_FOUND", "é" * 100):
        channel.unary_unary("/test/Missing")(b"")
    assert isinstance(probe.next_end(), NotFound)
    assert channel.unary_unary("/test/Echo")(b"") == b""
    assert probe.next_end() is None


def test_a_bug_is_logged_and_is_not_an_invitation_to_retry(channel, caplog):
    for name in ("BuggyRead", "BuggyWrite"):
        with refused("UNKNOWN", "internal error"):
            channel.unary_unary(f"/test/{name}")(b"")
    assert "ZeroDivisionError" in caplog.text


def test_messages_before_an_error_arrive(channel):
    stream = channel.unary_stream("/test/Breaks")(b"")
    assert next(stream) == b"first"
    with refused("NOT_FOUND", "gone"):
        next(stream)


def test_a_paused_reader_is_held_back_and_disturbs_no_other_call(shared, channel, probe):
    stream = channel.unary_stream("/test/Endless")(b"100000")
    next(stream)
    [call] = shared[1].server._dispatcher._open
    eventually(lambda: call.in_transit() > BURST_BYTES)
    seen = probe.produced
    assert all(channel.unary_unary("/test/Echo")(b"hello") == b"hello" for _ in range(20))
    assert probe.produced < 200_000_000
    for _ in range(seen // 100_000 + 10):
        assert len(next(stream)) == 100_000
    stream.cancel()
    assert any(isinstance(probe.next_end(), Cancelled) for _ in range(100_000))


def test_stalled_readers_do_not_stop_others_and_do_not_delay_the_end(tmp_path):
    probe = Probe()
    with (
        serve_folder(tmp_path, methods=probe.methods()) as running,
        running.channel([("grpc.http2.bdp_probe", 0)]) as channel,
    ):
        streams = [channel.unary_stream("/test/Endless")(b"100000") for _ in range(20)]
        for stream in streams:
            assert all(len(next(stream)) == 100_000 for _ in range(10))
        running.server.stop()


def test_a_scan_that_sends_nothing_stops_when_its_caller_leaves_or_runs_out_of_time(channel, probe):
    stream = channel.unary_stream("/test/Endless")(b"0")
    channel.unary_unary("/test/Echo")(b"")
    assert probe.next_end() is None
    stream.cancel()
    assert isinstance(probe.next_end(), Cancelled)
    with refused("DEADLINE_EXCEEDED"):
        next(channel.unary_stream("/test/Endless")(b"0", timeout=0.5))
    assert probe.next_end() is not None


def test_thousands_of_waiting_calls_hold_no_threads(shared, probe):
    threads = threading.active_count()
    channels = [shared[1].channel([("grpc.use_local_subchannel_pool", 1)]) for _ in range(3)]
    calls = [each.unary_unary("/test/Write").future(b"") for each in channels for _ in range(1000)]
    waiting = [probe.futures.get(timeout=PATIENCE) for _ in calls]
    assert threading.active_count() < threads + 10
    for future in waiting:
        future.set_result(b"done")
    assert {call.result() for call in calls} == {b"done"}
    for channel in channels:
        channel.close()


def test_frequent_pings_do_not_end_a_connection(shared, probe):
    options = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    with shared[1].channel(options) as channel:
        call = channel.unary_unary("/test/Write").future(b"")
        future = probe.futures.get(timeout=PATIENCE)
        time.sleep(1)
        future.set_result(b"done")
        assert call.result() == b"done"


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_stopping_answers_writes_under_way_and_cuts_scans_short(tmp_path, transport):
    probe = Probe()
    with (
        serve_folder(tmp_path, transport, None, probe.methods(), [probe]) as running,
        running.channel() as channel,
    ):
        scan = channel.unary_stream("/test/Endless")(b"0")
        write = channel.unary_unary("/test/Write").future(b"")
        future = probe.futures.get(timeout=PATIENCE)
        stopping = threading.Thread(target=running.server.stop, args=[PATIENCE])
        stopping.start()
        with refused("UNAVAILABLE", "shutting down"):
            next(scan)
        with refused("UNAVAILABLE"):
            channel.unary_unary("/test/Write")(b"")
        future.set_result(b"durable")
        assert write.result() == b"durable"
        stopping.join()


def test_a_write_that_outlasts_the_grace_is_not_called_safe_to_retry(tmp_path):
    probe = Probe()
    with serve_folder(tmp_path, methods=probe.methods()) as running, running.channel() as channel:
        write = channel.unary_unary("/test/Write").future(b"")
        probe.futures.get(timeout=PATIENCE)
        running.server.stop(grace=0)
        with refused("UNKNOWN"):
            write.result()
