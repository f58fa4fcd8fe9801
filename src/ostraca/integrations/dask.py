"""Tables as sources and sinks of Dask jobs. A source has one partition for each tablet."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import dask
import dask.bag
import dask.dataframe
import pandas as pd
import pyarrow as pa

from ostraca.api.arguments import FrameNulls, Text
from ostraca.api.frames.reading import WideFrame, find_columns, to_pandas
from ostraca.api.frames.types import to_nulls
from ostraca.api.partitions import partitions, portable
from ostraca.api.row import Row
from ostraca.api.scan import FrameLayout, FrameTypes, Scan
from ostraca.api.table import Table


def read_frame(
    scan: Scan, layout: FrameLayout = "wide", *, types: FrameTypes = None, nulls: FrameNulls = ()
) -> dask.dataframe.DataFrame:
    """`scan.to_pandas`, lazily. Unless a wide scan names its columns, a job lists them now."""
    parts, nulls = partitions(scan), to_nulls(nulls)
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
    parts = dask.bag.from_sequence(partitions(scan), partition_size=1)
    rows: dask.bag.Bag = parts.map_partitions(_read_rows)
    return rows


def write_frame(
    frame: dask.dataframe.DataFrame, table: Table, layout: FrameLayout = "wide", **options: Any
) -> int:
    """Run the job, with `table.write_frame` for each partition, and count the cells written."""
    write = partial(portable(table).write_frame, layout=layout, **options)
    return sum(dask.compute(*map(dask.delayed(write, name="write-ostraca"), frame.to_delayed())))


def write_rows(rows: dask.bag.Bag, table: Table, **options: Any) -> int:
    """Run the job, with `put(key, values, **options)` for each pair, and count the pairs."""
    write = partial(_write_rows, table=portable(table), options=options)
    return sum(rows.map_partitions(write).compute())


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
