"""Finds a node for each tablet that has none, or that is on the wrong one."""

from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter

from ostraca.cluster.master.planner.ledger import Account, Ledger, Receivers
from ostraca.cluster.master.planner.pools import Pool, describe_pool
from ostraca.cluster.master.planner.state import Tablet


class Housing:
    def __init__(self, ledger: Ledger, pool: Pool) -> None:
        self._ledger = ledger
        self._pool = pool
        self._by_load = Receivers(pool.accounts, pool.load_room)
        self._by_count = Receivers(pool.accounts, pool.count_room)

    def assign_orphans(self) -> None:
        new: dict[int, list[Tablet]] = defaultdict(list)
        for tablet in _heaviest_first(self._pool.orphans):
            if not (tablet.owner or tablet.warm or tablet.load):
                new[tablet.table].append(tablet)
            elif choice := self._choose(tablet):
                self._ledger.assign(tablet, choice[0], f"it lost its node; {choice[1]}")
        for tablets in new.values():
            self._deal(tablets)

    def empty_draining_nodes(self) -> None:
        """These moves are not rationed: the node is waiting to stop."""
        for tablet in _heaviest_first(self._pool.strays):
            if self._ledger.accounts[tablet.owner].node.draining and (
                choice := self._choose(tablet)
            ):
                self._ledger.admit(tablet, choice[0], f"its node is stopping; {choice[1]}")

    def gather_strays(self) -> None:
        home = describe_pool(self._pool.name)
        for tablet in _heaviest_first(self._pool.strays):
            source = self._ledger.accounts[tablet.owner]
            if (
                not source.node.draining
                and self._ledger.may_move(source)
                and (choice := self._choose(tablet, self._ledger.may_move))
            ):
                self._ledger.admit(tablet, choice[0], f"its table belongs in {home}; {choice[1]}")

    def _choose(
        self, tablet: Tablet, willing: Callable[[Account], bool] | None = None
    ) -> tuple[Account, str] | None:
        pool = self._pool
        loaded = pool.busy and tablet.load > 0
        warm = pool.by_address.get(tablet.warm)
        if warm is not None and (willing is None or willing(warm)):
            limit = self._ledger.policy.relieved * pool.load * warm.capacity
            if warm.load + tablet.load <= limit if loaded else pool.count_room(warm) > 0:
                return warm, "this one served it before"
        best = (self._by_load if loaded else self._by_count).best(willing)
        if best is None:
            return None
        return best, "this one has the least load" if loaded else "this one has the fewest tablets"

    def _deal(self, tablets: list[Tablet]) -> None:
        """A new table's load is unknown, so each node gets one tablet before any gets two."""
        dealt: set[Account] = set()
        fresh = Receivers(self._pool.accounts, self._pool.count_room) if len(tablets) > 1 else None
        for tablet in tablets:
            best = fresh and fresh.best(lambda account: account not in dealt)
            if account := best or self._by_count.best():
                dealt.add(account)
                self._ledger.assign(tablet, account, "it is new; spread by count")


def _heaviest_first(tablets: list[Tablet]) -> list[Tablet]:
    return sorted(tablets, key=attrgetter("load"), reverse=True)
