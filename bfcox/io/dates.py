"""Parsing dates in any common format to days since 1970-01-01."""

import datetime
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
lazy from dateutil.parser import parse

from bfcox.base.errors import InputError
from bfcox.base.values import format_flag
from bfcox.io.cells import MISSING, build_cell_error, normalise_text

DATE_ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = datetime.datetime(1970, 1, 1)
_ALL_DIGITS = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?:,? (.+))?")
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d{1,2}(?:[-/.]\d{1,2}(?:[ t].+)?)?|(?:19|20)\d{6}")
_NO_DAY = re.compile(r"\d{4}[-/.]\d{1,2}|[a-z]+[ -]?\d{4}")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_DAYS_PER_YEAR = 365.25
_YEARS_PLANNED_AHEAD = 30  # an option may name a future date; a table holds past dates


def is_date_column(column: pd.Series) -> bool:
    """Whether the first cell that is not missing is a date, and not a plain number."""
    if column.dtype.kind == "M":
        return bool(column.notna().any())
    top = column.iloc[:1000].dropna()
    texts = map(_normalise_cell, (top if len(top) else column.dropna().iloc[:1000]).tolist())
    return is_date(next((text for text in texts if text and text not in MISSING), ""))


def is_date(value: Any) -> bool:
    text = _normalise_cell(value)
    if re.fullmatch(r"\d+\.\d+", text):
        return False
    return bool(
        _ALL_DIGITS.fullmatch(text) or _YEAR_FIRST.fullmatch(text) or _MONTH_NAME.search(text)
    )


def to_days(columns: Sequence[pd.Series], order: str | None = None) -> list[np.ndarray]:
    """Convert each column to days (NaN if missing), with one `order` of day, month and year."""
    parsed = iter(
        _parse_date_columns([column for column in columns if column.dtype.kind != "M"], order)
    )
    return [
        _convert_datetimes(column) if column.dtype.kind == "M" else next(parsed)
        for column in columns
    ]


def _convert_datetimes(column: pd.Series) -> np.ndarray:
    if getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None):
        column = column.dt.tz_localize(None)
    timestamps = column.astype("datetime64[us]").to_numpy()
    return np.asarray((timestamps - np.datetime64(_EPOCH)) / np.timedelta64(1, "D"))


def _parse_date_columns(columns: Sequence[pd.Series], order: str | None) -> list[np.ndarray]:
    """Parse text dates. Without `order`, all orders that parse every cell must agree."""
    factorized = [pd.factorize(column) for column in columns]
    texts = [[_normalise_cell(cell) for cell in cells.tolist()] for _, cells in factorized]
    distinct = {text for column in texts for text in column if text and text not in MISSING}
    orders = [order] if order else _list_candidate_orders(distinct)
    days_by_order = {name: {text: _parse_days(text, name) for text in distinct} for name in orders}
    failures = {name: sum(map(math.isnan, days.values())) for name, days in days_by_order.items()}
    best = min(orders, key=lambda name: failures[name])
    alternative_orders = [name for name in orders if name != best and not failures[name]]

    result = []
    for column, (codes, cells), column_texts in zip(columns, factorized, texts, strict=True):
        _reject_mixed_formats(column, codes, cells.tolist(), column_texts)
        days = np.array([*(days_by_order[best].get(text, np.nan) for text in column_texts), np.nan])
        is_present = np.array([*(text in distinct for text in column_texts), False])
        if (is_present & np.isnan(days)).any():
            advice = "Write dates as 2024-01-31."
            raise build_cell_error(
                column, (is_present & np.isnan(days))[codes], "is not a date", advice
            )
        for alternative_order in alternative_orders:
            other = np.array(
                [
                    *(days_by_order[alternative_order].get(text, np.nan) for text in column_texts),
                    np.nan,
                ]
            )
            if (differs := is_present & (other != days)).any():
                advice = (
                    f"Say which with `--date-order {best}` or `--date-order {alternative_order}`."
                )
                problem = "has dates that may put the day or the month first"
                raise build_cell_error(column, differs[codes], problem, advice)
        result.append(days[codes])
    return result


def _reject_mixed_formats(
    column: pd.Series, codes: np.ndarray, cells: list[Any], texts: list[str]
) -> None:
    """Reject a column that mixes converted dates with text, or full dates with months."""
    native = np.array([*(isinstance(cell, datetime.date) for cell in cells), False])
    swappable = all(cell.day <= 12 for cell in cells if isinstance(cell, datetime.date))
    if native.any() and swappable and any(map(_ALL_DIGITS.fullmatch, texts)):
        advice = "A spreadsheet may have swapped day and month there. Export the column again."
        raise build_cell_error(
            column, native[codes], "is partly text, but has converted dates", advice
        )
    dayless = np.array([*(bool(_NO_DAY.fullmatch(text)) for text in texts), False])
    if dayless.any() and any(is_date(text) and not _NO_DAY.fullmatch(text) for text in texts):
        raise build_cell_error(
            column, dayless[codes], "lacks the day", "Fill it in, or drop the rows."
        )


def find_outlier_days(days: np.ndarray) -> np.ndarray:
    """Return the small clusters of the sorted, distinct `days` over 30 years from the others."""
    clusters = np.split(days, np.flatnonzero(np.diff(days) > 30 * _DAYS_PER_YEAR) + 1)
    largest_cluster = max(clusters, key=len)
    max_outlier_count = min(max(3, len(days) / 20), len(largest_cluster) - 1)
    return np.concatenate(
        [days[:0], *(cluster for cluster in clusters if len(cluster) <= max_outlier_count)]
    )


def find_placeholder_days(days: np.ndarray) -> np.ndarray:
    """Return those of the sorted, distinct whole `days` that are placeholders or typos.

    They are outside the years 1600 to 2200, or outliers, or isolated and either at a year boundary
    or in the future: many systems store an empty date as 1970-01-01, and an open end as 2030-12-31.
    """
    year = 1970 + days / _DAYS_PER_YEAR
    inliers = days[(year > 1600) & (year < 2200)]
    inliers = np.setdiff1d(inliers, find_outlier_days(inliers))
    today = (datetime.date.today() - _EPOCH.date()).days
    if len(inliers) > 3:
        indicator_count = _is_year_boundary(inliers[-1]) + bool(inliers[-2] <= today < inliers[-1])
        min_gap = (
            _DAYS_PER_YEAR
            if indicator_count == 2
            else max(5 * _DAYS_PER_YEAR, inliers[-2] - inliers[0])
        )
        if indicator_count and inliers[-1] - inliers[-2] > min_gap:
            inliers = inliers[:-1]
    if len(inliers) > 3 and _is_year_boundary(inliers[0]):
        is_epoch = to_date(inliers[0]).year in (1899, 1900, 1904, 1960, 1970)
        if inliers[1] - inliers[0] > (
            2 * _DAYS_PER_YEAR if is_epoch else max(5 * _DAYS_PER_YEAR, inliers[-1] - inliers[1])
        ):
            inliers = inliers[1:]
    return np.setdiff1d(days, inliers)


def _is_year_boundary(day: float) -> bool:
    date = to_date(day)
    return (date.month, date.day) in ((1, 1), (12, 31))


def parse_day_option(name: str, value: Any) -> float:
    """Parse the `value` of the option `name` to a whole day; an ambiguous date is an error."""
    days = {
        _parse_days(_normalise_cell(value), order, _YEARS_PLANNED_AHEAD) for order in ("dmy", "mdy")
    }
    valid = {day for day in days if not np.isnan(day)}
    if len(valid) != 1:
        raise InputError(f"{format_flag(name)} needs a date such as 2024-01-31, not {value!r}.")
    return float(np.floor(valid.pop()))


def to_date(day: float) -> datetime.date:
    return _EPOCH.date() + datetime.timedelta(days=day)


def _normalise_cell(cell: Any) -> str:
    return normalise_text(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell))


def _list_candidate_orders(texts: set[str]) -> list[str]:
    """Return the candidate orders: dots imply day first, and only dashes allow the year first."""
    separators = {match[2] for match in map(_ALL_DIGITS.fullmatch, texts) if match}
    if separators <= {"."}:
        return ["dmy"]
    return list(DATE_ORDERS) if "-" in separators else ["dmy", "mdy"]


def _parse_days(text: str, order: str, years_ahead: int = 0) -> float:
    """Parse `text` to days since the epoch, ignoring any time zone; NaN if it is invalid."""
    try:
        timestamp = _parse_datetime(text, order, years_ahead)
    except ValueError, OverflowError:
        return np.nan
    return (timestamp.replace(tzinfo=None) - _EPOCH) / datetime.timedelta(days=1)


def _parse_datetime(text: str, order: str, years_ahead: int) -> datetime.datetime:
    if _YEAR_FIRST.fullmatch(text):
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(text.upper())
    if match := _ALL_DIGITS.fullmatch(text):
        part = dict(zip(order, match.group(1, 3, 4), strict=True))
        year = int(part["y"]) + 2000 * (len(part["y"]) <= 2)
        timestamp = datetime.datetime(year, int(part["m"]), int(part["d"]))
        timestamp = parse(match[5], default=timestamp) if match[5] else timestamp
    elif _YEAR_FIRST.fullmatch(text):
        if len(text) == 10:
            return datetime.datetime.fromisoformat(re.sub("[/.]", "-", text))
        return parse(text.upper(), default=_EPOCH)
    elif _MONTH_NAME.search(text) and re.search(r"\d{4}|\d\D+\d\d", text):
        spaced = re.sub(r"(?<=[a-z]{3}\d{4}):|(?<=[a-z]{3}\d\d):", " ", text)  # SAS's DATETIME
        timestamp = parse(spaced, default=_EPOCH, dayfirst=order != "ymd", yearfirst=order == "ymd")
    else:
        raise ValueError(text)
    # A two-digit year is the latest such year that has begun, or will within `years_ahead`.
    if (
        str(timestamp.year) not in text
        and timestamp.year > datetime.date.today().year + years_ahead
    ):
        return timestamp.replace(year=timestamp.year - 100)
    return timestamp
