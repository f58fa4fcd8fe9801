"""Carries the fields that this version does not know from a stored record into its successor."""

from typing import Any

from msgspec import json


def with_unknown_fields(stored: bytes, understood: bytes, new: bytes) -> bytes:
    """`understood` is `stored`, decoded and encoded again: what it lacks is unknown."""
    if stored == understood:
        return new
    return json.encode(_merge(*map(json.decode, (stored, understood, new))))


def _merge(stored: Any, understood: Any, new: Any) -> Any:
    if new == understood:
        return stored
    if not type(stored) is type(understood) is type(new):
        return new
    if isinstance(new, dict) and new.get("type") == understood.get("type"):  # A union's tag.
        shared = stored.keys() & understood.keys()
        known = {
            name: _merge(stored[name], understood[name], value) if name in shared else value
            for name, value in new.items()
        }
        return known | {k: v for k, v in stored.items() if k not in understood and k not in new}
    if isinstance(new, list):
        return _merge_items(stored, understood, new)
    return new


def _merge_items(stored: list[Any], understood: list[Any], new: list[Any]) -> list[Any]:
    """An item that has changed is recognized by its first field: an id, a name or a file."""
    pairs = list(zip(stored, understood, strict=False))
    same = {json.encode(pair[1]): pair for pair in pairs}
    by_first_field = {_first_field(pair[1]): pair for pair in pairs}
    if len(by_first_field) < len(pairs):  # Then it does not tell them apart.
        by_first_field = {}
    merged = []
    for item in new:
        pair = same.get(json.encode(item)) or by_first_field.get(_first_field(item))
        merged.append(_merge(*pair, item) if pair else item)
    return merged


def _first_field(item: Any) -> bytes:
    return json.encode(list(item.items())[:1] if isinstance(item, dict) else item)
