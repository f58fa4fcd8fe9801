"""TCP proxies on loopback, which can cut one process off, or kill it as it sends something."""

import asyncio
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

from ostraca.cluster.trial import HOST, Process, free_port


@dataclass
class Trap:
    """Kills the node that sends the `count`th match. The match itself arrives if `delivered`."""

    pattern: bytes
    count: int = 1
    delivered: bool = False
    victim: Process | None = None


@dataclass
class Cut:
    """A silent cut holds bytes back, and delivers them late. The other kind ends connections.

    It spares a connection until the bytes of `pattern` come along it.
    """

    pairs: set[tuple[Process, Process]]  # Who connects, and to whom.
    silent: bool
    pattern: bytes
    held: threading.Event = field(default_factory=threading.Event)


class Network:
    def __init__(self, nodes):
        """`nodes` is a list that may grow. Any other process that connects is the node `None`."""
        self.trap = None
        self._nodes = nodes
        self._cuts = []
        self._servers = []
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def proxy(self, target, via=None, source=None):
        """An address that leads to the process which `target()` gives, perhaps `via` a port.

        If only one node will connect, `source()` gives it.
        """

        async def serve(reader, writer):
            with suppress(asyncio.CancelledError):
                await self._relay(source, target(), via, reader, writer)

        port = free_port()
        starting = asyncio.start_server(serve, HOST, port)
        self._servers.append(asyncio.run_coroutine_threadsafe(starting, self._loop).result())
        return f"{HOST}:{port}"

    @contextmanager
    def cut(self, node, others, silent=True, pattern=b""):
        pairs = {pair for other in others for pair in ((node, other), (other, node))}
        cut = Cut(pairs, silent, pattern)
        self._cuts = [*self._cuts, cut]
        try:
            yield cut
        finally:
            self._cuts = [each for each in self._cuts if each is not cut]

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        for server in self._servers:
            server.close()
        self._runner.close()

    async def _relay(self, given, target, via, reader, writer):
        port, known = writer.get_extra_info("peername")[1], [given()] if given else []

        async def source():
            # Finding out is slow, so it waits until it matters, and holds up no other connection.
            if not known:
                nodes = (node for node in self._nodes if _has_port(node, port))
                known.append(await asyncio.to_thread(next, nodes, None))
            return known[0]

        async def cut_for(data):
            for cut in self._cuts:
                near = cut.pattern in data and any(to is target for _, to in cut.pairs)
                if near and (await source(), target) in cut.pairs:
                    return cut
            return None

        async def pump(reader, writer, outward):
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    while cut := await cut_for(data):
                        if not cut.silent:
                            raise ConnectionResetError
                        cut.held.set()
                        await asyncio.sleep(0.02)
                    if outward and not await self._passes_trap(data, source):
                        break
                    writer.write(data)
                    await writer.drain()
            writer.close()

        try:
            back, forth = await asyncio.open_connection(HOST, via or target.port)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(pump(reader, forth, True), pump(back, writer, False))

    async def _passes_trap(self, data, source):
        trap = self.trap
        node = trap and re.search(trap.pattern, data, re.DOTALL) and await source()
        if not node or trap is not self.trap:
            return True
        trap.count -= 1
        if trap.count:
            return True
        self.trap = None
        node.kill()
        trap.victim = node
        return trap.delivered


def _has_port(node, port):
    try:
        connections = psutil.Process(node.child.pid).net_connections("tcp")
    except psutil.Error:
        return False
    return any(connection.laddr.port == port for connection in connections)
