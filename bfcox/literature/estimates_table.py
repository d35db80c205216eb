"""Read an estimates table into a frame with all columns of the estimates file."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bfcox.io.cells import build_cell_error, normalise_text, to_numbers
from bfcox.io.estimates.checks import (
    find_named_columns,
    reject_mixed_scales,
    reject_repeated_trials,
    validate_studies,
)
from bfcox.io.estimates.columns import TRIPLE
from bfcox.io.estimates.table import TRIAL_NAMES, EstimateTable, format_cell, read_estimate_table
from bfcox.io.tables import find_optional_column
from bfcox.literature.estimates import COLUMNS, NO_ESTIMATE
from bfcox.literature.records import clean_pmid

_INTEGER_COLUMNS = ("match", "start", "end", "year", "sides")
_BOOLEAN_COLUMNS = ("randomised", "cox")
_COLUMN_ALIASES = {"subfields": "subfield", "randomised": "randomized", "topics": "topic"}
_BOOLEAN_VALUES = dict.fromkeys(("yes", "y", "true", "t", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0"), False
)


def read_estimates(source: Any, encoding: str | None = None) -> pd.DataFrame:
    """Return every row, valid or excluded, of an estimates file, a frame or a result of `mine`.

    The frame has all `COLUMNS`, whichever the source had: numbers as floats or nullable integers,
    `subfields` and `topics` as tuples, flags as nullable booleans, the rest as text.
    """
    table = read_estimate_table(source, encoding=encoding)
    reject_mixed_scales(table)
    validate_studies(table)
    if not table.is_mined:
        _validate_unique_trials(table)
    columns = {
        name: table.rows[name].reset_index(drop=True)
        if name in table.rows
        else _parse_optional_column(table, name)
        for name in COLUMNS
    }
    frame = pd.DataFrame(columns).set_axis(table.rows.index)
    _fill_defaults(frame)
    return frame.reset_index(drop=True)


def _validate_unique_trials(table: EstimateTable) -> None:
    """Reject a repeated trial name, unless its rows share an id and so count as one study."""
    is_repeated = table.rows["id"].duplicated() & (table.rows["id"] != "")
    cells = table.cells[table.is_included & ~is_repeated.to_numpy()]
    for label in find_named_columns(cells, TRIAL_NAMES):
        reject_repeated_trials(cells, label, "keep one row, or give its rows one 'id'")


def _parse_optional_column(table: EstimateTable, name: str) -> Any:
    """Parse the optional column `name` to its type. An absent column is read as empty."""
    label = find_optional_column(table.cells, name, _COLUMN_ALIASES.get(name, name))
    column = pd.Series("", table.cells.index, object) if label is None else table.cells[label]
    if name in _INTEGER_COLUMNS:
        numbers = to_numbers(column, table.decimal)
        is_integer = (np.abs(numbers) < 2**53) & (numbers == numbers.round())
        if (is_invalid := ~np.isnan(numbers) & ~is_integer).any():
            raise build_cell_error(column, is_invalid, "is not a whole number")
        return pd.array(numbers, dtype="Int64")
    if name in _BOOLEAN_COLUMNS:
        return _parse_flags(column)
    parsers: dict[str, Callable[[str], object]] = {
        "subfields": _split_names,
        "topics": _split_names,
        "pmid": clean_pmid,
    }
    parse = parsers.get(name, str)
    return pd.Series(_parse_cells(column, parse), dtype=object)


def _parse_cells(column: pd.Series, parse: Callable[[str], Any]) -> list[Any]:
    """Parse each cell, caching by text because most columns have few distinct values."""
    cells = column.tolist()
    texts = {cell for cell in cells if isinstance(cell, str)}
    parsed = {text: parse(format_cell(text)) for text in texts}
    return [parsed[cell] if isinstance(cell, str) else parse(format_cell(cell)) for cell in cells]


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(";"))))


def _parse_flags(column: pd.Series) -> Any:
    words = _parse_cells(column, lambda text: re.sub(r"[.,]0*$", "", normalise_text(text)))
    is_invalid = np.array(
        [bool(word) and word not in _BOOLEAN_VALUES for word in words], dtype=bool
    )
    if is_invalid.any():
        raise build_cell_error(column, is_invalid, "is neither yes nor no")
    return pd.array([_BOOLEAN_VALUES.get(word) for word in words], dtype="boolean")


def _fill_defaults(frame: pd.DataFrame) -> None:
    """Set default values of `id`, `excluded`, `level` and `match`, in place."""
    frame["id"] = pd.Series(
        [name or f"row {row}" for row, name in frame["id"].items()], frame.index, dtype=object
    )
    is_blank = frame[list(TRIPLE)].isna().all(axis="columns")
    frame.loc[is_blank & (frame["excluded"] == ""), "excluded"] = NO_ESTIMATE
    needs_level = frame["level"].isna() & (frame["excluded"] == "")
    frame.loc[needs_level, "level"] = 95.0
    frame.loc[needs_level, "level_source"] = "assumed"
    frame.loc[~is_blank & frame["match"].isna(), "match"] = 1
