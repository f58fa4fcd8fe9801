"""Parses expressions and types, by precedence climbing."""

from typing import Final

from ostraca.sql import types as t
from ostraca.sql.syntax import tree as s
from ostraca.sql.syntax.lexer import Lexer, QueryRefused, string_value

_OR, _AND, _NOT, _COMPARISON, _UNARY = 1, 2, 3, 4, 11
_PRECEDENCE: Final = {
    word: level
    for level, words in enumerate(
        (
            "OR",
            "AND",
            "",
            "= != <> < <= > >= IS IN LIKE BETWEEN NOT",
            "|",
            "^",
            "&",
            "<< >>",
            "+ -",
        ),
        start=_OR,
    )
    for word in words.split()
} | dict.fromkeys(("*", "/", "||"), _UNARY - 1)
_TYPE_NAMES: Final = t.SCALARS | {"BOOLEAN": t.BOOL, "DOUBLE": t.FLOAT64, "FLOAT": t.FLOAT32}
_CONSTANTS: Final = {"TRUE": (t.BOOL, True), "FALSE": (t.BOOL, False), "NULL": (t.UNTYPED, None)}
_SUBSCRIPTS: Final = ("OFFSET", "ORDINAL", "SAFE_OFFSET", "SAFE_ORDINAL", "KEY", "SAFE_KEY")
_NAMESPACES: Final = ("SAFE", "HLL_COUNT")
_NO_SUBQUERIES: Final = "Subqueries are not supported, except in FROM"


class ExpressionParser(Lexer):
    def expression(self, lowest: int = _OR) -> s.Term:
        """An expression whose operators bind at least as tightly as `lowest`."""
        self.descend()
        left = self._prefixed(lowest)
        compared = False
        while (level := _PRECEDENCE.get(word := self._operator(), 0)) >= lowest:
            if level == _COMPARISON:
                if compared:
                    self.refuse("Syntax error: Comparisons do not chain; add parentheses")
                left, compared = self._comparison(left), True
            elif level <= _AND:  # One call for the whole chain, which may be long.
                operands = [left]
                while self.accept(word):
                    operands.append(self.expression(level + 1))
                left = s.CallTerm(left.at, f"${word}", operands)
            else:
                self.expect(*(">>" if word == ">>" else [word]))
                left = s.CallTerm(left.at, f"${word}", [left, self.expression(level + 1)])
        self.ascend()
        return left

    def _operator(self) -> str:
        """`>>` is two tokens, since it also closes two types."""
        token = self.token
        if token.word == ">" and self.peek().word == ">" and self.peek().at == token.at + 1:
            return ">>"
        return token.word

    def _prefixed(self, lowest: int) -> s.Term:
        at, word = self.token.at, self.token.word
        if word == "NOT" and lowest <= _NOT:
            self.take()
            return s.CallTerm(at, "$NOT", [self.expression(_NOT)])
        if word in ("-", "+", "~"):
            self.take()
            if word == "-" and self.token.kind in ("integer", "float"):
                return self._number(at, -1)
            return s.CallTerm(at, f"$UNARY {word}", [self.expression(_UNARY)])
        term = self._primary()
        while True:
            if self.token.word == "." and self.peek().word != "*":
                self.take()
                term = s.FieldTerm(at, term, self.name(reserved_too=True))
            elif self.accept("["):
                wrapped = self.token.word in _SUBSCRIPTS and self.peek().word == "("
                name = f"$[{self.take().word if wrapped else ''}]"
                term = s.CallTerm(at, name, [term, self.expression()])
                self.expect("]")
            else:
                return term

    def _comparison(self, left: s.Term) -> s.Term:
        at, above = left.at, _COMPARISON + 1
        negated = self.accept("NOT")
        if negated and self.token.word not in ("IN", "LIKE", "BETWEEN"):
            self.fail("IN, LIKE or BETWEEN")
        word = self.take().word
        if word == "IS":
            negated = self.accept("NOT")
            if self.accept("DISTINCT", "FROM"):
                call = s.CallTerm(at, "$IS DISTINCT FROM", [left, self.expression(above)])
            elif self.token.word in (*_CONSTANTS, "UNKNOWN"):
                call = s.CallTerm(at, f"$IS {self.take().word}", [left])
            else:
                self.fail("NULL, TRUE, FALSE or DISTINCT FROM")
        elif word == "BETWEEN":
            low = self.expression(above)
            self.expect("AND")
            call = s.CallTerm(at, "$BETWEEN", [left, low, self.expression(above)])
        elif word == "IN" and self.accept("UNNEST"):
            self._open()
            call = s.CallTerm(at, "$IN UNNEST", [left, self.expression()])
            self.expect(")")
        elif word == "IN":
            self._open()
            call = s.CallTerm(at, "$IN", [left, *self.separated(self.expression)])
            self.expect(")")
        else:
            if self.token.word in ("ANY", "SOME", "ALL"):
                self.refuse(f"{word} {self.token.word} is not supported")
            name = "$!=" if word == "<>" else f"${word}"
            call = s.CallTerm(at, name, [left, self.expression(above)])
        return s.CallTerm(at, "$NOT", [call]) if negated else call

    def _open(self) -> None:
        """A parenthesis that must not hold a query."""
        if self.token.word == "(" and self.peek().word in ("SELECT", "FROM", "WITH"):
            self.refuse(_NO_SUBQUERIES)
        self.expect("(")

    def _primary(self) -> s.Term:
        at, kind, word = self.token.at, self.token.kind, self.token.word
        following = self.peek()
        if kind in ("integer", "float"):
            return self._number(at, 1)
        if kind == "string":
            value = string_value(self.take())
            return s.LiteralTerm(at, t.BYTES if isinstance(value, bytes) else t.STRING, value)
        if word in _CONSTANTS:
            return s.LiteralTerm(at, *_CONSTANTS[self.take().word])
        if self.accept("@"):
            return s.ParameterTerm(at, self.name(reserved_too=True))
        if word == "(":
            return self._parenthesized()
        if word == "EXISTS" or (word == "ARRAY" and following.word == "("):
            self.refuse(_NO_SUBQUERIES)
        if word in ("[", "ARRAY"):
            type = self.type() if following.word == "<" and word == "ARRAY" else None
            self.accept("ARRAY")
            self.expect("[")
            return s.ArrayTerm(at, self.until("]", self.expression), type)
        if word == "STRUCT":
            type = self.type() if following.word == "<" else None
            self.accept("STRUCT")
            self.expect("(")
            return s.StructTerm(at, self.until(")", self._struct_field), type)
        if self.accept("CASE"):
            return self._case(at)
        if word in ("CAST", "SAFE_CAST") and following.word == "(":
            return self._cast()
        if self.accept("EXTRACT", "("):
            return self._extract(at)
        if kind == "name" and following.kind == "string":
            type = self.type()
            return s.CastTerm(at, self._primary(), type)
        if self._at_call():
            return self._call()
        if not self.at_name():
            self.fail("an expression")
        return s.NameTerm(at, self.name())

    def _number(self, at: int, sign: int) -> s.Term:
        token = self.take()
        if token.kind == "float":
            return s.LiteralTerm(at, t.FLOAT64, sign * float(token.text))
        if len(token.text) < 100:
            whole = sign * int(token.text, 16 if "x" in token.text.lower() else 10)
            if t.MIN_INT64 <= whole <= t.MAX_INT64:
                return s.LiteralTerm(at, t.INT64, whole)
        raise QueryRefused(f"Invalid integer literal: {token.text}", at)

    def _parenthesized(self) -> s.Term:
        at = self.token.at
        self._open()
        items = self.separated(self.expression)
        self.expect(")")
        if len(items) == 1:
            return items[0]
        return s.CallTerm(at, "$TUPLE", items)

    def _struct_field(self) -> s.SelectItem:
        term = self.expression()
        return s.SelectItem(term.at, term, self.name() if self.accept("AS") else "")

    def _case(self, at: int) -> s.Term:
        parts = [] if self.token.word == "WHEN" else [self.expression()]
        name = "$CASE OF" if parts else "$CASE"
        self.expect("WHEN")
        while True:
            parts.append(self.expression())
            self.expect("THEN")
            parts.append(self.expression())
            if not self.accept("WHEN"):
                break
        otherwise = self.expression() if self.accept("ELSE") else s.LiteralTerm(at, t.UNTYPED, None)
        self.expect("END")
        return s.CallTerm(at, name, [*parts, otherwise])

    def _cast(self) -> s.Term:
        token = self.take()
        self.expect("(")
        operand = self.expression()
        self.expect("AS")
        cast = s.CastTerm(token.at, operand, self.type(), token.word == "SAFE_CAST")
        if self.token.word == "FORMAT":
            self.refuse("CAST with FORMAT is not supported")
        self.expect(")")
        return cast

    def _extract(self, at: int) -> s.Term:
        part = self.expression()
        self.expect("FROM")
        arguments = [self.expression(), part]
        if self.accept("AT", "TIME", "ZONE"):
            arguments.append(self.expression())
        self.expect(")")
        if isinstance(part, s.NameTerm) and part.name.upper() == "DATE":
            return s.CallTerm(at, "DATE", [arguments[0], *arguments[2:]])
        return s.CallTerm(at, "EXTRACT", arguments)

    def _at_call(self) -> bool:
        ahead = 0
        while self.peek(ahead).word in _NAMESPACES and self.peek(ahead + 1).word == ".":
            ahead += 2
        callable = ahead or self.at_name() or self.token.word in ("IF", "LEFT", "RIGHT")
        return bool(callable) and self.peek(ahead + 1).word == "("

    def _call(self) -> s.Term:
        call = s.CallTerm(self.token.at, "", [], safe=self.accept("SAFE", "."))
        call.name = self.name(reserved_too=True).upper()
        while self.accept("."):
            call.name += f".{self.name(reserved_too=True).upper()}"
        if "$" in call.name:
            raise QueryRefused(f"Function not found: {call.name}", call.at)
        self._open()
        call.distinct = self.accept("DISTINCT")
        if call.name == "COUNT" and not call.distinct and self.accept("*"):
            call.arguments.append(s.LiteralTerm(call.at, t.INT64, 1))
        elif self.token.word != ")" or call.name == "COUNT":
            call.arguments += self._argument()
            while self.accept(","):
                call.arguments += self._argument()
        if self.token.word in ("IGNORE", "RESPECT"):
            call.ignore_nulls = self.take().word == "IGNORE"
            self.expect("NULLS")
        if self.token.word == "HAVING":
            self.refuse("HAVING inside an aggregate function is not supported")
        call.order = self.order_by()
        call.limit = self.expression() if self.accept("LIMIT") else None
        self.expect(")")
        call.window = self.window() if self.accept("OVER") else None
        return call

    def _argument(self) -> list[s.Term]:
        """`INTERVAL 1 DAY` counts as two."""
        at = self.token.at
        if self.accept("INTERVAL"):
            count = s.CallTerm(at, "$INTERVAL", [self.expression()])
            return [count, s.NameTerm(self.token.at, self.name())]
        term = self.expression()
        if self.token.word == "=>":
            self.refuse("Named arguments are not supported by this function")
        if not self.accept("->"):
            return [term]
        terms = term.arguments if isinstance(term, s.CallTerm) and term.name == "$TUPLE" else [term]
        names = [each.name for each in terms if isinstance(each, s.NameTerm)]
        if len(names) < len(terms):
            raise QueryRefused("Syntax error: The arguments of a lambda must be names", at)
        return [s.LambdaTerm(at, names, self.expression())]

    def order_by(self) -> list[s.OrderItem]:
        if not self.accept("ORDER", "BY"):
            return []
        return self.separated(lambda: self.ordering(self.expression()))

    def ordering(self, term: s.Term) -> s.OrderItem:
        descending = not self.accept("ASC") and self.accept("DESC")
        nulls_first = not descending
        if self.accept("NULLS"):
            nulls_first = not self.accept("LAST")
            if nulls_first:
                self.expect("FIRST")
        return s.OrderItem(term.at, term, descending, nulls_first)

    def window(self) -> s.WindowSpec:
        window = s.WindowSpec(self.token.at)
        if not self.accept("("):
            window.base = self.name()
            return window
        window.base = self.name() if self.at_name() else ""
        if self.accept("PARTITION", "BY"):
            window.partition = self.separated(self.expression)
        window.order = self.order_by()
        if self.token.word in ("ROWS", "RANGE"):
            unit = self.take().word
            between = self.accept("BETWEEN")
            first = self._frame_edge()
            if between:
                self.expect("AND")
            window.frame = (
                unit,
                first,
                self._frame_edge() if between else s.FrameEdge(first.at, 0),
            )
        self.expect(")")
        return window

    def _frame_edge(self) -> s.FrameEdge:
        at = self.token.at
        if self.accept("CURRENT", "ROW"):
            return s.FrameEdge(at, 0)
        distance = None if self.accept("UNBOUNDED") else self.expression(_COMPARISON + 1)
        if self.accept("PRECEDING"):
            return s.FrameEdge(at, -1, distance)
        self.expect("FOLLOWING")
        return s.FrameEdge(at, 1, distance)

    def type(self) -> t.SqlType:
        at = self.token.at
        self.descend()
        if self.accept("ARRAY", "<"):
            type = t.array_of(self.type())
            if type.element.kind == "ARRAY":
                raise QueryRefused("Arrays of arrays are not supported", at)
            self.expect(">")
        elif self.accept("STRUCT", "<"):
            fields = self.until(">", self._typed_field)
            type = t.struct_of((name for name, _ in fields), (part for _, part in fields))
        elif (name := self.name()).upper() in _TYPE_NAMES:
            type = _TYPE_NAMES[name.upper()]
        else:
            raise QueryRefused(f"Type not found or not supported: {name}", at)
        self.ascend()
        return type

    def _typed_field(self) -> tuple[str, t.SqlType]:
        named = self.at_name() and self.peek().word not in (",", ">")
        return (self.name() if named else "", self.type())
