"""Connections to the nodes of a cluster."""

import threading
from collections.abc import Callable
from typing import Any

from ostraca.client.connection import Connection
from ostraca.client.credentials import NODE_SCHEME, Credentials
from ostraca.client.link import Link
from ostraca.client.methods import Rpc
from ostraca.cluster.rpcs import DIRECT
from ostraca.model.errors import Error, NotServing, Overloaded, Unauthenticated
from ostraca.rpc.client import CallFailed


class _PeerConnection(Connection):
    def _pause_after(self, error: Error, link: Link, attempts: Any) -> float:
        as_node = self.credentials.authorization.startswith(NODE_SCHEME)
        if as_node and isinstance(error, Unauthenticated):  # Its caller's token is not at fault.
            raise NotServing(f"node {link.address} refused this node: {error}") from error
        if not isinstance(error, Overloaded):  # Otherwise the tablet has probably moved.
            raise error
        return super()._pause_after(error, link, attempts)

    def _explain(self, link: Link, rpc: Rpc[Any, Any], failure: CallFailed) -> Error:
        return link.explain(rpc, failure)  # If this is closed, the node is gone, not the database.


class Peers:
    """Thread-safe. These calls are not forwarded, and only overload is waited out."""

    def __init__(self, credentials: Credentials, address_of: Callable[[str], str]) -> None:
        """`address_of` raises `Unavailable` for a node that is gone."""
        self._credentials = credentials
        self._address_of = address_of
        self._lock = threading.Lock()
        self._open: dict[str, dict[float | None, Connection]] = {}

    def connection(self, node: str, timeout: float | None = None) -> Connection:
        if (known := self._open.get(node)) and (connection := known.get(timeout)):
            return connection
        address = self._address_of(node)
        with self._lock:
            known = self._open.setdefault(node, {})
            if timeout not in known:
                headers = [(DIRECT, node)]
                known[timeout] = _PeerConnection(
                    [address], self._credentials, headers=headers, timeout=timeout
                )
            return known[timeout]

    def nodes(self) -> list[str]:
        return list(self._open)

    def forget(self, node: str, grace: float) -> None:
        """Calls still under way after `grace` seconds fail: a frozen node would never answer."""
        with self._lock:
            connections = self._open.pop(node, {})
        for connection in connections.values():
            closing = threading.Timer(grace, connection.close)
            closing.daemon = True
            closing.start()

    def close(self) -> None:
        with self._lock:
            connections = [each for known in self._open.values() for each in known.values()]
        for connection in connections:
            connection.close()
