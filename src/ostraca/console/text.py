"""Keys and numbers as the pages show them. No two keys may look the same."""

from hashlib import sha256
from itertools import takewhile

from ostraca.model.escapes import escape, spell, with_visible_ends
from ostraca.model.key_orders import KEY_ORDERS


def whole(key: bytes) -> str:
    return with_visible_ends(escape(key))


def abridged(key: bytes, width: int = 120) -> str:
    """A long key keeps its two ends, and a digest stands for the rest."""
    text = whole(key)
    if len(text) <= width:
        return text
    kept = (width - 10) // 2
    return f"{text[:kept]}…[{sha256(key).hexdigest()[:6]}]…{text[-kept:]}"


def as_written(stored: bytes, order: str) -> bytes:
    """The row key of a stored key, unless it is a bound that has none."""
    return KEY_ORDERS[order].row_key(stored) or stored


def labels(keys: list[bytes], width: int, urls: bool) -> list[str]:
    """For an axis. If they are too long, they lose the start that all but the empty one share."""
    texts = [whole(key.split(b"://", 1)[-1] if urls else key) for key in keys]
    letters = zip(*filter(None, texts), strict=False)
    shared = len(list(takewhile(lambda same: len(set(same)) == 1, letters)))
    hidden = min(shared - 4, max(map(len, texts)) - width + 1)
    texts = [f"…{text[hidden:]}" if text and hidden > 1 else text for text in texts]
    return [text if len(text) <= width else f"{text[: width - 1]}…" for text in texts]


def format_choice(choices: str, column: bytes, format: str) -> str:
    """A list for `ColumnFormats`, with the choice for one column replaced."""
    name = escape(column).replace(",", spell(","))
    others = [each for each in choices.split(",") if each and each.rpartition("=")[0] != name]
    return ",".join([*others, f"{name}={format}"])


def figure(number: float) -> str:
    """Three significant digits, or all of the whole ones."""
    if number >= 100:
        return f"{number:,.0f}"
    rounded = float(f"{number:.3g}")
    return f"{rounded:.5f}".rstrip("0").rstrip(".")
