"""What one run of the benchmark is asked to do."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

MIB = 1 << 20
DEFAULT_MEMORY = 512 * MIB
UNTIL_DONE = 3600.0  # The seconds given to a job that ends by itself.
CACHED, LARGE, CHURNED = STATES = ("cached", "large", "churned")


@dataclass(frozen=True)
class Dataset:
    """One load of `size` bytes of values, measured in each of `states` in turn."""

    states: list[str]
    size: int
    memory: int


@dataclass(frozen=True)
class Plan:
    folder: Path  # Removed after the run.
    python: Path  # The interpreter whose Ostraca is measured.
    scale: float
    seconds: float
    states: list[str]
    # Patterns, of which a name must match one.
    workloads: list[str]
    systems: list[str]
    peers: dict[str, str] = field(default_factory=dict)
    attach: str = ""
    pages: Path | None = None  # A folder of web pages.

    def wants(self, workload: str) -> bool:
        return any(fnmatch(workload, pattern) for pattern in self.workloads)

    def includes(self, system: str) -> bool:
        return any(fnmatch(system, pattern) for pattern in self.systems)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @property
    def cached(self) -> Dataset:
        return Dataset([CACHED], min(self.scaled(20_000_000), 150_000_000), DEFAULT_MEMORY)

    @property
    def large(self) -> Dataset:
        """Ten times the memory, down to the least memory that Ostraca accepts."""
        memory = self.scaled(64 * MIB)
        states = [LARGE, CHURNED] if CHURNED in self.states else [LARGE]
        return Dataset(states, 10 * memory, max(8 * MIB, memory))

    def datasets(self) -> list[Dataset]:
        return [data for data in (self.cached, self.large) if set(data.states) & set(self.states)]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            yield Path(name)
