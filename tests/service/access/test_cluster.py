"""Tokens and limits on three real nodes, which talk over mutual TLS."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import grpc
import pytest
from google.cloud.bigtable_v2.types import ReadRowsRequest

import ostraca
from ostraca.client.connection import Connection
from ostraca.client.credentials import Credentials, new_secret
from ostraca.client.placement import OVERVIEW
from ostraca.cluster.rpcs import AWAIT_SCHEMA, MEMBERS
from ostraca.frontends.bigtable.admin.reservations import ReservationChange
from ostraca.frontends.native.profiles import RemoteProfiles
from ostraca.frontends.native.tokens import RemoteTokens
from ostraca.service.access.tokens import Token
from tests.support.clusters import Cluster, eventually
from tests.support.servers import Authority, grpc_channel
from tests.support.tokens import INSTANCE, grants


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    authority, root = Authority(folder / "pem"), folder / "root.token"
    tls = authority.server_tls()
    flags = ["--tls-cert", tls.cert, "--tls-key", tls.key, "--root-token-file", root]
    flags += ["--tls-ca", authority.ca, "--tls-client-ca", authority.ca]
    cert, key = authority.issue("client.test")
    client = {"token_file": root, "tls_ca": authority.ca, "tls_cert": cert, "tls_key": key}
    with Cluster(folder, 3, map(str, flags), client=client) as cluster:
        with cluster.connect() as db:
            table = db.create_table("t", ["open", "secret"], splits=["g", "p"])
            for key in "ahq":
                table.put(key, {"open:": key, "secret:": "hidden"})
        cluster.settle()
        yield cluster


def connection(cluster, node, credentials=None):
    return closing(Connection([node.address], credentials or Credentials.load(**cluster.client)))


def test_a_token_holds_on_every_node_from_its_creation_to_its_revocation(cluster):
    secret, digest = new_secret()

    def read_through(node):
        try:
            with cluster.connect(node, token_file=None, token=secret) as db:
                return [(row.key, [c.family for c in row.cells]) for row in db.table("t").scan()]
        except ostraca.Unauthenticated:
            return None

    with connection(cluster, cluster.nodes[0]) as operator:
        tokens = RemoteTokens(operator)
        tokens.add(Token(name="reader", grants=grants("read t:open"), digest=digest))
        for node in reversed(cluster.nodes):
            assert read_through(node) == [(key, ["open"]) for key in (b"a", b"h", b"q")]
        tokens.revoke("reader")
    eventually(lambda: not any(map(read_through, cluster.nodes)))
    root = cluster.client["token_file"].read_text().strip()
    for text in (repr(cluster.status()), *(node.output() for node in cluster.nodes)):
        assert secret not in text
        assert root not in text


def test_any_node_shows_the_load_to_root_and_to_nobody_else(cluster):
    def shows_a_read(node):
        with connection(cluster, node) as root, cluster.connect(node) as db:
            db.table("t").row("a")
            return any(member.reads for member in root.call(OVERVIEW, None).nodes)

    secret, digest = new_secret()
    with connection(cluster, cluster.nodes[0]) as operator:
        RemoteTokens(operator).add(Token(name="owner", grants=grants("admin t"), digest=digest))
    for node in cluster.nodes:
        eventually(partial(shows_a_read, node))
        owner = Credentials.load(**cluster.client | {"token_file": None, "token": secret})
        with connection(cluster, node, owner) as calls, pytest.raises(ostraca.PermissionDenied):
            calls.call(OVERVIEW, None)


def test_only_members_can_call_as_nodes(cluster):
    node, credentials = cluster.nodes[0], Credentials.load(**cluster.client)
    with connection(cluster, node) as root:
        member, *_ = root.call(MEMBERS, [])
        with pytest.raises(ostraca.PermissionDenied):
            root.call(AWAIT_SCHEMA, 0)
    for id in (member, "nobody"):
        impostor = connection(cluster, node, credentials.as_node(id, new_secret()[0]))
        with impostor as calls, pytest.raises(ostraca.Unauthenticated):
            calls.call(AWAIT_SCHEMA, 0)


def test_a_limit_holds_for_all_nodes_together(cluster):
    limit, credentials = 30, Credentials.load(**cluster.client)
    request = ReadRowsRequest.serialize(
        {"table_name": f"{INSTANCE}/tables/t", "app_profile_id": "batch", "rows_limit": 1}
    )
    with connection(cluster, cluster.nodes[0]) as operator:
        RemoteProfiles(operator).set(INSTANCE, "batch", ReservationChange(requests=limit))

    def flood(node):
        served = []
        with grpc_channel(node.address, **cluster.client) as channel:
            read = channel.unary_stream("/google.bigtable.v2.Bigtable/ReadRows")
            while time.monotonic() < start + 3:
                try:
                    served += [
                        time.monotonic() for _ in read(request, metadata=credentials.metadata)
                    ]
                except grpc.RpcError:
                    time.sleep(0.05)
        return served

    start = time.monotonic()
    with ThreadPoolExecutor() as pool:
        times = list(pool.map(flood, cluster.nodes))
    late = [each for served in times for each in served if each > start + 1.5]
    assert all(times)
    assert len(late) <= 1.5 * limit * (time.monotonic() - start - 1.5)


def test_every_node_holds_a_token_to_an_authorized_view_as_it_is_now(cluster):
    secret, digest = new_secret()
    with connection(cluster, cluster.living[0]) as root:
        RemoteTokens(root).add(Token(name="tenant", grants=grants("read t/v"), digest=digest))
    with cluster.connect() as db:
        for prefixes in (["a", "q"], ["h"]):
            db.table("t").create_authorized_view(
                "v", row_prefixes=prefixes, columns="open", replace=True
            )
            wanted = [(key.encode(), {b"open:": key.encode()}) for key in prefixes]
            assert [(row.key, row.to_dict()) for row in db.table("t/v").scan()] == wanted
            for node in cluster.living:
                with cluster.connect(node, token_file=None, token=secret) as tenant:
                    assert [(r.key, r.to_dict()) for r in tenant.table("t/v").scan()] == wanted
                    assert list(tenant.sql("SELECT COUNT(*) FROM `t/v`")) == [(len(wanted),)]
