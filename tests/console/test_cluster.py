from contextlib import closing
from urllib.error import HTTPError
from urllib.request import urlopen

from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.catalog.etcd_lease import Lease
from ostraca.cluster import trial
from ostraca.runtime.world import RealWorld
from tests.support.clusters import Cluster, eventually
from tests.support.shell import Shell


def get(node, path):
    try:
        answer = urlopen(f"http://127.0.0.1:{node.port + 1}{path}")
    except HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def test_any_node_shows_the_cluster_its_health_and_a_lost_master(tmp_path, browser, request):
    (etcd,) = trial.start_etcd(tmp_path)
    request.addfinalizer(etcd.kill)
    etcd.wait_until_ready()
    settings = EtcdSettings(etcd.address, "/console/")
    with Cluster(tmp_path, nodes=2, etcd=settings) as cluster, cluster.connect() as db:
        table = db.create_table("t", ["f"], key_order="descending", splits=["mango"])
        table.put("apple", {"f:": "not flushed"})
        master = cluster.settle().master
        (other,) = (node for node in cluster.nodes if node.address != master)
        with browser.new_page() as page:
            page.goto(f"http://127.0.0.1:{other.port + 1}/nodes")
            nodes = page.locator("table >> nth=0 >> td:first-child").all_inner_texts()
            assert sorted(nodes) == sorted([f"{master} master", other.address])
            assert page.locator(".tag.assign").count() == 2
            assert "mango" in page.inner_text("main").split()
        size = sum(tablet.size for tablet in table.tablets())
        eventually(lambda: sum(node.size for node in db.placement.overview().nodes) == size > 0)
        assert "ostraca_cluster_nodes 2.0\n" in get(other, "/metrics")[1]
        puts = f'ostraca_store_requests_total{{kind="put",store="{cluster.store}"}}'
        assert puts in get(other, "/metrics")[1]
        assert get(other, "/healthz") == (200, "ok\n")
        with closing(EtcdClient(settings)) as client:
            keys = Lease(client, RealWorld()).keys
            keys.commit({}, {"tables/unreadable": b"{"})
            eventually(lambda: get(cluster.node(master), "/healthz")[0] == 503)
            assert get(other, "/healthz")[0] == 200
            keys.commit({}, {"tables/unreadable": None})
            eventually(lambda: get(cluster.node(master), "/healthz")[0] == 200)
        cluster.node(master).kill()
        with browser.new_page() as page:
            page.goto(f"http://127.0.0.1:{other.port + 1}/nodes")
            assert master in page.inner_text("main")
            eventually(
                lambda: page.reload().ok and f"master {master} was lost" in page.inner_text("main")
            )
        assert f"not back: the master, {master}" in Shell()(f"status --server {other.address}")
        etcd.kill()
        eventually(lambda: get(other, "/healthz")[0] == 503)
        assert "ostraca_healthy 0.0\n" in get(other, "/metrics")[1]
