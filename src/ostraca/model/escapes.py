# Compiled by mypyc.
"""Bytes as text that is safe to show and can be read back.

The only escape is `\\xNN`. Any other backslash stands for itself, so Windows paths, JSON and
regular expressions can be typed as they are.
"""

import re
from typing import Final

from mypy_extensions import i64

_ESCAPE: Final = re.compile(rb"\\x([0-9a-fA-F]{2})")
_LOOKS_ESCAPED: Final = re.compile(r"\\(?=x[0-9a-fA-F]{2})")


class _Spellings(dict[int, str]):
    """A table for `str.translate` that spells out what cannot be printed."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        spelling = character if character.isprintable() else spell(character)
        if len(self) < 1 << 16:
            self[code] = spelling
        return spelling


_ONE_LINE: Final = _Spellings()
_MANY_LINES: Final = _Spellings({ord("\n"): "\n", ord("\t"): "\t"})


def spell(text: str) -> str:
    """Every byte of `text` as an escape."""
    return "".join([f"\\x{byte:02x}" for byte in text.encode("utf-8", "surrogateescape")])


def escape(data: bytes, lines: bool = False) -> str:
    """Printable UTF-8 stays as it is, and with `lines` so do line feeds and tabs."""
    if _is_plain(data):
        return data.decode("ascii")
    text = data.decode("utf-8", "surrogateescape")
    if "\\x" in text:
        text = _LOOKS_ESCAPED.sub(r"\\x5c", text)
    return text if text.isprintable() else text.translate(_MANY_LINES if lines else _ONE_LINE)


def with_visible_ends(text: str) -> str:
    """Spells out a space at either end of escaped text."""
    if text.startswith(" "):
        text = "\\x20" + text[1:]
    return text[:-1] + "\\x20" if text.endswith(" ") else text


def _is_plain(data: bytes) -> bool:
    for at in range(i64(len(data))):
        byte: i64 = data[at]
        if not 0x20 <= byte < 0x7F or byte == 0x5C:  # Printable ASCII, but for the backslash.
            return False
    return True


def unescape(data: bytes) -> bytes:
    if b"\\x" not in data:
        return data
    return _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), data)
