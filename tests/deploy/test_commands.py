"""The commands of the systemd unit and the Kubernetes manifests, run without either."""

import configparser
import json
import re
import secrets
import shlex
import signal
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path
from string import Template
from urllib.request import Request, urlopen

import pytest
import yaml

from tests.support.clusters import new_etcd_settings, new_store_url
from tests.support.servers import Authority, serve_process
from tests.support.shell import Shell

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/deployment.md").read_text()

# The last of a repeated option wins, which keeps the tests on loopback and on free ports.
HERE = ["--host", "127.0.0.1", "--http-port", "0"]


@contextmanager
def started(command, *client):
    """Gives a shell that is aimed at the server, and its console's URL. It must stop cleanly."""
    program, verb, *arguments = command
    assert (Path(program).name, verb) == ("ostraca", "serve")
    with serve_process(*arguments, *HERE) as server:
        lines = iter(server.process.stdout.readline, b"")
        console = next(line.decode().split()[1] for line in lines if line.startswith(b"Console:"))
        aim = shlex.join(["--server", server.address, *map(str, client)])
        yield (lambda line: Shell()(f"{line} {aim}")), console
        server.process.send_signal(signal.SIGHUP)
        server.process.terminate()
        assert server.process.wait() == 0


def test_the_unit_serves_with_a_token_and_keeps_its_data_and_audit_log(tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string((ROOT / "deploy/ostraca.service").read_text().replace("\\\n", " "))
    variables = {"STATE_DIRECTORY": tmp_path, "LOGS_DIRECTORY": tmp_path, "OSTRACA_OPTIONS": ""}
    command = Template(unit["Service"]["ExecStart"]).substitute(variables).split()
    with started(command, "--token-file", tmp_path / "root.token") as (shell, _):
        shell("createtable t families=f")
    with started(command, "--token-file", tmp_path / "root.token") as (shell, _):
        assert re.search(r"^127.0.0.1:\d+ +1 .* single server$", shell("status"), re.MULTILINE)
    assert "Ostraca/CreateTable" in (tmp_path / "audit.jsonl").read_text()


@pytest.mark.parametrize("manifest", ["server", "cluster"])
def test_a_pod_becomes_ready_and_prometheus_may_scrape_it(tmp_path, manifest):
    objects = list(yaml.safe_load_all((ROOT / f"deploy/kubernetes/{manifest}.yaml").read_text()))
    (container,) = objects[-1]["spec"]["template"]["spec"]["containers"]
    for mount in container["volumeMounts"]:
        (tmp_path / mount["mountPath"][1:]).mkdir(parents=True)
    authority, token = Authority(tmp_path), tmp_path / "secrets/root/token"
    files = zip(
        (*authority.issue("127.0.0.1"), authority.ca), ("tls.crt", "tls.key", "ca.crt"), strict=True
    )
    for file, key in files:
        (tmp_path / "secrets/tls" / key).write_bytes(file.read_bytes())
    token.write_text(f"{secrets.token_hex(32)}\n")
    token.chmod(0o440)
    line = shlex.join(container["command"] + container["args"]).replace("=/", f"={tmp_path}/")
    if manifest == "cluster":
        etcd = new_etcd_settings()
        line = line.replace("$(ETCD)", etcd.endpoints).replace("$(STORE)", new_store_url())
        line += f" --etcd-prefix {etcd.prefix} --advertise 127.0.0.1"
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert {port["name"]: port["port"] for port in objects[0]["spec"]["ports"]} == ports
    assert f"--http-port={ports['console']}" in container["args"]

    client = ["--token-file", token, "--tls-ca", authority.ca]
    with started(shlex.split(line), *client) as (shell, console):
        trust = ssl.create_default_context(cafile=authority.ca)
        probe = container["readinessProbe"]["httpGet"]
        assert console.startswith(probe["scheme"].lower())
        with urlopen(console + probe["path"][1:], context=trust) as answer:
            assert answer.status == 200
        shell("createtable t families=f")
        shell("set t row f:c=v")
        assert [node["tablets"] for node in json.loads(shell("status --json"))["nodes"]] == [1]
        shell(f"token create prometheus --monitor --output {tmp_path}/prometheus.token")
        proof = {"Authorization": f"Bearer {(tmp_path / 'prometheus.token').read_text().strip()}"}
        with urlopen(Request(f"{console}metrics", headers=proof), context=trust) as answer:
            metrics = answer.read()
    assert (b"\nostraca_unserved_tablets 0" in metrics) == (manifest == "cluster")
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
    (tmp_path / "alerts.yaml").symlink_to(ROOT / "deploy/alerts.yaml")
    (tmp_path / "prometheus.yaml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
    subprocess.run(["promtool", "check", "config", tmp_path / "prometheus.yaml"], check=True)
