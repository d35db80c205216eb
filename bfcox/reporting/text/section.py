"""The common layout of the sensitivity analyses for effect shapes, subgroups and censoring."""

from dataclasses import dataclass

from bfcox.base.formats import TextTable, format_table
from bfcox.base.results import Result


@dataclass(frozen=True)
class Section:
    """The text of `result`, to print or to put on a page. It has a plot if `table` has rows."""

    result: Result
    title: str
    headline: str
    table: TextTable
    notes: list[str]

    def __str__(self) -> str:
        table = [format_table(*self.table)] if self.table.rows else []
        return "\n".join([f"{self.title}. {self.headline}", *table, *self.notes])
