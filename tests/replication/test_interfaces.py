"""Replication through the command line, Google's API, TLS and tokens, and the console."""

import re
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from google.api_core import exceptions
from google.cloud.bigtable_admin_v2.types import Table

import ostraca
from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.client import replication as rpcs
from ostraca.cluster.trial import free_port
from ostraca.replication.local_site import sender_of
from tests.support.admin import Cloud
from tests.support.servers import grpc_channel, serve_folder, serve_process
from tests.support.shell import Shell
from tests.support.sites import cells
from tests.support.tokens import issue
from tests.support.waiting import eventually

MANUAL = (Path(__file__).parents[2] / "docs/replication.md").read_text()


def test_the_manuals_drill_loses_only_writes_within_the_reported_lag(tmp_path):
    ports = {"8086": free_port(), "8087": free_port()}
    text = re.sub("808[67]", lambda port: str(ports[port[0]]), MANUAL)
    setting_up, carrying_on, rebuilding = re.findall("```sh\n(.*?)```", text, re.DOTALL)
    shell, sites = Shell(), [f"127.0.0.1:{port}" for port in ports.values()]
    acknowledged, stop = {}, threading.Event()

    def run(commands):
        return "".join(shell(line.removeprefix("ostraca ")) for line in commands.splitlines())

    def write(table):
        for number in range(200_000):
            with suppress(ostraca.OutcomeUnknown):
                table.put(f"load{number}", {"order:n": str(number)})
                acknowledged[f"load{number}".encode()] = time.time()
            if stop.is_set():
                return

    with ExitStack() as stack:
        first, _ = (
            stack.enter_context(serve_process("--data", tmp_path / name, "--http-port", 0, port=at))
            for name, at in ports.items()
        )
        assert "paid" in run(setting_up)
        exec(re.findall("```python\n(.*?)```", text, re.DOTALL)[0], {})
        db = stack.enter_context(ostraca.connect(sites=sites))
        writer = threading.Thread(target=write, args=[db.table("orders")])
        writer.start()
        stack.callback(writer.join)
        stack.callback(stop.set)
        eventually(lambda: len(acknowledged) > 300)
        first.process.kill()
        first.process.wait()
        died, count = time.time(), len(acknowledged)
        shutil.rmtree(tmp_path / "8086")
        eventually(lambda: len(acknowledged) > count + 100)

        assert "primary" in run(carrying_on)
        asked = time.time()
        (status,) = shell.json(f"replication orders --server {sites[1]}")
        safe_until = asked - status["peers"][0]["lag"]
        assert db.table("orders").increment("count", "order:n") == 1
        again = serve_process("--data", tmp_path / "8086", "--http-port", 0, port=ports["8086"])
        rebuilt = stack.enter_context(stack.enter_context(again).connect())
        run(rebuilding)
        assert db.table("orders").increment("count", "order:n") == 2
        stop.set()
        writer.join()
        db.replication.wait("orders")
        with ostraca.connect(sites[1]) as survivor:
            found = cells(survivor.table("orders"))
        assert cells(rebuilt.table("orders")) == found
    assert all(safe_until <= at <= died + 0.1 for k, at in acknowledged.items() if k not in found)


def test_a_token_that_the_other_site_refuses_is_named(tmp_path):
    with serve_folder(tmp_path / "a") as a, serve_folder(tmp_path / "b") as b:
        (token := tmp_path / "token").write_text(issue(a, "root"))
        issue(b, "root")
        line = f"replicate t --server {a.address} --with {b.address} --token-file {token}"
        assert re.search(f"{b.address}: .*--with-token-file", Shell().run(line).stderr)


def test_sites_behind_tls_share_a_token_that_can_do_nothing_else(tmp_path):
    with serve_folder(tmp_path / "a", "tls") as a, serve_folder(tmp_path / "b", "tls") as b:
        roots = [issue(each, "root", name="root") for each in (a, b)]
        with a.connect(token=roots[0]) as here, b.connect(token=roots[1]) as there:
            for name in ("t", "other"):
                here.create_table(name, "f").put("row", {"f:q": "1"})
            owner = a.connect(token=issue(a, "admin t", name="owner"))
            with owner, pytest.raises(ostraca.PermissionDenied, match="root"):
                owner.replication.add("t", there)
            for name in ("t", "other"):
                here.replication.add(name, there)
            there.replication.wait("t")
            there.table("t").put("back", {"f:q": "2"})
            there.replication.wait("t")
            assert list(cells(here.table("t"))) == [b"back", b"row"]

            secret = a.host.catalog.get(ReplicaCheckpoint, here.table("t").path).secret
            other = sender_of(a.host.admin.describe(here.table("other").path))
            with a.connect(token=secret) as peer:
                assert peer.tables() == []
                for refused in (
                    lambda: peer.table("t"),
                    lambda: peer.sql("SELECT * FROM t").to_arrow(),
                    lambda: peer.replication.pause("t"),
                    lambda: peer.replication.status("t"),
                    lambda: peer._backend.connection.call(rpcs.HEAD, other),
                ):
                    with pytest.raises(ostraca.PermissionDenied):
                        refused()
            here.replication.end("t")
            for site in (a, b):
                tokens = site.server.authenticator.tokens.all()
                assert [token.replicates for token in tokens if token.replicates] == [other.table]


def test_googles_tokens_states_and_profiles_tell_the_truth(new_site):
    a, b = new_site("cluster-a"), new_site("cluster-b")
    with ExitStack() as stack:
        here, there = (Cloud(stack.enter_context(grpc_channel(s.address)), "p") for s in (a, b))
        for site, cloud in ((a, here), (b, there)):
            site.db.close()
            site.db = ostraca.connect(site.address, project="p", instance="my-instance")
            cloud.create_instance("ab")
        table = here.create_table()

        def states():
            found = here.tables.get_table({"name": table, "view": "REPLICATION_VIEW"})
            return {name: each.replication_state for name, each in found.cluster_states.items()}

        def consistent(token):
            return there.tables.check_consistency(name=table, consistency_token=token).consistent

        ready, state = Table.ClusterState.ReplicationState.READY, Table.ClusterState
        a.way.cut()
        a.share("t", b, wait=False)
        assert states() == {"cluster-a": ready, "cluster-b": state.ReplicationState.INITIALIZING}
        with pytest.raises(exceptions.ServiceUnavailable, match="seeded"):
            there.keys(table, retry=None)
        a.way.mend()
        eventually(lambda: set(states().values()) == {ready})

        b.db.replication.pause("t")
        here.put(table, b"row")
        token = here.tables.generate_consistency_token(name=table).consistency_token
        assert not consistent(token)
        b.db.replication.resume("t")
        eventually(lambda: consistent(token))
        assert there.keys(table) == [b"row"]

        profile = {"single_cluster_routing": {"cluster_id": "cluster-a"}}
        there.instances.create_app_profile(
            parent=there.instance, app_profile_id="only-a", app_profile=profile
        )
        with pytest.raises(exceptions.FailedPrecondition, match=a.way.address):
            there.keys(table, app_profile_id="only-a")
