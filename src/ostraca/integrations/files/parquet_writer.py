"""Writes rows as Parquet."""

import json
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ostraca.api.scan import Scan
from ostraca.integrations.files.dataflow import AVRO_SCHEMA
from ostraca.model.limits import MIB

_GROUP_BYTES = 8 * MIB


def write_parquet(
    scan: Scan, out: IO[bytes], wide: bool, text: bool, advance: Callable[[int], None]
) -> int:
    """Returns the number of the table's rows. Each batch of the scan is a row group."""
    kind = str if text else bytes
    frame = scan.stream("wide" if wide else "long", types=kind if wide else _cell_types(kind))
    rows = 0
    # As in other formats, the key stands for its parts.
    names = [name for name in frame.schema.names if not wide or name == "key" or ":" in name]
    with pq.ParquetWriter(
        out,
        pa.schema(map(frame.schema.field, names)),
        compression="zstd",
        use_dictionary=wide or ["key", "family", "qualifier", "timestamp"],
        write_page_checksum=True,
    ) as writer:
        for batch in frame.batches():
            writer.write_batch(batch.select(names))
            rows += len(batch) if wide else pc.count_distinct(batch["key"]).as_py()
            advance(rows)
    return rows


def write_cell_lists(rows: Iterator[dict[str, Any]], out: IO[bytes]) -> None:
    """In Dataflow's layout. Its reader takes the records' names from the Avro schema."""
    kinds = {"family": pa.string(), "qualifier": pa.binary(), "timestamp": pa.int64()}
    cell = pa.struct(pa.field(*each, False) for each in [*kinds.items(), ("value", pa.binary())])
    schema = pa.schema(
        [
            pa.field("key", pa.binary(), False),
            pa.field("cells", pa.list_(pa.field("element", cell, False)), False),
        ],
        {"parquet.avro.schema": json.dumps(AVRO_SCHEMA)},
    )
    with pq.ParquetWriter(out, schema, compression="snappy", write_page_checksum=True) as writer:
        group, size = [], 0
        for row in rows:
            group.append(row)
            size += sum(len(cell["value"]) + len(cell["qualifier"]) + 64 for cell in row["cells"])
            if size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_pylist(group, schema))


def _cell_types(kind: type) -> dict[str, type]:
    return dict.fromkeys(["key", "qualifier", "value"], kind)
