# Compiled by mypyc.
"""Reads JSON Lines: flat objects, or rows as `json_rows` writes them."""

import json
import re
from collections.abc import Iterator
from typing import Any, Final

import msgspec

from ostraca.api.arguments import to_count
from ostraca.integrations.files.fields import Fields, Rules
from ostraca.integrations.files.json_shapes import CellObject, RowObject
from ostraca.integrations.files.records import Place, Record, number_timestamp, parse_timestamp
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import ADD, SET, Mutation, pack_int

_ROW: Final[Any] = msgspec.json.Decoder(RowObject).decode
_FLAT: Final[Any] = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_TEXT: Final[Any] = msgspec.json.Decoder(str).decode
_ENCODE: Final[Any] = msgspec.json.Encoder().encode

_EXPORTED: Final = (["cells", "key"], ["cells", "key_base64"])
_BYTE: Final = re.compile(r"\(byte ([0-9]+)\)")
_REMEMBERED_SHAPES: Final = 1024


def read_json(
    lines: Iterator[str], place: Place, rules: Rules, families: list[str]
) -> Iterator[Record]:
    """The first object decides the file's shape and, unless `rules` do, the key's name."""
    known = exported = False
    shapes: dict[tuple[str, ...], Fields] = {}
    for line in lines:
        place.number += 1
        if line.isspace():
            continue
        try:
            if not known:
                known = True
                names = list(_FLAT(line))
                exported = not rules.key and sorted(names) in _EXPORTED
                if exported:
                    rules.refuse_for_cells()
                rules = rules.with_default_key([_likely_key(names)])
            found = _ROW(line) if exported else _FLAT(line)
            if not _lost_nothing(line, found):
                _refuse_repeated_names(line, exported)
            yield _row(found, rules) if exported else _flat(found, shapes, rules, families)
        except msgspec.DecodeError as error:
            raise InvalidArgument(_explained(error, line)) from None
        except RecursionError:
            raise InvalidArgument("the JSON is nested too deeply") from None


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
        return f"{line.strip()[:50]!r} is not one whole JSON object; for an array, use jq -c '.[]'"
    if place := _BYTE.search(str(error)):
        rest = line.encode()[int(place[1]) :].decode("utf-8", "replace")
        return f"{error}, at {rest.rstrip()[:30]!r}"
    return str(error)


def _likely_key(names: list[str]) -> str:
    """The order of an object's fields means little, so a telling name comes first."""
    return next((name for name in ["key", "id", "_id"] if name in names), [*names, "key"][0])


def _flat(
    found: dict[str, Any], shapes: dict[tuple[str, ...], Fields], rules: Rules, families: list[str]
) -> Record:
    names = tuple(found)
    fields = shapes.get(names)
    if fields is None:
        if "" in found:
            raise InvalidArgument("a field has no name: for the empty qualifier, write 'family:'")
        if len(shapes) >= _REMEMBERED_SHAPES:
            shapes.clear()
        fields = shapes[names] = Fields(list(names), rules, families)
    return fields.record([_as_written(bytes(raw)) for raw in found.values()])


def _as_written(source: bytes) -> bytes | None:
    """A string's text. Numbers, arrays and objects keep their spelling: `1.50` stays `1.50`."""
    if source[0] != ord('"'):
        return None if source == b"null" else source
    if source.find(b"\\") < 0:  # With bytes, `in` is slower.
        return source[1:-1]
    text: str = _TEXT(source)
    return text.encode()


def _row(row: RowObject, rules: Rules) -> Record:
    cells = [_cell(cell, rules) for cell in row.cells]
    if len({(cell.family, cell.qualifier, cell.timestamp) for cell in cells}) < len(cells):
        raise InvalidArgument("two cells have the same column and timestamp")
    key = _either("key", row.key, row.key_base64)
    return Record(key, cells, hash(key), False)


def _cell(cell: CellObject, rules: Rules) -> Mutation:
    qualifier = _either("qualifier", cell.qualifier, cell.qualifier_base64)
    time, value = cell.timestamp, cell.value
    unit = cell.timestamp_unit or rules.timestamp_unit
    if time is None:
        micros = rules.timestamp
    elif isinstance(time, str):
        micros = parse_timestamp(time, unit)
    else:
        micros = number_timestamp(time, unit)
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
