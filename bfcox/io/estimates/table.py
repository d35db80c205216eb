"""Reading a table of published results in any supported layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError
from bfcox.base.files import escape_csv_formula
from bfcox.base.normal import Z_95
from bfcox.io.cells import MISSING, build_cell_error, normalise_text, parse_label_number, to_numbers
from bfcox.io.estimates.columns import TRIPLE, USUAL_NAMES, find_estimate_columns
from bfcox.io.estimates.intervals import split_intervals
from bfcox.io.estimates.levels import resolve_levels
from bfcox.io.estimates.version import FORMAT_VERSION
from bfcox.io.tables import find_optional_column, index_as_columns, read_table

TRIAL_NAMES = (
    *("trial", "study", "trial name", "study name", "study or subgroup", "study label", "studlab"),
    *("slab", "acronym", "trial id", "study id"),
)
AUTHOR_NAMES = ("author", "authors", "first author", "author year")
_YES = ("yes", "y", "true", "t", "1", "x", "included")
_NO = ("no", "n", "false", "f", "0", "0.0")
_NOT_A_REASON = (*_NO, "none", "-")


@dataclass(frozen=True)
class EstimateTable:
    """Published results, in two frames that are both indexed by the source's row numbers.

    `rows` has id, hr, lower, upper, level (in per cent; NaN where not stated) and excluded (the
    reason, or ""). A log hazard ratio and its standard error are converted to a 95% interval.
    """

    cells: pd.DataFrame  # as read, with a column for each number of a result
    rows: pd.DataFrame
    labels: Mapping[str, Any]  # the column of `cells` for each role that is present
    named: frozenset[str]  # the roles whose columns the user named
    decimal: str

    @property
    def is_included(self) -> np.ndarray:
        return np.asarray(self.rows["excluded"] == "")

    @property
    def is_mined(self) -> bool:
        return _is_mined(self.cells)

    def get_printed_values(self, name: str) -> list[str | float]:
        """Return the column `name` as its original text, which shows the rounding, if possible."""
        numbers = self.rows[name].tolist()
        if name not in self.labels:
            return numbers
        texts = (str(cell).strip().replace(",", ".") for cell in self.cells[self.labels[name]])
        return [
            text if text.replace(".", "", 1).isdecimal() and float(text) == number else number
            for text, number in zip(texts, numbers, strict=True)
        ]


def read_estimate_table(
    source: Any,
    named: Mapping[str, Any] | None = None,
    *,
    level: float | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> EstimateTable:
    """Read a file, a frame or a result.

    `named` gives columns that lack their usual names, and `level` that of every row, in per cent.
    """
    named = named or {}
    if hasattr(source, "to_frame") and not isinstance(source, pd.DataFrame):
        source = source.to_frame()
    expected_names = [*named.values(), *USUAL_NAMES, *TRIAL_NAMES, "excluded"]
    frame = read_table(source, expected_names, sheet, encoding)
    cells = _normalise_frame(frame)
    _check_version(cells)
    reasons = _read_exclusion_reasons(cells)
    is_included = np.array([not reason for reason in reasons], dtype=bool)
    if is_included[-1:].any() and normalise_text(str(cells.iloc[-1, 0])).rstrip(":") in (
        "total",
        "sum",
    ):
        raise InputError("The last row of the estimates is a total, not a study. Remove it.")
    headings = find_estimate_columns(cells, named)
    cells, labels = _split_inline_intervals(cells, headings, is_included)
    numeric_columns = [
        cells[labels[name]] for name in (TRIPLE if "hr" in labels else ("log_hr", "se"))
    ]
    decimal = decimal or _infer_decimal_mark(numeric_columns)
    numbers = [_read_numbers(column, decimal, is_included) for column in numeric_columns]

    def read_texts(name: str) -> list[str]:
        values = cells[labels[name]].tolist() if name in labels else [""] * len(cells)
        return list(map(format_cell, values))

    if "hr" in labels:
        row_levels = pd.Series(
            [text.rstrip("% ") for text in read_texts("level")], cells.index, object
        )
        row_levels = pd.Series(
            _read_numbers(row_levels.rename(labels.get("level")), decimal, is_included), cells.index
        )
        levels = resolve_levels(row_levels, headings, frame.attrs.get("title", ""), level)
    else:
        if level is not None:
            raise InputError("--level has no use for log hazard ratios and their standard errors.")
        log_hr, se = numbers
        if (is_invalid := (se <= 0) & is_included).any():
            raise build_cell_error(numeric_columns[1], is_invalid, "is not above 0")
        with np.errstate(over="ignore"):
            numbers = [np.exp(log_hr + side * Z_95 * se) for side in (0, -1, 1)]
        levels = np.full(len(cells), 95.0)
    rows = pd.DataFrame(dict(zip(TRIPLE, numbers, strict=True), level=levels), index=cells.index)
    rows["id"] = pd.array(read_texts("id"), dtype=object)
    rows["excluded"] = pd.array(reasons, dtype=object)
    return EstimateTable(cells, rows, labels, frozenset(named), decimal)


def format_cell(cell: Any) -> str:
    """Format a cell, without the apostrophe that escapes a spreadsheet formula."""
    if isinstance(cell, tuple | list | np.ndarray):
        return "; ".join(map(str, cell))
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()
    if len(text) < 6 and text.lower() in MISSING:
        return ""
    return text[1:] if escape_csv_formula(text[1:]) == text else text


def _is_mined(cells: pd.DataFrame) -> bool:
    """Whether `mine` wrote the table. Each row is then a paper, and added columns are ignored."""
    return find_optional_column(cells, "level_source") is not None


def _normalise_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with a unique index, and with value labels substituted for their codes."""
    cells = index_as_columns(frame)
    if not cells.index.is_unique:
        cells = cells.reset_index(drop=True)
    for column, labels in frame.attrs.get("value_labels", {}).items():
        if column in cells:
            cells = cells.assign(**{column: [labels.get(cell, cell) for cell in cells[column]]})
    return cells


def _split_inline_intervals(
    cells: pd.DataFrame, labels: dict[str, Any], is_included: np.ndarray
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Split cells such as "0.66 (0.53-0.82)" into new columns, and add those to `labels`."""
    if "hr" not in labels or "lower" in labels:
        return cells, labels
    label = labels.get("interval", labels["hr"])
    parts = split_intervals(cells[label], "interval" not in labels, is_included)
    if "level" in parts and "level" in labels:
        raise InputError(f"Both '{label}' and '{labels['level']}' give levels. Keep one.")
    added = {name: f"{label}: {name}" for name in parts}
    return cells.assign(**{added[name]: parts[name] for name in parts}), labels | added


def _read_numbers(column: pd.Series, decimal: str, is_included: np.ndarray) -> np.ndarray:
    """Convert `column` to floats. An excluded row may hold words, such as "not reported"."""
    texts = {cell for cell in column[~is_included].tolist() if isinstance(cell, str)}
    words = [text for text in texts if parse_label_number(text) is None]
    return to_numbers(column.mask(column.isin(words) & ~is_included) if words else column, decimal)


def _read_exclusion_reasons(cells: pd.DataFrame) -> list[str]:
    """Return each row's reason for exclusion, or ""."""
    label = find_optional_column(cells, "excluded", "exclude")
    reasons = (
        [""] * len(cells)
        if label is None
        else list(map(_parse_exclusion_reason, cells[label].tolist()))
    )
    label = None if _is_mined(cells) else find_optional_column(cells, "included", "include")
    if label is None:
        return reasons
    flags = [normalise_text(format_cell(cell)).removesuffix(".") for cell in cells[label].tolist()]
    if all((parse_label_number(flag) or 0) > 2 for flag in flags if flag):
        return reasons  # it is empty, or counts patients
    is_unclear = ~np.isin(flags, [*_YES, *_NO]) & np.equal(reasons, "")
    if is_unclear.any():
        raise build_cell_error(cells[label], is_unclear, "is neither yes nor no")
    pairs = zip(reasons, flags, strict=True)
    return [reason or ("not included" if flag in _NO else "") for reason, flag in pairs]


def _parse_exclusion_reason(cell: Any) -> str:
    """Parse a reason. NA is R's empty cell, whereas "N/A" was typed as a reason."""
    reason = (
        "n/a"
        if normalise_text(str(cell)) == "n/a"
        else normalise_text(format_cell(cell)).removesuffix(".")
    )
    return "" if reason in _NOT_A_REASON else reason


def _check_version(cells: pd.DataFrame) -> None:
    label = find_optional_column(cells, "format_version")
    if label is None or cells.empty:
        return
    versions = to_numbers(cells[label])
    if (versions > FORMAT_VERSION).any():
        raise InputError(
            f"These estimates have format version {np.nanmax(versions):g}, and this bfcox reads "
            f"up to {FORMAT_VERSION}. Upgrade bfcox."
        )
    if np.isnan(versions[-1]):
        raise InputError(
            f"The estimates seem cut off: the last row has no format_version. If you added that "
            f"row, give it format_version {FORMAT_VERSION}."
        )


def _infer_decimal_mark(numeric_columns: list[pd.Series]) -> str:
    """Return the more frequent mark: hazard ratios are too small to have thousands separators."""
    texts = "".join(
        cell for column in numeric_columns for cell in column.tolist() if isinstance(cell, str)
    )
    return "," if texts.count(",") > texts.count(".") else "."
