"""Divides each cluster-wide limit among the nodes, by what their callers ask for.

A node that has calls under a limit tells the master twice a second, and is told its fraction.
No call waits for that. Without an answer, a node uses an equal part.
"""

import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ostraca.client.methods import Rpc, encode
from ostraca.model.errors import Error
from ostraca.runtime.tasks import PeriodicTask
from ostraca.service.admission.profile import Profile
from ostraca.service.peers import ClusterPeers

Fractions: TypeAlias = dict[str, float]  # By the name of a limit.

DIVIDE_LIMITS: Rpc[tuple[str, Fractions], Fractions] = Rpc(
    "DivideLimits", tuple[str, Fractions], Fractions, repeatable=True
)

_ROUND_SECONDS = 0.5
_ROOM_TO_GROW = 1.25


def divide(demands: dict[str, float]) -> dict[str, float]:
    """Fractions that add up to one. Modest demands are met, and the others get equal parts."""
    fractions: dict[str, float] = {}
    left = 1.0
    for node in sorted(demands, key=demands.__getitem__):
        fractions[node] = min(demands[node] * _ROOM_TO_GROW, left / (len(demands) - len(fractions)))
        left -= fractions[node]
    return {node: fraction + left / len(demands) for node, fraction in fractions.items()}


class Broker:
    """The master's side. It keeps nothing that the next round does not tell it again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reports: dict[str, tuple[float, Fractions]] = {}
        self._divided: dict[str, dict[str, float]] = {}
        self._stale_at = 0.0

    def report(self, node: str, demands: Fractions, now: float) -> Fractions:
        with self._lock:
            self._reports[node] = (now, demands)
            known = all(node in self._divided.get(limit, ()) for limit in demands)
            if now >= self._stale_at or not known:
                self._divide_all(now)
            return {limit: self._divided[limit][node] for limit in demands}

    def _divide_all(self, now: float) -> None:
        oldest = now - 3 * _ROUND_SECONDS
        self._reports = {node: each for node, each in self._reports.items() if each[0] >= oldest}
        by_limit: dict[str, dict[str, float]] = {}
        for node, (_, demands) in self._reports.items():
            for limit, demand in demands.items():
                by_limit.setdefault(limit, {})[node] = demand
        self._divided = {limit: divide(demands) for limit, demands in by_limit.items()}
        self._stale_at = now + _ROUND_SECONDS / 5


class QuotaClient:
    """Each node's side."""

    def __init__(self, peers: ClusterPeers, profiles: Callable[[], Sequence[Profile]]) -> None:
        self._peers = peers
        self._profiles = profiles
        self._last_round = time.monotonic()
        self._task = PeriodicTask("quotas", self._round, _ROUND_SECONDS, peers.world)
        self._task.start()

    def equal_part(self) -> float:
        return 1 / max(self._peers.node_count(), 1)

    def close(self) -> None:
        self._task.stop()

    def _round(self) -> None:
        now = time.monotonic()
        seconds, self._last_round = now - self._last_round, now
        buckets = {
            f"{profile.name}/{unit}": bucket
            for profile in self._profiles()
            for unit, bucket in (("requests", profile.requests), ("bytes", profile.bytes))
            if bucket.limit
        }
        demands = {name: want for name, b in buckets.items() if (want := b.demand(seconds))}
        fractions = self._ask(demands) if demands else {}
        for name, bucket in buckets.items():
            bucket.fraction = fractions.get(name) or self.equal_part()

    def _ask(self, demands: Fractions) -> Fractions:
        try:
            request = encode((self._peers.node_id, demands))
            return DIVIDE_LIMITS.answer(self._peers.ask_master(DIVIDE_LIMITS.path, request))
        except Error:
            return {}
