"""Following changes to keys in etcd."""

import logging
import threading
from collections.abc import Callable
from math import inf
from typing import Any

from aetcd import rpc

from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.etcd_client import HistoryGone
from ostraca.model.errors import Error, Unavailable
from ostraca.model.ranges import with_prefix
from ostraca.runtime.backoff import Backoff

_logger = logging.getLogger(__name__)

Changes = dict[str, bytes | None]


class Watch:
    """Tells `apply` of the keys with a prefix, and then of every change, on a thread of its own.

    `apply` gets a revision and the changes that lead up to it, always of whole transactions.
    If it raises, the error is logged and kept in `failure`, and it is given the changes again.
    """

    def __init__(
        self, keys: EtcdKeyValues, prefix: str, apply: Callable[[int, Changes], None]
    ) -> None:
        self.failure = ""  # Why it is behind, unless that is only because etcd is away.
        self._keys = keys
        self._prefix = prefix
        self._apply = apply
        self._present: set[str] = set()
        self._revision = 0
        self._backoff = Backoff(inf, shortest=0.02)
        self._stopped = threading.Event()
        self._cancel: Callable[[], Any] = lambda: None
        threading.Thread(target=self._run, name="ostraca-watch", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._cancel()

    def _run(self) -> None:
        while not self._is_over():
            try:
                if not self._revision:
                    revision, pairs = self._keys.snapshot(self._prefix)
                    self._deliver(revision, dict.fromkeys(self._present) | dict(pairs))
                self._follow()
            except HistoryGone:
                self._revision = 0
            except Unavailable:  # The lease tells of an etcd that stays away.
                pass
            except Exception as error:
                self._report(error)
                self._revision = 0  # So that a delivery shows when it works again.
            self._backoff.pause()

    def _follow(self) -> None:
        start, end = with_prefix(self._keys.root + self._prefix.encode())
        request = rpc.WatchCreateRequest(
            key=start, range_end=end, start_revision=self._revision + 1
        )
        for answer in self._keys.client.watch(request, self._started):
            if answer.events and not self._stopped.is_set():
                revision = answer.events[-1].kv.mod_revision
                last = {self._keys.name_of(event.kv.key): event for event in answer.events}
                changes: Changes = {
                    key: None if event.type else self._keys.whole(event.kv.value, revision)
                    for key, event in last.items()
                }
                self._deliver(revision, changes)

    def _started(self, cancel: Callable[[], Any]) -> None:
        self._cancel = cancel
        if self._stopped.is_set():
            cancel()

    def _deliver(self, revision: int, changes: Changes) -> None:
        while True:
            try:
                self._apply(revision, changes)
                break
            except Exception as error:
                self._report(error)
                self._backoff.pause()
                if self._is_over():
                    return
        for key, value in changes.items():
            (self._present.discard if value is None else self._present.add)(key)
        self._revision, self.failure = revision, ""
        self._backoff.reset()

    def _report(self, error: Exception) -> None:
        failure = f"cannot follow the keys with the prefix {self._prefix!r}: {error}"
        if failure != self.failure and not self._is_over():
            _logger.error("%s", failure, exc_info=not isinstance(error, Error))
        self.failure = failure

    def _is_over(self) -> bool:
        return self._stopped.is_set() or self._keys.client.closed.is_set()
