"""Pools: sets of nodes, each balanced by itself. Every tablet belongs in exactly one."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from ostraca.cluster.master.planner.ledger import Account, Ledger
from ostraca.cluster.master.planner.state import Node, Tablet


class Pool:
    def __init__(self, name: str) -> None:
        self.name = name
        self.accounts: list[Account] = []
        self.by_address: dict[str, Account] = {}
        # These belong here, and are on no node's books.
        self.orphans: list[Tablet] = []
        self.strays: list[Tablet] = []  # On a node that is draining, or in another pool.
        # Fair shares of one unit of capacity.
        self.load = 0.0
        self.count = 0.0
        self.busy = False

    def load_room(self, account: Account) -> float:
        return self.load * account.capacity - account.load

    def count_room(self, account: Account) -> float:
        return self.count * account.capacity - account.count

    def work_out_shares(self, least_load: float) -> None:
        arriving = self.orphans + self.strays
        capacity = sum(account.capacity for account in self.accounts)
        arriving_load = sum(tablet.load for tablet in arriving)
        load = sum(account.load for account in self.accounts) + arriving_load
        self.count = (sum(account.count for account in self.accounts) + len(arriving)) / capacity
        self.busy = arriving_load > least_load or any(
            account.node.sustained and account.load > least_load for account in self.accounts
        )
        # A row cannot be shared. One that outweighs its node's share gets that node to itself,
        # and the other nodes share what is left.
        for account in sorted(self.accounts, key=attrgetter("load"), reverse=True)[:-1]:
            share = load / capacity * account.capacity
            if account.load > share:
                rows = [
                    tablet.load
                    for tablet in account.tablets
                    if tablet.load > share and tablet.hot_row is not None and not tablet.cuts
                ]
                if rows:
                    load -= max(rows)
                    capacity -= account.capacity
        self.load = max(load, least_load * len(self.accounts)) / capacity


def describe_pool(name: str) -> str:
    return f"pool {name!r}" if name else "the unnamed pool"


def fallback_pool(nodes: Iterable[Node]) -> str:
    """Serves the tables whose pool has no node: the unnamed pool, or else the largest."""
    capacities: dict[str, float] = {}
    for node in nodes:
        if not node.draining:
            capacities[node.pool] = capacities.get(node.pool, 0) + node.capacity
    return min(capacities, key=lambda name: (name != "", -capacities[name], name), default="")


def sort_into_pools(
    ledger: Ledger, tablets: Iterable[Tablet], wanted: Mapping[int, str]
) -> list[Pool]:
    """Enter every tablet in the books. `wanted` names the pools of tables that have one."""
    accounts = ledger.accounts
    pools: dict[str, Pool] = {}
    pool_of: dict[Account | None, Pool] = {}
    for member in accounts.values():
        if not member.node.draining:
            pool = pool_of[member] = pools.setdefault(member.node.pool, Pool(member.node.pool))
            pool.accounts.append(member)
            pool.by_address[member.node.address] = member
    if not pools:
        return []
    fallback = pools[fallback_pool(account.node for account in accounts.values())]
    homes = {table: pools.get(name, fallback) for table, name in wanted.items()}

    for tablet in tablets:
        home = homes.get(tablet.table, fallback)
        account = accounts.get(tablet.owner)
        if account is None:
            home.orphans.append(tablet)
        elif tablet.bound_for:
            target = accounts.get(tablet.bound_for, account)
            target.add(tablet)
            target.waiting |= tablet.load > 0
            ledger.count_move(*{account, target})
        elif pool_of.get(account) is home:
            account.tablets.append(tablet)
        else:
            home.strays.append(tablet)

    for account in accounts.values():
        account.count += len(account.tablets)
        account.load += sum([tablet.load for tablet in account.tablets])
        account.evidence += sum([tablet.evidence for tablet in account.tablets])
    for pool in pools.values():
        pool.work_out_shares(ledger.policy.least_load)
    return list(pools.values())
