"""A TCP proxy on loopback that puts a distance before a server, or cuts it off."""

import asyncio
import threading
from contextlib import suppress

from ostraca.cluster.trial import HOST


class Distance:
    """Bytes take `delay` seconds each way. `target` is a port, and may be changed."""

    def __init__(self, target: int, delay: float = 0.0) -> None:
        self.target = target
        self.delay = delay
        self._open = True
        self._writers: set[asyncio.StreamWriter] = set()
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._server = self._runner.run(asyncio.start_server(self._relay, HOST, 0, limit=1 << 22))
        self.address = f"{HOST}:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def cut(self) -> None:
        """End every connection, and each new one until `mend`."""
        self._open = False
        for writer in self._writers.copy():
            self._loop.call_soon_threadsafe(writer.transport.abort)

    def mend(self) -> None:
        self._open = True

    def close(self) -> None:
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._runner.close()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            back, forth = await asyncio.open_connection(HOST, self.target, limit=1 << 22)
            self._writers |= {writer, forth}
            try:
                if self._open:
                    await asyncio.gather(self._carry(reader, forth), self._carry(back, writer))
            finally:
                self._writers -= {writer, forth}
                forth.close()
        writer.close()

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def deliver(data: bytes) -> None:
            if data and not writer.is_closing():
                writer.write(data)
            else:
                writer.close()

        with suppress(OSError):
            while data := await reader.read(1 << 22):
                self._loop.call_later(self.delay, deliver, data)
        await asyncio.sleep(self.delay + 0.001)
        deliver(b"")
