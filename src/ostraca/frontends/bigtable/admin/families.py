"""Column families and their GC rules, to and from Google's messages."""

from ostraca.catalog.tables import FAMILY_ATTRIBUTE, SetAttribute, TableChange, TableEntry
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.fields import masked_fields, micros_of, pack, timestamp
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import InvalidArgument
from ostraca.model.gc import AllOf, AnyOf, GcRule, MaxAge, MaxVersions
from ostraca.model.schema import COUNTERS, AddFamily, Aggregate, DropFamily, FamilySchema, SetGcRule

_MAX_RULE_BYTES = 500
_AGGREGATORS: dict[str, Aggregate] = {
    "sum": "sum",
    "min_": "min",
    "max_": "max",
    "hllpp_unique_count": "hll",
}
_INT64: Proto = {"int64_type": {"encoding": {"big_endian_bytes": {}}}}
_SKETCH: Proto = {"bytes_type": {"encoding": {"raw": {}}}}
_HLL_INPUTS = (None, "int64_type", "bytes_type", "string_type")


def creation(name: str, family: Proto) -> list[TableChange]:
    aggregate = _aggregate_of(family.value_type)
    declared = _declare_type(name, None if aggregate in COUNTERS else family.value_type)
    return [AddFamily(name, _rule_of(family), aggregate), declared]


def update(current: FamilySchema, family: Proto, mask: Proto) -> list[TableChange]:
    fields = masked_fields(mask, ("gc_rule", "value_type")) if mask.paths else {"gc_rule"}
    changes: list[TableChange] = []
    if "gc_rule" in fields:
        changes.append(SetGcRule(current.name, _rule_of(family)))
    if "value_type" in fields:
        if _aggregate_of(family.value_type) != current.aggregate:
            raise InvalidArgument(
                "Immutable fields 'value_type.aggregate_type' cannot be updated: "
                f"create a new family in place of {current.name!r}"
            )
        changes.append(
            _declare_type(
                current.name, None if current.aggregate in COUNTERS else family.value_type
            )
        )
    return changes


def removal(name: str) -> list[TableChange]:
    return [DropFamily(name), _declare_type(name, None)]


def family_message(table: TableEntry, family: FamilySchema) -> Proto:
    message = schema_message(family)
    if declared := table.attributes.get(FAMILY_ATTRIBUTE + family.name):
        message.value_type.ParseFromString(declared)
        if family.aggregate:
            message.value_type.aggregate_type.state_type.CopyFrom(pb.Type(**_SKETCH))
    return message


def schema_message(family: FamilySchema) -> Proto:
    message = pb.ColumnFamily()
    if family.gc is not None:
        message.gc_rule.CopyFrom(_rule_message(family.gc))
    if family.aggregate is not None:
        aggregator = next(field for field, kind in _AGGREGATORS.items() if kind == family.aggregate)
        state = _INT64 if family.aggregate in COUNTERS else _SKETCH
        aggregate = {"input_type": _INT64, "state_type": state, aggregator: {}}
        message.value_type.CopyFrom(pb.Type(aggregate_type=aggregate))
    return message


def _declare_type(family: str, value_type: Proto | None) -> SetAttribute:
    """Any type but a counter's only describes bytes or inputs, so the engine need not know it."""
    return SetAttribute(FAMILY_ATTRIBUTE + family, (value_type and pack(value_type)) or None)


def _aggregate_of(value_type: Proto) -> Aggregate | None:
    if not value_type.HasField("aggregate_type"):
        return None
    aggregator = value_type.aggregate_type.WhichOneof("aggregator")
    if aggregator is None:
        raise InvalidArgument("an aggregate_type needs an aggregator: sum, min, max or HLL++")
    if _AGGREGATORS[aggregator] == "hll":
        if value_type.aggregate_type.input_type.WhichOneof("kind") not in _HLL_INPUTS:
            raise InvalidArgument("an HLL++ family's input_type is int64, bytes or string")
        return "hll"
    if not value_type.aggregate_type.input_type.int64_type.encoding.HasField("big_endian_bytes"):
        raise InvalidArgument(
            "an aggregate's input_type must be int64_type with the big_endian_bytes encoding"
        )
    return _AGGREGATORS[aggregator]


def _rule_of(family: Proto) -> GcRule | None:
    if (size := family.gc_rule.ByteSize()) > _MAX_RULE_BYTES:
        raise InvalidArgument(f"a GC rule has at most {_MAX_RULE_BYTES} bytes, not {size}")
    return _rule(family.gc_rule) if family.gc_rule.WhichOneof("rule") else None


def _rule(message: Proto) -> GcRule:
    match message.WhichOneof("rule"):
        case "max_num_versions":
            return MaxVersions(message.max_num_versions)
        case "max_age":
            return MaxAge(micros_of(message.max_age))
        case "intersection":
            return AllOf(tuple(map(_rule, message.intersection.rules)))
        case _:  # A member with no rule reads as a union of nothing, which drops nothing.
            return AnyOf(tuple(map(_rule, message.union.rules)))


def _rule_message(rule: GcRule) -> Proto:
    if isinstance(rule, MaxVersions):
        return pb.GcRule(max_num_versions=rule.count)
    if isinstance(rule, MaxAge):
        age = timestamp(rule.micros)
        return pb.GcRule(max_age={"seconds": age.seconds, "nanos": age.nanos})
    members = {"rules": [_rule_message(member) for member in rule.rules]}
    return pb.GcRule(union=members) if isinstance(rule, AnyOf) else pb.GcRule(intersection=members)
