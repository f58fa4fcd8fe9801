"""Results of SQL queries for `async for`."""

from collections.abc import AsyncIterator

import ostraca
from ostraca.aio.threads import Wrapper, awaited, run


class QueryResult(Wrapper[ostraca.QueryResult]):
    """An `ostraca.QueryResult`, fetched a batch at a time."""

    def __init__(self, sync: ostraca.QueryResult) -> None:
        super().__init__(sync)
        self.columns = sync.columns
        self.types = sync.types

    to_arrow = awaited(ostraca.QueryResult.to_arrow)
    to_pandas = awaited(ostraca.QueryResult.to_pandas)

    async def __aiter__(self) -> AsyncIterator[ostraca.QueryRow]:
        pages = self.sync._pages()
        while rows := await run(lambda: next(pages, None)):
            for row in rows:
                yield row
