# Compiled by mypyc.
"""The layout of Google's Dataflow templates for Avro and Parquet: a key and a list of cells."""

from typing import Any, Final

from ostraca.api.arguments import to_bytes, to_cell_time
from ostraca.api.cell import Cell
from ostraca.api.micros import Micros
from ostraca.integrations.files.fields import Rules
from ostraca.integrations.files.records import ImportedRow, whole_row
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import ADD, SET, Mutation

_CELL: Final = [
    {"name": "family", "type": "string"},
    {"name": "qualifier", "type": "bytes"},
    {"name": "timestamp", "type": "long", "logicalType": "timestamp-micros"},
    {"name": "value", "type": "bytes"},
]
_CELL_NAMES: Final = {field["name"] for field in _CELL}

# The templates find their Java classes by these names, and read the fields by position.
AVRO_SCHEMA: Final[dict[str, Any]] = {
    "type": "record",
    "name": "BigtableRow",
    "namespace": "com.google.cloud.teleport.bigtable",
    "fields": [
        {"name": "key", "type": "bytes"},
        {
            "name": "cells",
            "type": {
                "type": "array",
                "items": {
                    "type": "record",
                    "name": "BigtableCell",
                    "fields": _CELL,
                },
            },
        },
    ],
}


def is_dataflow(row: dict[str, Any]) -> bool:
    cells = row.get("cells")
    if len(row) != 2 or "key" not in row or not isinstance(cells, list):
        return False
    return not cells or (isinstance(cells[0], dict) and set(cells[0]) == _CELL_NAMES)


def row_record(row: dict[str, Any], rules: Rules) -> ImportedRow:
    rules.refuse_for_cells()
    cells: list[Mutation] = []
    try:
        for cell in row["cells"]:
            value = to_bytes(cell["value"], "value")
            cells.append(
                Mutation(
                    ADD if len(value) == 8 else SET,
                    cell["family"],
                    to_bytes(cell["qualifier"], "qualifier"),
                    _micros(cell["timestamp"]),
                    value,
                )
            )
        return whole_row(to_bytes(row["key"], "key"), cells)
    except TypeError:
        raise InvalidArgument(
            "a row needs a key, and each cell a family, a qualifier, a timestamp and a value"
        ) from None


def _micros(time: object) -> int:
    """The format fixes the unit. Some writers mark the number as a time, and it comes as one."""
    return to_cell_time(Micros(time) if isinstance(time, int) else time)


def row_object(key: bytes, cells: list[Cell]) -> dict[str, Any]:
    return {
        "key": key,
        "cells": [
            {
                "family": c.family,
                "qualifier": c.qualifier,
                "timestamp": c.timestamp,
                "value": c.value,
            }
            for c in cells
        ],
    }
