# Compiled by mypyc.
"""Turns pages into rows."""

from typing import final

from mypy_extensions import i64

from ostraca.api.row import Row
from ostraca.backend.pager import Pager
from ostraca.model.key_orders import KeyOrder
from ostraca.model.page import Page


@final
class RowStream:
    def __init__(self, pager: Pager, order: KeyOrder) -> None:
        self._pager = pager
        self._order = order
        self._page = Page({})
        self._index: i64 = 0

    def __iter__(self) -> "RowStream":
        return self

    def __next__(self) -> Row:
        page = self._page
        while self._index >= len(page.keys):
            if self._pager.done():
                raise StopIteration
            page = self._page = self._pager.next()
            self._index = 0
        index = self._index
        self._index = index + 1
        return Row(self._order.decode(page.keys[index]), page.rows[index], page.families)

    def next_page(self) -> list[Row]:
        """The rows that one fetch brings, or none at the end."""
        try:
            rows = [self.__next__()]
        except StopIteration:
            return []
        while self._index < len(self._page.keys):
            rows.append(self.__next__())
        return rows
