"""Pooled summaries of enrolment, events and follow-up. No patient's arm is read."""

import math
from dataclasses import dataclass, field

import numpy as np

from bfcox.cox.classical.kaplan_meier import estimate_median_follow_up, find_last_rows
from bfcox.data.table import CENSORED, EVENT, Calendar, CalendarTime, SurvivalTable
from bfcox.monitoring.schedule import compute_end_times, find_cutoff_time
from bfcox.prediction.forecast import Forecast


@dataclass(frozen=True)
class Accrual:
    """Sorted calendar times of enrolments and events, and the planned (times, patients) curve."""

    enrolments: np.ndarray
    events: np.ndarray
    now: float
    planned: tuple[np.ndarray, np.ndarray] | None
    calendar: Calendar


@dataclass(frozen=True)
class DataRecency:
    """How recent the data are.

    `time_since_contact` is the median, 90th percentile and maximum of the time since a patient
    without an event was last seen.
    """

    date: CalendarTime
    first_enrolled: CalendarTime
    last_enrolled: CalendarTime
    last_event: CalendarTime | None
    last_contact: CalendarTime
    time_since_contact: tuple[float, ...]
    in_days: bool


@dataclass(frozen=True)
class TrialProgress:
    patients: int
    events: int
    competing_events: int
    planned_events: int | None
    median_follow_up: float
    total_follow_up: float
    time_unit: str | None
    recency: DataRecency | None
    forecast: Forecast
    accrual: Accrual | None = field(repr=False)


def summarise_progress(
    table: SurvivalTable,
    forecast: Forecast,
    planned_events: int | None,
    rows: np.ndarray | None = None,
) -> TrialProgress:
    """Summarise `table`, or its `rows` as of the whole table's cutoff."""
    now = find_cutoff_time(table) if table.calendar else math.nan
    table = table if rows is None else table.take(rows)
    recency = accrual = None
    if calendar := table.calendar:
        last, ends = find_last_rows(table), compute_end_times(table)
        enrolments, events = np.sort(calendar.enrolled[last]), np.sort(ends[table.event])
        time_since_contact = now - ends[last & (table.cause == CENSORED)]
        recency = DataRecency(
            date=calendar.to_display_time(now),
            first_enrolled=calendar.to_display_time(enrolments[0]),
            last_enrolled=calendar.to_display_time(enrolments[-1]),
            last_event=calendar.to_display_time(events[-1]) if len(events) else None,
            last_contact=calendar.to_display_time(ends.max()),
            time_since_contact=tuple(np.quantile(time_since_contact.clip(0), [0.5, 0.9, 1]))
            if len(time_since_contact)
            else (),
            in_days=calendar.dated,
        )
        accrual = Accrual(enrolments, events, now, forecast.planned_accrual, calendar)
    return TrialProgress(
        patients=table.count_patients(),
        events=int(table.event.sum()),
        competing_events=int(np.count_nonzero(table.cause > EVENT)),
        planned_events=planned_events,
        median_follow_up=estimate_median_follow_up(table),
        total_follow_up=float(np.sum(table.time - (0 if table.start is None else table.start))),
        time_unit=table.labels.time_unit,
        recency=recency,
        forecast=forecast,
        accrual=accrual,
    )
