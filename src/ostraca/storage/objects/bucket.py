"""The few calls that Ostraca makes to an object store, and how it repeats them."""

import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import IO, TypeVar

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError
from obstore.store import ObjectStore

from ostraca.model.errors import FailedPrecondition, StorageFailed
from ostraca.model.limits import MIB
from ostraca.runtime.backoff import Backoff
from ostraca.storage.objects.client import clients

T = TypeVar("T")

PART = 5 * MIB  # Of a multipart upload. S3 takes no less.

_PAGE = 1000  # Names in one request to list or delete.
_DISTRUST = re.compile(r"InvalidCertificate\(\s*(\w+)")
_STATUS = re.compile(r"status code: (\d{3})")
_PASSING = {408, 409, 429, 500, 502, 503, 504}


class Refused(StorageFailed):
    """The store has answered, and would answer the same again."""


class _Contended(Exception):
    """S3 refuses a put that races with another, even if that one then fails."""


class Bucket:
    """The objects under one URL. Thread-safe. Every call ends in time, or in `StorageFailed`.

    A store now and then fails a request, or never answers it. So one that meets with silence is
    sent again on a new connection, after a fifth of `patience` and then twice as long each time.
    One that fails is repeated for `patience` seconds.
    """

    def __init__(self, url: str, patience: float = 5.0) -> None:
        self.url = url.partition("?")[0].rstrip("/")
        self.requests: Counter[str] = Counter()  # By kind.
        self.failures = 0  # Of those.
        # On the monotonic clock. The first is None unless the latest request failed.
        self.failing_since: float | None = None
        self.answered_at = -inf
        self._patience = patience
        self._client = clients(url)
        self._lock = threading.Lock()  # Guards the counts.

    def is_down(self) -> bool:
        """Whether every request has failed for some seconds. It takes more requests to know."""
        since = self.failing_since
        return since is not None and time.monotonic() - since > 0.8 * self._patience

    def get(self, name: str) -> bytes | None:
        def get(store: ObjectStore) -> bytes | None:
            with suppress(FileNotFoundError):
                return bytes(obstore.get(store, name).bytes())
            return None

        return self._request("get", name, get)

    def read(self, name: str, offset: int, length: int) -> bytes:
        """Fewer than `length` bytes only if the object ends sooner, or is missing."""
        return self.read_with_size(name, offset, length)[0]

    def read_with_size(self, name: str, offset: int, length: int) -> tuple[bytes, int]:
        """Also gives the size of the whole object, unless there are no bytes."""

        def read(store: ObjectStore) -> tuple[bytes, int]:
            try:
                found = obstore.get(store, name, options={"range": (offset, offset + length)})
                size = found.meta["size"]
                return bytes(found.bytes()), size
            except (BaseError, FileNotFoundError) as error:
                if isinstance(error, FileNotFoundError) or _status(error) == 416:
                    return b"", 0
                raise

        return self._request("get", name, read) if length else (b"", 0)

    def size(self, name: str) -> int | None:
        def size(store: ObjectStore) -> int | None:
            with suppress(FileNotFoundError):
                return obstore.head(store, name)["size"]
            return None

        return self._request("get", name, size)

    def put(self, name: str, data: bytes, patient: bool = False) -> None:
        """A `patient` one gets through the slowest link, if it takes minutes."""

        def put(store: ObjectStore) -> None:
            obstore.put(store, name, data, use_multipart=False)

        self._request("put", name, put, _slowness(len(data)), 7 if patient else 3)

    def upload(self, name: str, file: IO[bytes]) -> None:
        """Patiently."""
        start, size = file.tell(), file.seek(0, 2)

        def upload(store: ObjectStore) -> None:
            file.seek(start)
            self._put_parts(store, name, iter(lambda: file.read(PART), b""))

        if size - start > PART:
            self._request("put", name, upload, 8, 3, retries=3)
        else:
            file.seek(start)
            self.put(name, file.read(), patient=True)

    def stream(self, name: str, parts: Iterator[bytes]) -> None:
        """An upload whose parts are sent as they come. If `parts` raises, it is aborted."""
        self._request("put", name, lambda store: self._put_parts(store, name, parts), 16, 0, 5)

    def claim(self, name: str, data: bytes) -> bytes:
        """Create the object unless it exists, and return what it then holds.

        Safe to repeat after a failure: the answer tells whose bytes won.
        """

        def claim(store: ObjectStore) -> bytes:
            with suppress(AlreadyExistsError):
                obstore.put(store, name, data, mode="create", use_multipart=False)
                return data
            self._count("get")
            with suppress(FileNotFoundError):
                return bytes(obstore.get(store, name).bytes())
            raise _Contended("someone else is writing it")

        return self._request("put", name, claim, _slowness(len(data)))

    def sizes(self, folder: str, few: bool = False) -> dict[str, int]:
        """Of the objects at any depth in `folder`, by their names within it, in no order.

        Unless they are `few`, it is pages that are repeated, and not the whole listing.
        """

        def sizes(store: ObjectStore) -> dict[str, int]:
            found = {
                each["path"].removeprefix(f"{folder}/"): each["size"]
                for page in obstore.list(store, folder, chunk_size=_PAGE)
                for each in page
            }
            self._count("list", len(found) // _PAGE)
            return found

        return self._request("list", folder, sizes, *((1, 3, 0) if few else (4, 2, 3)))

    def folders(self, folder: str) -> list[str]:
        found = self._request("list", folder, lambda s: obstore.list_with_delimiter(s, folder), 4)
        return [path.removeprefix(f"{folder}/") for path in found["common_prefixes"]]

    def delete(self, names: Sequence[str]) -> None:
        """Succeeds also for objects that are gone."""

        def delete(store: ObjectStore) -> bool:
            with suppress(FileNotFoundError):  # Unlike S3, some stores stop at a missing object.
                obstore.delete(store, page)
                return True
            return len(page) == 1

        for first in range(0, len(names), _PAGE):
            page = names[first : first + _PAGE]
            if not self._request("delete", page[0], delete, 4):
                for name in page:
                    self.delete([name])

    def check_create_if_absent(self) -> None:
        """Refuse a store on which a log could not be sealed."""
        name = f"probes/{secrets.token_hex(8)}"
        try:
            self.put(f"{name}-plain", b"")
        except StorageFailed as error:
            raise StorageFailed(
                f"cannot write to the store {self.url}: {_reason(error.__cause__ or error)}\n"
                "Check its URL, and the profile or variables with its endpoint and keys"
            ) from error
        try:
            self.claim(name, b"first")
            fault = "" if self.claim(name, b"second") == b"first" else "it overwrote an object"
        except Refused as error:
            fault = str(error)
        if fault:
            raise FailedPrecondition(
                f"{self.url} does not support create-if-absent (a put with If-None-Match), "
                f"which a cluster needs to be safe: {fault}"
            )
        self.delete([name, f"{name}-plain"])

    def _put_parts(self, store: ObjectStore, name: str, parts: Iterator[bytes]) -> None:
        def counted() -> Iterator[bytes]:
            for part in parts:
                self._count("put")
                yield part
            self._count("put")  # The request that completes it.

        obstore.put(store, name, counted(), chunk_size=PART, max_concurrency=2)

    def _request(
        self,
        kind: str,
        name: str,
        send: Callable[[ObjectStore], T],
        slowness: int = 1,
        silences: int = 3,
        retries: int = 0,
    ) -> T:
        """`slowness` multiplies the time to wait. It gives up after so many `silences`, and with 0
        sends only once. `retries` are obstore's own, for a call that is many requests."""
        limit, backoff = slowness * self._patience / 5, Backoff(self._patience, 0.02, 1.0)
        while True:
            store, sent = self._client(limit, retries), time.monotonic()
            self._count(kind)
            try:
                answer = send(store)
            except (BaseError, OSError, _Contended) as error:
                with self._lock:
                    self.failures += 1
                    self.failing_since = self.failing_since or time.monotonic()
                failure = f"cannot {kind} {self.url}/{name}: {_reason(error)}"
                if not _is_passing(error):
                    raise Refused(failure) from error
                if silent := time.monotonic() - sent >= limit:
                    limit, silences = 2 * limit, silences - 1
                if silences <= 0 or not (silent or backoff.pause()):
                    raise StorageFailed(failure) from error
            else:
                self.failing_since, self.answered_at = None, time.monotonic()
                return answer

    def _count(self, kind: str, requests: int = 1) -> None:
        with self._lock:
            self.requests[kind] += requests


def _slowness(size: int) -> int:
    """A put's answer comes after all its bytes are sent. A first try allows for 4 MiB a second."""
    return 1 if size <= MIB else 2 << max(0, (size - 1).bit_length() - 23)


def _status(error: BaseException) -> int | None:
    found = _STATUS.search(str(error))
    return int(found[1]) if found else None


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, GenericError) and not _DISTRUST.search(str(error)):
        return _status(error) in (None, *_PASSING) or "<Code>RequestTimeout<" in str(error)
    return isinstance(error, _Contended | AlreadyExistsError)


def _reason(error: BaseException) -> str:
    """The store's own words if it answered, without obstore's dump of its internals."""
    text = str(error).partition("\n\nDebug source")[0]
    answer = re.search(r"<Code>(.*?)</Code>\s*<Message>(.*?)</Message>", text)
    if answer:
        return f"{answer[2]} ({answer[1]})"
    if distrust := _DISTRUST.search(str(error)):
        return (
            f"the store's certificate is not trusted ({distrust[1]}). "
            "If a private authority signed it, name that in AWS_CA_BUNDLE"
        )
    silence = re.search(r"(https?://[^/ ]+).* - HTTP error: (.*)", text)
    return f"no answer from {silence[1]} ({silence[2]})" if silence else text
