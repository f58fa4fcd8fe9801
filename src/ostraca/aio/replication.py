"""Replication, for coroutines."""

from ostraca.aio.threads import Wrapper, awaited
from ostraca.api import replication


class ReplicationAdmin(Wrapper[replication.ReplicationAdmin]):
    """`ostraca.Database.replication`, with methods that are awaited. `add` takes `other.sync`."""

    add = awaited(replication.ReplicationAdmin.add)
    status = awaited(replication.ReplicationAdmin.status)
    statuses = awaited(replication.ReplicationAdmin.statuses)
    wait = awaited(replication.ReplicationAdmin.wait)
    pause = awaited(replication.ReplicationAdmin.pause)
    resume = awaited(replication.ReplicationAdmin.resume)
    promote = awaited(replication.ReplicationAdmin.promote)
    end = awaited(replication.ReplicationAdmin.end)
