# Compiled by mypyc.
"""The aggregates of a view's groups, kept so that any row can be taken out of them again."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.model.errors import Error
from ostraca.model.mutations import pack_int
from ostraca.views.evaluator import Place, ViewEvaluator
from ostraca.views.state import DIGEST_BYTES, GROUP_NODES, GroupNode, decode_node, digest, encode

_LEAF_MEMBERS: Final = 32
_ROOT_KEY_BYTES: Final = 1 + DIGEST_BYTES

# By the digest of a row's key: the states of its aggregates, or None if it has left the group.
_Members: TypeAlias = dict[bytes, Any]


@final
class GroupChange:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.members: _Members = {}
        self.keys: list[Any] = []
        # Once applied.
        self.existed = False
        self.root = GroupNode()
        self.states: Any = None  # None if it has no rows left, or cannot be merged.


@final
class GroupTrees:
    """A minimum or a sketch cannot be undone, so each group keeps the states of all its rows.

    They are in a trie over the digests of the rows' keys, a node to a row of the state table. A
    leaf has up to 32 members, and an inner node the merged states of up to 16 children. So a change
    merges a few dozen states on each level, however large its group, and nothing is subtracted.
    """

    def __init__(self, evaluator: ViewEvaluator, writes: dict[bytes, bytes]) -> None:
        self._evaluator = evaluator
        self._writes = writes
        self._nodes: dict[bytes, GroupNode] = {}
        self._changes: dict[Place, GroupChange] = {}
        self.failure = ""  # The last.

    def put(self, place: Place, member: bytes, contribution: Any) -> None:
        change = self._changes.get(place)
        if change is None:
            change = self._changes[place] = GroupChange(place)
        change.members[member] = None
        if contribution is not None:
            change.keys, change.members[member] = contribution

    def apply(self, read: Callable[[list[bytes]], dict[bytes, bytes]]) -> list[GroupChange]:
        """Adds the nodes to `writes`, apart from the roots, which the caller passes to `store`."""
        roots = {_root_key(place): change for place, change in self._changes.items()}
        level = {key: change.members for key, change in roots.items()}
        while level:
            below: dict[bytes, _Members] = {}
            for key, value in read(list(level)).items():
                node = self._nodes[key] = decode_node(value)
                if node.children:
                    for branch, members in _branches(key, level[key]).items():
                        if branch in node.children:
                            below[key + bytes([branch])] = members
            level = below
        for key, change in roots.items():
            change.existed = key in self._nodes
            root = change.root = self._update(key, change.members)
            root.keys = change.keys or root.keys
            change.states = self._merged(root)
        return list(roots.values())

    def store(self, place: Place, root: GroupNode) -> None:
        self._store(_root_key(place), root)

    def _store(self, key: bytes, node: GroupNode) -> None:
        self._writes[key] = encode(node) if node.members or node.children else b""

    def _update(self, key: bytes, changed: _Members) -> GroupNode:
        node = self._nodes.get(key) or GroupNode()
        if not node.children:
            members = {
                id: each for id, each in (node.members | changed).items() if each is not None
            }
            if len(members) <= _LEAF_MEMBERS:
                node.members = members
                return node
            node.members, changed = {}, members
        for branch, part in _branches(key, changed).items():
            below = key + bytes([branch])
            child = self._update(below, part)
            self._store(below, child)
            if child.members or child.children:
                node.children[branch] = self._merged(child)
            else:
                node.children.pop(branch, None)
        return node

    def _merged(self, node: GroupNode) -> Any:
        states = list((node.members or node.children).values())
        if not states or None in states:
            return None
        try:
            return self._evaluator.merge(states)
        except Error as error:
            self.failure = str(error)
            return None


def _root_key(place: Place) -> bytes:
    return GROUP_NODES + digest(pack_int(place[1]) + place[0])


def _branches(key: bytes, members: _Members) -> dict[int, _Members]:
    """By the next four bits of their digests."""
    depth: i64 = len(key) - _ROOT_KEY_BYTES
    parts: dict[int, _Members] = {}
    for id, states in members.items():
        byte = id[depth >> 1]
        parts.setdefault(byte & 15 if depth & 1 else byte >> 4, {})[id] = states
    return parts
