"""Parses a statement. Standard clauses and pipe operators become the same list of clauses."""

from typing import Final

from ostraca.sql.syntax import tree as s
from ostraca.sql.syntax.expressions import ExpressionParser
from ostraca.sql.syntax.lexer import QueryRefused
from ostraca.sql.types import INT64

_STATEMENTS: Final = ("INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "ALTER", "DROP", "TRUNCATE")
_UNSUPPORTED: Final = ("UNION", "INTERSECT", "EXCEPT", "TABLESAMPLE", "FOR", "COLLATE", "USING")
_AFTER_ITEMS: Final = ("FROM", "|>", ")", ";", "GROUP")
_JOINS: Final = (",", "JOIN", "CROSS", "INNER", "LEFT", "RIGHT", "FULL", "NATURAL")
NO_JOINS: Final = "Joins are not supported, except with UNNEST of an array"


def parse(text: str) -> s.QueryTree:
    return _QueryParser(text).statement()


class _QueryParser(ExpressionParser):
    def statement(self) -> s.QueryTree:
        explain = self.accept("EXPLAIN")
        if self.token.word in _STATEMENTS:
            self.refuse(f"{self.token.word} is not supported: a statement must be a query")
        query = self._query()
        query.explain = explain
        self.accept(";")
        if self.token.kind != "end":
            self.fail("end of input")
        return query

    def _query(self) -> s.QueryTree:
        self.descend()
        if self.token.word == "WITH":
            self.refuse("WITH is not supported: write the subquery in FROM")
        if self.accept("FROM"):
            query = self._from()
        else:
            query = self._subquery() if self.token.word == "(" else self._select()
            if self.token.word == "ORDER":
                query.clauses.append(self._sort())
            if self.token.word == "LIMIT":
                query.clauses.append(self._limit())
        while self.accept("|>"):
            query.clauses.append(self._pipe())
        if self.token.word in _UNSUPPORTED:
            self.refuse(f"{self.token.word} is not supported")
        self.ascend()
        return query

    def _subquery(self) -> s.QueryTree:
        self.expect("(")
        query = self._query()
        query.clauses.append(s.AliasClause(self.token.at, ""))
        self.expect(")")
        return query

    def _select(self) -> s.QueryTree:
        select = self._select_list()
        if self.accept("FROM"):
            query = self._from()
        elif self.token.word in ("WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER"):
            self.refuse(f"A query without FROM cannot have a {self.token.word} clause")
        else:
            query = s.QueryTree(None, [])
        if self.token.word == "WHERE":
            query.clauses.append(s.WhereClause(self.take().at, self.expression()))
        if self.accept("GROUP", "BY"):
            if self.token.word in ("ROLLUP", "CUBE", "GROUPING"):
                self.refuse(f"GROUP BY {self.token.word} is not supported")
            select.group_all = self.accept("ALL")
            none = select.group_all or self.accept("(", ")")
            select.group = [] if none else self.separated(self.expression)
        select.having = self.expression() if self.accept("HAVING") else None
        select.qualify = self.expression() if self.accept("QUALIFY") else None
        self._named_windows(select)
        select.order = self.order_by()
        query.clauses.append(select)
        return query

    def _select_list(self) -> s.SelectClause:
        at = self.token.at
        self.expect("SELECT")
        distinct = not self.accept("ALL") and self.accept("DISTINCT")
        if self.token.word == "AS":
            self.refuse("SELECT AS is not supported")
        return s.SelectClause(at, self._items(), distinct)

    def _items(self) -> list[s.SelectItem | s.StarItem]:
        items = [self._item()]
        while self.accept(",") and self.token.word not in _AFTER_ITEMS and self.token.kind != "end":
            items.append(self._item())
        return items

    def _item(self) -> s.SelectItem | s.StarItem:
        star = s.StarItem(self.token.at)
        if not self.accept("*"):
            star.base = self.expression()
            if not self.accept(".", "*"):
                return s.SelectItem(star.at, star.base, self._alias())
        if self.accept("EXCEPT", "("):
            star.excepted = self.separated(self._column)
            self.expect(")")
        if self.accept("REPLACE", "("):
            star.replaced = self.separated(self._replacement)
            self.expect(")")
        return star

    def _alias(self) -> str:
        return self.name() if self.accept("AS") or self.at_name() else ""

    def _column(self) -> s.NameTerm:
        return s.NameTerm(self.token.at, self.name())

    def _replacement(self) -> s.SelectItem:
        term = self.expression()
        self.expect("AS")
        return s.SelectItem(self.token.at, term, self.name())

    def _named_windows(self, select: s.SelectClause) -> None:
        more = self.accept("WINDOW")
        while more:
            column = self._column()
            if column.name.lower() in select.windows:
                raise QueryRefused(f"Duplicate window alias {column.name}", column.at)
            self.expect("AS")
            select.windows[column.name.lower()] = self.window()
            more = self.accept(",")

    def _sort(self) -> s.SelectClause:
        at = self.token.at
        if not (order := self.order_by()):
            self.fail("ORDER BY")
        return s.SelectClause(at, [s.StarItem(at)], order=order, pipe="ORDER BY")

    def _limit(self) -> s.LimitClause:
        at, count = self.take().at, self.expression()
        return s.LimitClause(at, count, self.expression() if self.accept("OFFSET") else None)

    # FROM.

    def _from(self) -> s.QueryTree:
        if self.token.word == "UNNEST":
            query = s.QueryTree(None, [self._unnest()])
        else:
            query = self._relation()
            at, source = self.token.at, query.source
            implied = source.name if isinstance(source, s.TableSource) and not query.clauses else ""
            query.clauses.append(s.AliasClause(at, self._alias() or implied))
        while self.token.word in _JOINS:
            query.clauses.append(self._join())
        return query

    def _relation(self) -> s.QueryTree:
        at = self.token.at
        if self.token.word == "(":
            return self._subquery()
        if self.accept("UNPACK", "("):
            self.descend()
            inner = self._query() if self.token.word == "SELECT" else self._relation()
            self.ascend()
            self.expect(")")
            return s.QueryTree(s.UnpackSource(at, inner), [])
        table = s.TableSource(at, self.dashed_name(), None)
        if self.token.word == ".":
            self.refuse("Syntax error: A table's name that has dots needs backticks around it")
        if self.accept("("):
            table.arguments = {}
            for name, value in self.until(")", self._named_argument):
                if table.arguments.setdefault(name.name.lower(), value) is not value:
                    raise QueryRefused(f"Duplicate named argument {name.name}", name.at)
        if self.accept("@", "{"):
            table.allow_incomplete = any(self.until("}", self._hint))
        return s.QueryTree(table, [])

    def _named_argument(self) -> tuple[s.NameTerm, s.Term]:
        name = self._column()
        self.expect("=>")
        return name, self.expression()

    def _hint(self) -> bool:
        """The one hint concerns views that are still being filled, and changes nothing else."""
        if not self.accept("ALLOW_INCOMPLETE_VIEW"):
            self.refuse(f"Unsupported hint: {self.token.text}")
        self.expect("=")
        if self.accept("TRUE"):
            return True
        self.expect("FALSE")
        return False

    def _join(self) -> s.UnnestClause:
        if self.token.word in ("RIGHT", "FULL", "NATURAL"):
            self.refuse(NO_JOINS)
        if self.accept(",") or self.accept("CROSS", "JOIN"):
            return self._unnest()
        outer = self.accept("LEFT")
        self.accept("OUTER" if outer else "INNER")
        self.expect("JOIN")
        unnest = self._unnest()
        unnest.outer = outer
        unnest.condition = self.expression() if self.accept("ON") else None
        return unnest

    def _unnest(self) -> s.UnnestClause:
        at = self.token.at
        if self.accept("UNNEST"):
            self._open()
            array = self.expression()
            self.expect(")")
            alias = self._alias()
        elif self.at_name() and self.peek().word == ".":
            array = self.expression()
            alias = self._alias() or s.SelectItem(at, array).name
        else:
            self.refuse(NO_JOINS)
        offset = (self._alias() or "offset") if self.accept("WITH", "OFFSET") else None
        return s.UnnestClause(at, array, alias, offset)

    # Pipe operators.

    def _pipe(self) -> s.QueryClause:
        at, word = self.token.at, self.token.word
        if word == "WHERE":
            return s.WhereClause(self.take().at, self.expression())
        if word == "ORDER":
            return self._sort()
        if word == "LIMIT":
            return self._limit()
        if word in _JOINS[1:]:
            return self._join()
        if self.accept("AS"):
            return s.AliasClause(at, self.name())
        star = s.StarItem(at)
        select = s.SelectClause(at, [star])
        if word == "SELECT":
            select = self._select_list()
            self._named_windows(select)
        elif self.accept("EXTEND"):
            select.items += self._items()
            self._named_windows(select)
        elif self.accept("AGGREGATE"):
            self._aggregate(select)
        elif self.accept("SET"):
            star.replaced = self.separated(self._assignment)
        elif self.accept("DROP"):
            star.excepted = self.separated(self._column)
        elif self.accept("RENAME"):
            star.renamed = self.separated(self._renaming)
        elif self.accept("DISTINCT"):
            select.distinct = True
        elif word.isalpha():
            self.refuse(f"The pipe operator {word} is not supported")
        else:
            self.fail("a pipe operator")
        select.pipe = word
        return select

    def _assignment(self) -> s.SelectItem:
        column = self._column()
        self.expect("=")
        return s.SelectItem(column.at, self.expression(), column.name)

    def _renaming(self) -> tuple[s.NameTerm, str]:
        column = self._column()
        self.accept("AS")
        return column, self.name()

    def _aggregate(self, select: s.SelectClause) -> None:
        """The grouping columns come first, and are grouped and ordered by their positions."""
        values = [] if self.token.word == "GROUP" else self.separated(self._ordered_item)
        ordered = self.accept("GROUP", "AND", "ORDER", "BY")
        grouped = ordered or self.accept("GROUP", "BY")
        keys = self.separated(self._ordered_item) if grouped else []
        if not keys and not values:
            self.fail("GROUP BY")
        select.items, select.group = [], []
        for index, (item, order, explicit) in enumerate(keys + values):
            select.items.append(item)
            order.term = s.LiteralTerm(item.at, INT64, index + 1)
            if index < len(keys):
                select.group.append(order.term)
            if explicit or (ordered and index < len(keys)):
                select.order.append(order)

    def _ordered_item(self) -> tuple[s.SelectItem, s.OrderItem, bool]:
        item = s.SelectItem(self.token.at, self.expression(), self._alias())
        explicit = self.token.word in ("ASC", "DESC")
        return item, self.ordering(item.term), explicit
