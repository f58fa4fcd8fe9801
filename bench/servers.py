"""Starting Ostraca and the servers that it is compared with, all on loopback."""

import re
import shlex
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import ostraca
from bench.figures import OSTRACA
from bench.plan import Plan
from bench.process import HOST, ROOT, Process, Usage, disk_bytes, free_port

EMULATOR = "emulator"


@dataclass
class Server:
    """What the driver aims at. CPU and memory are summed over `processes`."""

    name: str
    address: str
    processes: list[Usage]
    folder: Path | None = None
    # Empties a table's memtables, so that reads come from SSTables and writes pay for them.
    flush: Callable[[str], None] = lambda table: None
    # The driver's command, if it is not the one in go/driver.
    driver: list[object] = field(default_factory=list)
    driver_options: list[object] = field(default_factory=list)

    def cpu(self) -> float:
        return sum(process.cpu() for process in self.processes)

    def memory(self) -> int:
        return sum(process.memory() for process in self.processes)

    def disk(self) -> int:
        return disk_bytes(self.folder) if self.folder else 0

    def settle(self, table: str) -> None:
        self.flush(table)
        for process in self.processes:
            process.settle()


# Takes the memory budget in bytes.
Launcher = Callable[[int], AbstractContextManager[Server]]


@cache
def go_program(name: str) -> Path:
    path = ROOT / ".tools" / "bench" / name
    subprocess.run(["go", "build", "-o", path, f"./{name}"], cwd=ROOT / "bench/go", check=True)
    return path


def await_address(process: Process) -> str:
    """The first address that a server prints, which it does once it is ready."""
    while True:
        if found := re.search(rb"127\.0\.0\.1:\d+", process.read_line()):
            return found[0].decode()


def flush_table(address: str, table: str, **credentials: Any) -> None:
    with ostraca.connect(address, **credentials) as database:
        database.table(table).flush()


@contextmanager
def start_ostraca(plan: Plan, memory: int, options: Sequence[object] = ()) -> Iterator[Server]:
    serve = [plan.python, "-m", "ostraca", "serve", "--port", 0, "--memory", memory]
    with plan.scratch() as folder, Process([*serve, "--data", folder, *options]) as process:
        address = await_address(process)
        yield Server(OSTRACA, address, [process], folder, partial(flush_table, address))


@contextmanager
def start_emulator(memory: int) -> Iterator[Server]:
    with Process([go_program("emulator")]) as process:
        yield Server(EMULATOR, await_address(process), [process])


@contextmanager
def start_peer(plan: Plan, name: str, memory: int) -> Iterator[Server]:
    with plan.scratch() as folder:
        port = free_port()
        command = [word.format(data=folder, port=port) for word in shlex.split(plan.peers[name])]
        with Process(command) as process:
            process.await_port(port)
            yield Server(name, f"{HOST}:{port}", [process], folder)


def launchers(plan: Plan) -> list[Launcher]:
    """Ostraca, Google's emulator and each `--peer`."""
    known: dict[str, Launcher] = {OSTRACA: partial(start_ostraca, plan), EMULATOR: start_emulator}
    known |= {name: partial(start_peer, plan, name) for name in plan.peers}
    return [launcher for name, launcher in known.items() if plan.includes(name)]
