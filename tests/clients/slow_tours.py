import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import ostraca
from ostraca.cluster.trial import free_port
from tests.support.waiting import eventually

HERE = Path(__file__).parent

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(params=["direct", "nginx"])
def address(request, address, tmp_path_factory):
    if request.param == "direct":
        yield address
        return
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    settings = (HERE / "nginx.conf").read_text().replace("SERVER_ADDRESS", address)
    (folder / "nginx.conf").write_text(settings.replace("PROXY_ADDRESS", f"127.0.0.1:{port}"))
    with subprocess.Popen(["nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf"]) as nginx:
        try:
            eventually(lambda: listens(port))
            yield f"127.0.0.1:{port}"
        finally:
            nginx.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("client", ["classic", "data"])
def test_the_python_clients_work(run, tour, client):
    assert run(sys.executable, HERE / f"python/{client}.py") == tour


def test_the_go_client_works(run, tour):
    assert run("go", "run", ".", cwd=HERE / "go") == tour


def test_our_client_and_grpcurl_work(run, address):
    large = bytes(range(256)) * 40_000
    with ostraca.connect(address, patience=0) as db:
        table = db.create_table("t", ["f"])
        for count in range(1, 1200):  # nginx ends a connection after 1,000 calls.
            assert table.increment("a", "f:n") == count
        table.put("b", {"f:": large})
        assert table.get("b", "f:") == large
        with pytest.raises(ostraca.NotFound):
            table.put("a", {"other:": ""})
    request = json.dumps({"table_name": table.path, "rows_limit": 1})
    method = "google.bigtable.v2.Bigtable/ReadRows"
    cell = json.loads(run("grpcurl", "-plaintext", "-d", request, address, method))["chunks"][0]
    assert (cell["row_key"], cell["family_name"]) == ("YQ==", "f")


@pytest.mark.parametrize("client", ["classic", "data"])
def test_an_older_python_release_works(run, tour, client):
    """Its classic client has a chunk reader of its own, with other rules."""
    release = ["--isolated", "--no-project", "--with", "google-cloud-bigtable==2.35.0"]
    assert run("uv", "run", "--quiet", *release, HERE / f"python/{client}.py") == tour


def test_the_node_client_works(run, tour, tmp_path):
    shutil.copytree(HERE / "node", tmp_path, dirs_exist_ok=True)
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
    assert run("node", "tour.js") == tour


def java_tour(run, source, folder):
    shutil.copytree(HERE / source, folder, dirs_exist_ok=True)
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
    run("mvn", "--batch-mode", "--quiet", goal, "-Dmdep.outputFile=classpath")
    return run("java", "-cp", (folder / "classpath").read_text(), "Tour.java")


def test_the_java_client_works(run, tour, tmp_path):
    assert java_tour(run, "java", tmp_path) == tour


def test_the_java_client_for_hbases_api_works(run, tour, tmp_path):
    """It takes the steps that HBase's own programs would."""
    others = ("missing family", "large value", "splits", "restored", "tables: restored")
    steps = [line for line in tour.splitlines() if not line.startswith(others)]
    assert java_tour(run, "hbase", tmp_path).splitlines() == steps


def test_the_rust_crate_works(run, tour, address, tmp_path):
    """`bigtable_rs` has no admin API, so it takes the steps that read and write."""
    with ostraca.connect(address) as db:
        db.create_table("pages", ["cells", "extra"], splits=["m"])
    shutil.copytree(HERE / "rust", tmp_path, dirs_exist_ok=True)
    admin = ("tables", "families", "after dropping", "restored")
    steps = [line for line in tour.splitlines() if not line.startswith(admin)]
    assert run("cargo", "run", "--quiet").splitlines() == steps
