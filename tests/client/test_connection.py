import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest

import ostraca
from ostraca.client.connection import Connection
from ostraca.client.link import Unreachable
from ostraca.client.methods import Rpc
from ostraca.client.status import Unimplemented
from ostraca.frontends.native.backend import serve
from ostraca.model.errors import StorageFailed
from tests.support.servers import serve_folder

CHANGE = Rpc("Change", float, str)
LOOK = Rpc("Look", float, str, repeatable=True)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    errors = []

    def handle(call, seconds):
        time.sleep(seconds)
        if errors:
            raise errors.pop()
        return "done"

    methods = [serve(CHANGE, handle), serve(LOOK, handle)]
    with serve_folder(tmp_path_factory.mktemp("server"), methods=methods) as running:
        yield running.address, errors


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(params=["call", "submit"])
def ask(request):
    def ask(addresses, rpc=CHANGE, seconds=0.0, **options):
        with closing(Connection(addresses, **options)) as connection:
            if request.param == "call":
                return connection.call(rpc, seconds)
            return connection.submit(rpc, seconds, str).result()

    return ask


def test_a_call_that_never_left_goes_to_the_next_address(ask, shared, dead_address):
    assert ask([dead_address, shared[0]]) == "done"
    with pytest.raises(Unreachable, match=f"cannot connect to {dead_address}: nothing listens"):
        ask([dead_address])


def test_a_refusal_that_changed_nothing_is_tried_again_with_patience(ask, shared):
    address, errors = shared
    errors += [ostraca.Overloaded("busy", 0.01), ostraca.Unavailable("moving")]
    assert ask([address], patience=60) == "done"
    for error in (ostraca.Overloaded("later", 61), StorageFailed("full"), ostraca.NotFound("no")):
        errors.append(error)
        with pytest.raises(type(error), match=str(error)):
            ask([address], patience=60)


def test_a_change_that_got_no_answer_is_never_sent_again(ask, shared):
    with pytest.raises(ostraca.OutcomeUnknown):
        ask([shared[0]], CHANGE, 0.3, timeout=0.1, patience=60)
    with pytest.raises(Unreachable):
        ask([shared[0]], LOOK, 0.3, timeout=0.1)


def test_a_method_that_the_server_lacks_says_so(ask, shared):
    with pytest.raises(Unimplemented, match="not an Ostraca server"):
        ask([shared[0]], Rpc("Other", float, str))


def test_connect_takes_several_addresses_and_refuses_what_is_none(shared, dead_address):
    with ostraca.connect(f"{dead_address}, {shared[0]}") as db:
        table = db.create_table("t", ["f"])
    for use in (db.tables, lambda: table.put("k", {"f:": "v"}), lambda: table.get("k", "f:")):
        with pytest.raises(ostraca.FailedPrecondition, match="closed"):
            use()
    for address in ("", [], "localhost", "http://localhost:8086", "localhost:70000"):
        with pytest.raises(ostraca.InvalidArgument, match="HOST:PORT"):
            ostraca.connect(address)


def test_the_library_loads_no_grpc_and_the_client_none_of_googles(shared):
    script = f"""
import sys, ostraca
assert "grpc" not in sys.modules
with ostraca.connect({shared[0]!r}) as db:
    db.create_table("light", ["f"]).put("k", {{"f:": "v"}})
assert "google.cloud.bigtable_v2" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_forked_child_and_its_parent_both_go_on(shared):
    script = f"""
import os, ostraca
table = ostraca.connect({shared[0]!r}).create_table("forked", ["f"])
if not os.fork():
    os._exit(table.increment("k", "f:n"))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
assert table.increment("k", "f:n") == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)
