"""What a node needs of its commit log."""

from typing import Protocol


class Log(Protocol):
    """A sequence of records, one per group commit, numbered by position.

    One thread appends; another may call `release` and `bytes_from` meanwhile.
    """

    @property
    def name(self) -> str:
        """Tells this log from those of other nodes."""

    @property
    def position(self) -> int:
        """The position that the next record will get."""

    def append(self, record: bytes) -> None:
        """Return once the record is durable.

        Raises `Unavailable` if it will never be replayed, and `OutcomeUnknown` if it may be.
        """

    def rest(self) -> None:
        """Called by the appending thread when it has had nothing to append for a moment."""

    def bytes_from(self, position: int) -> int:
        """Roughly how much has to be kept for the sake of the record at `position`."""

    def release(self, position: int) -> None:
        """No record before `position` will be replayed again."""

    def close(self) -> None: ...
