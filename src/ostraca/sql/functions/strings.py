"""Functions of strings and bytes. Positions start at 1, and count characters or bytes."""

import base64
import re
import unicodedata
from functools import partial
from itertools import groupby
from typing import Any, AnyStr

from ostraca.model.limits import MAX_VALUE_BYTES
from ostraca.sql.functions.registry import Topic, check_size
from ostraca.sql.limits import MAX_GENERATED_BYTES, MAX_MATCH_WORK

define = Topic("Strings and bytes")
light = Topic("Strings and bytes", light=True)

_WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_WORD_DELIMITERS = _WHITESPACE + '[](){}/|\\<>!?@"^#$&~_,.:;*%+-'
_DECOMPOSED: dict[str, Any] = {"NFC": "NFD", "NFD": "NFD", "NFKC": "NFKD", "NFKD": "NFKD"}
_SOUNDEX = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "01230120022455012623010202", strict=True))
_NO_SPACES = str.maketrans("", "", " \t\n\r\v\f")
# An element of an array costs about this many bytes beside its own.
_ELEMENT_BYTES = 48


def join(parts: list[AnyStr] | tuple[AnyStr, ...], separator: AnyStr) -> AnyStr:
    check_size(sum(map(len, parts)) + len(separator) * len(parts), MAX_VALUE_BYTES)
    return separator.join(parts)


def _length(count: int) -> int:
    if count < 0:
        raise ValueError("the length must not be negative")
    return count


def _substring(text: AnyStr, position: int, length: int | None = None) -> AnyStr:
    start = position - 1 if position > 0 else max(len(text) + position, 0) if position else 0
    return text[start:] if length is None else text[start : start + _length(length)]


def _find(text: AnyStr, part: AnyStr, position: int = 1, occurrence: int = 1) -> int:
    if position == 0 or occurrence < 1:
        raise ValueError("the position must not be 0, and the occurrence must be positive")
    if position > 0:
        return _occurrence(text, part, position - 1, occurrence) + 1
    # `rfind` can take quadratic time, and `find` cannot.
    start = max(-position - max(len(part), 1), 0)
    at = _occurrence(text[::-1], part[::-1], start, occurrence)
    return 0 if at < 0 else len(text) - at - len(part) + 1


def _occurrence(text: AnyStr, part: AnyStr, start: int, count: int) -> int:
    """Occurrences may overlap, so each costs the part's whole length."""
    at, most = start - 1, MAX_MATCH_WORK // (256 + len(part))
    for _ in range(min(count, most)):
        if (at := text.find(part, at + 1)) < 0:
            return at
    if count > most:
        raise ValueError(f"at most {most} occurrences of a value this long can be counted")
    return at


def _pad(text: Any, length: int, pattern: Any = None, *, left: bool) -> Any:
    check_size(_length(length), MAX_GENERATED_BYTES)
    if pattern is None:
        pattern = " " if isinstance(text, str) else b" "
    if not pattern:
        raise ValueError("the pattern must not be empty")
    missing = max(length - len(text), 0)
    padding = (pattern * (missing // len(pattern) + 1))[:missing]
    return padding + text[:length] if left else text[:length] + padding


def _repeat(text: AnyStr, count: int) -> AnyStr:
    check_size(len(text) * _length(count), MAX_GENERATED_BYTES)
    return text * count


def _replace(text: AnyStr, old: AnyStr, new: AnyStr) -> AnyStr:
    if not old:
        return text
    check_size(len(text) + text.count(old) * (len(new) - len(old)), MAX_VALUE_BYTES)
    return text.replace(old, new)


def _split(text: Any, delimiter: Any = ",") -> list[Any]:
    check_size(_ELEMENT_BYTES * text.count(delimiter), MAX_VALUE_BYTES)
    if delimiter:
        return list(text.split(delimiter))
    return [text[at : at + 1] for at in range(len(text) or 1)]


def _code_points(text: str | bytes) -> list[int]:
    return list(map(ord, text) if isinstance(text, str) else text)


def _translate(text: Any, source: Any, target: Any) -> Any:
    if len(set(source)) < len(source):
        raise ValueError("a character appears twice among those to replace")
    kept = min(len(source), len(target))
    if isinstance(text, str):
        return text.translate(str.maketrans(source[:kept], target[:kept], source[kept:]))
    return text.translate(bytes.maketrans(source[:kept], target[:kept]), source[kept:])


def _capitalize(text: str, delimiters: str = _WORD_DELIMITERS) -> str:
    def same_length(letter: str, changed: str) -> str:
        return changed if len(changed) == 1 else letter

    between, letters, starts = set(delimiters), [], True
    for letter in text:
        changed = letter if letter in between else letter.upper() if starts else letter.lower()
        letters.append(same_length(letter, changed))
        starts = letter in between
    return "".join(letters)


def _soundex(text: str) -> str:
    letters = re.sub("[^A-Za-z]", "", text)
    if not letters:
        return ""
    code, last = letters[0], _SOUNDEX[letters[0].upper()]
    for letter in letters[1:].upper():
        if _SOUNDEX[letter] not in ("0", last):
            code += (last := _SOUNDEX[letter])
        if len(code) == 4:
            break
    return code.ljust(4, "0")


def _character(code: int) -> str:
    if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise ValueError(f"invalid code point {code}")
    return chr(code)


def _ascii(text: str) -> int:
    return text[0].encode("ascii")[0] if text else 0


def _normalize(text: str, form: Any = "NFC") -> str:
    """`unicodedata` takes quadratic time to order combining marks, so a long text's go in order."""
    if len(text) > 1000 and not unicodedata.is_normalized(parted := _DECOMPOSED[form], text):
        characters = "".join(unicodedata.normalize(parted, each) for each in text)
        runs = groupby(characters, lambda each: unicodedata.combining(each) > 0)
        text = "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
    return unicodedata.normalize(form, text)


def _from_hex(text: str) -> bytes:
    return base64.b16decode("0" * (len(text) % 2) + text, casefold=True)


def _from_base64(text: str) -> bytes:
    text = text.translate(_NO_SPACES)
    return base64.b64decode(text if "=" in text else text + "=" * (-len(text) % 4), validate=True)


def _from_base32(text: str) -> bytes:
    return base64.b32decode(text if "=" in text else text + "=" * (-len(text) % 8), casefold=True)


light("LENGTH(TEXT) -> INT64", len)
light("CHAR_LENGTH,CHARACTER_LENGTH(STRING) -> INT64", len)
light("BYTE_LENGTH,OCTET_LENGTH(STRING) -> INT64", lambda text: len(text.encode()))
light("BYTE_LENGTH,OCTET_LENGTH(BYTES) -> INT64", len)
light("STARTS_WITH(STRING, STRING) -> BOOL", str.startswith)
light("STARTS_WITH(BYTES, BYTES) -> BOOL", bytes.startswith)
light("ENDS_WITH(STRING, STRING) -> BOOL", str.endswith)
light("ENDS_WITH(BYTES, BYTES) -> BOOL", bytes.endswith)
light("SUBSTR,SUBSTRING(TEXT, INT64, INT64?) -> TEXT", _substring)
light("LEFT(TEXT, INT64) -> TEXT", lambda text, count: text[: _length(count)])
light("RIGHT(TEXT, INT64) -> TEXT", lambda text, n: text[max(len(text) - _length(n), 0) :])
light("LOWER(TEXT) -> TEXT", lambda text: text.lower())
light("UPPER(TEXT) -> TEXT", lambda text: text.upper())
light("REVERSE(TEXT) -> TEXT", lambda text: text[::-1])
light("SAFE_CONVERT_BYTES_TO_STRING(BYTES) -> STRING", lambda data: data.decode(errors="replace"))
define("CONCAT,$||(TEXT...) -> TEXT", lambda *parts: join(parts, parts[0][:0]))
define("STRPOS(TEXT, TEXT) -> INT64", lambda text, part: text.find(part) + 1)
define("INSTR(TEXT, TEXT, INT64?, INT64?) -> INT64", _find, scratch=8)
define("LPAD(TEXT, INT64, TEXT?) -> TEXT", partial(_pad, left=True))
define("RPAD(TEXT, INT64, TEXT?) -> TEXT", partial(_pad, left=False))
for _name, _method in (("TRIM", "strip"), ("LTRIM", "lstrip"), ("RTRIM", "rstrip")):
    define(
        f"{_name}(STRING, STRING?) -> STRING",
        lambda text, cut=_WHITESPACE, method=_method: getattr(text, method)("".join(set(cut))),
    )
    define(
        f"{_name}(BYTES, BYTES) -> BYTES",
        lambda data, cut, method=_method: getattr(data, method)(bytes(set(cut))),
    )
define("REPEAT(TEXT, INT64) -> TEXT", _repeat)
define("REPLACE(TEXT, TEXT, TEXT) -> TEXT", _replace)
define("SPLIT(STRING, STRING?) -> ARRAY<STRING>", _split)
define("SPLIT(BYTES, BYTES) -> ARRAY<BYTES>", _split)
define("TRANSLATE(TEXT, TEXT, TEXT) -> TEXT", _translate)
define("INITCAP(STRING, STRING?) -> STRING", _capitalize, scratch=64)
define("SOUNDEX(STRING) -> STRING", _soundex, scratch=16)
define("NORMALIZE(STRING, KEYWORD?) -> STRING", _normalize, keywords=tuple(_DECOMPOSED), scratch=96)
define(
    "NORMALIZE_AND_CASEFOLD(STRING, KEYWORD?) -> STRING",
    lambda *arguments: _normalize(*arguments).casefold(),
    keywords=tuple(_DECOMPOSED),
    scratch=96,
)
define("ASCII(STRING) -> INT64", _ascii)
define("ASCII(BYTES) -> INT64", lambda data: data[0] if data else 0)
define("UNICODE(STRING) -> INT64", lambda text: ord(text[0]) if text else 0)
define("CHR(INT64) -> STRING", _character)
define("TO_CODE_POINTS(TEXT) -> ARRAY<INT64>", _code_points, scratch=40)
define(
    "CODE_POINTS_TO_STRING(ARRAY<INT64>) -> STRING",
    lambda codes: None if None in codes else "".join(map(_character, codes)),
)
define(
    "CODE_POINTS_TO_BYTES(ARRAY<INT64>) -> BYTES",
    lambda codes: None if None in codes else bytes(codes),
)
define("TO_HEX(BYTES) -> STRING", bytes.hex)
define("TO_BASE32(BYTES) -> STRING", lambda data: base64.b32encode(data).decode(), scratch=8)
define("TO_BASE64(BYTES) -> STRING", lambda data: base64.b64encode(data).decode())
define("FROM_HEX(STRING) -> BYTES", _from_hex)
define("FROM_BASE32(STRING) -> BYTES", _from_base32, scratch=8)
define("FROM_BASE64(STRING) -> BYTES", _from_base64)
