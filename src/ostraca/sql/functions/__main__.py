"""Prints the manual's list of functions."""

import re

from ostraca.sql.functions.registry import OVERLOADS

_INTRODUCTION = """\
# SQL functions

These are all the functions that [SQL](sql.md) has. Each does what Google's reference for GoogleSQL
says, apart from the [differences](sql.md#differences-from-cloud-bigtable) in the guide.
`python -m ostraca.sql.functions` prints this page from the code.

`X?` is optional, and `X...` is one or more. `T` and `U` stand for any type, and `ANY` for a type
that may differ between arguments. A `KEYWORD` is one of the words shown, without quotes.
`INTERVAL, KEYWORD` is written as `INTERVAL 3 DAY`, and a `LAMBDA` as `element -> result` or
`(element, offset) -> result`. A `CONSTANT` cannot depend on the row. The last `STRING?` of a
function of times names a time zone. Put `SAFE.` before a scalar function to get NULL in place of
its error. Every aggregate also works with `OVER`.

The operators are `+ - * /`, `& | ^ ~ << >>`, `||`, the comparisons, `AND`, `OR`, `NOT`, `BETWEEN`,
`IN`, `LIKE`, `IS` and subscripts, beside `CASE`, `CAST` and `SAFE_CAST`.
"""


def page() -> str:
    topics: dict[str, list[str]] = {}
    for name, overloads in sorted(OVERLOADS.items()):
        if name.startswith("$"):
            continue
        forms = []
        for each in overloads:
            words = (re.sub(r"\(\w+\)", "(weekday)", word) for word in each.keywords)
            choices = f" with {', '.join(dict.fromkeys(words))}" if each.keywords else ""
            forms.append(f"`{each.signature.removeprefix(name)}`{choices}")
        topics.setdefault(overloads[0].topic, []).append(f"| `{name}` | {'<br>'.join(forms)} |")
    head = "| Function | Takes and gives |\n|---|---|"
    sections = [
        f"## {title}\n\n{head}\n" + "\n".join(rows) for title, rows in sorted(topics.items())
    ]
    return "\n".join([_INTRODUCTION, "\n\n".join(sections)])


if __name__ == "__main__":
    print(page())
