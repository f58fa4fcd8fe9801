# Compiled by mypyc.
"""Works out, from a run's parameters, which keys can satisfy a query's conditions.

The ranges may hold more than that, but never less.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, Final, final

from ostraca.model.key_orders import KeyOrder
from ostraca.model.ranges import (
    EVERYTHING,
    KeyRange,
    is_single_key,
    overlap,
    single_key,
    union,
    with_prefix,
)
from ostraca.sql.execution.evaluator import DATA_ERRORS, Evaluator
from ostraca.sql.execution.meter import ROW_WORK, Meter
from ostraca.sql.key_schema import KeySchema

_MOST_PREFIXES: Final = 10_000
_NEGATIVES: Final = b"\x80"


class KeyCondition:
    def ranges(self, meter: Meter) -> list[KeyRange]:
        """Sorted and disjoint."""
        raise NotImplementedError


@final
class JointCondition(KeyCondition):
    def __init__(self, all_of: bool, parts: list[KeyCondition]) -> None:
        self._all_of = all_of
        self._parts = parts

    def ranges(self, meter: Meter) -> list[KeyRange]:
        if not self._all_of:
            return union([each for part in self._parts for each in part.ranges(meter)])
        # In pairs, since a running result would be gone through again for each part.
        pending = deque([part.ranges(meter) for part in self._parts])
        while len(pending) > 1:
            pending.append(overlap(pending.popleft(), pending.popleft()))
        return pending[0]


@final
class KeyComparison(KeyCondition):
    """A key, or a field of one, on the left of `operator`. IN takes an array.

    `encode` gives a value's bytes. Where `signed`, negative numbers come after all the others.
    `order` is the table's, which only matters if it is not bytewise.
    """

    def __init__(
        self,
        operator: str,
        operand: Evaluator,
        encode: Callable[[Any], bytes] | None,
        signed: bool,
        order: KeyOrder | None,
    ) -> None:
        self._operator = operator
        self._operand = operand
        self._encode = encode
        self._signed = signed
        self._order = order

    def _bytes(self, value: Any) -> bytes:
        data: bytes = value if self._encode is None else self._encode(value)
        return data

    def _only(self, value: Any) -> KeyRange:
        key = self._bytes(value)
        return single_key(key if self._order is None else self._order.encode(key))

    def ranges(self, meter: Meter) -> list[KeyRange]:
        try:
            value = self._operand.value([], meter)
        except DATA_ERRORS:
            return [EVERYTHING]  # The query fails only if a row gets as far as this condition.
        operator = self._operator
        if value is None:
            return []
        if operator == "=":
            return [self._only(value)]
        if operator == "IN":
            meter.make(4 * ROW_WORK * len(value))
            return union([self._only(each) for each in value if each is not None])
        if operator == "LIKE":
            if value.exact:
                return [self._only(value.prefix)]
            value = value.prefix
        key = self._bytes(value)
        if operator == "LIKE" or operator == "STARTS_WITH":
            return [with_prefix(key) if self._order is None or not key else self._order.cover(key)]
        if self._order is not None:
            return [EVERYTHING]
        edge = key + b"\0" if operator == ">" or operator == "<=" else key
        above = operator[0] == ">"
        if not self._signed:
            return [(edge, b"")] if above else [(b"", edge)] if edge else []
        if value < 0:
            return [(b"", _NEGATIVES), (edge, b"")] if above else [(_NEGATIVES, edge)]
        return [(edge, _NEGATIVES)] if above else [(b"", edge), (_NEGATIVES, b"")]


@final
class FieldConditions(KeyCondition):
    """From conditions on a key's first fields. Each counts if those before it have few values."""

    def __init__(self, schema: KeySchema, fields: list[KeyCondition]) -> None:
        self._schema = schema
        self._fields = fields

    def ranges(self, meter: Meter) -> list[KeyRange]:
        schema, separator = self._schema, self._schema.separator
        prefixes = [b""]
        found: list[KeyRange] = []
        for index, field in enumerate(self._fields):
            values = field.ranges(meter)
            if not separator:
                return values
            if len(prefixes) > 1 and len(prefixes) * len(values) > _MOST_PREFIXES:
                break
            meter.make(4 * ROW_WORK * len(prefixes) * len(values))
            longer: list[bytes] = []
            is_last = index == len(schema.fields) - 1
            for prefix in prefixes:
                for start, end in values:
                    if start and is_single_key(start, end):
                        if is_last or schema.escaped:  # Which leaves out empty fields at the end.
                            found.append(single_key(prefix + schema.whole(start)))
                        if not is_last:
                            longer.append(prefix + schema.whole(start) + separator)
                    else:
                        found.append((prefix + schema.escape(start), self._end(prefix, end)))
            prefixes = longer
        return union(found + [with_prefix(prefix) for prefix in prefixes])

    def _end(self, prefix: bytes, end: bytes) -> bytes:
        """Where the keys end in which `prefix` is followed by a field below `end`.

        A field that is a proper prefix of `end` is followed by a separator, which may sort above
        the byte of `end` at that place. So `end` is cut before the first such byte.
        """
        schema = self._schema
        for index, byte in enumerate(end):
            if byte <= schema.separator[0]:
                stem = prefix + schema.escape(end[:index])
                return stem + b"\1" if schema.escaped else with_prefix(stem + schema.separator)[1]
        return prefix + schema.escape(end) if end else with_prefix(prefix)[1]
