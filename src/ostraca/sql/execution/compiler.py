"""Builds the evaluators for a plan's expressions."""

from collections.abc import Sequence
from typing import Final

from ostraca.sql import plan as p
from ostraca.sql.execution import evaluator as e
from ostraca.sql.functions.decoders import UNDOES
from ostraca.sql.functions.patterns import PATTERN_BYTES, LikePattern, Regex
from ostraca.sql.functions.registry import BY_SIGNATURE, Implementation

_SIZED: Final = ("STRING", "BYTES", "ARRAY", "STRUCT")
# These give back a part of an argument, and make nothing.
_SELECTORS: Final = ("$[", "$FIELD", "ARRAY_FIRST", "NULLIF")
# What a call costs at least, in the meter's units, if it is written in Python and not light.
_EFFORT: Final = 256
_PATTERN_EFFORT: Final = 16 * 1024


class Compiler:
    """A `layout` lists the ids of a row's columns in order."""

    def __init__(self) -> None:
        self.parameters: dict[str, int] = {}  # The slot of each.
        self.slots = 0
        self.size = 0  # The number of evaluators.
        self.light = True  # Whether all the functions are.
        self._folding = False

    def constant(self, expression: p.Expression) -> e.Evaluator:
        return self.compile(expression, ())

    def compile(self, expression: p.Expression, layout: Sequence[int]) -> e.Evaluator:
        self.size += 1
        if isinstance(expression, p.Constant):
            return e.FixedValue(expression.value)
        if isinstance(expression, p.ColumnRef):
            return e.ColumnValue(layout.index(expression.id))
        if isinstance(expression, p.ParameterRef):
            if expression.name not in self.parameters:
                self.parameters[expression.name] = self._slot()
            return e.SlotValue(self.parameters[expression.name])
        if isinstance(expression, p.Lambda):
            inner = [*layout, expression.element, expression.index]
            return e.LambdaValue(self.compile(expression.body, inner))
        if self._folding or not p.is_constant(expression):
            return self._call(expression, layout)
        self._folding = True
        source = self._call(expression, ())
        self._folding = False
        return e.SlotValue(self._slot(), source)

    def _slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def _call(self, call: p.Application, layout: Sequence[int]) -> e.Evaluator:
        overload = BY_SIGNATURE[call.signature]
        self.light &= overload.light
        arguments = [
            self._prepared(call, each, overload.prepare[index], layout)
            if index in overload.prepare
            else self.compile(each, layout)
            for index, each in enumerate(call.arguments)
        ]
        function = overload.implementation
        if function is None:
            return _lazy(call.name, arguments)
        if overload.typed:
            function = function(call.type, *(each.type for each in call.arguments))
        metered = call.type.kind in _SIZED and not call.name.startswith(_SELECTORS)
        kind = e.FunctionValue
        if overload.strict and overload.light:
            kind = {1: e.UnaryValue, 2: e.BinaryValue}.get(len(arguments), kind)
        effort = 0 if overload.light else _EFFORT
        strict, scratch = overload.strict, overload.scratch
        return kind(_title(call), function, arguments, strict, call.safe, metered, effort, scratch)

    def _prepared(
        self,
        call: p.Application,
        argument: p.Expression,
        prepare: Implementation,
        layout: Sequence[int],
    ) -> e.Evaluator:
        undone = isinstance(argument, p.Application) and argument.name == UNDOES.get(prepare)
        if isinstance(argument, p.Application) and undone and not (argument.safe or call.safe):
            return self.compile(argument.arguments[0], layout)
        is_pattern = prepare in (Regex, LikePattern)
        effort = _PATTERN_EFFORT if is_pattern else 0
        source = [self.compile(argument, layout), *([e.MeterValue()] if is_pattern else [])]
        prepared = e.FunctionValue(_title(call), prepare, source, True, call.safe, False, effort)
        if not p.is_constant(argument):
            return prepared
        return e.SlotValue(self._slot(), prepared, PATTERN_BYTES if is_pattern else 0)


def _title(call: p.Application) -> str:
    if call.name == "$CAST":
        return f"a cast to {call.type}"
    return f"operator {call.name[1:]}" if call.name.startswith("$") else call.name


def _lazy(name: str, arguments: list[e.Evaluator]) -> e.Evaluator:
    match name:
        case "$AND" | "$OR":
            return e.LogicValue(name == "$OR", arguments)
        case "$CASE" | "IF":
            return e.CaseValue(None, arguments)
        case "$CASE OF":
            return e.CaseValue(arguments[0], arguments[1:])
        case "COALESCE" | "IFNULL":
            return e.CoalesceValue(arguments)
        case "IFERROR":
            return e.AttemptValue(arguments[0], arguments[1])
        case "ISERROR":
            return e.AttemptValue(arguments[0], e.FixedValue(True), e.FixedValue(False))
    assert name == "NULLIFERROR", name
    return e.AttemptValue(arguments[0], e.FixedValue(None))
