"""`ostraca status`, `drain` and `cluster up`, and `repair` for a cluster."""

import os
import shlex
import signal
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from ostraca.cli.arguments import Json
from ostraca.cli.cluster_options import Services
from ostraca.cli.parameters import Argument, Group, Option
from ostraca.cli.printing import counted, print_json, print_table, show_size, show_time
from ostraca.cli.serve import stop_on_signals
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import progress
from ostraca.model.errors import FailedPrecondition, NotFound, Unavailable
from ostraca.runtime.backoff import Backoff
from ostraca.runtime.world import RealWorld

if TYPE_CHECKING:
    from ostraca.client.connection import Connection
    from ostraca.cluster.rpcs import ClusterStatus

cluster = Group("cluster", help="Try a cluster on this machine.")


@with_target
def status(target: Target, json: Json = False) -> None:
    """Show a server's tablets and load, or a cluster's master and nodes.

    Examples:
      ostraca status --server 10.0.0.1:8086
    """
    from ostraca.client.placement import OVERVIEW
    from ostraca.cluster.rpcs import ClusterStatus, NodeStatus

    with closing(target.connection()) as connection:
        overview = connection.call(OVERVIEW, None)
        loads = {node.address or connection.addresses[0]: node for node in overview.nodes}
        if overview.nodes and not overview.nodes[0].address:
            (only,) = overview.nodes
            alone = NodeStatus(
                connection.addresses[0], only.tablets, 0, 0, False, "", overview.version
            )
            found = ClusterStatus("", [alone], 0)
        else:
            found = _status(connection)
    nodes = [node for node in found.nodes if node.address in loads]
    nodes = [msgspec.structs.replace(node, size=loads[node.address].size) for node in nodes]
    if json:
        listed = msgspec.to_builtins(msgspec.structs.replace(found, nodes=nodes))
        print_json(listed | {"lost": msgspec.to_builtins(overview.lost)})
        return
    rows = []
    for node in nodes:
        notes = {
            "single server": not found.master,
            "master": node.address == found.master,
            "draining" if node.tablets else "drained": node.draining,
            f"loading {node.loading}": node.loading,
        }
        state = ", ".join(note for note, holds in notes.items() if holds)
        rates = (f"{rate:,.0f}" for rate in (loads[node.address].reads, loads[node.address].writes))
        rows.append((node.address, node.tablets, show_size(node.size), *rates, node.version, state))
    print_table(("NODE", "TABLETS", "SIZE", "READS/S", "WRITES/S", "VERSION", "STATE"), rows)
    if found.unassigned:
        print(f"Waiting for a node: {counted(found.unassigned, 'tablet')}")
    for lost in overview.lost:
        who = f"the master, {lost.address}" if lost.was_master else lost.address
        print(f"Lost at {show_time(lost.time)[:19]}Z, and not back: {who}")


@with_target
def drain(
    target: Target,
    node: Annotated[str, Argument(help="Its address, as 'ostraca status' shows it.")],
    undo: Annotated[bool, Option("--undo", help="Let it serve tablets again.")] = False,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long to wait.")] = 600,
) -> None:
    """Hand a node's tablets to the others. It goes on forwarding requests until it is stopped.

    Examples:
      ostraca drain 10.0.0.2:8086
      ostraca drain 10.0.0.2:8086 --undo
    """
    from ostraca.cluster.rpcs import DRAIN

    with closing(_reaching(target, node).connection()) as connection:
        nodes = _status(connection).nodes
        if node not in (addresses := [each.address for each in nodes]):
            raise NotFound(f"no node has the address {node}: there are {', '.join(addresses)}")
        if not undo and all(each.draining or each.address == node for each in nodes):
            raise FailedPrecondition(f"no other node could take the tablets of {node}")
        connection.call(DRAIN, (node, not undo))
        if not undo:
            _wait_until_empty(connection, node, timeout)
    print(f"{node} takes tablets again" if undo else f"{node} has no tablets, and can be stopped")


def _reaching(target: Target, node: str) -> Target:
    """Unless another server is named, the node itself is asked."""
    return replace(target, server=target.server or os.environ.get("OSTRACA_SERVER") or node)


def _wait_until_empty(connection: "Connection", node: str, seconds: float) -> None:
    backoff, most = Backoff(seconds, longest=0.2), 0
    with progress("Handing over", "tablets") as show:
        while left := sum(n.tablets for n in _status(connection).nodes if n.address == node):
            if not backoff.pause():
                raise Unavailable(f"{node} is draining, and still has {counted(left, 'tablet')}")
            most = max(most, left)
            show(most - left, most)


def _status(connection: "Connection") -> "ClusterStatus":
    from ostraca.client.status import Unimplemented
    from ostraca.cluster.rpcs import STATUS

    try:
        return connection.call(STATUS, None)
    except Unimplemented:
        raise FailedPrecondition(
            f"{connection.addresses[0]} is a single server, not a node of a cluster"
        ) from None


def repair_cluster(services: Services, json: bool) -> None:
    from ostraca.cluster.catalog_recovery.repair import repair

    rebuilt = repair(*services.checked(), RealWorld())
    if json:
        print_json({"rebuilt": bool(rebuilt)} | (msgspec.to_builtins(rebuilt) or {}))
    elif rebuilt is None:
        print("The catalog in etcd is sound. Nothing was changed.")
    else:
        when = f"{datetime.fromtimestamp(rebuilt.time / 1e6, UTC):%Y-%m-%d %H:%M:%S} UTC"
        for damage in rebuilt.damaged:
            print(f"Passed over a newer checkpoint: {damage}")
        print(f"Rebuilt {counted(len(rebuilt.tables), 'table')} from the checkpoint of {when}.")
        if rebuilt.lost_changes:
            print(
                f"Everything acknowledged before then is there. The catalog changed "
                f"{counted(rebuilt.lost_changes, 'time')} afterwards, so these may be missing: "
                "later changes to tables, backups and tokens, dropped row ranges, and writes to "
                "tablets that had since moved to another node."
            )
        else:
            print("The catalog had not changed since, so no acknowledged write is missing.")
        for effect in rebuilt.effects:
            print(f"{effect}.")
        print("Running nodes rejoin by themselves. Start those that are stopped.")


@cluster.subcommand()
def up(
    nodes: Annotated[int, Option(min=1, max=50, metavar="N")] = 3,
    port: Annotated[
        int, Option(min=0, max=65400, help="Of the first node. 0 picks free ones.")
    ] = 8086,
    folder: Annotated[
        Path | None, Option("--dir", help="Keep the data here. Otherwise it is deleted.")
    ] = None,
) -> None:
    """Run etcd, MinIO and some nodes on loopback, until Ctrl-C.

    Examples:
      ostraca cluster up --nodes 3
      ostraca cluster up --dir trial
    """
    from ostraca.cluster.trial import Trial

    # A closed terminal would not reach the children, which have process groups of their own.
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    await_signal = stop_on_signals() if under_nohup else stop_on_signals(signal.SIGHUP)
    with ExitStack() as stack:
        if folder is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ostraca-")))
        trial = stack.enter_context(closing(Trial(folder)))
        started = trial.add_nodes([port and port + 2 * n for n in range(nodes)])
        first = started[0].address
        print(f"A cluster of {counted(nodes, 'node')} is up. Its logs are in {folder}")
        print_table(
            ("NODE", "CONSOLE", "PROCESS"),
            [(n.address, f"http://127.0.0.1:{n.port + 1}/", n.child.pid) for n in started],
        )
        another = ["ostraca", "serve", *trial.flags, "--port", "0", "--cache", folder / "extra"]
        print(f"export BIGTABLE_EMULATOR_HOST={first} OSTRACA_SERVER={first}")
        keys = shlex.quote(str(trial.env_file))
        print(f"To add a node: (. {keys}; {shlex.join(map(str, another))})")
        sys.stdout.flush()
        await_signal()
