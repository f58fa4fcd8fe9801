import errno
import queue
import socket

from ostraca.rpc.acceptor import Acceptor
from ostraca.rpc.loop import Loop


class FailsOnce(socket.socket):
    failed = False

    def accept(self):
        if not self.failed:
            self.failed = True
            raise OSError(errno.EMFILE, "Too many open files")
        return super().accept()


def test_a_caller_is_accepted_after_a_failure_to_accept(caplog):
    sock = FailsOnce(fileno=socket.create_server(("127.0.0.1", 0)).detach())
    sock.setblocking(False)
    loop, accepted = Loop("test"), queue.Queue()
    acceptor = Acceptor(sock, loop, lambda *new: accepted.put(new))
    loop.call_soon_threadsafe(acceptor.watch)
    try:
        with socket.create_connection(sock.getsockname()) as caller:
            served, address = accepted.get(timeout=30)
            served.close()
            assert address == caller.getsockname()
    finally:
        loop.call_soon_threadsafe(acceptor.close)
        loop.close()
    assert caplog.text.count("cannot accept a connection: [Errno 24] Too many open files") == 1
    assert sock.fileno() == -1
