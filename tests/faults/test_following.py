"""The follower's checks can fail."""

import pytest

import ostraca
from tests.faults.following import CountingFollower
from tests.faults.history import FAMILIES, Call, History
from tests.faults.rig import Client


@pytest.mark.parametrize(
    ("order", "complaint"), [([0, 2], "lacks"), ([0, 1, 1, 2], "twice"), ([0, 2, 1], "behind")]
)
def test_a_change_that_is_lost_repeated_or_late_is_caught(tmp_path, order, complaint):
    history, follower = History(), CountingFollower()
    with ostraca.open(tmp_path) as db:
        table = db.create_table("t", FAMILIES, change_stream="1h")
        for value in "abc":
            history.record(Client("own", table), Call("k", "put", value))
        changes = list(table.changes())

    def follow():
        for index in order:
            follower.apply(changes[index])
        follower.check(history)

    with pytest.raises(AssertionError, match=complaint):
        follow()
