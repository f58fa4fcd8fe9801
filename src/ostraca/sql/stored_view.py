"""The query that reads a materialized view's typed columns from the table that holds them."""

from ostraca.model.view_definition import KEY, TIMESTAMP, ViewDefinition

_DECODERS = {
    "BOOL": "{} != b'\\x00'",
    "BYTES": "{}",
    "DATE": "DATE_FROM_UNIX_DATE(TO_INT64({}))",
    "FLOAT32": "TO_FLOAT32({})",
    "FLOAT64": "TO_FLOAT64({})",
    "INT64": "TO_INT64({})",
    "STRING": "CAST({} AS STRING)",
    "TIMESTAMP": "TIMESTAMP_MICROS(TO_INT64({}))",
}


def reading_query(view: ViewDefinition) -> str:
    """It calls that table `stored`. The parts of a key are named as by `key_schema`."""
    items = []
    for place, column in enumerate(view.columns):
        family, qualifier = column.cell
        if place in view.key:
            value = KEY if view.has_plain_key else quoted(f"${place}")
        elif column.name == TIMESTAMP or column.kind == "MAP":
            value = quoted(column.name)
        else:
            value = _DECODERS[column.kind].format(cell_text(family, qualifier.encode()))
        items.append(f"{value} AS {quoted(column.name)}")
    source = "stored"
    if any(column.name == TIMESTAMP for column in view.columns):
        source = "UNPACK((SELECT * FROM stored(with_history => TRUE)))"
    return f"SELECT {', '.join(items)} FROM {source}"


def index_query(table: str, columns: tuple[tuple[str, bytes], ...]) -> str:
    cells = [cell_text(*column) for column in columns]
    names = [f"value{n}" for n in range(1, len(cells) + 1)] if cells[1:] else ["value"]
    items = ", ".join(f"{cell} AS {name}" for cell, name in zip(cells, names, strict=True))
    present = " AND ".join(f"{cell} IS NOT NULL" for cell in cells)
    order = ", ".join([*names, "row_key"])
    return f"SELECT {items}, _key AS row_key FROM {quoted(table)} WHERE {present} ORDER BY {order}"


def cell_text(family: str, qualifier: bytes) -> str:
    return f"{quoted(family)}[{qualifier!r}]"  # Python's escapes are GoogleSQL's too.


def quoted(name: str) -> str:
    return "`" + "".join(c if c.isprintable() and c not in "`\\" else _code(c) for c in name) + "`"


def _code(character: str) -> str:
    return f"\\U{ord(character):08x}"
