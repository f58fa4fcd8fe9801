"""Our client, blocking and on each kind of loop, against our server and grpcio's."""

import asyncio
import os
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest

from ostraca.rpc.addresses import listen
from ostraca.rpc.channel import Channel, background_loop
from ostraca.rpc.client import CallFailed
from ostraca.rpc.status import Code, Status
from ostraca.rpc.tls import ClientTls
from tests.support.echo import PATIENCE, serve_echo


def blocking(channel, path, request, timeout):
    try:
        return channel.call(path, request, timeout)
    except CallFailed as failure:
        return failure


def in_background(channel, path, request, timeout):
    loop, outcomes = background_loop(), queue.Queue()
    loop.call_soon_threadsafe(lambda: channel.start(loop, path, request, timeout, outcomes.put))
    return outcomes.get(timeout=PATIENCE)


def with_asyncio(channel, path, request, timeout):
    async def call():
        loop = asyncio.get_running_loop()
        channel.start(loop, path, request, timeout, (outcome := loop.create_future()).set_result)
        return await outcome

    return asyncio.run(call())


@pytest.fixture(params=[blocking, in_background, with_asyncio])
def ask(request):
    return lambda channel, method, message=b"", timeout=None: request.param(
        channel, f"/test/{method}", message, timeout
    )


@pytest.fixture
def served(tls, authority):
    with (
        serve_echo(tls) as (listener, echo),
        closing(Channel(listener.address, tls and ClientTls(authority.ca))) as channel,
    ):
        yield listener, echo, channel


def test_answers_and_statuses_arrive(served, ask):
    channel = served[2]
    for size in (0, 100, 4_000_000):
        assert ask(channel, "Same", message := os.urandom(size)) == message
    failure = ask(channel, "Fail", "é%".encode())
    assert failure.status == Status(Code.NOT_FOUND, "é%", {"why-bin": "é%".encode()})
    too_large = ask(channel, "Same", bytes(50_000_000))
    assert (too_large.status.code, too_large.delivered) == (Code.INVALID_ARGUMENT, False)
    assert ask(channel, "Same", b"more") == b"more"


def test_a_call_that_runs_out_of_time_may_have_been_acted_on(served, ask):
    assert ask(served[2], "Same") == b""
    for timeout in (0.05, 0.5, 5):
        failure = ask(served[2], "Hold", timeout=timeout)
        if failure.delivered:
            break
    assert (failure.status.code, failure.delivered) == (Code.DEADLINE_EXCEEDED, True)


def test_a_server_that_left_between_calls_puts_none_in_doubt(served, ask, tls):
    listener, _, channel = served
    assert ask(channel, "Same") == b""
    listener.close(PATIENCE)
    assert not ask(channel, "Same").delivered
    with serve_echo(tls, sock=listen("127.0.0.1", listener.port)):
        assert ask(channel, "Same", b"back") == b"back"


def test_closing_fails_the_calls_that_are_under_way(served, ask):
    _, echo, channel = served
    with ThreadPoolExecutor() as threads:
        held = threads.submit(ask, channel, "Hold")
        echo.next_held()
        channel.close()
        assert held.result(PATIENCE).delivered
    assert not ask(channel, "Same").delivered


def test_calls_past_the_servers_limit_wait_their_turn_on_one_connection(served):
    listener, _, channel = served
    loop, answers = background_loop(), queue.Queue()
    requests = [b"%d" % number for number in range(3000)]
    loop.call_soon_threadsafe(
        lambda: [channel.start(loop, "/test/Same", each, None, answers.put) for each in requests]
    )
    assert [answers.get(timeout=PATIENCE) for _ in requests] == requests
    assert len(listener.connections) == 1


def test_grpcios_server_understands_us(ask):
    def answer(request, context):
        assert 0 < context.time_remaining() < 1.1 * PATIENCE
        return dict(context.invocation_metadata())["x-name"].encode() + request

    server = grpc.server(ThreadPoolExecutor(1))
    methods = {"Greet": grpc.unary_unary_rpc_method_handler(answer)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with closing(Channel(f"127.0.0.1:{port}", headers=[("x-name", "Ada")])) as channel:
        assert ask(channel, "Greet", bytes(1_000_000), PATIENCE) == b"Ada" + bytes(1_000_000)
        assert ask(channel, "Other").status.code == Code.UNIMPLEMENTED
    server.stop(None).wait()
