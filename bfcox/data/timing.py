"""Follow-up times and their calendar, from durations or dates. No unit is assumed."""

from typing import Any

import numpy as np

from bfcox.base.errors import InputError, escape_unprintable
from bfcox.base.values import DAYS_PER_UNIT
from bfcox.data.columns import ColumnReader
from bfcox.data.notes import FirstDayIsOne, NumericEnrolment
from bfcox.data.table import TIE_TOLERANCE, Calendar
from bfcox.data.time_units import infer_enrolment_scale, read_unit, validate_day_numbers
from bfcox.io.cells import build_cell_error, to_numbers
from bfcox.io.dates import is_date_column, to_days
from bfcox.io.names import make_name_key
from bfcox.io.tables import find_optional_column

_EPSILON_DAYS = 1e-6  # in days: less than a second, more than the rounding of a date
_MAX_FOLLOW_UP_YEARS = 500
_PLACEHOLDER_TIMES = [10**digits - 1 for digits in range(3, 10)]
_SINGLE_PRECISION = 2.0**-23
_UNIT_LENGTH_TOLERANCE = 0.02  # a month is also taken as 30 days, and a year as 365


def read_timing(columns: ColumnReader) -> tuple[np.ndarray, Calendar | None, str | None]:
    """Return (follow-up, calendar or None without enrolment, unit of follow-up or None)."""
    spec = columns.spec
    if (spec.time is None) == (spec.end is None):
        raise InputError("Give the follow-up as --time, or as --enrolled with --end: not both.")
    unit = read_unit(columns)
    if spec.end is not None:
        return _read_timing_from_end(columns, unit)
    if columns[spec.time].dtype.kind == "m":
        unit = unit or "days"
    time = _read_durations(columns, spec.time, unit)
    _reject_placeholder_times(columns, time)
    if spec.enrolled is None:
        return time, None, unit
    if not is_date_column(columns[spec.enrolled]):
        enrolled = _read_numeric_enrolment(columns)
        scale = _resolve_scale(columns, enrolled, time, unit)
        time = time if scale == 1 else _round_to_whole_days(time, scale)
        time, first_day = _resolve_first_day(columns, enrolled, time, scale)
        return time, _build_numeric_calendar(enrolled, first_day, scale), unit
    if unit is None:
        raise InputError(
            f"'{spec.enrolled}' holds dates, but the unit of '{spec.time}' is not"
            " stated. Add --time-unit (days, weeks, months or years), or give the dates on which"
            " follow-up ended with --end in place of --time."
        )
    days_per_unit = DAYS_PER_UNIT[unit]
    if (too_long := time * days_per_unit > _MAX_FOLLOW_UP_YEARS * DAYS_PER_UNIT["years"]).any():
        problem = f"in {unit} is over {_MAX_FOLLOW_UP_YEARS} years"
        raise build_cell_error(columns[spec.time], too_long, problem, "Check --time-unit.")
    (enrolled,) = columns.read_days(spec.enrolled)
    time, first_day = _resolve_first_day(
        columns, enrolled, _round_to_whole_days(time, days_per_unit), days_per_unit
    )
    return (
        time,
        Calendar(np.floor(enrolled), _compute_origin(enrolled) - first_day, True, days_per_unit),
        unit,
    )


def read_start(columns: ColumnReader, time: np.ndarray, unit: str | None) -> np.ndarray | None:
    name = columns.spec.start
    if name is None:
        return None
    start = _read_durations(columns, name, unit)
    late = start > time * (1 + TIE_TOLERANCE)
    if late.any():
        raise build_cell_error(columns[name], late, "is after the end of follow-up")
    return start


def _read_durations(columns: ColumnReader, name: Any, unit: str | None) -> np.ndarray:
    column = columns[name]
    if column.dtype.kind == "m":
        values = column.to_numpy() / np.timedelta64(1, "D") / DAYS_PER_UNIT[unit or "days"]
        columns.record_missing(column, np.isnan(values))
    elif column.dtype.kind not in "fiu" and is_date_column(column):
        raise InputError(f"'{name}' holds dates, not durations. Use --enrolled with --end.")
    else:
        values = columns.read_numbers(name)
    is_invalid = (values < 0) | (values > 1e300)
    if is_invalid.any():
        raise build_cell_error(column, is_invalid, "is negative or infinite")
    return values + 0.0  # a copy, without -0.0


def _reject_placeholder_times(columns: ColumnReader, time: np.ndarray) -> None:
    """Reject a time such as 9999 that is over twice every other: it codes a missing value."""
    max_time = np.fmax.reduce(time, initial=0)
    if max_time in _PLACEHOLDER_TIMES and 0 < 2 * time[time < max_time].max(initial=0) < max_time:
        advice = f"Correct it or, if it stands for an unknown time, add `--missing {max_time:.0f}`."
        problem = "has a placeholder, far above the other times,"
        raise build_cell_error(columns[columns.spec.time], time == max_time, problem, advice)


def _read_timing_from_end(
    columns: ColumnReader, unit: str | None
) -> tuple[np.ndarray, Calendar, str | None]:
    """Compute follow-up as `spec.end` minus `spec.enrolled`. Returns the same as `read_timing`."""
    first, last = columns.spec.enrolled, columns.spec.end
    if first is None:
        raise InputError("--end needs --enrolled, from which follow-up is counted.")
    if is_date_column(columns[first]) or is_date_column(columns[last]):
        enrolled, end = columns.read_days(first, last)
        if not (_has_time_of_day(enrolled) and _has_time_of_day(end)):
            enrolled, end = np.floor(enrolled), np.floor(end)
        unit = unit or "days"
        time = np.round((end - enrolled) * 86_400_000) / 86_400_000 / DAYS_PER_UNIT[unit]
        calendar = Calendar(
            np.floor(enrolled), _compute_origin(enrolled), True, DAYS_PER_UNIT[unit]
        )
    else:
        enrolled, end = _read_numeric_enrolment(columns), columns.read_numbers(last)
        scale = _resolve_scale(columns, enrolled, end - enrolled, unit)
        validate_day_numbers(columns[last], end)
        time, calendar = (end - enrolled) / scale, _build_numeric_calendar(enrolled, 0, scale)
    is_invalid = (time < 0) | np.isinf(time)
    if is_invalid.any():
        raise build_cell_error(columns[last], is_invalid, f"is before '{first}', or infinite,")
    return time, calendar, unit


def _read_numeric_enrolment(columns: ColumnReader) -> np.ndarray:
    name = columns.spec.enrolled
    enrolled = columns.read_numbers(name)
    if np.isinf(enrolled).any():
        raise build_cell_error(columns[name], np.isinf(enrolled), "is infinite")
    return enrolled


def _resolve_scale(
    columns: ColumnReader, enrolled: np.ndarray, time: np.ndarray, unit: str | None
) -> float:
    scale = infer_enrolment_scale(columns, enrolled, time, unit)
    column_name = escape_unprintable(str(columns.spec.enrolled))
    columns.notes.append(NumericEnrolment(column_name, unit, is_day_numbers=scale != 1))
    return scale


def _build_numeric_calendar(enrolled: np.ndarray, first_day: int, scale: float) -> Calendar:
    if scale == 1:
        return Calendar(enrolled, enrolled - first_day, dated=False)
    return Calendar(
        np.floor(enrolled), _compute_origin(enrolled) - first_day, True, scale, numbered=True
    )


def _has_time_of_day(days: np.ndarray) -> bool:
    return bool(np.any(days % 1 > 0))


def _compute_origin(enrolled: np.ndarray) -> np.ndarray:
    """Return the origins of follow-up, shifted for times of day so that a look ends its day."""
    return enrolled - (1 - _EPSILON_DAYS) if _has_time_of_day(enrolled) else enrolled


def _bound_rounding_error(time: np.ndarray) -> np.ndarray:
    """Bound the error of each time from decimal rounding of the column and single precision."""
    known = time[~np.isnan(time)]
    tolerance = known * _SINGLE_PRECISION
    decimals = next((n for n in range(9) if np.all(np.abs(known.round(n) - known) <= tolerance)), 9)
    return 0.5 * 10.0**-decimals + time * _SINGLE_PRECISION


def _round_to_whole_days(time: np.ndarray, days_per_unit: float) -> np.ndarray:
    """Undo the rounding of whole days that were converted to months or years, if all rows fit."""
    whole, rounding = np.round(time * days_per_unit) / days_per_unit, _bound_rounding_error(time)
    fits = not np.any((np.abs(whole - time) > rounding) | (rounding * days_per_unit > 0.4))
    return whole if fits else time


def _resolve_first_day(
    columns: ColumnReader, enrolled: np.ndarray, time: np.ndarray, days_per_unit: float
) -> tuple[np.ndarray, int]:
    """Return (follow-up, its value on the day of enrolment: 0, or 1 in CDISC's AVAL).

    If AVAL comes with ADT, both are taken from ADT, which is not rounded.
    """
    spec = columns.spec
    if spec.first_day is not None:
        return time, spec.first_day
    name, dated = spec.time, is_date_column(columns[spec.enrolled])
    if make_name_key(columns[name].name) != "aval":
        return time, 0
    first_day = int(dated or spec.time_unit == "days" or days_per_unit != 1)
    if (end_label := find_optional_column(columns.frame, "ADT")) is not None:
        date_columns = [columns[spec.enrolled], columns[end_label]]
        end = to_days(date_columns, spec.date_order)[1] if dated else to_numbers(date_columns[1])
        span = np.floor(end) - np.floor(enrolled)
        excess = time * days_per_unit - span
        if not np.isnan(excess).all():
            first_day = int(np.nanmedian(excess) > 0.5)
        tolerance = (
            0.5
            if days_per_unit == 1
            else 1 + _bound_rounding_error(time) * days_per_unit + _UNIT_LENGTH_TOLERANCE * span
        )
        if (is_invalid := (np.abs(excess - first_day) > tolerance) | (span < 0)).any():
            problem = f"does not lead from '{spec.enrolled}' to '{end_label}'"
            advice = f"Check --time-unit and --enrolled, or use `--end {end_label}`."
            raise build_cell_error(columns[name], is_invalid, problem, advice)
        time = np.where(np.isnan(excess), time, (span + first_day) / days_per_unit)
    if first_day:
        columns.notes.append(FirstDayIsOne())
    return time, first_day
