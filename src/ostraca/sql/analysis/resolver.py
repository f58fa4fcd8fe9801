"""Gives an expression's names their meaning, and its calls their overloads."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from ostraca.sql import plan as p
from ostraca.sql import types as t
from ostraca.sql.analysis.coercion import INTERVAL, coerce, cost, fit, settle, supertype
from ostraca.sql.analysis.scope import AnalysisState, Names, Scope
from ostraca.sql.functions.aggregates import TAKE_NULLS, TAKE_ORDER
from ostraca.sql.functions.arrays import GET_FIELD, MAKE_ARRAY, MAKE_STRUCT
from ostraca.sql.functions.casts import CAST, conversion
from ostraca.sql.functions.registry import BY_SIGNATURE, OVERLOADS, Overload
from ostraca.sql.limits import MAX_TYPE_DEPTH, MAX_TYPE_SIZE
from ostraca.sql.syntax import tree as s
from ostraca.sql.syntax.lexer import QueryRefused

_CURRENT: Final = ("CURRENT_DATE", "CURRENT_TIMESTAMP")
_FRAMED: Final = ("FIRST_VALUE", "LAST_VALUE", "NTH_VALUE")
_UNORDERED: Final = ("PERCENTILE_CONT", "PERCENTILE_DISC")


class WindowCall(Struct, frozen=True):
    partition: tuple[p.Expression, ...]
    order: tuple[p.SortKey, ...]
    aggregation: p.Aggregation
    frame: p.WindowFrame


class Resolver:
    """Resolves the expressions of one clause after another, over one scope.

    A call of an aggregate or window function becomes a new column, and is noted in `aggregations`
    or `windows` for the analyzer to compute.
    """

    def __init__(self, state: AnalysisState, scope: Scope, clause: str) -> None:
        self._state = state
        self._scope = scope
        self._lambdas: dict[str, p.ColumnRef] = {}
        self.clause = clause
        self.allowed: tuple[str, ...] = ()  # Of "aggregate" and "window".
        self.aliases = Names(())
        self.named_windows: dict[str, s.WindowSpec] = {}
        self.aggregations: dict[p.Aggregation, p.ColumnRef] = {}
        self.windows: dict[WindowCall, p.ColumnRef] = {}
        self._made: dict[int, str] = {}  # The kind of each column in those two.

    def value(self, term: s.Term) -> p.Expression:
        return settle(self._resolve(term))

    def typed(self, term: s.Term, type: t.SqlType, what: str) -> p.Expression:
        expression = self._resolve(term)
        if cost(expression, type) is None:
            raise QueryRefused(f"{what} must have type {type}, not {expression.type}", term.at)
        return self._coerced(expression, type, term.at)

    def constant(self, term: s.Term, type: t.SqlType, what: str) -> p.Expression:
        if not p.is_constant(expression := self.typed(term, type, what)):
            raise QueryRefused(f"{what} must be constant", term.at)
        return expression

    def count(self, term: s.Term, what: str) -> p.Expression:
        count = self.constant(term, t.INT64, what)
        if isinstance(count, p.Constant) and (count.value is None or count.value < 0):
            raise QueryRefused(f"{what} must not be negative or NULL", term.at)
        return count

    def sort_key(self, item: s.OrderItem, expression: p.Expression | None = None) -> p.SortKey:
        expression = expression or self.value(item.term)
        if not expression.type.has_order:
            raise QueryRefused(f"ORDER BY does not support type {expression.type}", item.at)
        return p.SortKey(expression, item.descending, item.nulls_first)

    def check_made(self, expression: p.Expression, at: int) -> None:
        """An alias or a position may stand for a call that is not allowed here."""
        self._state.count(sum(1 for _ in p.walk(expression)), at)
        for id in p.columns_in(expression):
            if id in self._made:
                self._check_allowed(self._made[id], at)

    def is_made(self, expression: p.Expression) -> bool:
        return not p.columns_in(expression).isdisjoint(self._made)

    def _check_allowed(self, kind: str, at: int) -> None:
        if kind not in self.allowed:
            raise QueryRefused(f"{kind.title()} functions are not allowed in {self.clause}", at)

    def _coerced(self, expression: p.Expression, type: t.SqlType, at: int) -> p.Expression:
        try:
            return coerce(expression, type)
        except ValueError as error:
            raise QueryRefused(str(error), at) from None

    def _resolve(self, term: s.Term) -> p.Expression:
        if isinstance(term, s.LiteralTerm):
            return p.Constant(term.type, term.value, True)
        self._state.descend(term.at)
        match term:
            case s.CallTerm():
                expression = self._call(term)
            case s.NameTerm():
                expression = self._name(term)
            case s.FieldTerm():
                expression = self._field(term)
            case s.ParameterTerm():
                expression = self._parameter(term)
            case s.CastTerm():
                expression = self._cast(term)
            case s.ArrayTerm():
                expression = self._array(term)
            case s.StructTerm():
                expression = self._struct(term)
            case s.LambdaTerm():
                raise QueryRefused("A lambda is not allowed here", term.at)
        self._state.ascend()
        type = expression.type
        if type.parts and (type.size() > MAX_TYPE_SIZE or type.depth() > MAX_TYPE_DEPTH):
            raise QueryRefused(
                f"A type has at most {MAX_TYPE_SIZE} parts, nested {MAX_TYPE_DEPTH} deep", term.at
            )
        if type.kind == "ARRAY" and type.element.kind == "ARRAY":
            raise QueryRefused("Arrays of arrays are not supported", term.at)
        return expression

    # Names.

    def _name(self, term: s.NameTerm) -> p.Expression:
        name, at = term.name, term.at
        if (variable := self._lambdas.get(name.lower())) is not None:
            return variable
        if (aliased := self.aliases.find(name, at)) is not None:
            self.check_made(aliased, at)
            return aliased
        source = self._scope.ranges.get(name.lower())
        if isinstance(source, p.ColumnRef):
            return source
        if (column := self._scope.names.find(name, at)) is not None:
            return column
        if source is not None:
            row = source.visible()
            self._state.count(len(row), at)
            type = t.struct_of((each.name for each in row), (each.column.type for each in row))
            return p.Application(type, MAKE_STRUCT, tuple(each.column for each in row))
        if name.upper() in _CURRENT:
            return self._call(s.CallTerm(at, name.upper(), []))
        raise QueryRefused(f"Unrecognized name: {name}", at)

    def table_named(self, term: s.Term) -> Scope | None:
        if not isinstance(term, s.NameTerm) or term.name.lower() in self._lambdas:
            return None
        source = self._scope.ranges.get(term.name.lower())
        return source if isinstance(source, Scope) else None

    def _field(self, term: s.FieldTerm) -> p.Expression:
        table = self.table_named(term.base)
        if table is not None and (column := table.names.find(term.name, term.at)) is not None:
            return column
        base = self.value(term.base)
        found = [i for i, name in enumerate(base.type.names) if name.lower() == term.name.lower()]
        if len(found) == 1:
            return field_of(base, found[0])
        if found:
            raise QueryRefused(f"Struct field name {term.name} is ambiguous", term.at)
        hint = f"; a column is read as ['{term.name}']" if base.type.kind == "MAP" else ""
        raise QueryRefused(f"Field name {term.name} does not exist in {base.type}{hint}", term.at)

    def _parameter(self, term: s.ParameterTerm) -> p.Expression:
        if self._state.views:
            raise QueryRefused("A view cannot have query parameters", term.at)
        if (parameter := self._state.parameters.get(term.name.lower())) is None:
            raise QueryRefused(f"Query parameter '{term.name}' not found", term.at)
        return parameter

    # Constructors.

    def _cast(self, term: s.CastTerm) -> p.Expression:
        operand = self._resolve(term.operand)
        if conversion(term.type, operand.type) is None:
            hint = ""
            if operand.type == t.BYTES and term.type.kind in t.SCALARS:
                hint = "; cast text to STRING first, or decode binary with TO_INT64 or its like"
            raise QueryRefused(f"Invalid cast from {operand.type} to {term.type}{hint}", term.at)
        if isinstance(operand, p.Constant) and not term.safe and cost(operand, term.type):
            with suppress(ValueError):  # A bad literal then fails only where it is evaluated.
                return coerce(operand, term.type)
        return p.Application(term.type, CAST, (operand,), term.safe)

    def _common(self, items: Sequence[p.Expression], what: str, at: int) -> list[p.Expression]:
        if (type := supertype(items)) is None:
            types = ", ".join(dict.fromkeys(str(each.type) for each in items))
            raise QueryRefused(f"{what} have no common supertype: {types}", at)
        return [self._coerced(each, type, at) for each in items]

    def _array(self, term: s.ArrayTerm) -> p.Expression:
        if term.type is not None:
            element = term.type.element
            items = [self.typed(each, element, "An array element") for each in term.items]
            return _array_of(items, element, literal=False)
        items = [self._resolve(each) for each in term.items]
        literal = all(isinstance(each, p.Constant) and each.literal for each in items)
        items = self._common(items, "Array elements", term.at)
        items = items if literal else list(map(settle, items))
        return _array_of(items, items[0].type if items else t.UNTYPED, literal)

    def _struct(self, term: s.StructTerm) -> p.Expression:
        fields = tuple(self._resolve(each.term) for each in term.items)
        type = t.struct_of((each.name for each in term.items), (each.type for each in fields))
        struct = p.Application(type, MAKE_STRUCT, fields)
        if term.type is not None and cost(struct, term.type) is None:
            raise QueryRefused(f"Fields of {type} do not fit {term.type}", term.at)
        return self._coerced(struct, term.type or type, term.at)

    def _case(self, term: s.CallTerm) -> p.Expression:
        """Its arguments stay in their written order."""
        subject = term.arguments[:1] if term.name == "$CASE OF" else []
        tests = term.arguments[len(subject) : -1 : 2]
        results = [*term.arguments[len(subject) + 1 :: 2], term.arguments[-1]]
        if subject:
            whens = self._common([*map(self._resolve, subject + tests)], "WHEN values", term.at)
            if not whens[0].type.has_equality:
                raise QueryRefused(f"CASE cannot compare values of {whens[0].type}", term.at)
        else:
            whens = [self.typed(each, t.BOOL, "A WHEN condition") for each in tests]
        thens = self._common([*map(self._resolve, results)], "THEN and ELSE values", term.at)
        pairs = zip(whens[len(subject) :], thens, strict=False)
        parts = [*whens[: len(subject)], *(each for pair in pairs for each in pair), thens[-1]]
        arguments = tuple(map(settle, parts))
        return p.Application(arguments[-1].type, OVERLOADS[term.name][0].signature, arguments)

    # Calls.

    def _call(self, term: s.CallTerm) -> p.Expression:
        if term.name.startswith("$CASE"):
            return self._case(term)
        if term.name == "$TUPLE":
            items = [s.SelectItem(each.at, each) for each in term.arguments]
            struct = self._struct(s.StructTerm(term.at, items))
            return self._coerced(struct, replace(struct.type, names=("",) * len(items)), term.at)
        if term.name == "$INTERVAL":
            count = self.typed(term.arguments[0], t.INT64, "An INTERVAL")
            return p.Application(INTERVAL, term.name, (count,))
        if term.name == "VIEW_PARAMETERS":
            return self._view_parameter(term)
        if (overloads := OVERLOADS.get(term.name)) is None:
            geography = term.name.startswith(("ST_", "S2_"))
            reason = "Geography functions are not supported" if geography else "Function not found"
            raise QueryRefused(f"{reason}: {term.name}", term.at)
        kind = overloads[0].kind
        _check_modifiers(term, kind)
        if kind != "scalar":
            return self._aggregate(term, overloads)
        call = self._application(term, overloads)
        if term.name == "$IN":
            value, *members = call.arguments
            arguments = (value, _array_of(members, value.type, literal=False))
            return p.Application(t.BOOL, OVERLOADS["$IN UNNEST"][0].signature, arguments)
        if term.name in _CURRENT:
            return replace(call, arguments=(p.NOW, *call.arguments))
        if term.name == "RAND":  # The number keeps two calls from counting as one expression.
            return replace(call, arguments=(p.Constant(t.INT64, self._state.serial()),))
        return call

    def _view_parameter(self, term: s.CallTerm) -> p.Expression:
        match term.arguments:
            case [s.LiteralTerm(value=str(name))] if self._state.views:
                return p.ParameterRef(t.STRING, f":{name}")
        raise QueryRefused("VIEW_PARAMETERS takes one string literal, and only in a view", term.at)

    def _application(self, term: s.CallTerm, overloads: list[Overload]) -> p.Application:
        arguments: list[p.Expression] = []
        for index, each in enumerate(term.arguments):
            if any(o.parameters[index : index + 1] == (t.KEYWORD,) for o in overloads):
                arguments.append(p.Constant(t.KEYWORD, word := _keyword(each)))
                if not (overloads := [o for o in overloads if word in o.keywords]):
                    raise QueryRefused(f"{term.name} does not support {word} here", each.at)
            elif isinstance(each, s.LambdaTerm) and index and arguments[0].type.kind == "ARRAY":
                arguments.append(self._lambda(each, settle(arguments[0]).type.element))
            else:
                arguments.append(self._resolve(each))
        fits = [(found, each) for each in overloads if (found := fit(each, arguments))]
        if not fits:
            raise QueryRefused(_no_signature(term.name, arguments, overloads), term.at)
        (_, types, result), overload = min(fits, key=lambda each: each[0][0])
        if term.name in ("GREATEST", "LEAST") and result.parts:
            raise QueryRefused(f"{term.name} of arrays is not supported", term.at)
        for pattern, argument in zip(overload.parameters, arguments, strict=False):
            if pattern.kind == "CONSTANT" and not p.is_constant(argument):
                raise QueryRefused(f"{term.name} needs a constant {pattern.element}", term.at)
        coerced = [self._coerced(*pair, term.at) for pair in zip(arguments, types, strict=True)]
        return p.Application(result, overload.signature, tuple(coerced), term.safe)

    def _lambda(self, term: s.LambdaTerm, element: t.SqlType) -> p.Expression:
        if len(term.names) > 2:
            raise QueryRefused("A lambda takes an element, and perhaps its offset", term.at)
        variables = (self._state.column(element), self._state.column(t.INT64))
        outer = (self._lambdas, self.allowed, self.clause)
        self._lambdas = self._lambdas | dict(
            zip(map(str.lower, term.names), variables, strict=False)
        )
        self.allowed, self.clause = (), "a lambda"
        body = self._resolve(term.body)
        self._lambdas, self.allowed, self.clause = outer
        body = body if body.type == t.UNTYPED else settle(body)
        return p.Lambda(t.SqlType("LAMBDA", (body.type,)), variables[0].id, variables[1].id, body)

    def _aggregate(self, term: s.CallTerm, overloads: list[Overload]) -> p.Expression:
        kind = "window" if term.window else "aggregate"
        self._check_allowed(kind, term.at)
        outer = (self.allowed, self.clause)
        self.allowed = tuple(each for each in self.allowed if term.window and each == "aggregate")
        self.clause = f"the arguments of {term.name}"
        call = self._application(term, overloads)
        order = tuple(map(self.sort_key, term.order))
        if term.distinct and not (call.arguments[0].type.has_equality and _reads_one(call)):
            raise QueryRefused(f"{term.name} does not support DISTINCT here", term.at)
        if term.distinct and any(key.expression != call.arguments[0] for key in order):
            raise QueryRefused("With DISTINCT, ORDER BY may name only the argument", term.at)
        ignore_nulls = TAKE_NULLS.get(term.name) if term.ignore_nulls is None else term.ignore_nulls
        limit = self.count(term.limit, "LIMIT") if term.limit else None
        aggregation = p.Aggregation(call, term.distinct, ignore_nulls, order, limit)
        column = self._state.column(call.type)
        if term.window:
            column = self.windows.setdefault(self._window(term, term.window, aggregation), column)
        else:
            column = self.aggregations.setdefault(aggregation, column)
        self.allowed, self.clause = outer
        self._made[column.id] = kind
        return column

    def _window(self, term: s.CallTerm, spec: s.WindowSpec, call: p.Aggregation) -> WindowCall:
        seen = set()
        while spec.base:
            base = self.named_windows.get(spec.base.lower())
            if base is None or spec.base.lower() in seen:
                raise QueryRefused(f"Unrecognized window alias {spec.base}", spec.at)
            seen.add(spec.base.lower())
            self._state.count(1, spec.at)
            if spec.partition or (spec.order and (base.order or base.frame)):
                raise QueryRefused("A window may only add to the one that it names", spec.at)
            spec = replace(base, order=spec.order or base.order, frame=spec.frame or base.frame)
        self._state.count(len(spec.partition) + len(spec.order), spec.at)
        partition = tuple(map(self.value, spec.partition))
        order = tuple(map(self.sort_key, spec.order))
        if not all(each.type.has_equality for each in partition):
            raise QueryRefused("PARTITION BY does not support maps", spec.at)
        navigates = BY_SIGNATURE[call.call.signature].kind == "window"
        if navigates and not order and term.name not in ("ROW_NUMBER", *_UNORDERED):
            raise QueryRefused(f"{term.name} needs a window with ORDER BY", spec.at)
        if order and (term.distinct or term.name in _UNORDERED):
            raise QueryRefused(f"This call of {term.name} takes no window ORDER BY", spec.at)
        if spec.frame is None:
            frame = p.WindowFrame("RANGE", (-1, None), (0 if order else 1, None))
            return WindowCall(partition, order, call, frame)
        unit, first, last = spec.frame
        if term.distinct or (navigates and term.name not in _FRAMED):
            raise QueryRefused(f"This call of {term.name} takes no window frame", first.at)
        endless = (first.side > 0 and not first.distance) or (last.side < 0 and not last.distance)
        if endless or first.side > last.side:
            raise QueryRefused("The window frame ends before it starts", first.at)
        type = t.INT64
        if unit == "RANGE" and (first.distance or last.distance):
            if len(order) != 1 or order[0].expression.type not in (t.INT64, t.FLOAT32, t.FLOAT64):
                raise QueryRefused("A RANGE with offsets needs one numeric ORDER BY key", first.at)
            type = order[0].expression.type
        elif unit == "RANGE" and not order and (first.side, last.side) != (-1, 1):
            raise QueryRefused("A bounded RANGE needs a window with ORDER BY", first.at)
        edges = [
            (e.side, self.constant(e.distance, type, "A frame's offset") if e.distance else None)
            for e in (first, last)
        ]
        return WindowCall(partition, order, call, p.WindowFrame(unit, *edges))


def field_of(struct: p.Expression, index: int) -> p.Expression:
    return p.Application(struct.type.parts[index], GET_FIELD, (struct, p.Constant(t.INT64, index)))


def _array_of(items: Sequence[p.Expression], element: t.SqlType, literal: bool) -> p.Expression:
    values = [each.value for each in items if isinstance(each, p.Constant)]
    if len(values) == len(items):
        return p.Constant(t.array_of(element), values, literal)
    return p.Application(t.array_of(element), MAKE_ARRAY, tuple(items))


def _reads_one(call: p.Application) -> bool:
    return all(each.kind == "CONSTANT" for each in BY_SIGNATURE[call.signature].parameters[1:])


def _keyword(term: s.Term) -> str:
    match term:
        case s.NameTerm(name=name):
            return name.upper()
        case s.CallTerm(name="WEEK", arguments=[s.NameTerm(name=day)]):
            return f"WEEK({day.upper()})"
    raise QueryRefused("Expected a word such as DAY or NFC, without quotes", term.at)


def _check_modifiers(term: s.CallTerm, kind: str) -> None:
    lazy = kind == "scalar" and OVERLOADS[term.name][0].implementation is None
    for modifier, present, allowed in (
        ("DISTINCT", term.distinct, kind == "aggregate"),
        ("IGNORE or RESPECT NULLS", term.ignore_nulls is not None, term.name in TAKE_NULLS),
        (
            "ORDER BY or LIMIT",
            term.order or term.limit,
            term.name in TAKE_ORDER and not term.window,
        ),
        ("OVER", term.window, kind != "scalar"),
        ("SAFE", term.safe, kind == "scalar" and not lazy),
    ):
        if present and not allowed:
            raise QueryRefused(f"{term.name} does not support {modifier} here", term.at)
    if kind == "window" and not term.window:
        raise QueryRefused(f"{term.name} needs an OVER clause", term.at)


def _no_signature(name: str, arguments: list[p.Expression], overloads: list[Overload]) -> str:
    what = f"operator {name[1:]}" if name.startswith("$") else f"function {name}"
    given = ", ".join(str(each.type) for each in arguments[:10]) or "none"
    taken = "; ".join(f"({each.signature.partition('(')[2].split(' -> ')[0]}" for each in overloads)
    needs = f", where T has {overloads[0].needs}" if overloads[0].needs else ""
    kinds = {each.type.kind for each in arguments}
    if "BYTES" in kinds and (kinds & {"INT64", "FLOAT64"} or "FLOAT64" in taken):
        needs += ". To use text as a number, write CAST(CAST(x AS STRING) AS INT64)"
    return f"No matching signature for {what} for argument types: {given}. It takes {taken}{needs}"
