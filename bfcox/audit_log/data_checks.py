"""Data-quality warnings. Each blocks logging a look until a reason is given, and is then stored."""

import numpy as np

from bfcox.audit_log.history import LoggedLook
from bfcox.base.errors import format_list
from bfcox.data.load import TrialData
from bfcox.data.table import SurvivalTable
from bfcox.monitoring.schedule import compute_end_times, find_cutoff_time

_MAX_OUTLIERS = 3  # rows
_TAIL_ROWS = 10  # rows before a gap, whose range estimates the usual spacing of late dates
_MIN_GAP_IN_DAYS = 60
_MISTYPED_YEAR_IN_DAYS = 300


def find_data_warnings(data: TrialData, previous_look: LoggedLook | None) -> list[str]:
    """Return the warnings for `data`, comparing its counts with those of `previous_look`."""
    table = data.table
    warnings = _find_count_decreases(table, previous_look) if previous_look else []
    if calendar := table.calendar:
        latest = compute_end_times(table).max()
        if find_cutoff_time(table) - latest > latest - calendar.enrolled.min():
            warnings.append(
                f"The cutoff is long after the data end, on {calendar.to_display_time(latest)}."
                " Check its year."
            )
        # A cutoff would hide a mistyped date, and with it any event on that date.
        warnings += _find_date_outliers(data.uncut_table)
    return warnings


def _find_count_decreases(table: SurvivalTable, previous_look: LoggedLook) -> list[str]:
    """Warn of patient or event counts that have decreased: in total or, failing that, in an arm."""
    groups = [("", np.ones(len(table), dtype=bool), previous_look.n, previous_look.events)]
    for arm, rows in ((previous_look.control, ~table.arm), (previous_look.treated, table.arm)):
        if arm:
            groups.append((f" in the arm '{arm.name}'", rows, arm.n or 0, arm.events))
    for scope, rows, patients, events in groups:
        counts = [
            ("patient", table.count_patients(rows), patients),
            ("event", int(table.event[rows].sum()), events),
        ]
        warnings = [
            f"There are fewer {noun}s{scope} than at look {previous_look.number}:"
            f" {count:,} against {previous_count:,}."
            for noun, count, previous_count in counts
            if count < previous_count
        ]
        if warnings:
            return warnings
    return []


def _find_date_outliers(table: SurvivalTable) -> list[str]:
    calendar = table.calendar
    assert calendar is not None
    ends, warnings = compute_end_times(table), []
    if len(rows := _find_end_outliers(ends, calendar.enrolled.min(), calendar.dated)):
        last_regular_end = calendar.to_display_time(np.delete(ends, rows).max())
        warnings.append(
            f"{_format_rows(table, rows)}, follow-up ends as late as"
            f" {calendar.to_display_time(ends.max())},"
            f" far past all the rest, which end by {last_regular_end}. Check the year."
        )
    if calendar.dated and len(table) > _TAIL_ROWS:
        first, second = np.partition(calendar.enrolled, 1)[:2]
        if second - first > max(np.median(ends) - second, _MISTYPED_YEAR_IN_DAYS):
            warnings.append(
                f"{_format_rows(table, calendar.enrolled.argsort()[:1])}, enrolment is on"
                f" {calendar.to_display_time(first)}, far before all the rest, which begin on"
                f" {calendar.to_display_time(second)}. Check the year."
            )
    return warnings


def _find_end_outliers(ends: np.ndarray, start: float, dated: bool) -> np.ndarray:
    """Return the indices of up to `_MAX_OUTLIERS` last `ends` that follow an implausible gap.

    The gap must exceed three times the trial's duration before it, or else both a tenth of that
    duration and ten times the range of the `_TAIL_ROWS` rows before it. Uncensored exponential
    times have such a gap in under 1% of trials.
    """
    order = ends.argsort()
    for outlier_count in range(1, min(_MAX_OUTLIERS, len(ends) - _TAIL_ROWS) + 1):
        tail = ends[order[-outlier_count - _TAIL_ROWS : -outlier_count]]
        gap, span = ends[order[-outlier_count]] - tail[-1], tail[-1] - start
        max_gap = min(3 * span, max(span / 10, 10 * (tail[-1] - tail[0])))
        if gap > max(max_gap, _MIN_GAP_IN_DAYS if dated else 0):
            return order[-outlier_count:]
    return order[:0]


def _format_rows(table: SurvivalTable, rows: np.ndarray) -> str:
    """Identify rows by position, since logs and reports must not contain patient identifiers."""
    positions = rows if table.rows is None else table.rows[rows]
    return f"In row {format_list(np.sort(positions + 1).tolist())} below the header"
