"""Times and sizes, as people read them."""

from datetime import UTC, datetime
from functools import lru_cache


def show_time(micros: int) -> str:
    seconds, fraction = divmod(micros, 1_000_000)
    try:
        return f"{_show_second(seconds)}.{fraction:06}Z"
    except ValueError:  # Google's clients may write past the year 9999.
        return str(micros)


@lru_cache(64)
def _show_second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().removesuffix("+00:00")


def show_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{size} B"
