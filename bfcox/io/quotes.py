"""Parsing quoted cells, which may span lines, and detecting stray quotation marks."""

import csv
from collections.abc import Sequence


def parse_first_row(lines: Sequence[str], separator: str) -> list[str]:
    """Return the cells of the first row, which spans lines only inside well-formed quotes."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return next(csv.reader([lines[0][: csv.field_size_limit()]], delimiter=separator))


def contains_table_rows(cell: str, separator: str, width: int, padded: bool = False) -> bool:
    """Whether a quoted cell holds a line break and a row's worth of separators.

    A comma before a space is prose, unless the table is `padded` with spaces itself.
    """
    if "\n" not in cell:
        return False
    prose_separator_count = 0 if padded or separator in "\t " else cell.count(f"{separator} ")
    return cell.count(separator) - prose_separator_count >= max(width - 1, 1)
