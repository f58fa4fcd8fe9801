"""A table's schema, and the changes that can be made to it."""

from typing import Literal, TypeAlias, get_args

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from ostraca.model.errors import AlreadyExists, FamilyNotFound, InvalidArgument
from ostraca.model.gc import GcRule, check_rule
from ostraca.model.limits import KIB, MAX_LOCALITY_GROUPS, MIB
from ostraca.model.names import check_family_id, check_id

Aggregate: TypeAlias = Literal["sum", "min", "max", "hll"]
Compression: TypeAlias = Literal["lz4", "zstd", "none"]
Granularity: TypeAlias = Literal["micros", "millis"]
KeyOrderName: TypeAlias = Literal["bytewise", "descending", "natural", "url"]

DEFAULT_GROUP = "default"
COUNTERS = ("sum", "min", "max")  # The aggregates whose cells are 8-byte integers.


def _check_choice(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InvalidArgument(f"{what} is one of {', '.join(get_args(choices))}, not {value!r}")


def _check_group_count(count: int) -> None:
    if count > MAX_LOCALITY_GROUPS:
        raise InvalidArgument(f"a table has at most {MAX_LOCALITY_GROUPS} locality groups")


class LocalityGroup(Struct, frozen=True):
    """A set of families with SSTables of its own, and how those are stored."""

    name: str
    compression: Compression = "lz4"
    block_size: int = 8 * KIB
    in_memory: bool = False

    def __post_init__(self) -> None:
        check_id("locality group", self.name)
        _check_choice("compression", self.compression, Compression)
        if not isinstance(self.block_size, int) or not KIB <= self.block_size <= 4 * MIB:
            raise InvalidArgument(
                f"block_size must be an integer from 1 KiB to 4 MiB, not {self.block_size!r}"
            )
        force_setattr(self, "in_memory", bool(self.in_memory))


class FamilySchema(Struct, frozen=True):
    # Ids rise in creation order and are never reused, so a dropped family's cells stay dropped.
    # They are even: the odd numbers on either side are the bounds of a whole-family delete.
    id: int
    name: str
    gc: GcRule | None = None
    aggregate: Aggregate | None = None
    group: int = 0  # An index into `Schema.groups`.


class AddFamily(Struct, frozen=True, tag=True):
    name: str
    gc: GcRule | None = None
    aggregate: Aggregate | None = None
    group: str = DEFAULT_GROUP  # Created with default options if it is new.


class SetGcRule(Struct, frozen=True, tag=True):
    family: str
    gc: GcRule | None


class DropFamily(Struct, frozen=True, tag=True):
    family: str


class SetGroup(Struct, frozen=True, tag=True):
    """Add a locality group, or change the options that its future SSTables get."""

    group: LocalityGroup


SchemaChange: TypeAlias = AddFamily | SetGcRule | DropFamily | SetGroup


class Schema(Struct, frozen=True):
    key_order: KeyOrderName = "bytewise"
    granularity: Granularity = "micros"
    families: tuple[FamilySchema, ...] = ()
    groups: tuple[LocalityGroup, ...] = (LocalityGroup(DEFAULT_GROUP),)
    last_family_id: int = 0

    def __post_init__(self) -> None:
        _check_choice("key_order", self.key_order, KeyOrderName)
        _check_choice("granularity", self.granularity, Granularity)
        _check_group_count(len(self.groups))

    def family(self, name: str) -> FamilySchema:
        for family in self.families:
            if family.name == name:
                return family
        raise FamilyNotFound.named(name)

    def changed(self, *changes: SchemaChange) -> "Schema":
        """This schema with `changes` applied in order."""
        families = {family.name: family for family in self.families}
        groups = {group.name: group for group in self.groups}
        last_id = self.last_family_id
        for change in changes:
            if isinstance(change, AddFamily | SetGcRule) and change.gc is not None:
                check_rule(change.gc)
            if isinstance(change, SetGroup):
                groups[change.group.name] = change.group
            elif isinstance(change, AddFamily):
                if check_family_id(change.name) in families:
                    raise AlreadyExists(f"column family {change.name!r} already exists")
                if change.aggregate is not None:
                    _check_choice("aggregate", change.aggregate, Aggregate)
                groups.setdefault(change.group, LocalityGroup(change.group))
                last_id += 2
                group = list(groups).index(change.group)
                families[change.name] = FamilySchema(
                    last_id, change.name, change.gc, change.aggregate, group
                )
            elif change.family not in families:
                raise FamilyNotFound.named(change.family)
            elif isinstance(change, SetGcRule):
                families[change.family] = replace(families[change.family], gc=change.gc)
            else:
                del families[change.family]
            _check_group_count(len(groups))
        return replace(
            self,
            families=tuple(families.values()),
            groups=tuple(groups.values()),
            last_family_id=last_id,
        )
