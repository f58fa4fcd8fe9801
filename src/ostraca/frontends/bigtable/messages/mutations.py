# Compiled by mypyc.
"""Mutation and ReadModifyWriteRule messages to mutations."""

from typing import Final

from mypy_extensions import i64

from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import (
    ADD,
    APPEND,
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    INCREMENT,
    SET,
    Mutation,
    pack_int,
)
from ostraca.model.protobuf import SIZED, VARINT, Fields
from ostraca.model.sketches import sketch_of

_SET_CELL: Final = 1 << 3 | SIZED
_DELETE_FROM_COLUMN: Final = 2 << 3 | SIZED
_DELETE_FROM_FAMILY: Final = 3 << 3 | SIZED
_DELETE_FROM_ROW: Final = 4 << 3 | SIZED
_ADD_TO_CELL: Final = 5 << 3 | SIZED
_MERGE_TO_CELL: Final = 6 << 3 | SIZED
_TIMESTAMP_ORIGIN: Final = 7 << 3 | VARINT
_CLIENT_AUTO_GENERATED: Final = 2

# Every kind numbers these two alike.
_FAMILY: Final = 1 << 3 | SIZED
_QUALIFIER: Final = 2 << 3 | SIZED

_TIMESTAMP: Final = 3 << 3 | VARINT
_VALUE: Final = 4 << 3 | SIZED

_TIME_RANGE: Final = 3 << 3 | SIZED
_RANGE_START: Final = 1 << 3 | VARINT
_RANGE_END: Final = 2 << 3 | VARINT

_AGGREGATE_TIMESTAMP: Final = 3 << 3 | SIZED
_INPUT: Final = 4 << 3 | SIZED

_APPEND_VALUE: Final = 3 << 3 | SIZED
_INCREMENT_AMOUNT: Final = 4 << 3 | VARINT

# Of a Value.
_BYTES_VALUE: Final = 2 << 3 | SIZED
_STRING_VALUE: Final = 3 << 3 | SIZED
_INT_VALUE: Final = 6 << 3 | VARINT
_TYPE: Final = 7 << 3 | SIZED
_RAW_VALUE: Final = 8 << 3 | SIZED
_RAW_TIMESTAMP: Final = 9 << 3 | VARINT


def parse_mutation(field: Fields, tick: i64, last_family: str) -> Mutation:
    """The mutation in the field that `field` has reached.

    `tick` is the table's granularity, to which a timestamp that the client made up is cut.
    """
    outer = field.enter()
    mutation: Mutation | None = None
    made_up = False
    while field.next():
        tag = field.tag
        if tag == _SET_CELL:
            mutation = _plain(SET, field, last_family)
        elif tag == _DELETE_FROM_COLUMN:
            mutation = _plain(DELETE_CELLS, field, last_family)
        elif tag == _DELETE_FROM_FAMILY:
            mutation = _plain(DELETE_FAMILY, field, last_family)
        elif tag == _DELETE_FROM_ROW:
            mutation = Mutation(DELETE_ROW)
        elif tag == _ADD_TO_CELL or tag == _MERGE_TO_CELL:
            mutation = _aggregate(field.message(), tag == _MERGE_TO_CELL)
        elif tag == _TIMESTAMP_ORIGIN:
            made_up = field.number == _CLIENT_AUTO_GENERATED
    field.leave(outer)
    if mutation is None:
        raise InvalidArgument("a mutation has no kind set")
    if mutation.kind == DELETE_CELLS and mutation.end != 0 and mutation.end == mutation.timestamp:
        raise InvalidArgument("a delete's time range must not be empty: its end is exclusive")
    if made_up and mutation.kind != DELETE_CELLS and mutation.timestamp > 0:
        mutation.timestamp -= mutation.timestamp % tick
    return mutation


def parse_rule(field: Fields) -> Mutation:
    rule = Mutation(SET)
    while field.next():
        tag = field.tag
        if tag == _FAMILY:
            rule.family = field.text()
        elif tag == _QUALIFIER:
            rule.qualifier = field.blob()
        elif tag == _APPEND_VALUE:
            rule.kind, rule.value = APPEND, field.blob()
        elif tag == _INCREMENT_AMOUNT:
            rule.kind, rule.value = INCREMENT, pack_int(field.number)
    if rule.kind == SET:
        raise InvalidArgument("a rule needs append_value or increment_amount")
    return rule


def _plain(kind: i64, field: Fields, last_family: str) -> Mutation:
    outer = field.enter()
    mutation = Mutation(kind)
    while field.next():
        tag = field.tag
        if tag == _FAMILY:
            mutation.family = field.text_like(last_family)
        elif tag == _QUALIFIER and kind != DELETE_FAMILY:
            mutation.qualifier = field.blob()
        elif tag == _TIMESTAMP and kind == SET:
            mutation.timestamp = field.number
        elif tag == _VALUE and kind == SET:
            mutation.value = field.blob()
        elif tag == _TIME_RANGE and kind == DELETE_CELLS:
            bound = field.message()
            while bound.next():
                if bound.tag == _RANGE_START:
                    mutation.timestamp = bound.number
                elif bound.tag == _RANGE_END:
                    mutation.end = bound.number
    field.leave(outer)
    return mutation


def _aggregate(field: Fields, merge: bool) -> Mutation:
    family = ""
    qualifier: Fields | None = None
    timestamp: Fields | None = None
    given: Fields | None = None
    while field.next():
        tag = field.tag
        if tag == _FAMILY:
            family = field.text()
        elif tag == _QUALIFIER:
            qualifier = _value(field.message(), _RAW_VALUE, "column_qualifier must be a raw_value")
        elif tag == _AGGREGATE_TIMESTAMP:
            timestamp = _value(
                field.message(), _RAW_TIMESTAMP, "timestamp must be a raw_timestamp_micros"
            )
        elif tag == _INPUT and merge:
            given = _value(field.message(), _BYTES_VALUE, "MergeToCell takes a bytes_value")
        elif tag == _INPUT:
            given = _input(field.message())
    if qualifier is None or timestamp is None:
        raise InvalidArgument("a write to an aggregate needs a column_qualifier and a timestamp")
    if merge:
        value = b"" if given is None else given.blob()
    elif given is not None and given.tag != _INT_VALUE:
        value = sketch_of([given.blob()])
    else:
        value = pack_int(0 if given is None else given.number)
    return Mutation(ADD, family, qualifier.blob(), timestamp.number, value)


def _input(field: Fields) -> Fields | None:
    """The field that holds what AddToCell adds. Only an HLL family takes other than an integer."""
    while field.next():
        tag = field.tag
        if tag == _INT_VALUE or tag == _BYTES_VALUE or tag == _STRING_VALUE or tag == _RAW_VALUE:
            return field
        if tag != _TYPE:
            raise InvalidArgument("AddToCell takes an int_value or, for HLL, bytes or a string")
    return None


def _value(field: Fields, kind: i64, complaint: str) -> Fields | None:
    """The field that holds a Value of `kind`, or None for a null."""
    while field.next():
        if field.tag == kind:
            return field
        if field.tag != _TYPE:
            raise InvalidArgument(complaint)
    return None
