"""One round's books: what each node will carry once the decisions so far are carried out."""

import heapq
from collections.abc import Callable, Iterable

from ostraca.cluster.master.planner.state import Assign, Decision, Move, Node, Policy, Tablet


class Account:
    __slots__ = ("capacity", "count", "evidence", "load", "moves", "node", "tablets", "waiting")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.capacity = node.capacity
        self.load = 0.0
        self.evidence = 0.0
        self.count = 0
        self.moves = 0
        self.waiting = False  # For an earlier decision about one of its busy tablets.
        # Those that it serves now, that belong in its pool, and that no decision is about yet.
        self.tablets: list[Tablet] = []

    def add(self, tablet: Tablet, sign: int = 1) -> None:
        self.load += sign * tablet.load
        self.evidence += sign * tablet.evidence
        self.count += sign

    def take(self, tablet: Tablet) -> None:
        """Keep further decisions of this round away from `tablet`."""
        self.tablets = [other for other in self.tablets if other is not tablet]


class Ledger:
    def __init__(self, nodes: Iterable[Node], policy: Policy, now: float) -> None:
        self.accounts = {node.id: Account(node) for node in nodes}
        self.policy = policy
        self.now = now
        self.moves = 0
        self.decisions: list[Decision] = []

    def may_move(self, account: Account) -> bool:
        return account.moves < self.policy.moves_per_node and self.moves < self.policy.moves

    def count_move(self, *ends: Account) -> None:
        self.moves += 1
        for account in ends:
            account.moves += 1

    def assign(self, tablet: Tablet, to: Account, reason: str) -> None:
        to.add(tablet)
        self.decisions.append(Assign(tablet, to.node, reason))

    def admit(self, tablet: Tablet, to: Account, reason: str) -> None:
        """Move a tablet that is not on its owner's books, because it does not belong there."""
        to.add(tablet)
        self.count_move(self.accounts[tablet.owner], to)
        self.decisions.append(Move(tablet, to.node, reason))

    def move(self, tablet: Tablet, to: Account, reason: str) -> None:
        source = self.accounts[tablet.owner]
        source.add(tablet, -1)
        source.take(tablet)
        self.admit(tablet, to, reason)


class Receivers:
    """Finds the account with the most room, among many, while their room shrinks."""

    def __init__(self, accounts: Iterable[Account], room: Callable[[Account], float]) -> None:
        self.room = room
        self._heap = [(-room(account), rank, account) for rank, account in enumerate(accounts)]
        heapq.heapify(self._heap)

    def best(self, willing: Callable[[Account], bool] | None = None) -> Account | None:
        """An account that is not `willing` once is never offered again."""
        while self._heap:
            known, rank, account = self._heap[0]
            if willing is not None and not willing(account):
                heapq.heappop(self._heap)
            elif (room := self.room(account)) != -known:
                heapq.heapreplace(self._heap, (-room, rank, account))
            else:
                return account
        return None
