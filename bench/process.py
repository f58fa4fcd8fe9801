"""A child process, and what it uses."""

import os
import resource
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec
import psutil

ROOT = Path(__file__).parent.parent
HOST = "127.0.0.1"

# Without these, cloud clients look for credentials on the network.
_LOCAL_ONLY = {
    "NO_GCE_CHECK": "true",
    "METADATA_SERVER_DETECTION": "none",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Failure(Exception):
    """Something that was to be measured did not start, or gave a wrong answer."""


def environment(**more: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if "OSTRACA_" not in name}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every start would compile each module.
    return inherited | _LOCAL_ONLY | more


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and all its descendants, living or ended."""
    return _total(pid, _own_and_reaped)


def children_cpu() -> float:
    """Of this process's children that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _own_and_reaped(member: psutil.Process) -> float:
    times = member.cpu_times()
    own = times.user + times.system
    if sys.platform == "linux":
        # Those count in ticks of 10 ms. This is the exact clock of clock_getcpuclockid(3).
        with suppress(OSError):
            own = time.clock_gettime(~member.pid << 3 | 2)
    return own + times.children_user + times.children_system


def _total(pid: int, read: Callable[[psutil.Process], float]) -> float:
    parent, total = psutil.Process(pid), 0.0
    for member in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += read(member)
    return total


def peak_memory(pid: int) -> int:
    """The highest resident size. getrusage(2) would count the parent's, from before the exec."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def disk_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


class Usage:
    """What a running process and its descendants use."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def cpu(self) -> float:
        return cpu_seconds(self.pid)

    def memory(self) -> int:
        return int(_total(self.pid, lambda member: member.memory_info().rss))

    def settle(self) -> None:
        """Wait, for two minutes at most, until background work has stopped."""
        for _ in range(1200):
            before = self.cpu()
            time.sleep(0.1)
            if self.cpu() - before < 0.005:
                return

    @contextmanager
    def watched(self, command: str, name: str) -> Iterator[None]:
        """Run a profiler's `command`, if there is one, for the length of the block."""
        if not command:
            yield
            return
        words = [word.format(pid=self.pid, name=name) for word in shlex.split(command)]
        with subprocess.Popen(words, stdout=2) as profiler:
            time.sleep(0.5)
            try:
                yield
            finally:
                profiler.send_signal(signal.SIGINT)


class Process(Usage):
    """Runs until its `with` block ends. What it writes to standard error is shown."""

    def __init__(self, command: Sequence[object], **variables: str) -> None:
        self._command = [str(word) for word in command]
        self._child = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env=environment(**variables),
        )
        super().__init__(self._child.pid)

    def read_line(self) -> bytes:
        assert self._child.stdout
        if line := self._child.stdout.readline():
            return line
        raise self._ended()

    def await_port(self, port: int) -> None:
        while self._child.poll() is None:
            with suppress(ConnectionError), socket.create_connection((HOST, port)):
                return
            time.sleep(0.05)
        raise self._ended()

    def _ended(self) -> Failure:
        return Failure(f"{shlex.join(self._command)} ended with status {self._child.wait()}")

    def ask(self, request: object) -> bytes:
        """Send a line of JSON, and return the line that answers it."""
        assert self._child.stdin
        self._child.stdin.write(msgspec.json.encode(request) + b"\n")
        self._child.stdin.flush()
        return self.read_line()

    def kill(self) -> None:
        self._child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._child:
            self._child.terminate()
            try:
                self._child.wait(30)
            except subprocess.TimeoutExpired:
                self._child.kill()
