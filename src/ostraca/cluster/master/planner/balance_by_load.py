"""Moves and splits tablets until nodes carry load in proportion to their capacity.

Under steady load this comes to rest. Each move leaves its receiver below where its source was,
and tablets are split only while they are too heavy for every other node.
"""

from math import sqrt
from operator import attrgetter

from ostraca.cluster.master.planner.ledger import Account, Ledger, Receivers
from ostraca.cluster.master.planner.pools import Pool
from ostraca.cluster.master.planner.state import Split, Tablet
from ostraca.model.limits import MIB

_SIGMAS = 3  # An excess that chance explains is no excess.
_CRUMB = 0.02  # Of a node's share. Lighter tablets move only if together they are enough.
_GAIN = 0.9  # A move that overloads its receiver must bring the peak down to this.

_load = attrgetter("load")


class Shedding:
    def __init__(self, ledger: Ledger, pool: Pool) -> None:
        self._ledger = ledger
        self._policy = ledger.policy
        self._pool = pool
        self._evidence = sum(account.evidence for account in pool.accounts) / len(pool.accounts)
        self._widest = max(map(self._room, pool.accounts))

    def run(self) -> None:
        pool = self._pool
        donors = [a for a in pool.accounts if a.node.sustained and pool.load_room(a) < 0]
        donors.sort(key=self._level, reverse=True)
        overloaded = [account for account in donors if self._overloaded(account)]
        receivers = Receivers(pool.accounts, self._room)
        for account in overloaded:
            self._relieve(account, receivers)
        self._widest = max(map(self._room, pool.accounts))
        for account in overloaded:
            if self._overloaded(account) and not account.waiting:
                self._break_up(account, receivers)
        starved = Receivers(filter(self._starved, pool.accounts), pool.load_room)
        for account in donors:
            self._feed(account, starved)

    def _share(self, account: Account) -> float:
        return self._pool.load * account.capacity

    def _level(self, account: Account) -> float:
        return account.load / self._share(account)

    def _room(self, account: Account) -> float:
        return self._policy.relieved * self._share(account) - account.load

    def _doubt(self, load: float, evidence: float) -> float:
        return _SIGMAS * load / sqrt(max(evidence, 1))

    def _overloaded(self, account: Account) -> bool:
        need, doubt = -self._room(account), self._doubt(account.load, account.evidence)
        if account.node.shedding:
            return need > doubt / _SIGMAS
        return need > doubt and self._level(account) > self._policy.overloaded

    def _starved(self, account: Account) -> bool:
        share = self._share(account)
        return account.load + self._doubt(share, self._evidence) < self._policy.starved * share

    def _movable(self, account: Account) -> list[Tablet]:
        now = self._ledger.now
        return [t for t in account.tablets if t.load > 0 and t.rests_until <= now]

    def _why(self, account: Account) -> str:
        return f"{account.node.address} carries {self._level(account):.2f} times its share of load"

    def _relieve(self, account: Account, receivers: Receivers) -> None:
        ledger = self._ledger
        while (need := -self._room(account)) > 0 and ledger.may_move(account):
            receiver = receivers.best(ledger.may_move)
            if receiver is None:
                return
            room = self._room(receiver)
            fitting = [
                t for t in self._worth_moving(account, self._movable(account)) if t.load <= room
            ]
            if not fitting:
                return
            tablet = self._pick(fitting, need, -self._pool.load_room(account))
            ledger.move(tablet, self._warm_home(tablet) or receiver, self._why(account))

    def _worth_moving(self, account: Account, tablets: list[Tablet]) -> list[Tablet]:
        """Those that some node has room for, unless one split or one wait would save many moves."""
        need = -self._room(account)
        fitting = [tablet for tablet in tablets if tablet.load <= self._widest]
        heaviest = max([t.load for t in tablets if t.cuts or t.load <= self._widest], default=0)
        least = min(need, heaviest) / 4
        if sum(map(_load, fitting)) < need:
            least = max(least, _CRUMB * self._share(account))
        return [tablet for tablet in fitting if tablet.load >= least]

    def _pick(self, tablets: list[Tablet], need: float, excess: float) -> Tablet:
        """Of those that do the job in the fewest moves, the one that leaves least cache behind."""
        enough = [tablet for tablet in tablets if tablet.load >= need]
        if enough:
            ceiling = max(excess, min(map(_load, enough)))
            shortlist = [tablet for tablet in enough if tablet.load <= ceiling]
        else:
            floor = 0.8 * max(map(_load, tablets))
            shortlist = [tablet for tablet in tablets if tablet.load >= floor]
        return max(
            shortlist, key=lambda t: (self._warm_home(t) is not None, t.load / (t.size + 64 * MIB))
        )

    def _warm_home(self, tablet: Tablet) -> Account | None:
        warm = self._pool.by_address.get(tablet.warm)
        if warm is None or not self._ledger.may_move(warm) or self._room(warm) < tablet.load:
            return None
        return warm if warm.node.id != tablet.owner else None

    def _break_up(self, account: Account, receivers: Receivers) -> None:
        """Deal with the tablets that no other node has room for."""
        need = -self._room(account) - sum(map(_load, self._worth_moving(account, account.tablets)))
        too_heavy = [tablet for tablet in account.tablets if tablet.load > self._widest]
        for tablet in sorted(too_heavy, key=_load, reverse=True):
            if need > 0 and tablet.cuts:
                how = "cut where its load halves" if tablet.hot_row is None else "isolate a hot row"
                account.take(tablet)
                self._ledger.decisions.append(
                    Split(tablet, tablet.cuts, f"{self._why(account)}; {how}")
                )
                need -= tablet.load
        if need > 0:
            self._move_whole(account, receivers)

    def _move_whole(self, account: Account, receivers: Receivers) -> None:
        """A tablet that cannot be split may overload its receiver, which then sheds others."""
        ledger = self._ledger
        receiver = receivers.best(ledger.may_move)
        heavy = [tablet for tablet in self._movable(account) if tablet.load > self._widest]
        if receiver is None or not heavy or not ledger.may_move(account):
            return
        tablet = min(heavy, key=_load)
        if (receiver.load + tablet.load) / self._share(receiver) < _GAIN * self._level(account):
            ledger.move(tablet, receiver, f"{self._why(account)}; the tablet cannot be split")

    def _feed(self, account: Account, starved: Receivers) -> None:
        """In a large pool a new node can stay empty without any other being overloaded."""
        ledger, pool = self._ledger, self._pool
        while pool.load_room(account) < 0 and ledger.may_move(account):
            receiver = starved.best(lambda other: ledger.may_move(other) and self._starved(other))
            if receiver is None:
                return
            room = min(pool.load_room(receiver), account.load - _GAIN * self._share(account))
            fitting = [tablet for tablet in self._movable(account) if tablet.load <= room]
            if sum(map(_load, fitting)) < _CRUMB * self._share(account):
                return
            level = self._level(receiver)
            reason = f"{receiver.node.address} carries only {level:.2f} of its share of load"
            ledger.move(self._pick(fitting, room, room), receiver, reason)
