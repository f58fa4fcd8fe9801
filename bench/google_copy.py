"""python -m bench.google_copy FROM TO OLD=NEW: a table's copy, through Google's Python client."""

import os
import sys
import warnings
from typing import Any

from google.cloud import bigtable
from google.cloud.bigtable import data


def _table(address: str, name: str) -> Any:
    os.environ["BIGTABLE_EMULATOR_HOST"] = address
    return data.BigtableDataClient(project="local").get_table("local", name)


def main(origin: str, destination: str, names: str) -> None:
    warnings.filterwarnings("ignore", "Connecting to Bigtable emulator")
    old, new = names.split("=")
    source, target = _table(origin, old), _table(destination, new)
    admin: Any = bigtable.Client("local", admin=True)
    admin.instance("local").table(new).create(column_families={"f": None})
    with target.mutations_batcher() as batcher:
        for row in source.read_rows_stream(data.ReadRowsQuery()):
            cells = [data.SetCell(c.family, c.qualifier, c.value, c.timestamp_micros) for c in row]
            batcher.append(data.RowMutationEntry(row.row_key, cells))
    os._exit(0)  # Closing the clients takes a time of its own.


if __name__ == "__main__":
    main(*sys.argv[1:])
