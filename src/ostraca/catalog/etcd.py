"""The catalog's keys in etcd."""

import copy
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from math import inf
from typing import Any, Self

from aetcd import rpc

from ostraca.catalog import etcd_parts
from ostraca.catalog.etcd_client import EtcdClient, HistoryGone, LeaseGone
from ostraca.catalog.key_values import Expected, Stored, batches
from ostraca.model.errors import Conflict, Error, OutcomeUnknown, Unavailable
from ostraca.model.ranges import with_prefix
from ostraca.runtime.backoff import Backoff

COUNTER = "changes"

_PAGE = 2000
_NEIGHBOURS = 32


class RolledBack(Unavailable):
    """etcd has forgotten something that it told this client."""


@dataclass
class _Highest:
    revision: int = 0
    count: int = 0
    format_level: int = 1


class EtcdKeyValues:
    """`KeyValues` for one lease holder. Once the lease is gone, no commit can take effect."""

    def __init__(self, client: EtcdClient, lease: int = 0) -> None:
        """Without a lease it can only read."""
        self.client = client
        self.lease = lease
        self.root = f"{client.settings.prefix}catalog/".encode()
        self._parts = etcd_parts.Parts(self._call, client.settings.prefix, lease)
        self._guards: Expected = {}
        self._seen = _Highest()  # Copies share this, and the receipts.
        self._receipts: list[tuple[bytes, int]] = []  # Those not in use, with their revisions.

    @property
    def format_level(self) -> int:
        return self._seen.format_level

    def note_format_level(self, level: int) -> None:
        """The cluster has reached this one."""
        self._seen.format_level = max(self._seen.format_level, level)

    def guarded(self, guards: Expected) -> Self:
        """The same keys, where every commit also expects `guards`."""
        other = copy.copy(self)
        other._guards = {**self._guards, **guards}
        return other

    def get(self, key: str) -> bytes | None:
        return self.get_many([key])[0]

    def get_many(self, keys: Iterable[str]) -> list[bytes | None]:
        """Not as of one moment, if they are many."""
        return [stored.value if stored else None for stored in self.read(list(keys))]

    def read(self, keys: Sequence[str]) -> list[Stored | None]:
        found: list[Stored | None] = []
        for batch in batches(keys, len):
            reads = [rpc.RequestOp(request_range=rpc.RangeRequest(key=self._key(k))) for k in batch]
            answer = self._call("Txn", rpc.TxnRequest(success=reads))
            for response in answer.responses:
                if pairs := response.response_range.kvs:
                    value = self.whole(pairs[0].value, answer.header.revision)
                    found.append(Stored(value, pairs[0].mod_revision))
                else:
                    found.append(None)
        return found

    def whole(self, value: bytes, revision: int) -> bytes:
        """The value that is meant by what etcd had under a key at `revision`."""
        return self._parts.whole(value, revision)

    def name_of(self, key: bytes) -> str:
        """The catalog's name for one of etcd's keys."""
        return key[len(self.root) :].decode(errors="replace")

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return self.snapshot(prefix)[1]

    def snapshot(
        self, prefix: str, low: str = "", high: str = ""
    ) -> tuple[int, list[tuple[str, bytes]]]:
        """A revision, and the keys with `prefix` as of that revision.

        What follows the prefix is at least `low`, and below `high` if that is given.
        """
        start = self._key(prefix + low)
        end = self._key(prefix + high) if high else with_prefix(self._key(prefix))[1]
        while True:
            with suppress(HistoryGone):
                revision, found = self._all(start, end)
                return revision, self._pairs(found, revision)

    def around(self, prefix: str, key: str) -> list[tuple[str, bytes]]:
        """Consecutive keys with `prefix`, as of one moment: a few up to `key`, and a few after it.

        etcd reads a whole range to return its end, so this halves the range until few are left.
        """
        low, high = self._key(prefix), self._key(key) + b"\0"
        after = self._range(high, with_prefix(low)[1], _NEIGHBOURS, 0)
        start = low
        while True:
            page = self._range(start, high, _NEIGHBOURS, after.header.revision)
            if page.more:
                low = page.kvs[-1].key
                start = _between(low, high)
            elif page.kvs or start == low:
                return self._pairs([*page.kvs, *after.kvs], after.header.revision)
            else:
                start, high = low, start

    def commit(
        self,
        expected: Expected,
        changes: Mapping[str, bytes | None],
        leased: Collection[str] = (),
    ) -> None:
        """The keys in `leased` last only as long as the lease.

        Waits for etcd for as long as it takes to learn the outcome. It is `OutcomeUnknown` only
        if the lease or the connection ends first.
        """
        compares = [self._compare(*pair) for pair in {**expected, **self._guards}.items()]
        in_parts = self.format_level >= etcd_parts.LEVEL
        with self._parts.staged(changes) if in_parts else nullcontext(changes) as small:
            operations = [self._change(key, value, key in leased) for key, value in small.items()]
            if not self._once(compares, operations):
                raise Conflict("the catalog was changed by someone else at the same time")

    def commit_in_batches(self, changes: Mapping[str, bytes | None]) -> None:
        """Any number of changes, in order and not atomically."""
        for batch in batches(changes.items(), lambda pair: len(pair[0]) + len(pair[1] or b"")):
            self.commit({}, dict(batch))

    def delete_unused_parts(self) -> None:
        """Those of large values that have been replaced, or were never committed."""
        everything = with_prefix(self.root)
        self._parts.delete_unused(lambda: (pair.value for pair in self._all(*everything)[1]))

    def evict(self, key: str) -> None:
        """Remove another's key, by ending the lease that it lasts for."""
        for pair in self._call("Range", rpc.RangeRequest(key=self._key(key))).kvs:
            with suppress(LeaseGone):
                self._call("LeaseRevoke", rpc.LeaseRevokeRequest(ID=pair.lease))
            self.commit({}, {key: None})  # It may have had none.

    def touch(self, key: str) -> int:
        """Write a key that lasts as long as the lease, and return the revision of that."""
        put = rpc.PutRequest(key=self._key(key), lease=self.lease)
        return int(self._call("Put", put).header.revision)

    def count(self) -> int:
        """Raise the counter of changes, and return its new value."""
        put = rpc.RequestOp(request_put=rpc.PutRequest(key=self._key(COUNTER), prev_kv=True))
        # It stays put once the lease is gone, for the lease may have been lost in a rollback.
        alive = rpc.PutRequest(key=self._own_key("counted"), lease=self.lease)
        known = self._seen.count
        # Nor is it raised after a rollback, which that would help to hide.
        unforgotten = rpc.Compare(
            key=self._key(COUNTER), target=rpc.Compare.VERSION, result="GREATER", version=known - 1
        )
        request = rpc.TxnRequest(
            compare=[unforgotten, *(self._compare(*pair) for pair in self._guards.items())],
            success=[put, rpc.RequestOp(request_put=alive)],
        )
        answer = self._call("Txn", request)
        if not answer.succeeded:
            raise Conflict("this node has lost its place in the cluster")
        return self._check_count(known, answer.responses[0].response_put.prev_kv.version + 1)

    def counted(self, timeout: float = 2.0, patience: float = 5.0) -> int:
        known = self._seen.count
        request = rpc.RangeRequest(key=self._key(COUNTER))
        found = self._call("Range", request, timeout, patience).kvs
        return self._check_count(known, found[0].version if found else 0)

    def close(self) -> None:
        self.client.close()

    def _once(self, compares: list[Any], operations: list[Any]) -> bool:
        """Run a transaction exactly once, however often it has to be sent.

        It is wrapped in another, which runs only if a receipt is unchanged and then writes the
        outcome there. A repeat, or a copy that was delayed in the network, only reads it.
        """
        assert self.lease, "a commit needs a lease"
        try:
            key, revision = self._receipts.pop()
        except IndexError:
            key, revision = self._own_key(secrets.token_hex(8)), 0

        def receipt(outcome: bytes) -> Any:
            put = rpc.PutRequest(key=key, value=outcome, lease=self.lease)
            return rpc.RequestOp(request_put=put)

        inner = rpc.TxnRequest(
            compare=compares, success=[*operations, receipt(b"yes")], failure=[receipt(b"no")]
        )
        request = rpc.TxnRequest(
            compare=[rpc.Compare(key=key, target=rpc.Compare.MOD, mod_revision=revision)],
            success=[rpc.RequestOp(request_txn=inner)],
            failure=[rpc.RequestOp(request_range=rpc.RangeRequest(key=key))],
        )
        answer = self._insist(request)
        if answer.succeeded:
            self._receipts.append((key, answer.header.revision))
            return bool(answer.responses[0].response_txn.succeeded)
        found = answer.responses[0].response_range.kvs[0]
        self._receipts.append((key, found.mod_revision))
        return bool(found.value == b"yes")

    def _insist(self, request: Any) -> Any:
        unanswered, backoff = False, Backoff(inf, shortest=0.02)
        while True:
            try:
                answer = self._call("Txn", request, patience=0)
                if not answer.succeeded and not answer.responses[0].response_range.kvs:
                    raise LeaseGone("this node's lease in etcd has run out")
            except Error as error:
                if (
                    type(error) is Unavailable
                    and not self.client.closed.is_set()
                    and backoff.pause()
                ):
                    unanswered = True
                    continue
                if unanswered or type(error) is Unavailable:
                    raise OutcomeUnknown(f"a catalog change got no answer: {error}") from error
                raise
            return answer

    def _call(self, method: str, request: Any, timeout: float = 2.0, patience: float = 5.0) -> Any:
        known = self._seen.revision
        answer = self.client.call(method, request, timeout, patience)
        if answer.header.revision < known:
            raise RolledBack(f"etcd went back from revision {known} to {answer.header.revision}")
        self._seen.revision = max(self._seen.revision, answer.header.revision)
        return answer

    def _check_count(self, known: int, count: int) -> int:
        """Unlike the revision, the count is not raised by others who use the same etcd."""
        if count < known:
            raise RolledBack(f"etcd has forgotten {known - count} change(s) to the catalog")
        self._seen.count = max(self._seen.count, count)
        return count

    def _own_key(self, name: str) -> bytes:
        return f"{self.client.settings.prefix}receipts/{self.lease:x}/{name}".encode()

    def _all(self, start: bytes, end: bytes) -> tuple[int, list[Any]]:
        """A revision, and etcd's pairs in a range as of that revision."""
        revision = 0
        found: list[Any] = []
        while True:
            page = self._range(start, end, _PAGE, revision)
            revision = revision or page.header.revision
            found += page.kvs
            if not page.more:
                return revision, found
            start = page.kvs[-1].key + b"\0"

    def _range(self, start: bytes, end: bytes, limit: int, revision: int) -> Any:
        request = rpc.RangeRequest(key=start, range_end=end, limit=limit, revision=revision)
        return self._call("Range", request, timeout=5.0)

    def _key(self, key: str) -> bytes:
        return self.root + key.encode()

    def _pairs(self, found: list[Any], revision: int) -> list[tuple[str, bytes]]:
        return [(self.name_of(pair.key), self.whole(pair.value, revision)) for pair in found]

    def _compare(self, key: str, expected: int | bytes | None) -> Any:
        if isinstance(expected, bytes):
            return rpc.Compare(key=self._key(key), target=rpc.Compare.VALUE, value=expected)
        # A key that is absent has the revision 0.
        return rpc.Compare(key=self._key(key), target=rpc.Compare.MOD, mod_revision=expected or 0)

    def _change(self, key: str, value: bytes | None, leased: bool) -> Any:
        if value is None:
            return rpc.RequestOp(request_delete_range=rpc.DeleteRangeRequest(key=self._key(key)))
        put = rpc.PutRequest(key=self._key(key), value=value, lease=self.lease if leased else 0)
        return rpc.RequestOp(request_put=put)


def _between(low: bytes, high: bytes) -> bytes:
    """A key from `low` on and below `high`, about half-way."""
    length = max(len(low), len(high)) + 1
    total = sum(int.from_bytes(key.ljust(length, b"\0")) for key in (low, high))
    return (total // 2).to_bytes(length)
