"""The lock under which tables and snapshots change, one at a time in the whole cluster."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ostraca.catalog.catalog import key_of
from ostraca.catalog.key_values import Expected, Stored
from ostraca.cluster.member.lifecycle import Lifecycle
from ostraca.cluster.member.session import Session
from ostraca.cluster.records import ADMIN_LOCK, Closing
from ostraca.model.errors import Conflict, Error, OutcomeUnknown, Unavailable
from ostraca.runtime.backoff import Backoff

_PATIENCE = 120.0


class AdminLock:
    """Re-entrant. It is a key on the node's lease, so it goes with a node that dies."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._local = threading.Lock()
        self._depth = 0
        self._holder: tuple[int, Session] | None = None

    def session(self) -> Session:
        """The lock's holder keeps to the session that took it, so it commits nothing without it."""
        holder = self._holder
        return (
            holder[1] if holder and holder[0] == threading.get_ident() else self._lifecycle.live()
        )

    def __enter__(self) -> None:
        if not (self._holder and self._holder[0] == threading.get_ident()):
            self._local.acquire()
            try:
                self._holder = (threading.get_ident(), self._take())
            except BaseException:
                self._local.release()
                raise
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        session = self.session()
        try:
            released = dict.fromkeys([ADMIN_LOCK, key_of(Closing(0))])
            session.membership.keys.commit({ADMIN_LOCK: session.id.encode()}, released)
        except Error:
            session.ended.set()  # Then the key goes with the lease.
        finally:
            self._holder = None
            self._local.release()

    def _take(self) -> Session:
        backoff = Backoff(_PATIENCE)
        while not backoff.is_spent():
            session = self._lifecycle.live()
            keys = session.membership.keys
            # The read fails soon if etcd is away, whereas a commit would wait.
            with suppress(Conflict, OutcomeUnknown):
                if keys.get(ADMIN_LOCK) is None:
                    keys.commit({ADMIN_LOCK: None}, {ADMIN_LOCK: session.id.encode()}, [ADMIN_LOCK])
                    return session
            backoff.pause()
        raise Unavailable("another change to tables or backups is taking long")


class SessionKeys:
    """`KeyValues` that outlast sessions."""

    def __init__(self, lock: AdminLock) -> None:
        self._lock = lock

    @property
    def format_level(self) -> int:
        return self._lock.session().membership.keys.format_level

    def read(self, keys: Sequence[str]) -> list[Stored | None]:
        return self._lock.session().membership.keys.read(keys)

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return self._lock.session().membership.keys.scan(prefix)

    def commit(self, expected: Expected, changes: Mapping[str, bytes | None]) -> None:
        self._lock.session().membership.catalog.store.commit(expected, changes)

    def close(self) -> None:
        pass
