"""Rows and families as `cbt` prints them, for the scripts that read its output."""

import json
import struct
from pathlib import Path

import msgspec
from msgspec import Struct

from ostraca.api.cell import Cell
from ostraca.api.row import Row
from ostraca.model.errors import InvalidArgument
from ostraca.model.gc import AnyOf, GcRule, MaxAge, MaxVersions, format_duration
from ostraca.model.schema import Schema

_ESCAPES = {char: f"\\{name}" for char, name in zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True)}
_BYTE_ORDERS = {"bigendian": ">", "binary": ">", "b": ">", "littleendian": "<", "l": "<"}
_NUMBERS = {"int8": "b", "int16": "h", "int32": "i", "int64": "q", "float32": "f", "float64": "d"}
_NUMBERS |= {f"u{name}": code.upper() for name, code in _NUMBERS.items() if "int" in name}
_INT64: object = {"int64Type": {"encoding": {"bigEndianBytes": {}}}}


class _ColumnFormat(Struct, forbid_unknown_fields=True):
    encoding: str = ""
    type: str = ""


class _FamilyFormat(Struct, forbid_unknown_fields=True):
    default_encoding: str = ""
    default_type: str = ""
    columns: dict[str, _ColumnFormat] = msgspec.field(default_factory=dict)


class ValueFormats(_FamilyFormat):
    """What a `format-file` holds."""

    families: dict[str, _FamilyFormat] = msgspec.field(default_factory=dict)
    protocol_buffer_definitions: list[str] = msgspec.field(default_factory=list)
    protocol_buffer_paths: list[str] = msgspec.field(default_factory=list)

    @classmethod
    def load(cls, path: Path | None) -> "ValueFormats":
        try:
            return msgspec.yaml.decode(path.read_bytes(), type=cls) if path else cls()
        except msgspec.DecodeError as error:
            raise InvalidArgument(f"{path} is not one of cbt's format files: {error}") from None

    def show_row(self, row: Row) -> str:
        lines = ["-" * 40, quoted(row.key)]
        for cell in sorted(row.cells, key=lambda cell: (cell.family, cell.qualifier)):
            time = cell.time.astimezone()
            lines.append(f"  {quoted(cell.column):40} @ {time:%Y/%m/%d-%H:%M:%S.%f}")
            lines += [f"    {line}" for line in self._show_value(cell).split("\n")]
        return "\n".join(lines) + "\n"

    def _show_value(self, cell: Cell) -> str:
        family = self.families.get(cell.family, self)
        column = family.columns.get(cell.qualifier.decode(errors="replace"), _ColumnFormat())
        encoding = (column.encoding or family.default_encoding or self.default_encoding).lower()
        kind = (column.type or family.default_type or self.default_type).lower()
        try:
            if encoding in _BYTE_ORDERS and kind in _NUMBERS:
                return _show_numbers(cell.value, _BYTE_ORDERS[encoding] + _NUMBERS[kind])
            if encoding in ("json", "j"):
                return json.dumps(json.loads(cell.value), indent=2, sort_keys=True)
        except (struct.error, ValueError, RecursionError) as error:
            raise InvalidArgument(
                f"{quoted(cell.column)} is not {encoding} {kind}: {error}"
            ) from None
        if encoding in ("", "hex", "h"):
            return cell.value.hex(" ") if encoding else quoted(cell.value)
        raise InvalidArgument(
            f"{quoted(cell.column)} cannot be shown as '{encoding} {kind}'. The encodings are Hex, "
            f"JSON, and BigEndian or LittleEndian with one of {', '.join(_NUMBERS)}. "
            "For protocol buffers, run cbt itself against 'ostraca serve'"
        )


def quoted(data: bytes) -> str:
    """As Go writes a string."""
    return '"' + "".join(map(_escaped, data.decode("utf-8", "surrogateescape"))) + '"'


def show_families(schema: Schema) -> str:
    rows = [("Family Name", "GC Policy", "Value Type"), ("-" * 11, "-" * 9, "-" * 10)]
    for family in sorted(schema.families, key=lambda family: family.name):
        aggregator = "hllppUniqueCount" if family.aggregate == "hll" else family.aggregate
        kind = {"aggregateType": {"inputType": _INT64, aggregator: {}}} if aggregator else {}
        rows.append((family.name, _show_rule(family.gc), json.dumps(kind, separators=(",", ":"))))
    # A column ends at the first tab stop that leaves four spaces.
    stops = [-(-(max(len(row[at]) for row in rows) + 4) // 8) for at in range(2)]
    return "\n".join(
        "".join(
            text + "\t" * (stop - len(text) // 8) for text, stop in zip(row, stops, strict=False)
        )
        + row[2]
        for row in rows
    )


def _escaped(char: str) -> str:
    code = ord(char)
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _show_numbers(value: bytes, code: str) -> str:
    numbers = [_shortest(number, code) for (number,) in struct.iter_unpack(code, value)]
    return numbers[0] if len(numbers) == 1 else f"[{' '.join(numbers)}]"


def _shortest(number: float, code: str) -> str:
    """With no more digits than tell it from its neighbours."""
    if code.endswith("f"):
        tried = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        number = next(
            it for it in tried if struct.pack(code, it) == struct.pack(code, number) or it != it
        )
    return repr(number).removesuffix(".0")


def _show_rule(rule: GcRule | None) -> str:
    if isinstance(rule, MaxVersions):
        return f"versions() > {rule.count}"
    if isinstance(rule, MaxAge):
        whole_minutes = rule.micros % 60_000_000 == 0
        return f"age() > {format_duration(rule.micros) if whole_minutes else rule.micros}"
    if rule is None:
        return "<never>"
    return f"({(' || ' if isinstance(rule, AnyOf) else ' && ').join(map(_show_rule, rule.rules))})"
