"""The result of a SQL query."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

from ostraca.api.authorized_views import narrowing
from ostraca.backend.interface import Backend
from ostraca.host.host import Host
from ostraca.model.errors import QueryExpired

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from ostraca.sql.messages import Batches, Columns, Queries, QueryRequest


def queries_of(backend: Backend) -> "Queries":
    """SQL takes a while to import, so only those who use it wait."""
    if isinstance(backend, Host):
        from ostraca.sql.local import LocalQueries

        return LocalQueries(backend, partial(narrowing, backend))
    from ostraca.client.remote import RemoteBackend
    from ostraca.sql.remote import RemoteQueries

    assert isinstance(backend, RemoteBackend), "`open` and `connect` make no other kind"
    return RemoteQueries(backend.connection, backend.profile)


def to_request(
    instance: str,
    query: object,
    parameters: Mapping[str, object],
    of_views: Mapping[str, str] | None,
) -> "QueryRequest":
    from ostraca.sql.messages import QueryRequest
    from ostraca.sql.python_values import to_parameter

    of_views = dict(of_views or {})
    if not all(isinstance(each, str) for each in (query, *of_views, *of_views.values())):
        raise TypeError("a query, and the names and values of view_parameters, must be str")
    typed = {name: to_parameter(name, value) for name, value in parameters.items()}
    return QueryRequest(instance, "", str(query), typed, of_views)


class QueryRow(tuple[Any, ...]):
    """A tuple whose values can also be had by column name: `row["city"]` or `row.city`."""

    __slots__ = ()
    _positions: ClassVar[dict[str, int]] = {}
    _names: ClassVar[tuple[str, ...]] = ()

    def __getitem__(self, key: Any) -> Any:
        return tuple.__getitem__(self, self._positions[key] if isinstance(key, str) else key)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the row has no column {name!r}, only {', '.join(self._names)}")

    def keys(self) -> list[str]:
        """Lets `dict(row)` work."""
        return list(self._positions)

    def __repr__(self) -> str:
        return f"({', '.join(f'{n}={v!r}' for n, v in zip(self._names, self, strict=True))})"

    def __reduce__(self) -> tuple[object, ...]:
        return (_restore_row, (self._names, tuple(self)))


@lru_cache(maxsize=128)
def _row_class(names: tuple[str, ...]) -> type[QueryRow]:
    """A column hides a tuple's method of the same name, so that `row.count` is the column."""
    positions = {name: names.index(name) for name in names}
    members: dict[str, object] = {
        name: property(lambda row, at=at: row[at])  # type: ignore[misc]
        for name, at in positions.items()
        if name != "keys" and not name.startswith("__")
    }
    members |= {"__slots__": (), "_names": names, "_positions": positions}
    return type("QueryRow", (QueryRow,), members)


def _restore_row(names: tuple[str, ...], values: tuple[Any, ...]) -> QueryRow:
    return _row_class(names)(values)


class QueryResult:
    """Rows that are fetched as they are needed. Each use after the first runs the query again.

    `columns` has the names of its columns, and `types` their SQL types.
    """

    def __init__(self, run: "Callable[[], tuple[Columns, Batches]]") -> None:
        self._run = run
        self._columns, batches = run()
        # Run as far as the first rows, so that a query which fails early does so here.
        first = next(filter(None, batches), [])
        self._started: Batches | None = chain([first], batches)
        self.columns = [name for name, _ in self._columns]
        self.types = [str(type) for _, type in self._columns]

    @property
    def is_plan(self) -> bool:
        """Whether the query began with EXPLAIN, so that each row is a line of its plan."""
        from ostraca.sql.messages import PLAN_COLUMNS

        return self._columns == PLAN_COLUMNS

    def __iter__(self) -> Iterator[QueryRow]:
        return chain.from_iterable(self._pages())

    def to_arrow(self) -> "pa.Table":
        from ostraca.api.frames.queries import to_reader

        return to_reader(self._columns, self._batches()).read_all()

    def to_pandas(self) -> "pd.DataFrame":
        from ostraca.api.frames.reading import to_pandas

        return to_pandas(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        from ostraca.api.frames.queries import to_reader

        return to_reader(self._columns, self._batches()).__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<ostraca.QueryResult of {', '.join(self.columns)}>"

    def _batches(self) -> "Batches":
        batches, self._started = self._started, None
        if batches is None:
            columns, batches = self._run()
            if columns != self._columns:
                raise QueryExpired("the result's columns have changed: call sql again")
        yield from filter(None, batches)

    def _pages(self) -> Iterator[list[QueryRow]]:
        from ostraca.sql.python_values import to_python

        make = _row_class(tuple(self.columns))
        converters = [to_python(type) for _, type in self._columns]
        for rows in self._batches():
            for at, convert in enumerate(converters):
                if convert is not None:
                    for row in rows:
                        row[at] = None if row[at] is None else convert(row[at])
            yield list(map(make, rows))
