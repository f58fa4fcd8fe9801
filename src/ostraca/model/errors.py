"""Errors, sorted by what the caller should do next."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Error(Exception):
    """The base of every error that Ostraca raises on purpose."""


# Fix the request. Nothing was changed.


class InvalidArgument(Error, ValueError):
    """The request is wrong whatever the database holds."""


class NotFound(Error, LookupError):
    """Something that the request names does not exist."""


class TableNotFound(NotFound):
    """The table does not exist, or no longer does."""


class FamilyNotFound(NotFound):
    """The table has no such column family."""

    @classmethod
    def named(cls, family: str) -> "FamilyNotFound":
        return cls(f"Requested column family not found: {family!r}")


class AlreadyExists(Error):
    """Something that the request would create exists."""


class FailedPrecondition(Error):
    """The request does not fit the present state of the database."""


class NotPrimary(FailedPrecondition):
    """The table is replicated, and another of its sites takes such requests."""


class QueryExpired(FailedPrecondition):
    """A table or view has changed since a query was prepared, or began."""


class OutOfRange(Error):
    """A query met data that it cannot work with, as in an overflow or a division by zero."""


class RowTooLarge(FailedPrecondition):
    """A read selects more of one row than can be returned."""

    def __init__(self, message: str, key: bytes = b"") -> None:
        super().__init__(message)
        self.key = key


class Unauthenticated(Error):
    """The caller did not say who it is, or was not believed."""


class PermissionDenied(Error):
    """The caller may not do this."""


# Try again. Nothing was changed.


class Conflict(Error):
    """Someone else changed the same thing first."""


class Unavailable(Error):
    """The request cannot be served just now."""


class NotServing(Unavailable):
    """This node does not serve the tablet; another may."""


class Seeding(Unavailable):
    """This site has no whole copy of a replicated table yet; another has."""


class StorageFailed(Unavailable):
    """The disk or object store refused a read or a write."""


class Overloaded(Unavailable):
    """The caller is past its share, and should wait `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0.1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DeadlineExceeded(Unavailable):
    """The caller's time ran out."""


class Cancelled(Unavailable):
    """The caller has left."""


# Look before trying again.


class OutcomeUnknown(Error):
    """The write may or may not have been applied."""


def run_steps(steps: Iterable[T], partly: str) -> list[T]:
    """Run a change that is not atomic. `steps` yields each time that a part has taken effect.

    Most errors promise that nothing was changed. So after the first step any error becomes
    `OutcomeUnknown`, with `partly` saying what has happened.
    """
    done: list[T] = []
    try:
        done.extend(steps)
    except Error as error:
        if done and not isinstance(error, OutcomeUnknown):
            raise OutcomeUnknown(f"{partly}: {error}") from error
        raise
    return done


PARTLY_DROPPED = "only some of the rows have been dropped"


class BatchError(Error):
    """Some rows of a batch failed. All the others were written."""

    def __init__(self, failures: Sequence[tuple[bytes, Error]]) -> None:
        super().__init__(failures)
        self.failures = list(failures)

    def __str__(self) -> str:
        key, error = self.failures[0]
        return f"{len(self.failures)} row(s) of the batch failed, first {key!r}: {error}"


# Call an operator.


class DataDamaged(Error):
    """Stored bytes are missing, or are not those that were written."""
