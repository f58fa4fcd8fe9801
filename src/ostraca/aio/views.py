"""Materialized views and indexes for coroutines."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import Any

import ostraca
from ostraca.aio.threads import Wrapper, awaited, run
from ostraca.api.views import IndexValue

_ROWS_AT_A_TIME = 256


class MaterializedView(Wrapper[ostraca.MaterializedView]):
    """An `ostraca.MaterializedView` whose methods are awaited."""

    def __init__(self, sync: ostraca.MaterializedView) -> None:
        super().__init__(sync)
        self.name, self.path, self.query, self.table = sync.name, sync.path, sync.query, sync.table

    status = awaited(ostraca.MaterializedView.status)
    wait = awaited(ostraca.MaterializedView.wait)
    set_deletion_protection = awaited(ostraca.MaterializedView.set_deletion_protection)


class Index(MaterializedView):
    """An `ostraca.Index` whose methods are awaited, and whose scans take `async for`."""

    sync: ostraca.Index

    def __init__(self, sync: ostraca.Index) -> None:
        super().__init__(sync)
        self.columns = sync.columns

    async def lookup(self, *values: IndexValue, **options: Any) -> list[ostraca.Row]:
        return await run(self.sync.lookup, *values, **options)

    async def scan(self, *values: IndexValue, **options: Any) -> AsyncIterator[ostraca.Row]:
        rows = await run(self.sync.scan, *values, **options)
        while some := await run(lambda: list(islice(rows, _ROWS_AT_A_TIME))):
            for row in some:
                yield row
