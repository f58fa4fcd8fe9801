# Compiled by mypyc.
"""Reads JSON objects, on lines or in an array.

They are flat, or rows as `json_rows` writes them, or as Google's Dataflow template does: either
`{"rowkey": KEY, "FAMILY:QUALIFIER": VALUE}` or `{KEY: {FAMILY: {QUALIFIER: VALUE}}}`. The template
writes no times, and repeats a name for each older version.
"""

import json
import mmap
import re
import tempfile
from collections.abc import Iterator
from typing import Any, Final

import msgspec

from ostraca.api.arguments import to_count
from ostraca.api.json_types import CellObject, RowObject
from ostraca.integrations.files.fields import FieldMapper, Mapper, Rules
from ostraca.integrations.files.records import FilePosition, ImportedRow, whole_row
from ostraca.integrations.files.times import TimeReader
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import ADD, SET, Mutation, pack_int

_ROW: Final[Any] = msgspec.json.Decoder(RowObject).decode
_FLAT: Final[Any] = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_NESTED: Final[Any] = msgspec.json.Decoder(dict[str, dict[str, dict[str, str]]]).decode
_ITEMS: Final[Any] = msgspec.json.Decoder(list[msgspec.Raw]).decode
_TEXT: Final[Any] = msgspec.json.Decoder(str).decode
_ENCODE: Final[Any] = msgspec.json.Encoder().encode

_EXPORTED: Final = (["cells", "key"], ["cells", "key_base64"])
_BYTE: Final = re.compile(r"\(byte ([0-9]+)\)")
_REMEMBERED_SHAPES: Final = 1024
_MICROSECONDS: Final = TimeReader("us")


def read_json(objects: Iterator[str], place: FilePosition, mapper: Mapper) -> Iterator[ImportedRow]:
    """The first object decides the file's layout and, unless the rules do, the key's name."""
    layout = ""
    shapes: dict[tuple[str, ...], FieldMapper] = {}
    for line in objects:
        place.number += 1
        if line.isspace():
            continue
        try:
            layout = layout or _layout_of(line, mapper.rules)
            decode = _ROW if layout == "cells" else _NESTED if layout == "nested" else _FLAT
            found = decode(line)
            if not _lost_nothing(line, found):
                if layout in ("nested", "rowkey"):
                    found = decode(_newest_only(line, mapper))
                else:
                    _refuse_repeated_names(line, layout == "cells")
            if layout == "cells":
                yield _row(found, mapper.rules)
            elif layout == "nested":
                for key, families in found.items():
                    yield _nested(key, families, mapper.rules)
            else:
                yield _flat(found, shapes, mapper)
        except msgspec.DecodeError as error:
            raise InvalidArgument(_explained(error, line)) from None
        except RecursionError:
            raise InvalidArgument("the JSON is nested too deeply") from None


def array_items(lines: Iterator[str]) -> Iterator[str]:
    """The text of each item. The array waits in a temporary file, and not in memory."""
    with tempfile.TemporaryFile() as copy:
        for line in lines:
            copy.write(line.encode())
        copy.flush()
        text = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        items = _ITEMS(text)
    except (msgspec.DecodeError, RecursionError) as error:
        place = _BYTE.search(str(error))
        near = text[int(place[1]) : int(place[1]) + 30] if place else b""
        at = f", at {near.decode('utf-8', 'replace')!r}" if near else ""
        raise InvalidArgument(f"this is not one whole JSON array: {error}{at}") from None
    for item in items:
        yield bytes(item).decode()


def _layout_of(line: str, rules: Rules) -> str:
    found = _FLAT(line)
    names = list(found)
    if rules.key:
        return "flat"
    if sorted(names) in _EXPORTED:
        rules.refuse_for_cells()
        return "cells"
    if names[:1] == ["rowkey"] and all(":" in name for name in names[1:]):
        return "rowkey"
    if len(names) == 1 and bytes(found[names[0]]).startswith(b"{"):
        if rules.family or rules.timestamp_field or rules.value_encoded:
            rules.refuse_for_cells()
        return "nested"
    if len(names) == 1 and bytes(found[names[0]]).startswith(b"["):
        raise InvalidArgument(
            f"the object has only the array {names[0][:50]!r}: to import its items, "
            "take it out first, as with jq '.[]'"
        )
    return "flat"


def _newest_only(line: str, mapper: Mapper) -> str:
    def first_of_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for name, value in pairs:
            kept.setdefault(name, value)
        mapper.older_versions += len(pairs) - len(kept)
        return kept

    return json.dumps(json.loads(line, object_pairs_hook=first_of_each))


def _nested(key: str, families: dict[str, dict[str, str]], rules: Rules) -> ImportedRow:
    cells = [
        Mutation(SET, family, qualifier.encode(), rules.timestamp, value.encode())
        for family, columns in families.items()
        for qualifier, value in columns.items()
        if value.encode() not in rules.nulls
    ]
    return ImportedRow(key.encode(), cells, hash(key.encode()), False)


def _lost_nothing(line: str, found: object) -> bool:
    """A quick proof that no name was repeated, which the decoder does not report.

    A field that was dropped takes its name's quotes with it. Encoding again adds quotes only for
    the escape `\\u0022`.
    """
    again: bytes = _ENCODE(found)
    return again.count(b'"') == line.count('"') and "\\u0022" not in line


def _refuse_repeated_names(line: str, exported: bool) -> None:
    """Objects within a flat line's values may repeat names, for they are stored as written."""
    pairs = json.loads(line, object_pairs_hook=list, parse_int=str)
    for fields in [pairs, *dict(pairs)["cells"]] if exported else [pairs]:
        seen: set[str] = set()
        for name, _ in fields:
            if name in seen:
                raise InvalidArgument(
                    f"the field {name[:50]!r} is repeated, and one of its values would be lost"
                )
            seen.add(name)


def _explained(error: Exception, line: str) -> str:
    if not line.lstrip().startswith("{") or not line.rstrip().endswith("}"):
        return (
            f"{line.strip()[:50]!r} is not one whole JSON object. "
            "A file has one on each line, or is an array of them"
        )
    if place := _BYTE.search(str(error)):
        rest = line.encode()[int(place[1]) :].decode("utf-8", "replace")
        return f"{error}, at {rest.rstrip()[:30]!r}"
    return str(error)


def _likely_key(names: list[str]) -> str:
    """The order of an object's fields means little, so a telling name comes first."""
    return next((name for name in ["key", "id", "_id"] if name in names), [*names, "key"][0])


def _flat(
    found: dict[str, Any], shapes: dict[tuple[str, ...], FieldMapper], mapper: Mapper
) -> ImportedRow:
    names = tuple(found)
    fields = shapes.get(names)
    if fields is None:
        if "" in found:
            raise InvalidArgument("a field has no name: for the empty qualifier, write 'family:'")
        if len(shapes) >= _REMEMBERED_SHAPES:
            shapes.clear()
        fields = shapes[names] = mapper.fields(list(names), [_likely_key(list(names))])
    return fields.record([_as_written(bytes(raw)) for raw in found.values()])


def _as_written(source: bytes) -> bytes | None:
    """A string's text. Numbers, arrays and objects keep their spelling: `1.50` stays `1.50`."""
    if source[0] != ord('"'):
        return None if source == b"null" else source
    if source.find(b"\\") < 0:  # With bytes, `in` is slower.
        return source[1:-1]
    text: str = _TEXT(source)
    return text.encode()


def _row(row: RowObject, rules: Rules) -> ImportedRow:
    key = _either("key", row.key, row.key_base64)
    return whole_row(key, [_cell(cell, rules) for cell in row.cells])


def _cell(cell: CellObject, rules: Rules) -> Mutation:
    qualifier = _either("qualifier", cell.qualifier, cell.qualifier_base64)
    time, value = cell.timestamp, cell.value
    reader = _MICROSECONDS if cell.timestamp_unit else rules.times
    if time is None or time == "":
        micros = rules.timestamp
    elif isinstance(time, str):
        micros = reader.text(time)
    else:
        micros = reader.number(time)
    if isinstance(value, int):
        packed = pack_int(to_count(value, "a number as a value", -(1 << 63)))
        return Mutation(ADD, cell.family, qualifier, micros, packed)
    return Mutation(SET, cell.family, qualifier, micros, _either("value", value, cell.value_base64))


def _either(name: str, text: str | None, data: bytes | None) -> bytes:
    if text is not None and data is None:
        return text.encode()
    if text is None and data is not None:
        return data
    raise InvalidArgument(f"give exactly one of {name} and {name}_base64")
