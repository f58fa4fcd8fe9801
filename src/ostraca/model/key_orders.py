# Compiled by mypyc.
"""Key orders: reversible encodings of users' keys whose byte order is the order wanted.

Keys are encoded once, at the edge. Everything below sorts stored keys bytewise.
"""

import re
from typing import Final

from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_KEY_BYTES
from ostraca.model.ranges import EVERYTHING, KeyRange, with_prefix

# Ends a byte string of any length inside a longer key, and sorts before every continuation.
_END: Final = b"\0\0"
_INVERT: Final = bytes(range(255, -1, -1))
_DIGITS: Final = re.compile(rb"([0-9]+)")
_URL: Final = re.compile(
    rb"((?:[a-zA-Z][a-zA-Z0-9+.-]*://)?(?:[^/?#]*@)?)([^/?#:\x00\x01]*)(.*)", re.DOTALL
)
_WHOLE_AUTHORITY: Final = re.compile(rb"[^/?#]*[/?#]")


def _escape(text: bytes) -> bytes:
    return text.replace(b"\0", b"\0\xff")


def _unescape(text: bytes) -> bytes:
    return text.replace(b"\0\xff", b"\0")


class KeyOrder:
    """Bytewise order, and the base of the others."""

    def __init__(self) -> None:
        self.exact_prefixes = True  # Whether `cover` holds only keys with the prefix.

    def stored(self, key: bytes) -> bytes:
        """The stored form of a row key, which must be within its limits."""
        if len(key) == 0:
            raise InvalidArgument("Row keys must be non-empty")
        if len(key) > MAX_KEY_BYTES:
            raise InvalidArgument(f"a row key has at most {MAX_KEY_BYTES} bytes, not {len(key)}")
        return self.encode(key)

    def bound(self, key: bytes) -> bytes:
        """The stored form of a range's start or end, where empty means unbounded."""
        return self.encode(key) if key else b""

    def is_stored(self, stored: bytes) -> bool:
        """Whether some row key has this stored form. The bounds of a scan need not be one."""
        try:
            return self.stored(self.decode(stored)) == stored
        except ValueError:
            return False

    def row_key(self, stored: bytes) -> bytes:
        """Like `decode`, but empty for a bound that is the stored form of no row key."""
        return self.decode(stored) if self.is_stored(stored) else b""

    def encode(self, key: bytes) -> bytes:
        return key

    def decode(self, stored: bytes) -> bytes:
        return stored

    def cover(self, prefix: bytes) -> KeyRange:
        """A range of stored keys that holds every key starting with `prefix`."""
        return with_prefix(prefix)

    def site(self, host: bytes) -> KeyRange:
        """The stored keys of a host's pages and its subdomains' pages."""
        raise InvalidArgument("site= needs a table that was created with key_order='url'")


class Descending(KeyOrder):
    def encode(self, key: bytes) -> bytes:
        return (_escape(key) + _END).translate(_INVERT)

    def decode(self, stored: bytes) -> bytes:
        return _unescape(stored.translate(_INVERT)[:-2])

    def cover(self, prefix: bytes) -> KeyRange:
        return with_prefix(_escape(prefix).translate(_INVERT))


class Natural(KeyOrder):
    """Runs of digits compare as numbers: `item2` comes before `item10`.

    A number is stored as `0`, its length in four digits, and itself. Leading zeros only break
    ties, so their counts go at the end.
    """

    def __init__(self) -> None:
        self.exact_prefixes = False

    def encode(self, key: bytes) -> bytes:
        zeros = [b"%04d" % (len(run) - len(run.lstrip(b"0"))) for run in _DIGITS.findall(key)]
        return self._body(key) + _END + b"".join(zeros)

    def decode(self, stored: bytes) -> bytes:
        body, _, zeros = stored.partition(_END)
        parts: list[bytes] = _DIGITS.split(_unescape(body))
        for number in range(len(parts) // 2):
            padding = b"0" * int(zeros[4 * number : 4 * number + 4])
            parts[2 * number + 1] = padding + parts[2 * number + 1][5:]
        return b"".join(parts)

    def cover(self, prefix: bytes) -> KeyRange:
        # The prefix's last number may go on, so any number can stand in its place.
        stem = prefix.rstrip(b"0123456789")
        return with_prefix(self._body(stem) + (b"" if stem == prefix else b"0"))

    def _body(self, key: bytes) -> bytes:
        parts: list[bytes] = _DIGITS.split(_escape(key))
        for index in range(1, len(parts), 2):
            number = parts[index].lstrip(b"0")
            parts[index] = b"%05d%b" % (len(number), number)
        return b"".join(parts)


class Url(KeyOrder):
    """URLs sort by host, read from the right, and then by port and path.

    The scheme, the user and the host's letter case only break ties, so they go at the end.
    """

    def __init__(self) -> None:
        self.exact_prefixes = False

    def encode(self, key: bytes) -> bytes:
        scheme, host, rest = self._parts(key)
        spelling = b"" if host == host.lower() else host
        return self._labels(host) + b"\0" + _escape(rest) + _END + spelling + b"\0" + scheme

    def decode(self, stored: bytes) -> bytes:
        labels, _, tail = stored.partition(b"\0")
        rest, _, tail = tail.partition(_END)
        spelling, _, scheme = tail.partition(b"\0")
        host = spelling or b".".join(reversed(labels[:-1].split(b"\1")))
        return scheme + host + _unescape(rest)

    def cover(self, prefix: bytes) -> KeyRange:
        _, host, rest = self._parts(prefix)
        if not _WHOLE_AUTHORITY.match(rest) or prefix.endswith(b":/"):
            return EVERYTHING  # The host is not known yet, and its end sorts first.
        return with_prefix(self._labels(host) + b"\0" + _escape(rest))

    def site(self, host: bytes) -> KeyRange:
        _, name, rest = self._parts(host)
        if not name or name.startswith((b"*", b".")) or rest not in (b"", b"/"):
            raise InvalidArgument(
                "site= takes a host name such as 'example.com', which includes its subdomains, "
                f"not {host!r}"
            )
        return with_prefix(self._labels(name))

    def _parts(self, url: bytes) -> tuple[bytes, bytes, bytes]:
        match = _URL.match(url)
        assert match is not None, "every part of the pattern may be empty"
        return match[1], match[2], match[3]

    def _labels(self, host: bytes) -> bytes:
        return b"\1".join(reversed(host.lower().split(b"."))) + b"\1"


KEY_ORDERS: Final[dict[str, KeyOrder]] = {
    "bytewise": KeyOrder(),
    "descending": Descending(),
    "natural": Natural(),
    "url": Url(),
}
