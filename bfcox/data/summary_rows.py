"""Detection of rows at either end of a table that hold totals, units or notes, not a patient."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, format_list
from bfcox.data.columns import ColumnReader
from bfcox.data.notes import SummaryRow
from bfcox.io.cells import format_identifier, normalise_text, parse_label_number
from bfcox.io.dates import is_date

_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average|median|count|overall)\b.{0,20}"
    r"|all( patients)?|n ?= ?\d+"
)
_EDGE_ROW_COUNT = 4  # rows searched at each end
_SAMPLE_ROW_COUNT = 200  # rows at each end that serve as a sample of patients' cells


def handle_summary_rows(columns: ColumnReader) -> None:
    """Reject a row that is not a patient or, with `spec.drop_missing`, exclude it."""
    row_count = len(columns.frame)
    if row_count < _EDGE_ROW_COUNT:
        return
    spec = columns.spec
    sample_rows = np.union1d(
        np.arange(min(row_count, _SAMPLE_ROW_COUNT)),
        np.arange(max(0, row_count - _SAMPLE_ROW_COUNT), row_count),
    )

    def read_texts(*names: Any) -> list[list[str]]:
        return [
            _normalise_cells(columns[name].iloc[sample_rows], columns)
            for name in names
            if name is not None
        ]

    categories = read_texts(spec.event, spec.censor, spec.arm)
    summary_rows = {}
    for index in sorted(
        {*range(_EDGE_ROW_COUNT), *range(len(sample_rows) - _EDGE_ROW_COUNT, len(sample_rows))}
    ):
        # A patient's outcome and arm recur in other rows. A total's arm may too, if it is by arm.
        is_unique = [not cells[index] or cells.count(cells[index]) == 1 for cells in categories]
        if (
            is_unique
            and is_unique[0]
            and (all(is_unique) or (parse_label_number(categories[0][index]) or 0) > 2)
        ):
            row = [
                _normalise_cell(cell, columns)
                for cell in columns.frame.iloc[sample_rows[index]].tolist()
            ]
            timing = read_texts(spec.time, spec.enrolled, spec.end)
            if not any(cells[index] for cells in (*categories, *timing)):  # units of other columns
                sample_frame = columns.frame.iloc[sample_rows]
                timing = [_normalise_cells(cells, columns) for _, cells in sample_frame.items()]
            if _is_summary(columns, sample_rows, row) or any(
                _is_heading(cells, index) for cells in timing
            ):
                summary_rows[sample_rows[index]] = row
    if not summary_rows:
        return
    if not spec.drop_missing:
        position, row = next(iter(summary_rows.items()))
        raise InputError(
            f"The table's row {columns.frame.index[position]} is no patient: it seems to hold"
            f" totals, units or a note ({format_list([repr(cell) for cell in row if cell], 5)})."
            " Delete it, or leave it out with --drop-missing."
        )
    columns.exclude_rows(np.isin(np.arange(row_count), list(summary_rows)), SummaryRow())


def _normalise_cells(cells: pd.Series, columns: ColumnReader) -> list[str]:
    codes, distinct = pd.factorize(cells)
    texts = [*(_normalise_cell(cell, columns) for cell in distinct.tolist()), ""]
    return [texts[code] for code in codes.tolist()]


def _normalise_cell(cell: Any, columns: ColumnReader) -> str:
    text = "" if pd.isna(cell) is True else normalise_text(format_identifier(cell))
    return "" if text in columns.missing else text


def _is_summary(columns: ColumnReader, sample_rows: np.ndarray, row: list[str]) -> bool:
    """Whether `row` has a word such as "Total" that its column lacks, or sums the events."""
    body = columns.frame.iloc[sample_rows[_EDGE_ROW_COUNT:-_EDGE_ROW_COUNT]]
    if any(
        _SUMMARY.fullmatch(text)
        and text not in (_normalise_cell(c, columns) for c in body.iloc[:, position])
        for position, text in enumerate(row)
    ):
        return True
    if columns.spec.event is None:
        return False
    events = columns[columns.spec.event]  # an unlabelled total is the sum of the 0s and 1s
    total = parse_label_number(row[columns.frame.columns.tolist().index(events.name)]) or 0
    return bool(total > 2 and "" in row and events.isin([1, "1"]).sum() == total)


def _is_heading(cells: list[str], index: int) -> bool:
    """Whether `cells[index]` is text in a column of numbers or dates."""

    def is_value(text: str) -> bool:
        return parse_label_number(text) is not None or is_date(text)

    body = [text for text in cells[_EDGE_ROW_COUNT:-_EDGE_ROW_COUNT] if text]
    is_words = any(map(str.isalpha, cells[index])) and not is_value(cells[index])
    return is_words and bool(body) and all(map(is_value, body))
