"""Bigtable for anyone to run: a sorted, versioned table that keeps what it acknowledges."""

from ostraca.api import filters, mutations
from ostraca.api.batch import Batch
from ostraca.api.cell import Cell
from ostraca.api.change import Change
from ostraca.api.changes import Changes, ChangeStreamInfo
from ostraca.api.database import Database, DeletedTable
from ostraca.api.family import Family
from ostraca.api.micros import Micros
from ostraca.api.opening import connect, open
from ostraca.api.query import QueryResult, QueryRow
from ostraca.api.row import Row
from ostraca.api.scan import Scan
from ostraca.api.table import Table
from ostraca.api.views import Index, MaterializedView, ViewStatus
from ostraca.model.authorized_views import AuthorizedView
from ostraca.model.errors import (
    AlreadyExists,
    BatchError,
    Conflict,
    DataDamaged,
    Error,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    OutcomeUnknown,
    OutOfRange,
    Overloaded,
    PermissionDenied,
    RowTooLarge,
    Unauthenticated,
    Unavailable,
)
from ostraca.model.schema import LocalityGroup

__version__ = "0.2.0"

__all__ = [
    "AlreadyExists",
    "AuthorizedView",
    "Batch",
    "BatchError",
    "Cell",
    "Change",
    "ChangeStreamInfo",
    "Changes",
    "Conflict",
    "DataDamaged",
    "Database",
    "DeletedTable",
    "Error",
    "FailedPrecondition",
    "Family",
    "Index",
    "InvalidArgument",
    "LocalityGroup",
    "MaterializedView",
    "Micros",
    "NotFound",
    "OutOfRange",
    "OutcomeUnknown",
    "Overloaded",
    "PermissionDenied",
    "QueryResult",
    "QueryRow",
    "Row",
    "RowTooLarge",
    "Scan",
    "Table",
    "Unauthenticated",
    "Unavailable",
    "ViewStatus",
    "connect",
    "filters",
    "mutations",
    "open",
]
