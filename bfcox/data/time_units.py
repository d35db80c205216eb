"""The unit of follow-up, and the scale of a numeric enrolment column relative to it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, format_list
from bfcox.base.values import DAYS_PER_UNIT
from bfcox.data.columns import ColumnReader, split_name_words
from bfcox.io.cells import build_cell_error, normalise_label, to_labels
from bfcox.io.dates import find_outlier_days
from bfcox.io.tables import find_optional_column

_UNITS = {
    spelling: unit
    for unit, short in {
        "hours": "h hr hrs",
        "days": "d",
        "weeks": "w wk wks",
        "months": "mo mos mon mth mths",
        "years": "y yr yrs",
    }.items()
    for spelling in (unit, unit[:-1], f"{unit[:-1]}(s)", *short.split())
}
_CALENDAR_YEARS = (1900, 2100)
# Ranges of day numbers: of spreadsheets and statistical packages, ordinals, and Julian days.
_DAY_NUMBERS = ((2100, 80_000), (690_000, 770_000), (2_410_000, 2_490_000))
_MAX_ENROLMENT_RATIO = 1000  # times the longest follow-up
_MAX_ENROLMENT_YEARS = 100  # of enrolment
_DATE_ADVICE = "Save the column as dates, such as 2024-01-31."


def read_unit(columns: ColumnReader) -> str | None:
    """Return the unit of follow-up, from `spec.time_unit` or a column such as CDISC's AVALU."""
    stated, time = columns.spec.time_unit, columns.spec.time
    if time is None:
        return stated
    time_label = columns[time].name
    cdisc_names = ["AVALU"] if split_name_words(time_label) == "aval" else []
    name = find_optional_column(
        columns.frame, *cdisc_names, f"{time_label} unit", f"{time_label} units"
    )
    unit_labels = () if name is None else to_labels(columns[name], columns.missing).names
    units = {_UNITS.get(normalise_label(text), normalise_label(text)) for text in unit_labels}
    if len(units) > 1:
        raise InputError(
            f"Column '{name}' gives '{time}' several units: {format_list(unit_labels)}."
            " Convert them to one."
        )
    if not units:
        return stated
    (unit,) = units
    if stated not in (None, unit) and unit in _UNITS.values():
        raise InputError(
            f"Column '{name}' says that '{time}' is in {unit}, but --time-unit says {stated}."
        )
    return unit if unit in DAYS_PER_UNIT else stated


def infer_enrolment_scale(
    columns: ColumnReader, enrolled: np.ndarray, time: np.ndarray, unit: str | None
) -> float:
    """Return the number of units of the numeric `enrolled` in one unit of follow-up `time`.

    That is the days in `unit` if `enrolled` holds day numbers, and otherwise 1. Raises InputError
    if `enrolled` cannot be on the scale of follow-up.
    """
    name = columns.spec.enrolled
    known = enrolled[~np.isnan(enrolled)]
    if not len(known):
        return 1.0
    first, last = known.min(), known.max()
    if first > 10_000 and (form := _detect_date_format(known)):
        raise InputError(f"'{name}' seems to hold dates as {form}. {_DATE_ADVICE}")
    validate_day_numbers(columns[name], enrolled)

    if columns.spec.end is not None:
        return _infer_scale_from_end(columns, first, last, time, unit)
    implied_unit = unit or _find_unit_in_name(columns[columns.spec.time].name)
    max_time = np.fmax.reduce(time)
    if _is_day_number_range(first, last):
        if not unit:
            _require_follow_up_in_days(columns, implied_unit, max_time)
        return DAYS_PER_UNIT[unit or "days"]
    if not _is_calendar_year_range(first, last):
        _validate_shared_scale(columns, first, last, implied_unit, max_time)
    elif implied_unit != "years":
        raise InputError(
            f"'{name}' seems to hold calendar years, but '{columns.spec.time}' is not stated to be"
            f" in years. {_DATE_ADVICE} Or give follow-up in years, with `--time-unit years`."
        )
    return 1.0


def _is_day_number_range(first: float, last: float) -> bool:
    return any(low < first and last < high for low, high in _DAY_NUMBERS)


def _is_calendar_year_range(first: float, last: float) -> bool:
    return _CALENDAR_YEARS[0] < first and last < _CALENDAR_YEARS[1]


def _infer_scale_from_end(
    columns: ColumnReader, first: float, last: float, time: np.ndarray, unit: str | None
) -> float:
    """Return the scale where `time` is end minus enrolment, and enrolment is in [first, last]."""
    name = columns.spec.enrolled
    min_time, max_time = np.fmin.reduce(time), np.fmax.reduce(time)
    if min_time > max(_DAY_NUMBERS[0][0], 2 * (max_time - min_time)):
        raise InputError(f"'{name}' and '{columns.spec.end}' are not on one scale. {_DATE_ADVICE}")
    if not unit:
        return 1.0
    if _is_day_number_range(first, last):
        return DAYS_PER_UNIT[unit]
    if first > _DAY_NUMBERS[0][1] or (_is_calendar_year_range(first, last) and unit != "years"):
        raise InputError(f"'{name}' holds numbers that cannot be {unit}. {_DATE_ADVICE}")
    return 1.0


def _require_follow_up_in_days(
    columns: ColumnReader, implied_unit: str | None, max_time: float
) -> None:
    """Without --time-unit, day numbers are accepted only if follow-up is evidently in days."""
    if implied_unit == "days" or (
        implied_unit is None and _is_follow_up_in_days(columns, max_time)
    ):
        return
    raise InputError(
        f"'{columns.spec.enrolled}' holds numbers that look like day counts, but the unit of"
        f" '{columns.spec.time}' is not stated. Add --time-unit (days, weeks, months or years)."
    )


def _validate_shared_scale(
    columns: ColumnReader, first: float, last: float, implied_unit: str | None, max_time: float
) -> None:
    """Reject enrolment in [first, last] whose range or column name contradicts `implied_unit`."""
    name, time_name = columns.spec.enrolled, columns.spec.time
    years = (last - first) * DAYS_PER_UNIT.get(implied_unit or "", 0) / DAYS_PER_UNIT["years"]
    is_too_late = implied_unit in DAYS_PER_UNIT and first > _DAY_NUMBERS[0][1]
    if (
        is_too_late
        or years > _MAX_ENROLMENT_YEARS
        or last - first > _MAX_ENROLMENT_RATIO * max_time > 0
    ):
        raise InputError(
            f"'{name}' runs from {first:.10g} to {last:.10g}, which cannot be on the scale of"
            f" '{time_name}' (at most {max_time:.6g}). {_DATE_ADVICE}"
        )
    enrolment_unit = _find_unit_in_name(columns[name].name)
    if enrolment_unit and implied_unit and enrolment_unit != implied_unit:
        raise InputError(
            f"By its name, '{name}' is in {enrolment_unit}, but '{time_name}' is in"
            f" {implied_unit}. Put both in one unit."
        )


def validate_day_numbers(column: pd.Series, numbers: np.ndarray) -> None:
    """Among a spreadsheet's day numbers, reject outliers such as 0 and 99999."""
    known = numbers[np.isfinite(numbers)]
    if not len(known) or not 7000 < np.median(known) < 60_000 or (known % 1).any():
        return
    days = np.unique(known)
    outliers = np.union1d(find_outlier_days(days), days[days <= 0])
    inliers = np.setdiff1d(days, outliers)
    if len(outliers) and np.ptp(inliers) < min(10_000, inliers[0] / 2):
        advice = "If that stands for an unknown date, name it in --missing."
        raise build_cell_error(
            column, np.isin(numbers, outliers), "is far from the other days", advice
        )


def _is_follow_up_in_days(columns: ColumnReader, max_time: float) -> bool:
    """Whether follow-up is too long for weeks or more, or is checked against CDISC's ADT."""
    is_aval = split_name_words(columns[columns.spec.time].name) == "aval"
    return max_time > 365 or (is_aval and find_optional_column(columns.frame, "ADT") is not None)


def _find_unit_in_name(name: Any) -> str | None:
    units = {_UNITS.get(word) for word in split_name_words(name).split() if len(word) > 2} - {None}
    return units.pop() if len(units) == 1 and not re.search(r"\d", str(name)) else None


def _detect_date_format(numbers: np.ndarray) -> str | None:
    """Describe the date format that all `numbers` fit, such as 20240131; None if there is none."""
    if numbers.max() < 60_000 or numbers.max() > 1e8 or (numbers % 1).any():
        return None
    whole = np.unique(numbers).astype(np.int64)

    def is_within(values: np.ndarray, low: int, high: int) -> bool:
        return bool(np.all((low <= values) & (values <= high)))

    def is_day_and_month(digits: np.ndarray) -> bool:
        one, other = np.divmod(digits, 100)
        return is_within(np.minimum(one, other), 1, 12) and is_within(np.maximum(one, other), 1, 31)

    if is_within(whole // 100, *_CALENDAR_YEARS) and is_within(whole % 100, 1, 12):
        return "year and month"
    if is_within(whole % 10_000, *_CALENDAR_YEARS) and is_day_and_month(whole // 10_000):
        return "eight digits"
    if whole[-1] < 1e6 and (is_day_and_month(whole // 100) or is_day_and_month(whole % 10_000)):
        return "six digits"
    return None
