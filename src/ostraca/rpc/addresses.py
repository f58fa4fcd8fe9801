"""Addresses, of the form HOST:PORT or unix:PATH, and sockets that listen on them."""

import errno
import ipaddress
import re
import socket
from pathlib import Path

from ostraca.model.errors import InvalidArgument

_ADDRESS = re.compile(r"(\[[0-9a-zA-Z:.%]+\]|[-_.0-9a-zA-Z]+):([0-9]{1,5})")
_LONGEST_PATH = 107  # Of Linux's `sun_path`, less the zero that ends it.
# A Python that was built for an old C library, as conda's is, lacks the name of Linux's option.
_TCP_NOTSENT_LOWAT: int = getattr(socket, "TCP_NOTSENT_LOWAT", 25)


def join_address(host: str, port: int) -> str:
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if match is None or not 0 < int(match[2]) < 65536:
        form = "unix:PATH for a socket" if address[:1] == "/" else "HOST:PORT, as in 127.0.0.1:8086"
        raise InvalidArgument(f"{address[:100]!r} is not an address: write {form}")
    return match[1].strip("[]"), int(match[2])


def socket_path(address: str) -> str | None:
    """The path in `unix:PATH` or `unix://PATH`. Any other address has none."""
    if not address.startswith("unix:") or _ADDRESS.fullmatch(address):
        return None
    return address.removeprefix("unix:").removeprefix("//")


def host_of(address: str) -> str:
    return "localhost" if socket_path(address) else split_address(address)[0]


def is_loopback(host: str) -> bool:
    """Whether every address of `host` is out of other machines' reach."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None)
    except (socket.gaierror, UnicodeError) as error:
        raise InvalidArgument(f"cannot resolve the host {host[:100]!r}: {error}") from error
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def listen(interface: str, port: int) -> socket.socket:
    family, *_, address = socket.getaddrinfo(interface.strip("[]"), port)[0]
    return socket.create_server(
        address, family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=address[0] == "::"
    )


def listen_at_path(path: Path) -> socket.socket:
    """A socket that a killed server has left there is replaced. Nothing else is."""
    if len(bytes(path)) > _LONGEST_PATH:
        raise InvalidArgument(
            f"{path} is too long: a socket's path has {_LONGEST_PATH} bytes at most"
        )
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    return socket.create_server(str(path), family=socket.AF_UNIX, backlog=socket.SOMAXCONN)


def connect(address: str, timeout: float) -> socket.socket:
    if (path := socket_path(address)) is None:
        return tune(socket.create_connection(split_address(address), timeout))
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.settimeout(timeout)
        sock.connect(path)
    except OSError:
        sock.close()
        raise
    return sock


def tune(sock: socket.socket) -> socket.socket:
    """For a TCP connection."""
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # So that the connections of machines that have vanished are closed at last.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # Bytes in the kernel have lost their chance to let another call's go first.
    sock.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 256 * 1024)
    return sock
