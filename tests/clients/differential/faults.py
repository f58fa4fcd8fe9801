"""Where the emulator is known to differ from Cloud Bigtable. docs/compatibility.md has the list."""

import re

from google.protobuf.message import Message

_COUNTS = {"cells_per_row_limit_filter", "cells_per_row_offset_filter"}
_REWRITES = {"strip_value_transformer", "apply_label_transformer"}

_BAD_MUTATION = "granularity mismatch|timestamp must not|time range must not|has no kind set"
_BAD_FILTER = r"bad (\w+ filter|regular)|must be true if|RowFilters|a sink|label|argument must"

# Requests that Ostraca must refuse, by its code and words, and what the emulator does with them.
_REFUSALS = [
    ("NOT_FOUND", "column family not found", "gives no NOT_FOUND for a missing family"),
    ("FAILED_PRECONDITION", "cannot increment", "gives UNKNOWN for a bad increment"),
    ("INVALID_ARGUMENT", "family type mismatch", "does not enforce a family's type"),
    ("INVALID_ARGUMENT", "Row keys must be non-empty", "lets empty keys through"),
    ("INVALID_ARGUMENT", "start_key must be less", "lets empty row ranges through"),
    ("INVALID_ARGUMENT", "rows_limit must not", "lets a negative limit through"),
    ("INVALID_ARGUMENT", "No mutations provided", "lets a write without mutations through"),
    ("INVALID_ARGUMENT", _BAD_MUTATION, "checks a mutation only as it applies it"),
    ("INVALID_ARGUMENT", _BAD_FILTER, "checks a filter only in part, and only as rows reach it"),
]


def explain(request, ours, theirs):
    """What the emulator is known to do that makes these answers differ, or None."""
    if ours.refusal or theirs.refusal:
        for code, words, fault in _REFUSALS:
            if ours.refusal == code and re.search(words, ours.message):
                return fault
        return None
    filters = list(_filters(request))
    kinds = {kind for kind, _ in filters}
    if kinds & {"sink", "value_bitmask_filter"}:
        return "ignores sink and value_bitmask"
    if _counts_across_families(filters):
        return "counts a row's cells in a random order of families"
    if kinds >= _REWRITES and _unlabelled(ours) == _unlabelled(theirs):
        return "drops labels when it strips values"
    if any(kind == "chain" and _picks_among_copies(chain) for kind, chain in filters):
        return "picks another of an interleave's copies, which is allowed"
    return None


def _filters(message):
    """The kind and the argument of each filter within `message`."""
    for field, value in message.ListFields():
        if message.DESCRIPTOR.name == "RowFilter":
            yield field.name, value
        for child in value if field.is_repeated else [value]:
            if isinstance(child, Message):
                yield from _filters(child)


def _kinds(*members):
    return {kind for member in members for kind, _ in _filters(member)}


def _counts_across_families(filters):
    chains = [
        [_kinds(member) for member in chain.filters] for kind, chain in filters if kind == "chain"
    ]
    within_one = sum(
        chain in ([{"family_name_regex_filter"}, {count}] for count in _COUNTS) for chain in chains
    )
    return sum(kind in _COUNTS for kind, _ in filters) > within_one


def _picks_among_copies(chain):
    """Whether a limit follows an interleave whose members can give one cell in different forms."""
    for index, member in enumerate(chain.filters):
        made, later = _kinds(member), _kinds(*chain.filters[index + 1 :])
        if (
            "interleave" in made
            and made & _REWRITES
            and later & {*_COUNTS, "cells_per_column_limit_filter"}
        ):
            return True
    return False


def _unlabelled(answer):
    return isinstance(answer.result, list) and sorted(cell[:5] for cell in answer.result)
