"""`python unsafe_node.py SAFEGUARD ARGUMENTS...` is `ostraca ARGUMENTS...` without a safeguard."""

import sys
import time
from pathlib import Path

from ostraca.catalog.etcd_lease import Lease
from ostraca.cli.main import main
from ostraca.cluster.master import master
from ostraca.runtime.world import RealWorld
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log_format import object_name
from ostraca.storage.objects.log_recovery import seal


def find_the_end_but_leave_it_open(bucket, log, mark):
    mark = seal(bucket, log, mark)
    bucket.delete([object_name(log, (mark.seal, mark.seal + 1))])
    return mark


if __name__ == "__main__":
    match sys.argv.pop(1):
        case "sealing":
            master.seal = find_the_end_but_leave_it_open
        case "lease check":
            Lease.holds = lambda lease: True
            Lease.lapsed_for = lambda lease: -1.0
    # A put that is held back must outlast a takeover, however slow the machine is.
    Bucket.__init__.__defaults__ = (1500.0,)
    # Nor may a slow machine end a lease. The test moves the node's clock, and then revokes it.
    Lease.__init__.__defaults__ = (300,)
    moved = Path(sys.argv[sys.argv.index("--cache") + 1]).with_suffix(".later")
    RealWorld.monotonic = lambda world: time.monotonic() + 300 * moved.exists()
    main()
