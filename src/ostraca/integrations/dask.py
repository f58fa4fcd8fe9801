"""Tables as sources and sinks of Dask jobs. A source has one partition for each tablet."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast
from weakref import WeakValueDictionary

import dask
import dask.bag
import dask.dataframe
import pandas as pd
import pyarrow as pa

from ostraca.api.arguments import Text
from ostraca.api.connecting import DIALS, Dial
from ostraca.api.frames.reading import WideFrame, find_columns, to_pandas
from ostraca.api.frames.types import to_nulls
from ostraca.api.row import Row
from ostraca.api.scan import FrameLayout, FrameNulls, FrameTypes, Scan
from ostraca.api.table import Table
from ostraca.backend.data import NO_LIMIT
from ostraca.backend.interface import Backend
from ostraca.model.errors import FailedPrecondition

_HERE: "WeakValueDictionary[tuple[int, str], Backend]" = WeakValueDictionary()


def read_frame(
    scan: Scan, layout: FrameLayout = "wide", *, types: FrameTypes = None, nulls: FrameNulls = ()
) -> dask.dataframe.DataFrame:
    """`scan.to_pandas`, lazily. Unless a wide scan names its columns, a job lists them now."""
    parts, nulls = _partitions(scan), to_nulls(nulls)
    frame = scan.stream(layout, types=types, nulls=nulls)
    if isinstance(frame, WideFrame) and not frame.fixed:
        found = dask.compute(*map(dask.delayed(find_columns), parts))
        frame.schema = frame.schema_of(set().union(*found))
    read = partial(_read_frame, layout=layout, types=types, nulls=nulls, schema=frame.schema)
    meta = to_pandas(frame.schema.empty_table(), objects=False)
    lazy: dask.dataframe.DataFrame = dask.dataframe.from_map(
        read, parts, meta=meta, label="read-ostraca", enforce_metadata=False
    )
    return lazy


def read_rows(scan: Scan) -> dask.bag.Bag:
    """A bag of the scan's `Row`s. They are streamed, so a tablet need not fit in memory."""
    parts = dask.bag.from_sequence(_partitions(scan), partition_size=1)
    rows: dask.bag.Bag = parts.map_partitions(_read_rows)
    return rows


def write_frame(
    frame: dask.dataframe.DataFrame, table: Table, layout: FrameLayout = "wide", **options: Any
) -> int:
    """Run the job, with `table.write_frame` for each partition, and count the cells written."""
    write = partial(_shipped(table).write_frame, layout=layout, **options)
    return sum(dask.compute(*map(dask.delayed(write, name="write-ostraca"), frame.to_delayed())))


def write_rows(rows: dask.bag.Bag, table: Table, **options: Any) -> int:
    """Run the job, with `put(key, values, **options)` for each pair, and count the pairs."""
    write = partial(_write_rows, table=_shipped(table), options=options)
    return sum(rows.map_partitions(write).compute())


class _Shipped:
    """A backend that may be pickled: in another process, it connects anew.

    A token stays behind. The worker reads the same token file, or has its own OSTRACA_TOKEN.
    """

    def __init__(self, backend: Backend) -> None:
        # Unique also so that Dask never takes an earlier job's results for this one's.
        self._id = uuid.uuid4().hex
        _HERE[os.getpid(), self._id] = backend
        dial = DIALS.get(backend)
        self._dial = dial and replace(dial, token=None)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(Backend) or name.startswith("_"):
            raise AttributeError(name)
        backend = _HERE.get((os.getpid(), self._id))
        if backend is None and self._dial is None:
            raise FailedPrecondition(
                "a folder is open in one process only: use dask.config.set(scheduler='threads'), "
                "or run 'ostraca serve' on it and use ostraca.connect"
            )
        return getattr(backend or _connect(self._dial), name)


@cache
def _connect(dial: Dial) -> Backend:
    token = None if dial.token_file else os.environ.get("OSTRACA_TOKEN")
    return replace(dial, token=token).connect()


def _shipped(table: Table) -> Table:
    return Table(cast(Backend, _Shipped(table._backend)), table.path)


def _partitions(scan: Scan) -> list[Scan]:
    """Tablets may split or move later: the partitions still hold each row once."""
    if not isinstance(scan, Scan):
        raise TypeError(f"a source is a scan, such as table.scan(), not {scan!r}")
    tablets = scan._backend.admin.tablets(scan._table)
    whole = scan._narrowed()
    whole._backend = cast(Backend, _Shipped(scan._backend))
    if scan._limit != NO_LIMIT:
        return [whole]
    parts = [whole._narrowed((tablet.start, tablet.end)) for tablet in tablets]
    return [part for part in parts[:: -1 if scan._reverse else 1] if part._ranges] or [whole]


def _read_frame(
    scan: Scan, layout: FrameLayout, types: FrameTypes, nulls: FrameNulls, schema: pa.Schema
) -> pd.DataFrame:
    frame = scan.stream(layout, types=types, nulls=nulls)
    if isinstance(frame, WideFrame):
        frame.schema = schema
    return to_pandas(frame.to_arrow(), objects=False)


def _read_rows(scans: Iterable[Scan]) -> Iterator[Row]:
    for scan in scans:
        yield from scan


def _write_rows(
    rows: Iterable[tuple[Text, Mapping[Any, Text]]], table: Table, options: dict[str, Any]
) -> list[int]:
    count = 0
    with table.batch() as batch:
        for key, values in rows:
            batch.put(key, values, **options)
            count += 1
    return [count]
