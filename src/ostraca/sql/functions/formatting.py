"""FORMAT, and values written as text or as literals."""

import re
from math import isfinite

from ostraca.model.limits import MAX_VALUE_BYTES
from ostraca.sql.functions.casts import text_of
from ostraca.sql.functions.registry import Implementation, Topic, check_format, check_size
from ostraca.sql.functions.strings import join
from ostraca.sql.limits import MAX_GENERATED_BYTES
from ostraca.sql.types import SqlType, SqlValue

_SPECIFIER = re.compile(r"%([-+ #0']*+)(\d++|\*)?(?:\.(\d++|\*))?(.?)", re.DOTALL | re.ASCII)
_BYTE_ESCAPES = {n: f"\\x{n:02x}" for n in (*range(32), *range(127, 256))} | {ord("\\"): "\\\\"}
_TEXT_ESCAPES = {n: escape for n, escape in _BYTE_ESCAPES.items() if n < 128}
_TEXT_ESCAPES |= {ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"}
_KINDS = dict.fromkeys("dioxX", ("INT64",)) | dict.fromkeys("fFeEgG", ("FLOAT32", "FLOAT64"))
_KINDS |= {"s": ("STRING",), "*": ("INT64",)}


def _escaped(value: str | bytes) -> str:
    if isinstance(value, bytes):
        return value.decode("latin-1").translate(_BYTE_ESCAPES)
    return value.translate(_TEXT_ESCAPES)


def written(value: SqlValue, type: SqlType, literal: bool = True) -> str:
    """As %T writes it, or else as %t does."""
    if value is None:
        return "NULL"
    if type.kind == "MAP":
        key_type = type.parts[0]
        entries = [
            f"{written(k, key_type, literal)}: {written(v, type.element, literal)}"
            for k, v in value.items()
        ]
        return f"{{{join(entries, ', ')}}}"
    if type.kind == "ARRAY":
        return f"[{join([written(each, type.element, literal) for each in value], ', ')}]"
    if type.kind == "STRUCT":
        fields = [written(*field, literal) for field in zip(value, type.parts, strict=True)]
        return f"{'STRUCT' if literal and len(fields) < 2 else ''}({join(fields, ', ')})"
    if isinstance(value, str | bytes):
        if not literal:
            return value if isinstance(value, str) else _escaped(value)
        text = _escaped(value)
        quote = "'" if '"' in text and "'" not in text else '"'
        prefix = "b" if isinstance(value, bytes) else ""
        return prefix + quote + text.replace(quote, f"\\{quote}") + quote
    text = text_of(type)(value)
    if isinstance(value, float):
        if not isfinite(value):
            return f'CAST("{text}" AS {type})' if literal else text
        return f"{text}.0" if text.lstrip("-").isdigit() else text
    return f'{type} "{text}"' if literal and type.kind in ("DATE", "TIMESTAMP") else text


def _grouped(text: str, code: str) -> str:
    size, separator, digits = (4, ":", "[0-9a-fA-F]") if code in "xX" else (3, ",", r"\d")
    size = 4 if code == "o" else size

    def group(match: re.Match[str]) -> str:
        return separator.join(re.findall(f".{{1,{size}}}", match[0][::-1]))[::-1]

    return re.sub(f"(?!0[xX]){digits}+", group, text, count=1)


def _number(value: float, flags: str, width: int, precision: int | None, code: str) -> str:
    exact = "" if precision is None else f".{precision}"
    if not isfinite(value) or (isinstance(value, int) and exact):
        flags = flags.replace("0", "")
    if "'" not in flags:
        text = f"%{flags}{width or ''}{exact}{code}" % value
        return text.replace("0o", "0")
    text = _grouped(f"%{flags.replace(chr(39), '')}{exact}{code}" % value, code)
    if "0" in flags and "-" not in flags:
        return text.zfill(width)
    return text.ljust(width) if "-" in flags else text.rjust(width)


def _format(result: SqlType, _: SqlType, *types: SqlType) -> Implementation:
    def formatted(pattern: str | None, *values: SqlValue) -> str | None:
        left = list(zip(values, types, strict=True))[::-1]
        has_null, size = False, 0

        def take(code: str) -> tuple[SqlValue, SqlType]:
            nonlocal has_null
            if not left:
                raise ValueError("the pattern needs more arguments")
            value, type = left.pop()
            if code not in "tT" and type.kind not in _KINDS[code]:
                raise ValueError(f"%{code} does not take {type}")
            has_null |= value is None and code not in "tT"
            return value, type

        def piece(match: re.Match[str]) -> str:
            nonlocal size
            flags, code = match[1], match[4]
            if match[0] == "%%":
                return "%"
            if code not in ("t", "T", *_KINDS) or code == "*":
                raise ValueError(f"invalid or unsupported specifier {match[0][:20]}")
            width, precision = (
                take("*")[0] if each == "*" else int(each[:20]) if each else None
                for each in match.group(2, 3)
            )
            flags, width = f"{flags}-" if (width or 0) < 0 else flags, abs(width or 0)
            precision = None if (precision or 0) < 0 else precision
            check_size(max(width, precision or 0), MAX_GENERATED_BYTES)
            value, type = take(code)
            if code in "stT" or value is None:
                text = written(value, type, code == "T")[:precision]
                text = text.ljust(width) if "-" in flags else text.rjust(width)
            else:
                text = _number(value, flags, width, precision, code)
            check_size(size := size + len(text), MAX_VALUE_BYTES)
            return text

        if pattern is None:
            return None
        check_format(pattern)
        text = _SPECIFIER.sub(piece, pattern)
        if left:
            raise ValueError("the pattern needs fewer arguments")
        return None if has_null else text

    return formatted


Topic("Strings and bytes")(
    "FORMAT(STRING, ANY...?) -> STRING", _format, typed=True, strict=False, scratch=16
)
