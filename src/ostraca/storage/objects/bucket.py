"""The few calls that Ostraca makes to an object store."""

import os
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import IO

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import ObjectStore, from_url

from ostraca.model.errors import FailedPrecondition, InvalidArgument, StorageFailed
from ostraca.model.limits import MIB

# Not file://, because obstore does not sync local files.
_SCHEMES = ("s3", "gs", "az", "abfs", "abfss")
_AWS_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_SMALL = 2 * MIB


class Bucket:
    """The objects under one URL. Thread-safe. Every call ends in time, or in `StorageFailed`."""

    def __init__(self, url: str, timeout: float = 5.0) -> None:
        """`timeout` is the limit in seconds for a request that carries little."""
        self.url = url.rstrip("/")
        # When calls began to fail, on the monotonic clock. None if the last one worked.
        self.failing_since: float | None = None
        self._quick = _connect(self.url, timeout)
        self._patient = _connect(self.url, 24 * timeout)

    def get(self, name: str, size: int = 0) -> bytes | None:
        """The whole object, which is expected to have about `size` bytes."""
        with self._trying("read", name):
            try:
                return bytes(obstore.get(self._store(size), name).bytes())
            except FileNotFoundError:
                return None

    def read(self, name: str, offset: int, length: int) -> bytes:
        """Fewer than `length` bytes only if the object ends sooner, or is missing."""
        with self._trying("read", name):
            try:
                store = self._store(length)
                return bytes(obstore.get_range(store, name, start=offset, length=length))
            except FileNotFoundError:
                return b""
            except BaseError as error:
                if "Range Not Satisfiable" in str(error):
                    return b""
                raise

    def put(self, name: str, data: bytes) -> None:
        with self._trying("write", name):
            obstore.put(self._store(len(data)), name, data)

    def upload(self, name: str, file: IO[bytes]) -> None:
        with self._trying("write", name):
            obstore.put(self._patient, name, file, chunk_size=8 * MIB, max_concurrency=2)

    def claim(self, name: str, data: bytes) -> bytes:
        """Create the object unless it exists, and return what it then holds.

        Safe to repeat after a failure: the answer tells whose bytes won.
        """
        with self._trying("write", name):
            try:
                obstore.put(self._store(len(data)), name, data, mode="create")
            except AlreadyExistsError:
                pass
            else:
                return data
        found = self.get(name, len(data))
        if found is None:  # S3 also refuses a put that races with one that then fails.
            raise StorageFailed(f"{self.url}/{name} was being written by someone else")
        return found

    def size(self, name: str) -> int | None:
        with self._trying("read", name):
            try:
                return obstore.head(self._quick, name)["size"]
            except FileNotFoundError:
                return None

    def sizes(self, folder: str, few: bool = False) -> dict[str, int]:
        """Of the objects at any depth in `folder`, by their names within it.

        If they are `few`, a silent store is given up as soon as for any small request.
        """
        store = self._quick if few else self._patient
        with self._trying("list", folder):
            return {
                found["path"].removeprefix(f"{folder}/"): found["size"]
                for chunk in obstore.list(store, folder, chunk_size=1000)
                for found in chunk
            }

    def folders(self, folder: str) -> list[str]:
        with self._trying("list", folder):
            found = obstore.list_with_delimiter(self._patient, folder)["common_prefixes"]
        return [path.removeprefix(f"{folder}/") for path in found]

    def delete(self, names: Sequence[str]) -> None:
        """Succeeds also for objects that are gone."""
        if not names:
            return
        with self._trying("delete", names[0]):
            try:
                obstore.delete(self._patient, names)
            except FileNotFoundError:  # Unlike S3, some stores stop at the first missing object.
                for name in names if len(names) > 1 else ():
                    self.delete([name])

    def check_create_if_absent(self) -> None:
        """Refuse a store on which a log could not be sealed."""
        name = f"probes/{secrets.token_hex(8)}"
        try:
            self.put(f"{name}-plain", b"")
        except StorageFailed as error:
            raise StorageFailed(
                f"cannot write to the store {self.url}: {_reason(error.__cause__ or error)}\n"
                "Check --store, and the variables with its endpoint and keys, such as AWS_*"
            ) from error
        try:
            self.claim(name, b"first")
            fault = "" if self.claim(name, b"second") == b"first" else "it overwrote an object"
        except StorageFailed as error:
            fault = str(error)
        with suppress(StorageFailed) if fault else nullcontext():
            self.delete([name, f"{name}-plain"])
        if fault:
            raise FailedPrecondition(
                f"{self.url} does not support create-if-absent (a put with If-None-Match), "
                f"which a cluster needs to be safe: {fault}"
            )

    def _store(self, size: int) -> ObjectStore:
        return self._quick if size <= _SMALL else self._patient

    @contextmanager
    def _trying(self, action: str, name: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except (BaseError, OSError) as error:
            self.failing_since = self.failing_since or started
            raise StorageFailed(f"cannot {action} {self.url}/{name}: {_reason(error)}") from error
        self.failing_since = None


def _connect(url: str, timeout: float) -> ObjectStore:
    scheme = url.partition("://")[0]
    if scheme not in _SCHEMES:
        raise InvalidArgument(
            f"{url!r} is not an object store: write s3://BUCKET/PREFIX, gs://… or az://…"
        )
    # AWS's own tools obey this variable, and obstore does not.
    no_metadata = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if scheme == "s3" and no_metadata and not any(map(os.environ.get, _AWS_CREDENTIALS)):
        raise InvalidArgument(f"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to use {url}")
    limit = timedelta(seconds=timeout)
    try:
        return from_url(
            url,
            # Plain HTTP is used only where the endpoint's URL asks for it.
            client_options={"timeout": limit, "allow_http": True},
            retry_config={"max_retries": 3, "retry_timeout": limit},
        )
    except (BaseError, ValueError) as error:
        raise InvalidArgument(f"cannot use the store {url}: {_reason(error)}") from error


def _reason(error: BaseException) -> str:
    """The store's own words if it answered, without obstore's dump of its internals."""
    text = str(error).partition("\n\nDebug source")[0]
    answer = re.search(r"<Code>(.*?)</Code>\s*<Message>(.*?)</Message>", text)
    if answer:
        return f"{answer[2]} ({answer[1]})"
    silence = re.search(r"(https?://[^/ ]+).* - HTTP error: (.*)", text)
    return f"no answer from {silence[1]} ({silence[2]})" if silence else text
