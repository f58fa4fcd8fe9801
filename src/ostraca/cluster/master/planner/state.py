"""What the planner is told, and what it answers. Load is in cores, and times are in seconds."""

from math import inf
from typing import TypeAlias

from msgspec import Struct

from ostraca.model.limits import MIB


class PlacementPolicy(Struct, frozen=True, kw_only=True):
    # A node above `overloaded` times its share gives up load until it is within `relieved`, and
    # no node is filled past that. The gap between the two keeps tablets from bouncing.
    overloaded: float = 1.14
    relieved: float = 1.08
    underloaded: float = 0.7  # Below this, a node takes load from any node above its share.
    least_load: float = 0.0015  # Less is not worth sharing out: about 25 requests a second.
    uneven: float = 1.1  # The ratio of tablet counts at which idle tablets are spread.
    moves_per_node: int = 4  # In and out together, at one time.
    moves: int = 2000  # In the whole cluster, at one time.
    new_for: float = 120.0  # For so long, a node that has joined is given tablets readily.
    idle_after: float = 30.0  # Then a tablet may be moved for its count, if the pool is idle too.
    cold_after: float = 300.0  # Then it may be in any case, and may be merged.


class PlannerNode(Struct, frozen=True):
    id: str
    address: str
    capacity: float = 1.0
    pool: str = ""
    draining: bool = False
    joined_at: float = -inf
    sustained: bool = True  # Its load has lasted, and is neither a burst nor the echo of one.
    offloading: bool = False  # It was overloaded a moment ago, and may not be relieved yet.
    tablet_size: int = 256 * MIB  # Above this it splits a tablet by itself.


class PlannerTablet(Struct, gc=False):
    table: int
    start: bytes
    end: bytes
    owner: str = ""  # A node's id. If that node is gone, the tablet is an orphan.
    size: int = 0
    fixed_start: bool = False
    load: float = 0.0
    evidence: float = 0.0  # How many requests `load` was worked out from.
    estimated: bool = False  # It moved lately, so `load` still stands on its last owner's figures.
    # Keys at which to split: the one where the load halves, or those around `hot_row`.
    cuts: tuple[bytes, ...] = ()
    hot_row: bytes | None = None
    quantiles: tuple[bytes, ...] = ()  # With `cuts` that halve: keys that part the load equally.
    warm: str = ""  # The address of the last node to give it up, which may still cache it.
    bound_for: str = ""  # While a decision about it is carried out: who will own it afterwards.
    seen_at: float = -inf  # Since when it is known to have had these bounds.
    busy_at: float = -inf  # When it last had more than a trickle of requests.
    rests_until: float = -inf  # It moved lately, and stays put until then.


class AssignDecision(Struct, frozen=True, gc=False):
    tablet: PlannerTablet
    to: PlannerNode
    reason: str


class MoveDecision(Struct, frozen=True, gc=False):
    tablet: PlannerTablet
    to: PlannerNode
    reason: str


class SplitDecision(Struct, frozen=True):
    tablet: PlannerTablet
    keys: tuple[bytes, ...]
    reason: str


class MergeDecision(Struct, frozen=True):
    tablet: PlannerTablet
    following: PlannerTablet  # On the same node.
    reason: str


Decision: TypeAlias = AssignDecision | MoveDecision | SplitDecision | MergeDecision
