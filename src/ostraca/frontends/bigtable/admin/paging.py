"""Pages of lists. A token holds the last item's sort key, so deleting items skips no others."""

import base64
from collections.abc import Callable, Iterable, Sequence
from functools import cmp_to_key
from typing import TypeAlias, TypeVar

import msgspec

from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import InvalidArgument

T = TypeVar("T")

SortKey: TypeAlias = Sequence[int | str]

_LARGEST_PAGE = 1000


def page_of(
    request: Proto,
    items: Iterable[T],
    key: Callable[[T], SortKey],
    descending: Sequence[bool] = (False,),
) -> tuple[list[T], str]:
    """The items that `request` asks for, and the next page's token. Keys must be distinct."""

    def compare(left: Sequence[Proto], right: Sequence[Proto]) -> int:
        for a, b, reverse in zip(left, right, descending, strict=True):
            if a != b:
                return -1 if (a < b) != reverse else 1
        return 0

    size = request.page_size
    if size < 0:
        raise InvalidArgument(f"page_size cannot be negative, as {size} is")
    if request.page_token:
        try:
            text = base64.urlsafe_b64decode(request.page_token)
            earlier_size, last = msgspec.json.decode(text, type=tuple[int, list[int | str]])
            items = [item for item in items if compare(key(item), last) > 0]
        except (TypeError, ValueError, msgspec.DecodeError):
            raise InvalidArgument("page_token is not one that this list gave out") from None
        size = size or max(earlier_size, 0)
    size = min(size or _LARGEST_PAGE, _LARGEST_PAGE)
    rank = cmp_to_key(compare)
    ordered = sorted(items, key=lambda item: rank(key(item)))
    if len(ordered) <= size:
        return ordered, ""
    token = base64.urlsafe_b64encode(msgspec.json.encode((size, key(ordered[size - 1]))))
    return ordered[:size], token.decode()
