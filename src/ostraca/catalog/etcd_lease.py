"""A lease in etcd, and how long its holder may rely on it."""

import logging
import threading
from contextlib import suppress

from aetcd import rpc

from ostraca.catalog.etcd import EtcdKeyValues, RolledBack
from ostraca.catalog.etcd_client import EtcdClient, LeaseGone
from ostraca.model.errors import Error
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World

_logger = logging.getLogger(__name__)

SECONDS = 3
_MARGIN = 0.1  # The share of a lease that is given up, in case clocks run at different rates.
_RENEW_EVERY = 0.5
_RETRY_EVERY = 0.05


class Lease:
    """Renews itself on a thread, until it is revoked or etcd says that it is gone."""

    def __init__(self, client: EtcdClient, world: World, seconds: int = SECONDS) -> None:
        self._client = client
        self._now = world.monotonic
        sent = self._now()
        granted = client.call("LeaseGrant", rpc.LeaseGrantRequest(TTL=seconds))
        self.seconds: int = granted.TTL  # etcd may give more than was asked.
        self.keys = EtcdKeyValues(client, granted.ID)
        self.ended = threading.Event()
        self._lock = threading.Lock()  # Held to change `_until`.
        self._until: float = sent + self.seconds * (1 - _MARGIN)
        self._task = PeriodicTask("lease renewal", self._renew_or_end, _RENEW_EVERY, world)
        self._task.start()

    def holds(self) -> bool:
        """Whether etcd is sure to have the lease still. It may hold again after a lapse."""
        return self._now() < self._until

    def lapsed_for(self) -> float:
        """The seconds since it last held. Negative while it does."""
        return self._now() - self._until

    def revoke(self) -> None:
        """If etcd cannot be reached, the lease runs out instead."""
        self._end()
        with suppress(Error):
            request = rpc.LeaseRevokeRequest(ID=self.keys.lease)
            self._client.call("LeaseRevoke", request, timeout=1.0, patience=0.5)

    def _renew_or_end(self) -> None:
        if self.ended.is_set() or self._client.closed.is_set():
            return self._end()
        try:
            self._renew()
            self._task.period = _RENEW_EVERY
        except (LeaseGone, RolledBack) as error:
            _logger.warning("%s", error)
            self._end()
        except Error:
            self._task.period = _RETRY_EVERY

    def _end(self) -> None:
        self._task.stop(wait=False)
        with self._lock:
            self.ended.set()
            self._until = min(self._until, self._now())

    def _renew(self) -> None:
        sent = self._now()
        request = rpc.LeaseKeepAliveRequest(ID=self.keys.lease)
        seconds = self._client.call("LeaseKeepAlive", request, timeout=1.0, patience=0).TTL
        if seconds <= 0:
            raise LeaseGone("this node's lease in etcd has run out")
        # etcd's leader renews without asking the others, even if it has just been deposed. A
        # read does ask them, and also shows whether etcd has been rolled back.
        self.keys.counted(timeout=1.0, patience=0)
        with self._lock:
            if not self.ended.is_set():
                self._until = sent + seconds * (1 - _MARGIN)
