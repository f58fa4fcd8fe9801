"""Splits a query into tokens, and hands them to the parser one at a time."""

import re
from collections.abc import Callable, Iterator
from typing import Final, NoReturn, TypeVar

from msgspec import Struct

from ostraca.model.errors import InvalidArgument
from ostraca.sql.limits import MAX_QUERY_CHARACTERS, MAX_QUERY_DEPTH, MAX_QUERY_TOKENS

T = TypeVar("T")

_RESERVED_WORDS = """
    ALL AND ANY ARRAY AS ASC ASSERT_ROWS_MODIFIED AT BETWEEN BY CASE CAST COLLATE CONTAINS CREATE
    CROSS CUBE CURRENT DEFAULT DEFINE DESC DISTINCT ELSE END ENUM ESCAPE EXCEPT EXCLUDE EXISTS
    EXTRACT FALSE FETCH FOLLOWING FOR FROM FULL GROUP GROUPING GROUPS HASH HAVING IF IGNORE IN INNER
    INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT LOOKUP MERGE NATURAL NEW NO NOT NULL
    NULLS OF ON OR ORDER OUTER OVER PARTITION PRECEDING PROTO QUALIFY RANGE RECURSIVE RESPECT RIGHT
    ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO TREAT TRUE UNBOUNDED UNION UNNEST USING
    WHEN WHERE WINDOW WITH WITHIN
"""
RESERVED: Final = frozenset(_RESERVED_WORDS.split())

_TOKEN: Final = re.compile(
    r"""(?:\s|(?:--|\#)[^\n]*|/\*.*?\*/)*+(?:
    (?P<string>(?i:rb|br|r|b)?(?:'''(?:[^\\']|\\.|'(?!''))*+'''|\"\"\"(?:[^\\"]|\\.|"(?!""))*+\"\"\"
        |(?!''')'(?:[^\\'\n]|\\.)*+'|(?!\"\"\")"(?:[^\\"\n]|\\.)*+"))
    |(?P<name>[A-Za-z_]\w*+)
    |(?P<float>(?>(?:\d++\.\d*+|\.\d++)(?:[eE][+-]?\d++)?|\d++[eE][+-]?\d++)(?!\w))
    |(?P<integer>(?:0[xX][0-9a-fA-F]++|\d++)(?!\w))
    |(?P<quoted>`(?:[^\\`\n]|\\.)++`)
    |(?P<unclosed>['"`].*|/\*.*)
    |(?P<symbol>\|>|\|\||<=|>=|<>|!=|<<|=>|->|[-+*/%&|^~<>=(),.;@\[\]{}?])
    |(?P<end>\Z)
    |(?P<illegal>\w++|.))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE: Final = re.compile(
    r"\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL
)
_SIMPLE_ESCAPES: Final = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_DASHED_NAME: Final = re.compile(r"\w+(?:-\w+)*", re.ASCII)


class QueryRefused(Exception):
    """A fault at an offset in the query. Callers get it as `InvalidArgument`."""

    def __init__(self, message: str, at: int) -> None:
        self.message = message
        self.at = at

    def located(self, text: str) -> InvalidArgument:
        line, column = text.count("\n", 0, self.at) + 1, self.at - text.rfind("\n", 0, self.at)
        message = self.message if len(self.message) < 1000 else f"{self.message[:1000]}..."
        return InvalidArgument(f"{message} [at {line}:{column}]")


class Lexeme(Struct, gc=False):
    kind: str  # The name of its group in `_TOKEN`, or "keyword".
    text: str
    word: str  # A symbol, or an unquoted word in capitals. Otherwise empty.
    at: int


def tokenize(text: str) -> list[Lexeme]:
    """The last token is of the kind "end"."""
    if len(text) > MAX_QUERY_CHARACTERS:
        raise QueryRefused(f"A query has at most {MAX_QUERY_CHARACTERS} characters", 0)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise QueryRefused("Syntax error: The query is not valid Unicode", error.start) from None
    tokens: list[Lexeme] = []
    for match in _TOKEN.finditer(text, 1 if text.startswith("\ufeff") else 0):
        kind = match.lastgroup or ""
        spelling, at = match[kind], match.start(kind)
        word = spelling.upper() if kind in ("name", "symbol") else ""
        tokens.append(Lexeme("keyword" if word in RESERVED else kind, spelling, word, at))
        if kind == "end":
            break
        if len(tokens) > MAX_QUERY_TOKENS:
            raise QueryRefused(f"A query has at most {MAX_QUERY_TOKENS} tokens", at)
    return tokens


def split_statements(script: str) -> Iterator[str]:
    """At semicolons, leaving out statements that hold only comments."""
    start, empty = 0, True
    for match in _TOKEN.finditer(script):
        if match["symbol"] != ";" and match.lastgroup != "end":
            empty = False
            continue
        if not empty:
            yield script[start : match.end()].lstrip("\r\n")
        start, empty = match.end(), True


def is_complete(script: str) -> bool:
    """Whether it is empty, or its last token is a semicolon."""
    last = [match["symbol"] for match in _TOKEN.finditer(script) if match.lastgroup != "end"]
    return last[-1:] in ([], [";"])


def string_value(token: Lexeme) -> str | bytes:
    quoted = token.text.lstrip("rRbB")
    prefix = token.text[: -len(quoted)].lower()
    quotes = 3 if len(quoted) >= 6 and quoted[:3] == quoted[0] * 3 else 1
    body, is_bytes = quoted[quotes:-quotes], "b" in prefix
    if is_bytes:
        body = body.encode().decode("latin-1")
    if "r" not in prefix:
        body = _unescaped(body, is_bytes, token.at)
    return body.encode("latin-1") if is_bytes else body


def _unescaped(body: str, is_bytes: bool, at: int) -> str:
    def character(match: re.Match[str]) -> str:
        octal, pair, short, long, other = match.groups()
        if octal or pair:
            return chr(int(octal, 8) if octal else int(pair, 16))
        if other in _SIMPLE_ESCAPES:
            return _SIMPLE_ESCAPES[other]
        if not other and not is_bytes:
            code = int(short or long, 16)
            if code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
                return chr(code)
        raise QueryRefused(f"Syntax error: Illegal escape sequence: {match[0]}", at)

    return _ESCAPE.sub(character, body)


class Lexer:
    """A place in the tokens of a query. `token` is the next one to be taken."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = tokenize(text)
        self._index = 0
        self._depth = 0
        self.token = self._tokens[0]

    def peek(self, ahead: int = 1) -> Lexeme:
        return self._tokens[min(self._index + ahead, len(self._tokens) - 1)]

    def take(self) -> Lexeme:
        token, self.token = self.token, self.peek()
        self._index += 1
        return token

    def accept(self, *words: str) -> bool:
        """Take these words, if they all come next."""
        if self.token.word != words[0]:
            return False
        if any(self.peek(ahead).word != word for ahead, word in enumerate(words)):
            return False
        for _ in words:
            self.take()
        return True

    def expect(self, *words: str) -> None:
        for word in words:
            if not self.accept(word):
                self.fail(f"keyword {word}" if word.isalpha() else f'"{word}"')

    def at_name(self) -> bool:
        return self.token.kind in ("name", "quoted")

    def name(self, reserved_too: bool = False) -> str:
        if not self.at_name() and not (reserved_too and self.token.kind == "keyword"):
            self.fail("a name")
        token = self.take()
        return token.text if token.word else _unescaped(token.text[1:-1], False, token.at)

    def dashed_name(self) -> str:
        """A table's name, in which dashes need no quotes."""
        match = _DASHED_NAME.match(self._text, self.token.at)
        if match is None or (
            self.token.kind != "name" and not (self.token.word and "-" in match[0])
        ):
            return self.name()
        while self.token.at + len(self.token.text) <= match.end() and self.token.kind != "end":
            self.take()
        return match[0]

    def separated(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def until(self, closer: str, item: Callable[[], T]) -> list[T]:
        """A list that may be empty, and the symbol that ends it."""
        items = [] if self.token.word == closer else self.separated(item)
        self.expect(closer)
        return items

    def descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_QUERY_DEPTH:
            self.refuse(f"A query is nested at most {MAX_QUERY_DEPTH} deep")

    def ascend(self) -> None:
        self._depth -= 1

    def refuse(self, message: str) -> NoReturn:
        raise QueryRefused(message, self.token.at)

    def fail(self, expected: str) -> NoReturn:
        kind, text = self.token.kind, self.token.text[:40]
        if kind == "unclosed":
            what = {"/": "comment", "`": "or empty identifier"}.get(text[0], "string literal")
            self.refuse(f"Syntax error: Unclosed {what}")
        if kind == "illegal":
            self.refuse(f"Syntax error: Illegal input {text!r}")
        found = {"end": "end of statement", "keyword": f"keyword {text.upper()}"}.get(kind)
        self.refuse(f"Syntax error: Expected {expected} but got {found or repr(text)}")
