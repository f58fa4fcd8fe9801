"""A read of many rows."""

import math
import operator
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ostraca.api import previews
from ostraca.api.arguments import FrameNulls
from ostraca.api.paged_read import PagedRead
from ostraca.api.row import Row
from ostraca.api.row_stream import RowStream
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import Filter, FirstCells
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_KEY_BYTES

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from ostraca.api.frames.reading import FrameReader

FrameLayout: TypeAlias = Literal["wide", "long"]
# By column, family or "*": bytes, str, int, float, bool, "counter" or a pyarrow type.
FrameTypes: TypeAlias = Mapping[Any, object] | type | str | None

_CURSOR_BYTES = 8 * MAX_KEY_BYTES  # No key order stores a key in more.


class Scan(PagedRead):
    """Rows in the table's order, fetched as they are needed. Each loop over it reads afresh.

    Every row is read atomically, but the scan is not a snapshot of the table. It holds nothing
    between rows, so it needs no closing.
    """

    _stepped: RowStream | None = None
    _stream: "FrameReader | None" = None

    def __iter__(self) -> Iterator[Row]:
        return self._stepped or self._rows()

    def __next__(self) -> Row:
        """Step through the rows by hand. Loops then go on from the same place."""
        self._stepped = self._stepped or self._rows()
        return next(self._stepped)

    def where(self, filter: Filter) -> "Scan":
        """A new scan, in which `filter` works on what this one gives."""
        return self._narrowed(then=filter)

    def page(
        self,
        size: int,
        start: bytes | None = None,
        end: bytes | None = None,
        *,
        seconds: float = math.inf,
    ) -> tuple[list[Row], bytes | None]:
        """Up to `size` rows between two cursors, and the cursor at which there may be more.

        That is the next `start`, or in reverse the next `end`. A cursor of None is the scan's own
        start or end. After `seconds`, it returns with the rows that it has.
        """
        if operator.index(size) < 1:
            raise InvalidArgument(f"a page has at least one row, not {size}")
        order, deadline = KEY_ORDERS[self._table.schema.key_order], time.monotonic() + seconds
        rows: list[Row] = []
        for page in self._narrowed((_bound(start), _bound(end)))._pages():
            for key, packed in zip(page.keys, page.rows, strict=True):
                if len(rows) == size:
                    return rows, order.stored(rows[-1].key) if self._reverse else key
                rows.append(Row(order.decode(key), packed, page.families))
            if page.reached is not None and time.monotonic() > deadline:
                return rows, page.reached
        return rows, None

    def to_arrow(
        self, layout: FrameLayout = "wide", *, types: FrameTypes = None, nulls: FrameNulls = ()
    ) -> "pa.Table":
        """Wide has each row's key and newest values; long has one row for each cell.

        Everything is bytes unless `types` says otherwise: `{"key": str, "stats:hits": "counter"}`.
        """
        return self.stream(layout, types=types, nulls=nulls).to_arrow()

    def to_pandas(
        self, layout: FrameLayout = "wide", *, types: FrameTypes = None, nulls: FrameNulls = ()
    ) -> "pd.DataFrame":
        """`to_arrow`, as a pandas frame."""
        from ostraca.api.frames.reading import to_pandas

        return to_pandas(self.to_arrow(layout, types=types, nulls=nulls))

    def stream(
        self, layout: FrameLayout = "wide", *, types: FrameTypes = None, nulls: FrameNulls = ()
    ) -> "FrameReader":
        """`to_arrow` a batch at a time, for Polars, DuckDB and any reader of Arrow streams."""
        from ostraca.api.frames.reading import to_frame

        return to_frame(self, layout, types, nulls)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Some readers open a stream for its schema and another for its rows, so the two must agree.
        self._stream = self._stream or self.stream()
        return self._stream.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<ostraca.Scan of {self._table.name}>"

    # IPython and notebooks call these two. Unlike `repr`, they read the first few rows.

    def _repr_html_(self) -> str:
        return previews.as_html(*self._preview())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(previews.as_text(*self._preview()))

    def _preview(self) -> tuple[previews.Rows, list[str]]:
        scan = self._narrowed(then=FirstCells(previews.MOST_CELLS + 1))
        scan._limit = min(self._limit, previews.MOST_ROWS + 1)
        rows = [(row.key, row.cells) for row in scan]
        return rows, [it.name for it in self._table.schema.families if it.aggregate]

    def _rows(self) -> RowStream:
        return RowStream(self._pager(), KEY_ORDERS[self._table.schema.key_order])


def _bound(cursor: object) -> bytes:
    """Any bytes are some place in the table's order, so a cursor needs no other check."""
    if cursor is None:
        return b""
    if not isinstance(cursor, bytes | bytearray | memoryview):
        raise TypeError(
            f"a cursor is the bytes that `page` gave, or None, not {type(cursor).__name__}. To "
            "carry one as text, use cursor.hex() and bytes.fromhex()"
        )
    if len(bound := bytes(cursor)) > _CURSOR_BYTES:
        raise InvalidArgument(f"{len(bound)} bytes are too long to be a cursor that `page` gave")
    return bound
