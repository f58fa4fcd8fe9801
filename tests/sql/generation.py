"""Random expressions and queries. Calls are drawn from the registry, so all are covered."""

import os

from ostraca.sql.functions.registry import BY_SIGNATURE

ROUNDS = range(int(os.environ.get("OSTRACA_SQL_ROUNDS", "1")))  # The seeds.

LITERALS = {
    "BOOL": ["TRUE", "FALSE"],
    "INT64": [*map(str, (0, 1, 1, 2, 2, 3, 5, -1, -2, -7, 12, 65, 1000, 2**63 - 1, -(2**63)))],
    "FLOAT64": [
        *("0.0", "0.5", "1.0", "-1.5", "2.5", "0.1", "3.75", "-12345.678", "1e20", "1e-7", "1e308"),
        *(f"CAST('{name}' AS FLOAT64)" for name in ("inf", "-inf", "nan")),
    ],
    "STRING": [
        *("''", "'a'", "'b'", "'an'", "'banana'", "' Hello, wORLD '", "'é'", "'naïve café ß'"),
        *("'12'", "'-0x1f'", "'1.5'", "'1e3'", "'true'", "'a,b,,c'", "'YWJj'", r"'a\n\"\\'"),
        *("'2024-02-29'", "'2001-9-3 04:05:06.789'", "'2020-01-01T00:00:00+05:30'"),
    ],
    "BYTES": ["b''", "b'a'", "b'an'", "b'banana'", r"b'\x00\xff'", "b'é'", "b'A,b'", "b'12'"],
    "DATE": [f"DATE '{d}'" for d in ("1970-01-01", "2024-02-29", "2021-01-03", "1999-12-31")],
    "TIMESTAMP": [
        f"TIMESTAMP '{text}'"
        for text in (
            "1969-12-31 23:59:59.999999",
            "2021-03-14 09:30:00",
            "2021-11-07 08:59:59.12",
            "2024-12-30 23:00:01.000123",
        )
    ],
}
_ZONES = ["'UTC'", "'America/Los_Angeles'", "'Asia/Kolkata'", "'-03:30'", "'+9'"]
_REGEXES = ["'a'", "'(a)n'", "'a*'", "'^b|a$'", r"r'\w+'", "'.'", "'(x)?a'", "''"]
_LIKES = ["'%'", "'b%'", "'%a'", "'_'", "'%an%a'", "'b_n%'", r"r'a\%'", r"'a\\'", "'a%a'", "''"]
_TIME_FORMATS = [
    f"'{text}'"
    for text in (
        *("%F", "%c", "%A %B %e, %Y", "%j %U %W %V %G %g %u %w", "%x %X", "%C%y Q%Q %%"),
        *("%F %H:%M:%E*S", "%FT%T%Ez", "%I:%M %p %z %Z", "%s", "%E3S %E4Y %b %a"),
    )
]
_READABLE = ["'%Y-%m-%d'", "'%d %b %y'", "'%A %B %e, %Y'", "'%s'", "'%Y %j %I:%M %p'"]
_READABLE += ["'%Y-%m-%dT%H:%M:%E*S%Ez'", "'%E4Y%m%d %H%M%S %z'"]
_DOCUMENTS = [
    """'{"a": {"b": [1, 2.50, "x\\\\ny", null, {"c": true}]}, "d e": "é", "n": null}'""",
    *("'[1, [2], []]'", "'\"text\"'", "'12'", "'{bad'", "'null'"),
]
_PATHS = ["'$'", "'$.a'", "'$.a.b'", "'$.a.b[1]'", "'$.a.b[2]'", "'$.a.b[4].c'", "'$[1]'", "'$.n'"]
_FORMATS = {
    "INT64": ["%d", "%5d|", "%-5d|", "%05d", "%+d", "%x", "%#X", "%o", "%'d", "%.3d", "%t"],
    "FLOAT64": ["%f", "%.2f", "%10.1f", "%e", "%G", "%'.1f", "%08.2f", "%t", "%T"],
    "STRING": ["%s", "%8s|", "%-8s|", "%.2s", "%d", "%t", "%T"],
}
_INFIX = ("+", "-", "*", "/", "&", "|", "^", "<<", ">>", "||", "=", "!=", "<", "<=", ">", ">=")
_TEMPLATES = {f"${each}": f"({{}} {each} {{}})" for each in (*_INFIX, "LIKE", "IS DISTINCT FROM")}
_TEMPLATES |= {f"$UNARY {each}": f"({each} {{}})" for each in "+-~"}
_TEMPLATES |= {f"$IS {each}": f"({{}} IS {each})" for each in ("NULL", "TRUE", "FALSE", "UNKNOWN")}
_TEMPLATES |= {
    f"$[{each}]": f"{{}}[{each}({{}})]"
    for each in ("OFFSET", "ORDINAL", "SAFE_OFFSET", "SAFE_ORDINAL")
}
_TEMPLATES |= {
    "$NOT": "(NOT {})",
    # Whether an operand that does not matter is evaluated is not defined.
    "$AND": "(NULLIFERROR({}) AND NULLIFERROR({}))",
    "$OR": "(NULLIFERROR({}) OR NULLIFERROR({}))",
    "$BETWEEN": "({} BETWEEN {} AND {})",
    "$IN": "({} IN ({}, {}))",
    "$IN UNNEST": "({} NOT IN UNNEST({}))",
}
# Bigtable's own, those without one answer, and those that the oracle cannot evaluate.
_NOT_COMPARED = (
    *("TO_INT64", "TO_FLOAT", "TO_VECTOR", "MAP_", "ARRAY_LAST_N", "HLL_COUNT", "RAND", "CURRENT_"),
    *(
        "ANY_VALUE",
        "APPROX_",
        "TO_BASE32",
        "FROM_BASE32",
        "NORMALIZE",
        "LAST_DAY",
        "ARRAY_OFFSET(",
        "DATE(STRING",
    ),
)


def _is_compared(overload):
    name = overload.signature.partition("(")[0]
    if overload.signature.startswith(_NOT_COMPARED) or "MAP<" in overload.signature:
        return False
    if "FLOAT32" in overload.signature or ("JSON" in name and "(BYTES" in overload.signature):
        return False
    return name in _TEMPLATES or not name.startswith("$")


COMPARED = [each for each in BY_SIGNATURE.values() if _is_compared(each)]
SCALARS = [each for each in COMPARED if each.kind == "scalar"]


class Generator:
    def __init__(self, random):
        self.random = random
        self.columns = {}  # By type.

    def pick(self, *choices):
        return self.random.choice(choices)

    def leaf(self, type):
        if type in self.columns and self.random.random() < 0.8:
            return self.pick(*self.columns[type])
        if self.random.random() < 0.08:
            return f"CAST(NULL AS {type})"
        if type.startswith("ARRAY"):
            items = [self.leaf(type[6:-1]) for _ in range(self.pick(0, 1, 2, 2, 3, 4))]
            return f"{type}[{', '.join(items)}]"
        return self.pick(*LITERALS[type])

    def expression(self, type, depth):
        if depth <= 0:
            return self.leaf(type)
        chance = self.random.random()
        if chance < 0.1 and type in LITERALS:
            source = self.expression(self.pick(*LITERALS), depth - 1)
            return f"{self.pick('CAST', 'SAFE_CAST')}({source} AS {type})"
        if chance < 0.15:
            subject = self.pick("", "INT64", "STRING")
            test, then, otherwise = (
                self.expression(t, depth - 1) for t in (subject or "BOOL", type, type)
            )
            subject = subject and self.leaf(subject)
            return f"CASE {subject} WHEN {test} THEN {then} ELSE {otherwise} END"
        generic = "ARRAY<T>" if type.startswith("ARRAY") else "T"
        overload = self.pick(*(each for each in SCALARS if str(each.result) in (type, generic)))
        bound = type.removeprefix("ARRAY<").rstrip(">") if str(overload.result) == generic else None
        return self.call(overload, depth - 1, bound)

    def call(self, overload, depth, bound=None):
        name = overload.signature.partition("(")[0]
        bound = bound or self.pick(*LITERALS)
        arguments = self.arguments(name, overload, depth, bound)
        if name in _TEMPLATES:
            return _TEMPLATES[name].format(*arguments)
        if name == "EXTRACT":
            zone = "".join(f" AT TIME ZONE {each}" for each in arguments[2:])
            return f"EXTRACT({arguments[1]} FROM {arguments[0]}{zone})"
        if name == "FORMAT":
            type = self.pick(*LITERALS, "ARRAY<STRING>", "INT64", "FLOAT64")
            arguments = [f'"{self.pick(*_FORMATS.get(type, ["%t", "%T"]))}"', self.leaf(type)]
        if name.startswith("PARSE_"):
            type = name.removeprefix("PARSE_")
            arguments[1] = f"FORMAT_{type}({arguments[0]}, {self.leaf(type)})"
        text = ", ".join(arguments).replace(" @, ", " ")
        safe = overload.kind == "scalar" and overload.implementation and self.random.random() < 0.1
        return f"{'SAFE.' if safe else ''}{name}({text})"

    def arguments(self, name, overload, depth, bound):
        patterns = list(overload.parameters) + list(overload.parameters[-1:]) * overload.repeats
        if not overload.repeats:
            patterns = patterns[: self.random.randint(overload.required, len(patterns))]
        arguments = []
        for index, pattern in enumerate(patterns):
            type = {"T": bound, "ARRAY<T>": f"ARRAY<{bound}>", "ANY": bound}.get(
                str(pattern), str(pattern)
            )
            special = self.special(name, overload, index, type)
            if type == "KEYWORD":
                arguments.append(self.pick(*overload.keywords))
            elif type == "INTERVAL":
                arguments.append(f"INTERVAL {self.pick(0, 1, 1, -1, 5, 13, -400)} @")
            elif pattern.kind == "LAMBDA":
                inner = Generator(self.random)
                inner.columns = {"INT64": ["i"], bound: ["e"]}
                result = "BOOL" if "BOOL" in type else self.pick(*LITERALS)
                variables = "(e, i)" if name in ("ARRAY_FILTER", "ARRAY_TRANSFORM") else "e"
                inner.columns = inner.columns if variables != "e" else {bound: ["e"]}
                arguments.append(f"{variables} -> {inner.expression(result, 1)}")
            elif special:
                arguments.append(
                    special if type != "BYTES" or overload.kind == "window" else f"b{special}"
                )
            else:
                arguments.append(self.expression(type, self.random.randint(0, depth)))
        return arguments

    def special(self, name, overload, index, type):
        """Text that has a syntax of its own, and numbers that must be small."""
        if type.startswith("CONSTANT"):
            choices = {"INT64": "1 2 3", "FLOAT64": "0 0.3 0.5 1", "STRING": "'-'", "BYTES": "b'-'"}
            return self.pick(*choices[type[9:-1]].split())
        if overload.kind == "window" and type in self.columns and name != "PERCENTILE_DISC":
            return self.pick(*(self.columns if index == 0 else LITERALS)[type])
        if "JSON" in name and type == "STRING" and name != "TO_JSON_STRING":
            return self.pick(*(_PATHS if index else _DOCUMENTS))
        if index == 0:
            formats = {"FORMAT_": _TIME_FORMATS, "PARSE_D": _READABLE, "PARSE_T": _READABLE}
            return self.pick(*formats.get(name[:7], [None]))
        if index == 1 and name == "REGEXP_INSTR":  # The oracle misplaces an empty match.
            return self.pick(*(each for each in _REGEXES if "*" not in each))
        if index == 1 and name.startswith(("REGEXP_", "$LIKE")):
            return self.pick(*(_LIKES if name == "$LIKE" else _REGEXES))
        if name == "REGEXP_REPLACE":
            return self.pick("'-'", r"r'<\0>'", r"r'\1\1'", "''")
        zoned = overload.topic.startswith("Dates") and index in overload.prepare
        return self.pick(*_ZONES) if zoned else None

    # Queries, over rows that are written out in them.

    def table(self):
        small = {"INT64": ["1", "2", "3", "-4"], "STRING": ["'a'", "'b'", "'é'"]}
        small |= {"FLOAT64": ["0.5", "2.0", "-1.25", "8.0"], "BOOL": ["TRUE", "FALSE"]}
        small |= {"BYTES": ["b''", r"b'\x00'", "b'a'"], "ARRAY<INT64>": ["[]", "[1]", "[2, 1]"]}
        self.columns = {type: [name] for type, name in zip(small, "nsfbya", strict=True)}
        rows = [
            f"({id}, {', '.join(self.pick('NULL', *values) for values in small.values())})"
            for id in range(self.pick(0, 1, 5, 9, 9))
        ]
        fields = ", ".join(f"{names[0]} {type}" for type, names in self.columns.items())
        return f"(SELECT * FROM UNNEST(ARRAY<STRUCT<id INT64, {fields}>>[{', '.join(rows)}]))"

    def simple(self, type=None):
        type = type or self.pick(*list(self.columns)[:5])
        if type == "BOOL":
            return self.pick(
                "b", "n > 1", "s IS NULL", "f < 1 OR b", "n IN (1, 3)", "NOT b AND n < 3"
            )
        return self.pick(
            *self.columns[type],
            {"INT64": "MOD(n, 2)", "FLOAT64": "f * n"}.get(type, self.columns[type][0]),
        )

    def ordering(self, key=None):
        nulls = self.pick("", "", " NULLS FIRST", " NULLS LAST")
        return f"{key or self.simple()}{self.pick('', ' DESC')}{nulls}"

    def aggregate(self, kinds=("aggregate",), modifiers=True):
        overload = self.pick(*(each for each in COMPARED if each.kind in kinds))
        columns = self.columns
        call = self.call(overload, 0, self.pick("INT64", "STRING", "FLOAT64", "BYTES"))
        self.columns = columns
        name, _, arguments = call[:-1].partition("(")
        if name in ("ARRAY_AGG", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"):
            arguments += self.pick("", " IGNORE NULLS")
        if name.endswith("_AGG") and modifiers:
            return f"{name}({arguments} ORDER BY {self.ordering()}, id{self.pick('', ' LIMIT 2')})"
        distinct = modifiers and name in ("COUNT", "SUM", "AVG") and self.pick(True, False)
        return f"{name}({'DISTINCT ' if distinct else ''}{arguments})"

    def window(self):
        call = self.aggregate(self.pick(("aggregate",), ("window",)), modifiers=False)
        partition = self.pick("", f"PARTITION BY {self.pick('b', 's', 'n, b')}")
        if call.startswith("PERCENTILE"):
            return f"{call} OVER ({partition})"
        by_position = (
            call.startswith(("ROW_", "NTILE", "LAG", "LEAD")) or "_VALUE" in call or "_AGG" in call
        )
        unit = self.pick("", "ROWS", "ROWS" if by_position else "RANGE")
        order = self.ordering(self.pick("n", "f")) + (
            ", id" if by_position or unit == "ROWS" else ""
        )
        if not unit or call.startswith(("ROW_", "NTILE", "LAG", "LEAD", "CUME")) or "RANK" in call:
            return f"{call} OVER ({partition} ORDER BY {order})"
        edges = ["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING"]
        edges += ["3 FOLLOWING", "UNBOUNDED FOLLOWING"]
        first = self.random.randrange(6)
        frame = f"{edges[first]} AND {self.pick(*edges[max(first, 1) :])}"
        return f"{call} OVER ({partition} ORDER BY {order} {unit} BETWEEN {frame})"

    def query(self):
        """A query, and whether the order of its rows is defined."""
        table = self.table()
        where = self.pick("", f" WHERE {self.simple('BOOL')}")
        key, limit = self.simple(), self.pick("", " LIMIT 3", " LIMIT 2 OFFSET 1", " LIMIT 0")
        having = self.pick("", " HAVING COUNT(*) > 1", " HAVING MIN(id) < 3 OR k IS NULL")
        join = self.pick(",", " LEFT JOIN")
        shapes = [
            (
                f"SELECT {key} AS k, * FROM {table}{where} ORDER BY {self.ordering()}, id{limit}",
                True,
            ),
            (
                f"SELECT DISTINCT {key} AS k, s FROM {table}{where}"
                f" ORDER BY {self.ordering('k')}, 2",
                True,
            ),
            (f"SELECT {self.aggregate()}, {self.aggregate()} FROM {table}{where}", True),
            (f"SELECT {key} k, {self.aggregate()} FROM {table}{where} GROUP BY k{having}", False),
            (f"SELECT a, s, {self.aggregate()} FROM {table} GROUP BY ALL", False),
            (f"SELECT id, {self.window()}, {self.window()} FROM {table}{where} ORDER BY id", True),
            (f"SELECT id, {self.window()} FROM {table}{where} ORDER BY id", True),
            (
                f"SELECT id FROM {table} WHERE TRUE"
                f" QUALIFY RANK() OVER (ORDER BY {self.ordering()}) < 3",
                False,
            ),
            (
                f"SELECT s, SUM(SUM(n)) OVER (ORDER BY {self.ordering('s')})"
                f" FROM {table} GROUP BY 1",
                False,
            ),
            (f"SELECT id, e, o FROM {table} t{join} UNNEST(t.a) e WITH OFFSET o{where}", False),
            (
                f"SELECT * EXCEPT (a) REPLACE (n + 1 AS n)"
                f" FROM (SELECT * FROM {table} ORDER BY id DESC{limit}){where}",
                False,
            ),
            (
                f"FROM {table} |> EXTEND {key} AS k |> SET n = n * 2 |> DROP a |> WHERE id > 0"
                f" |> AGGREGATE SUM(n) AS total, COUNT(*) GROUP AND ORDER BY k |> RENAME k AS j"
                + (f" |>{limit}" if limit else ""),
                True,
            ),
        ]
        return self.pick(*shapes)
