"""Which types an expression may take without a CAST, and which overload fits a call."""

from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from ostraca.sql import types as t
from ostraca.sql.functions.arrays import MAKE_STRUCT
from ostraca.sql.functions.casts import CAST, conversion
from ostraca.sql.functions.registry import Overload
from ostraca.sql.plan import Application, ColumnRef, Constant, Expression, ParameterRef

INTERVAL: Final = t.SqlType("INTERVAL")

# A call takes the overload whose conversions cost least.
_ALWAYS: Final = {("FLOAT32", "FLOAT64"): 1, ("INT64", "FLOAT64"): 2}
_OF_PARAMETERS: Final = _ALWAYS | {("STRING", "DATE"): 5, ("STRING", "TIMESTAMP"): 5}
_OF_LITERALS: Final = _OF_PARAMETERS | {
    ("FLOAT64", "FLOAT32"): 3,
    ("INT64", "FLOAT32"): 3,
    ("STRING", "BYTES"): 4,
}


def _is_literal(expression: Expression) -> bool:
    return isinstance(expression, Constant | ParameterRef) and expression.literal


def _parts(expression: Expression) -> Sequence[Expression]:
    """Stand-ins for an expression's element or fields, which convert as those would."""
    if isinstance(expression, Application) and expression.signature == MAKE_STRUCT:
        return expression.arguments
    if _is_literal(expression):
        return [Constant(part, None, True) for part in expression.type.parts]
    return [ColumnRef(part, 0) for part in expression.type.parts]


def cost(expression: Expression, target: t.SqlType) -> int | None:
    source = expression.type
    if source == target:
        return 0
    if source == t.UNTYPED:
        return None if target.kind in ("KEYWORD", "LAMBDA", "INTERVAL") else 1
    if source.kind != target.kind or len(source.parts) != len(target.parts):
        rules = _OF_PARAMETERS if isinstance(expression, ParameterRef) else _ALWAYS
        return (_OF_LITERALS if _is_literal(expression) else rules).get((source.kind, target.kind))
    if source.kind == "LAMBDA":
        return 1 if source.element == t.UNTYPED else None
    if source.kind != "STRUCT" and not _is_literal(expression):
        return 0 if _unnamed(source) == _unnamed(target) else None
    costs = list(map(cost, _parts(expression), target.parts))
    return None if None in costs else sum(filter(None, costs))


def _unnamed(type: t.SqlType) -> t.SqlType:
    return t.SqlType(type.kind, tuple(map(_unnamed, type.parts)))


def coerce(expression: Expression, target: t.SqlType) -> Expression:
    """The conversion must have a cost. Raises `ValueError` for a literal that does not fit."""
    if isinstance(expression, Application) and expression.type == INTERVAL:
        return expression.arguments[0]
    if expression.type == target or target.kind == "LAMBDA":
        return expression
    if isinstance(expression, Constant):
        convert = conversion(target, expression.type)
        assert convert is not None, "whatever coerces can be cast"
        try:
            return Constant(target, None if expression.value is None else convert(expression.value))
        except (ValueError, ArithmeticError):
            raise ValueError(f"Could not cast literal {expression.value!r} to {target}") from None
    if isinstance(expression, Application) and expression.signature == MAKE_STRUCT:
        fields = tuple(map(coerce, expression.arguments, target.parts))
        return replace(expression, type=target, arguments=fields)
    return Application(target, CAST, (expression,))


def _settled(type: t.SqlType) -> t.SqlType:
    return t.INT64 if type == t.UNTYPED else replace(type, parts=tuple(map(_settled, type.parts)))


def settle(expression: Expression) -> Expression:
    """A NULL whose type nothing has decided is an INT64."""
    if not expression.type.holds("NULL"):
        return expression
    return coerce(expression, _settled(expression.type))


def supertype(expressions: Sequence[Expression]) -> t.SqlType | None:
    """The type that all can take. Literals give way to the others."""
    typed = sorted((each for each in expressions if each.type != t.UNTYPED), key=_is_literal)
    if not typed:
        return t.UNTYPED
    first = typed[0].type
    candidates = [*dict.fromkeys(each.type for each in typed), t.FLOAT64][:4]
    if first.kind == "STRUCT" and all(len(e.type.parts) == len(first.parts) for e in typed):
        fields = [supertype(field) for field in zip(*map(_parts, typed), strict=True)]
        if None not in fields:
            candidates = [t.struct_of(first.names, filter(None, fields))]
    for candidate in candidates:
        if all(cost(each, candidate) is not None for each in typed):
            return candidate
    return None


def _bound(pattern: t.SqlType, variables: dict[str, t.SqlType]) -> t.SqlType:
    if pattern.kind == "CONSTANT":
        return pattern.element
    if not pattern.parts:
        return variables.get(pattern.kind, pattern)
    return replace(pattern, parts=tuple(_bound(part, variables) for part in pattern.parts))


def _gather(pattern: t.SqlType, given: Expression, uses: dict[str, list[Expression]]) -> None:
    if pattern.kind in ("T", "U"):
        uses.setdefault(pattern.kind, []).append(given)
    elif pattern.parts:
        nothing = [Constant(t.UNTYPED, None)] * len(pattern.parts)
        parts = _parts(given) if given.type.kind == pattern.kind else nothing
        for part, stand_in in zip(pattern.parts, parts, strict=False):
            _gather(part, stand_in, uses)


def fit(
    overload: Overload, arguments: Sequence[Expression]
) -> tuple[int, list[t.SqlType], t.SqlType] | None:
    """The cost of calling `overload`, the types that its arguments take, and its result's."""
    patterns = list(overload.parameters[: len(arguments)])
    if overload.repeats:
        patterns += overload.parameters[-1:] * (len(arguments) - len(patterns))
    if not overload.required <= len(arguments) == len(patterns):
        return None
    uses: dict[str, list[Expression]] = {}
    for pattern, argument in zip(patterns, arguments, strict=True):
        _gather(pattern, argument, uses)
    variables = {}
    for name, expressions in uses.items():
        if (common := supertype(expressions)) is None:
            return None
        variables[name] = _settled(common)
    if overload.needs and not getattr(variables["T"], f"has_{overload.needs}"):
        return None
    targets = [
        _settled(argument.type) if pattern.kind == "ANY" else _bound(pattern, variables)
        for pattern, argument in zip(patterns, arguments, strict=True)
    ]
    total = 0
    for pattern, argument, target in zip(patterns, arguments, targets, strict=True):
        if (each := cost(argument, target)) is None:
            return None
        if pattern.kind in ("T", "ANY") and target.kind in ("LAMBDA", "INTERVAL"):
            return None
        total += each
    return total, targets, _bound(overload.result, variables)
