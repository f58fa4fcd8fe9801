"""The same API for asyncio programs: put `await` before whatever may wait.

Each call runs the blocking API on a thread, so there is no second copy of its logic.
"""

from ostraca.aio.batch import Batch
from ostraca.aio.database import Database, connect, open
from ostraca.aio.query import QueryResult
from ostraca.aio.scan import Scan
from ostraca.aio.table import Table
from ostraca.aio.views import Index, MaterializedView

__all__ = [
    "Batch",
    "Database",
    "Index",
    "MaterializedView",
    "QueryResult",
    "Scan",
    "Table",
    "connect",
    "open",
]
