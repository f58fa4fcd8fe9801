"""GC rules, to and from the two limits of a family in HBase's Thrift API."""

from ostraca.model.gc import AnyOf, GcRule, MaxAge, MaxVersions, clauses

FOREVER = 2**31 - 1  # As a number of versions, and of seconds.


def rule_for(max_versions: int, seconds: int) -> GcRule | None:
    rules: list[GcRule] = [MaxVersions(max_versions)] if max_versions < FOREVER else []
    if 0 < seconds < FOREVER:
        rules.append(MaxAge(seconds * 1_000_000))
    return AnyOf(tuple(rules)) if len(rules) > 1 else next(iter(rules), None)


def limits_of(rule: GcRule | None) -> tuple[int, int]:
    """Versions and seconds. They cannot say "too old and also beyond so many", so keep those."""
    versions = [count for count, age in clauses(rule) if not age]
    seconds = [-(-age // 1_000_000) for count, age in clauses(rule) if not count]
    return min([*versions, FOREVER]), min([*seconds, FOREVER])
