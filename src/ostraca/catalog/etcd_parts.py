"""Values too large for one request to etcd.

Such a value is compressed and stored in parts, where nobody looks, before the transaction that
puts a pointer under its key. Parts never change, and are read at the pointer's revision.

    parts/COMMIT-VALUE/N    part N of one of a commit's values
    staging/COMMIT          on the writer's lease, until the commit's outcome is known
"""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import cramjam
from aetcd import rpc
from xxhash import xxh3_64_hexdigest

from ostraca.catalog.key_values import BATCH_BYTES, batches
from ostraca.model.errors import Error, OutcomeUnknown
from ostraca.model.limits import KIB
from ostraca.model.ranges import with_prefix

LEVEL = 2  # The format level from which values are stored in parts.

_LARGEST_WHOLE = 64 * KIB
_POINTER = re.compile(rb"parts/([0-9a-f]+-[0-9]+)/ ([0-9a-f]{16})")


class Parts:
    def __init__(self, call: Callable[[str, Any], Any], prefix: str, lease: int) -> None:
        self._call = call
        self._parts = f"{prefix}parts/".encode()
        self._staging = f"{prefix}staging/".encode()
        self._lease = lease

    @contextmanager
    def staged(self, changes: Mapping[str, bytes | None]) -> Iterator[Mapping[str, bytes | None]]:
        """The changes with pointers in place of large values, to be committed within the block."""
        large = {key: v for key, v in changes.items() if v and len(v) > _LARGEST_WHOLE}
        if not large:
            yield changes
            return
        commit = secrets.token_hex(12).encode()
        puts = [rpc.PutRequest(key=self._staging + commit, lease=self._lease)]
        pointers = {}
        for number, (key, value) in enumerate(large.items()):
            name, packed = b"%s-%d" % (commit, number), bytes(cramjam.zstd.compress(value, level=3))
            pointers[key] = b"parts/%s/ %s" % (name, xxh3_64_hexdigest(packed).encode())
            for index, start in enumerate(range(0, len(packed), BATCH_BYTES)):
                part = b"%s%s/%08d" % (self._parts, name, index)
                puts.append(rpc.PutRequest(key=part, value=packed[start : start + BATCH_BYTES]))
        in_doubt = False
        try:
            for batch in batches(puts, lambda put: len(put.value)):
                self._run(rpc.RequestOp(request_put=put) for put in batch)
            yield {**changes, **pointers}
        except OutcomeUnknown:
            in_doubt = True
            raise
        finally:
            if not in_doubt:
                with suppress(Error):  # Then it goes with the lease.
                    self._call("DeleteRange", rpc.DeleteRangeRequest(key=self._staging + commit))

    def whole(self, value: bytes, revision: int) -> bytes:
        """The value that is meant by what a key held at `revision`.

        A pointer to damaged parts is returned as it is, and makes just that record unreadable.
        """
        if (pointer := _POINTER.fullmatch(value)) is None:
            return value
        found = self._under(self._parts + pointer[1] + b"/", revision=revision)
        packed = b"".join(part.value for part in found)
        if xxh3_64_hexdigest(packed).encode() != pointer[2]:
            return value
        return bytes(cramjam.zstd.decompress(packed))

    def delete_unused(self, values: Callable[[], Iterable[bytes]]) -> None:
        """`values` reads what all keys hold, pointers included, as of one moment."""
        # In this order: a commit that is no longer staged has stored its pointers, or never will.
        names = {name.partition(b"/")[0] for name in self._names(self._parts)}
        if not names:
            return
        staging = self._names(self._staging)
        names -= {pointer[1] for pointer in map(_POINTER.fullmatch, values()) if pointer}
        unused = (name for name in names if name.partition(b"-")[0] not in staging)
        for batch in batches(unused, len):
            ranges = (with_prefix(self._parts + name + b"/") for name in batch)
            deletes = (rpc.DeleteRangeRequest(key=start, range_end=end) for start, end in ranges)
            self._run(rpc.RequestOp(request_delete_range=delete) for delete in deletes)

    def _names(self, prefix: bytes) -> set[bytes]:
        return {pair.key[len(prefix) :] for pair in self._under(prefix, keys_only=True)}

    def _under(self, prefix: bytes, **options: int) -> Any:
        start, end = with_prefix(prefix)
        return self._call("Range", rpc.RangeRequest(key=start, range_end=end, **options)).kvs

    def _run(self, operations: Iterable[Any]) -> None:
        self._call("Txn", rpc.TxnRequest(success=list(operations)))
