"""Addresses of the form HOST:PORT."""

import ipaddress
import re
import socket

from ostraca.model.errors import InvalidArgument

_ADDRESS = re.compile(r"(\[[0-9a-zA-Z:.%]+\]|[-_.0-9a-zA-Z]+):([0-9]{1,5})")


def join_address(host: str, port: int) -> str:
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if match is None or not 0 < int(match[2]) < 65536:
        raise InvalidArgument(
            f"{address[:100]!r} is not an address: write HOST:PORT, as in 127.0.0.1:8086"
        )
    return match[1].strip("[]"), int(match[2])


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
