"""The table of functions: each is a signature and a plain Python function.

In a signature, `X?` is optional and `X...` is one or more. `T` and `U` stand for any type.
`TEXT` makes one overload for STRING and one for BYTES, and `NUMBER` one for INT64 and one for
FLOAT64. Names that start with $ are operators.

An implementation need not deal with NULL or SAFE. A `ValueError` or an `ArithmeticError` that it
raises reaches the caller as `OutOfRange`.
"""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, Final, Literal, TypeAlias

from msgspec import Struct

from ostraca.sql.limits import MAX_FORMAT_CHARACTERS
from ostraca.sql.types import SqlType

Implementation: TypeAlias = Callable[..., Any]

_EXPANSIONS: Final = {"TEXT": ("STRING", "BYTES"), "NUMBER": ("INT64", "FLOAT64")}
_TOP_LEVEL_COMMA: Final = re.compile(r", (?![^<]*>)")


class Overload(Struct, frozen=True, kw_only=True):
    signature: str
    topic: str
    parameters: tuple[SqlType, ...]
    required: int
    repeats: bool
    result: SqlType
    # None if the evaluator must do the work, because it may leave arguments unevaluated.
    implementation: Implementation | None
    kind: Literal["scalar", "aggregate", "window"] = "scalar"
    strict: bool = True  # Whether any NULL argument makes the result NULL.
    # Whether `implementation` takes the types of the result and arguments, and gives the function.
    typed: bool = False
    needs: Literal["", "equality", "order"] = ""  # Of `T`.
    keywords: Collection[str] = ()  # What its KEYWORD may be.
    # By position: converts an argument first. For a constant, that happens once.
    prepare: Mapping[int, Implementation] = {}
    scratch: int = 0  # How many bytes it may need while it works, for each byte of its arguments.
    # Whether it takes time in proportion to its arguments at most, and gives nothing much larger.
    light: bool = False


OVERLOADS: Final[dict[str, list[Overload]]] = {}
BY_SIGNATURE: Final[dict[str, Overload]] = {}


class Topic:
    """A heading in the manual's list of functions, and options that all under it share."""

    def __init__(self, title: str, **options: Any) -> None:
        self._title = title
        self._options = options

    def __call__(self, signature: str, function: Implementation | None, **options: Any) -> None:
        """Define a function. Commas separate several names for it."""
        for word, kinds in _EXPANSIONS.items():
            if re.search(rf"\b{word}\b", signature):
                for kind in kinds:
                    self(signature.replace(word, kind), function, **options)
                return
        names, _, rest = signature.partition("(")
        listed, _, result = rest.partition(") -> ")
        parameters = _TOP_LEVEL_COMMA.split(listed) if listed else []
        for name in names.split(","):
            overload = Overload(
                signature=f"{name}({rest}",
                topic=self._title,
                parameters=tuple(_type(each.rstrip("?.")) for each in parameters),
                required=sum(not each.endswith("?") for each in parameters),
                repeats=listed.endswith(("...", "...?")),
                result=_type(result),
                implementation=function,
                **self._options | options,
            )
            OVERLOADS.setdefault(name, []).append(overload)
            BY_SIGNATURE[overload.signature] = overload


def _type(text: str) -> SqlType:
    kind, _, inner = text.partition("<")
    parts = _TOP_LEVEL_COMMA.split(inner[:-1]) if inner else []
    if kind != "STRUCT":
        return SqlType(kind, tuple(map(_type, parts)))
    names, types = zip(*(part.split() for part in parts), strict=True)
    return SqlType(kind, tuple(map(_type, types)), names)


def check_size(size: int, limit: int) -> None:
    """Before making a value that could be far larger than the arguments."""
    if size > limit:
        raise ValueError(f"the result exceeds the maximum size of {limit}")


def check_format(pattern: str) -> None:
    if len(pattern) > MAX_FORMAT_CHARACTERS:
        raise ValueError(f"a format string has at most {MAX_FORMAT_CHARACTERS} characters")
