"""Columns that have no role in the model, read for the rows that were analysed."""

from dataclasses import replace
from typing import Any

from bfcox.base.errors import escape_unprintable
from bfcox.data.columns import ColumnReader
from bfcox.data.table import SurvivalTable
from bfcox.io.cells import Labels


def read_labels(
    table: SurvivalTable, columns: ColumnReader, name: Any, *named_values: Any
) -> tuple[str, Labels]:
    """Read a column's labels for the rows of `table`, and return its name and those labels.

    None of `named_values` counts as a missing value.
    """
    labels = columns.read_labels(name, columns.get_missing_markers(*named_values))
    codes = labels.codes[table.locate_rows(columns.rows)]
    return escape_unprintable(str(columns[name].name)), replace(labels, codes=codes)
