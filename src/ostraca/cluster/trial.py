"""etcd, MinIO and nodes as processes on this machine, listening on loopback only."""

import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from ostraca.model.errors import FailedPrecondition
from ostraca.runtime.backoff import Backoff

HOST = "127.0.0.1"
BUCKET = "ostraca"
TRIAL_VARIABLE = "OSTRACA_TRIAL_CLUSTER"  # If it is 1, a node accepts any version of etcd.

_START_SECONDS = 90


class Process:
    """A server that can be stopped and started again. Its output goes to `log`."""

    def __init__(
        self, command: Sequence[object], port: int, log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command = [str(word) for word in command]
        self.port = port
        self.address = f"{HOST}:{port}"
        self.log = log
        self.env = dict(env or {})
        # Once it is ready, it has printed the line and answers on the path, if those are set.
        self.ready_line = ""
        self.health_path = ""
        self.start()

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as output:
            self._log_start = output.tell()
            # In its own process group, so that Ctrl-C does not stop etcd before the nodes.
            self.child = subprocess.Popen(
                self.command,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def wait_until_ready(self) -> None:
        backoff = Backoff(_START_SECONDS, shortest=0.05)
        while not self._is_ready():
            if self.child.poll() is not None or not backoff.pause():
                last = "\n".join(self.output().splitlines()[-5:])
                raise FailedPrecondition(f"{self.log.stem} did not start; {self.log} ends:\n{last}")

    def output(self) -> str:
        """Since it was last started."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def stop(self) -> None:
        self.child.terminate()
        self.wait()

    def wait(self, patience: float = 60) -> None:
        try:
            self.child.wait(patience)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def _is_ready(self) -> bool:
        if self.ready_line:
            return self.ready_line in self.output()
        path = self.health_path
        connection = HTTPConnection(HOST, self.port, timeout=2)
        try:
            connection.connect()
            if path:
                connection.request("GET", path)
            return not path or connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


def require_programs() -> None:
    if missing := [name for name in ("etcd", "minio") if not shutil.which(name)]:
        raise FailedPrecondition(
            f"a trial cluster needs {' and '.join(missing)} on PATH. Install both with "
            "'micromamba install -c conda-forge etcd minio-server' (or conda, or mamba), or with "
            "'brew install etcd minio'"
        )


def free_port() -> int:
    """With the next one free too, and below those that the system gives to outgoing connections."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000, 2)
        with socket.socket() as first, socket.socket() as second:
            try:
                first.bind((HOST, port))
                second.bind((HOST, port + 1))
            except OSError:
                continue
        return port


def start_etcd(
    folder: Path, members: int = 1, scheme: str = "http", flags: Sequence[object] = ()
) -> list[Process]:
    ports = [free_port() for _ in range(members)]
    peers = ",".join(f"etcd-{n}=http://{HOST}:{port + 1}" for n, port in enumerate(ports))
    processes = []
    for n, port in enumerate(ports):
        client, peer = f"{scheme}://{HOST}:{port}", f"http://{HOST}:{port + 1}"
        command = [
            *("etcd", "--name", f"etcd-{n}", "--data-dir", folder / f"etcd-{n}"),
            *("--listen-client-urls", client, "--advertise-client-urls", client),
            *("--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer),
            *("--initial-cluster", peers, "--auto-compaction-retention", "10m", *flags),
        ]
        processes.append(Process(command, port, folder / f"etcd-{n}.log"))
        processes[-1].health_path = "/health" if scheme == "http" else ""
    return processes


def start_minio(folder: Path) -> tuple[Process, dict[str, str]]:
    """The store, and the variables with which a trial's nodes use its bucket `BUCKET`."""
    port, password = free_port(), secrets.token_hex(16)
    (folder / "minio" / BUCKET).mkdir(parents=True, exist_ok=True)
    settings = {
        "MINIO_ROOT_USER": "ostraca",
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    command = ["minio", "server", folder / "minio", "--address", f"{HOST}:{port}"]
    process = Process([*command, "-S", folder / "certs"], port, folder / "minio.log", settings)
    process.health_path = "/minio/health/cluster"
    return process, {
        "AWS_ENDPOINT_URL": f"http://{process.address}",
        "AWS_ENDPOINT_URL_S3": f"http://{process.address}",
        "AWS_ACCESS_KEY_ID": "ostraca",
        "AWS_SECRET_ACCESS_KEY": password,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        TRIAL_VARIABLE: "1",
    }


def start_node(
    folder: Path,
    port: int,
    flags: Sequence[object],
    env: Mapping[str, str],
    python: str = sys.executable,
) -> Process:
    """`flags` say where etcd and the store are."""
    serve = [python, "-m", "ostraca", "serve", "--port", port, "--http-port", port + 1]
    cache = folder / f"node-{port}"
    process = Process([*serve, "--cache", cache, *flags], port, cache.with_suffix(".log"), env)
    process.ready_line = "Ostraca is serving"
    return process


class Trial:
    """A whole cluster, with all its data and logs in one folder."""

    def __init__(self, folder: Path, python: str = sys.executable) -> None:
        require_programs()
        self._python = python
        self.folder = folder
        self.nodes: list[Process] = []
        self.env_file = folder / "env"
        with ExitStack() as stack:
            (self.etcd,) = start_etcd(folder)
            stack.callback(self.etcd.stop)
            self.minio, self.env = start_minio(folder)
            stack.callback(self.minio.stop)
            self.env_file.touch(0o600)
            self.env_file.write_text("".join(f"export {k}={v}\n" for k, v in self.env.items()))
            self.etcd.wait_until_ready()
            self.minio.wait_until_ready()
            self._services = stack.pop_all()
        self.flags = ["--etcd", self.etcd.address, "--store", f"s3://{BUCKET}/trial"]

    def add_nodes(self, ports: Sequence[int], flags: Sequence[object] = ()) -> list[Process]:
        """Returns once they serve. A port of 0 stands for a free one."""
        first = len(self.nodes)
        for port in ports:
            given = ([*self.flags, *flags], self.env, self._python)
            self.nodes.append(start_node(self.folder, port or free_port(), *given))
        for node in self.nodes[first:]:
            node.wait_until_ready()
        return self.nodes[first:]

    def close(self) -> None:
        for node in self.nodes:
            node.child.terminate()
        for node in self.nodes:
            node.wait()
        self._services.close()
