"""Measurements, and the targets that they are held to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Literal

from msgspec import Struct, field

OSTRACA = "ostraca"

Metric = Literal["cpu_each", "rate", "memory", "p50", "p99"]


class Timing(Struct):
    """`count` units took `seconds`. The percentiles are of whole calls, in seconds."""

    count: int
    seconds: float
    p50: float
    p99: float
    refusals: int = 0  # Each was waited out, for as long as the server asked.
    error: str = ""  # A wrong answer or a failed call, which voids the rest.


class Figure(Struct):
    """One system's run of one workload. `cpu` is in seconds; `memory` and `disk` in bytes."""

    state: str
    workload: str
    system: str
    unit: str
    timing: Timing
    cpu: float
    memory: int = 0
    disk: int = 0
    run: str = ""  # In the data file: the commit that was measured, and the options.

    @property
    def cpu_each(self) -> float:
        return max(self.cpu, 1e-6) / self.timing.count

    @property
    def rate(self) -> float:
        return self.timing.count / self.timing.seconds

    @property
    def p50(self) -> float:
        return self.timing.p50

    @property
    def p99(self) -> float:
        return self.timing.p99

    def advantage(self, peer: "Figure", metric: Metric) -> float:
        """Above 1 when this is the better figure."""
        ratio: float = getattr(self, metric) / getattr(peer, metric)
        return ratio if metric == "rate" else 1 / ratio


class Reading(Struct):
    """A single number, with its own bound if it has one. "s" is a time, and "x" a ratio."""

    claim: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    run: str = ""

    @property
    def met(self) -> bool:
        over = self.at_most is not None and self.value > self.at_most
        return not over and (self.at_least is None or self.value >= self.at_least)


class Outcome(Struct):
    """What one suite measured, up to its failure if it had one."""

    figures: list[Figure] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    failure: str = ""

    def results(self) -> list[Figure | Reading]:
        return [*self.figures, *self.readings]


def timing(count: int, calls: Sequence[float]) -> Timing:
    """For calls made one after another, each of which took the given seconds."""
    ordered = sorted(calls)
    return Timing(count, sum(calls), ordered[len(calls) // 2], ordered[len(calls) * 99 // 100])


def best_of_three(work: Callable[[], object], clock: Callable[[], float]) -> float:
    times = []
    for _ in range(3):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


@dataclass(frozen=True)
class Target:
    """With `peers`, `bound` is the least advantage over the best of them. Otherwise it is the
    least rate, or the most of another metric. Workloads, peers and states are patterns.
    """

    claim: str
    bound: float
    workloads: Sequence[str] = ("*",)
    peers: Sequence[str] = ()
    metric: Metric = "cpu_each"
    system: str = OSTRACA
    states: Sequence[str] = ("*",)

    def scores(self, figures: Sequence[Figure]) -> Iterator[tuple[Figure, float]]:
        figures = [figure for figure in figures if not figure.timing.error]
        for ours in figures:
            if ours.system != self.system or not _matches(ours.workload, self.workloads):
                continue
            if not _matches(ours.state, self.states):
                continue
            if not self.peers:
                yield ours, getattr(ours, self.metric)
            elif peers := [p for p in rivals(ours, figures) if _matches(p.system, self.peers)]:
                yield ours, min(ours.advantage(peer, self.metric) for peer in peers)

    def margin(self, score: float) -> float:
        """At least 1 when the target is met."""
        return score / self.bound if self.peers or self.metric == "rate" else self.bound / score


def rivals(ours: Figure, figures: Sequence[Figure]) -> list[Figure]:
    case = (ours.state, ours.workload)
    return [f for f in figures if (f.state, f.workload) == case and f.system != ours.system]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
