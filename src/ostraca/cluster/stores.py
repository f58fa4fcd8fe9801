"""The object stores that a cluster uses: its own, and any others that nodes keep their logs in.

A log store holds a copy of the cluster's identity, and the main store a pointer to it. So a log
store that has been emptied, or that is not the one its URL once led to, is never taken for one
whose logs simply have no records.
"""

import threading
import time

from xxhash import xxh3_128_hexdigest

from ostraca.cluster.catalog_recovery.rollback_detection import (
    IDENTITY,
    claim_for_cluster,
    cluster_id,
)
from ostraca.model.errors import DataDamaged, Error, FailedPrecondition
from ostraca.storage.objects.bucket import Bucket

_POINTERS = "log-stores"


class Stores:
    """Thread-safe. A log store is known by its URL, which is empty for the main store."""

    def __init__(self, url: str, log_url: str = "") -> None:
        self.main = Bucket(url)
        self.log_url = "" if log_url.rstrip("/") == url.rstrip("/") else log_url
        self.log = Bucket(log_url) if self.log_url else self.main  # For this node's own logs.
        self.own = [self.main, self.log] if self.log_url else [self.main]
        self._opened = {self.log_url: self.log, "": self.main}
        self._lock = threading.Lock()

    def opened(self) -> list[Bucket]:
        return list(self._opened.copy().values())

    def register_log_store(self, cluster: str, level: int) -> None:
        """Before this node's log is used."""
        if not self.log_url:
            return
        if level < 2:
            raise FailedPrecondition(
                "--log-store needs format level 2: upgrade all the nodes first, without it"
            )
        pointer = f"{_POINTERS}/{xxh3_128_hexdigest(self.log_url.encode())}"
        if self.main.get(pointer) is None:
            if not claim_for_cluster(self.log, cluster):
                raise FailedPrecondition(f"{self.log.url} belongs to another cluster")
            self.main.put(pointer, self.log_url.encode())
        self.checked(self.log_url, cluster)

    def log_urls(self) -> list[str]:
        """Of every store that has held logs."""
        pointers = self.main.sizes(_POINTERS, few=True)
        return ["", *((self.main.get(f"{_POINTERS}/{name}") or b"").decode() for name in pointers)]

    def at(self, url: str) -> Bucket:
        with self._lock:
            if url not in self._opened:
                self._opened[url] = Bucket(url)
            return self._opened[url]

    def checked(self, url: str, cluster: str) -> Bucket:
        """For those who would take a log's absence for its end."""
        bucket = self.at(url)
        if url and cluster_id(bucket) != cluster:
            raise DataDamaged(
                f"the log store {bucket.url} lacks this cluster's object {IDENTITY!r}: it has lost "
                "its data, or this node reaches another store by that URL"
            )
        return bucket

    def are_reachable(self, within: float = 0.0) -> bool:
        """Asks each that this node uses, unless it has answered `within` that many seconds."""
        try:
            for bucket in self.own:
                if bucket.failing_since or time.monotonic() - bucket.answered_at >= within:
                    cluster_id(bucket)
        except Error:
            return False
        return True

    def are_failing(self) -> bool:
        return any(bucket.failing_since for bucket in self.own)

    def are_down(self) -> bool:
        return any(bucket.is_down() for bucket in self.own)
