"""A backup in an object store."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ostraca.storage.disk import refused
from ostraca.storage.objects.bucket import Bucket


class BucketMedium(Bucket):
    def prepare(self) -> None:
        pass

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        """It lies where other users can look, so only its owner may read it."""
        with (
            refused("write in", Path(tempfile.gettempdir())),
            tempfile.NamedTemporaryFile(prefix="ostraca-", suffix=".part") as draft,
        ):
            yield draft

    def keep(self, draft: IO[bytes], name: str) -> None:
        draft.seek(0)
        self.upload(name, draft)
