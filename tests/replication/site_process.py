"""A site with a skewed clock and small memtables. With a flaw, it ignores the changes' stamps."""

import sys
import threading
from pathlib import Path

from ostraca.local.folder import open_folder
from ostraca.replication import peer_link
from ostraca.server.server import Server
from ostraca.tabletserver.options import Options
from tests.support.sites import SkewedWorld


def apply_on_arrival(apply_changes):
    def apply(host, table, changes, received):
        now = host.tablet_server.clock.reserve(len(changes) + 1)
        late = [(key, now + n, *rest) for n, (key, _, *rest) in enumerate(changes)]
        apply_changes(host, table, late, received)

    return apply


if __name__ == "__main__":
    folder, port, skew, flaw = sys.argv[1:]
    if flaw:
        peer_link.apply_changes = apply_on_arrival(peer_link.apply_changes)
    host = open_folder(Path(folder), Options(memory=16 << 20), world=SkewedWorld(float(skew)))
    Server(port=int(port)).start(host)
    print("ready", flush=True)
    threading.Event().wait(3600)
