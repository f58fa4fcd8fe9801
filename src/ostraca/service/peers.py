"""What access control and admission need to know of a cluster."""

from collections.abc import Callable
from typing import Protocol

from ostraca.runtime.world import World


class ClusterPeers(Protocol):
    world: World

    @property
    def node_id(self) -> str:
        """This node's, which changes when it rejoins."""

    def node_count(self) -> int: ...

    def secret_digest(self, node_id: str, may_wait: bool, /) -> str | None:
        """By which a live member's calls are recognized. A new one is known only to etcd."""

    def watch(self, prefix: str, changed: Callable[[], None], /) -> None:
        """Call `changed`, on a thread that may wait, when catalog keys with `prefix` change."""

    def ask_master(self, path: str, request: bytes, /) -> bytes: ...
