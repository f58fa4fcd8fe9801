"""Where SSTables live: a flat set of immutable files."""

from typing import Protocol


class NewFile(Protocol):
    def write(self, data: bytes) -> None: ...

    def finish(self) -> None:
        """Make the file and its name durable."""

    def abandon(self) -> None:
        """Leave nothing behind, as far as that is possible. Never raises."""


class FileReader(Protocol):
    """Failures are `StorageFailed`; a file that is missing or too short is `DataDamaged`."""

    def read(self, name: str, offset: int, length: int) -> bytes:
        """Exactly `length` bytes."""


class FileStore(FileReader, Protocol):
    def read_cached(self, name: str, offset: int, length: int) -> bytes | None:
        """As `read`, if that takes no wait for a disk or the network. Never raises."""

    def create(self, name: str) -> NewFile: ...

    def names(self) -> list[str]: ...

    def delete(self, name: str) -> None:
        """Succeeds also if the file is gone."""

    def close(self) -> None: ...
