"""Forecasts of accrual and of the next look from pooled data. No patient's arm is read."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.data.table import Calendar, CalendarTime, SurvivalTable
from bfcox.monitoring.schedule import find_cutoff_time
from bfcox.planning.expectation import compute_expected_patients
from bfcox.prediction.notes import ForecastUnavailable, PooledForecastBasis
from bfcox.prediction.posterior_predictive import (
    RunningTrial,
    build_running_assumptions,
    build_running_trial,
)
from bfcox.prediction.spec import ForecastSpec

_MAX_CELLS, _MIN_RUNS, _MAX_RUNS = 2_000_000, 20, 2000
_HORIZON_MULTIPLE = 100  # of the trial's duration so far; later dates are reported as never


@dataclass(frozen=True)
class Forecast:
    """Accrual against the plan, and the next look. Unknown values are None.

    The next look is due at `next_events` or, if that is None, on a planned `next_date`. `earliest`
    and `latest` bound a 90% prediction interval for the date of `next_events`.
    """

    patients: int
    planned_patients: float | None = None  # by now
    planned_total: int | None = None
    next_events: int | None = None
    next_date: CalendarTime | None = None
    earliest: CalendarTime | None = None
    latest: CalendarTime | None = None
    notes: tuple[Note | str, ...] = ()
    planned_accrual: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)


def forecast_next_look(
    table: SurvivalTable, spec: ForecastSpec, completed_look_count: int | None = None
) -> Forecast:
    """Forecast the next look. The first `completed_look_count` planned looks are skipped."""
    result, calendar = Forecast(table.count_patients()), table.calendar
    events = int(table.event.sum())
    planned = spec.schedule.list_counts_to_end(until=spec.schedule.max_events or 2 * events + 1)
    counts = [count for count in planned[completed_look_count:] or planned[-1:] if count > events]
    result = replace(result, next_events=counts[0] if counts else None)
    if calendar is None:
        return result
    dates = list_remaining_dates(table, spec)
    try:
        result = _with_planned_accrual(result, table, calendar, spec)
        if counts:
            result, count_time = _with_next_count(result, table, calendar, spec, counts[0])
            dates = [date for date in dates if date < count_time]
    except InputError as error:
        result = replace(result, notes=(ForecastUnavailable(str(error)),))
    if not dates:
        return result
    return replace(
        result,
        next_events=None,
        next_date=calendar.to_display_time(dates[0]),
        earliest=None,
        latest=None,
    )


def list_remaining_dates(table: SurvivalTable, spec: ForecastSpec) -> list[float]:
    """The sorted calendar times of the looks that are planned by date and still to come."""
    if table.calendar is None:
        return []
    now = find_cutoff_time(table)
    dates = (table.calendar.parse_time("dates", date) for date in spec.schedule.dates)
    return sorted(date for date in dates if date > now)


def simulate_event_times(trial: RunningTrial, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Simulated event times from the first enrolment, and the follow-up at each event.

    Both are (runs, patients), in calendar order. A censored patient's event time is infinite.
    """
    runs = min(max(_MAX_CELLS // trial.n, _MIN_RUNS), _MAX_RUNS)
    drawn, _ = trial.draw_trials(np.random.default_rng(seed), runs)
    assert drawn.calendar is not None
    event_times = np.where(drawn.event, drawn.calendar.origin + drawn.time, np.inf)
    order = event_times.argsort(axis=1)
    return np.take_along_axis(event_times, order, 1), np.take_along_axis(drawn.time, order, 1)


def build_pooled_trial(table: SurvivalTable, spec: ForecastSpec) -> tuple[RunningTrial, list[Note]]:
    """The running trial without arms, strata or covariates."""
    pooled = replace(table, treated=np.zeros(len(table), dtype=bool), stratum=None, covariates=())
    return build_running_trial(pooled, spec)


def _with_planned_accrual(
    result: Forecast, table: SurvivalTable, calendar: Calendar, spec: ForecastSpec
) -> Forecast:
    planned = spec.assumptions
    if sum(map(bool, (planned.n, planned.accrual, planned.accrual_rates))) < 2:
        return result
    assumptions = build_running_assumptions(table, spec)
    first, unit = calendar.enrolled.min(), calendar.per_time_unit
    now = (find_cutoff_time(table) - first) / unit
    knots = np.unique(np.minimum([0, *assumptions.accrual_breaks, math.inf], assumptions.accrual))
    return replace(
        result,
        planned_patients=float(compute_expected_patients(assumptions, now)),
        planned_total=assumptions.n,
        planned_accrual=(first + knots * unit, compute_expected_patients(assumptions, knots)),
    )


def _with_next_count(
    result: Forecast, table: SurvivalTable, calendar: Calendar, spec: ForecastSpec, count: int
) -> tuple[Forecast, float]:
    """Add the predicted date of `count` events. Also returns its median as a calendar time."""
    trial, (_, follow_up, enrolment) = build_pooled_trial(table, spec)
    times = np.full(3, np.inf)
    if count <= trial.n:
        calendar_times = np.maximum(
            simulate_event_times(trial, spec.seed)[0][:, count - 1], trial.now
        )
        times = np.quantile(calendar_times, [0.5, 0.05, 0.95], method="inverted_cdf")
    dates: list[CalendarTime | None] = []
    calendar_times = calendar.origin.min() + times * calendar.per_time_unit
    for time, calendar_time in zip(times, calendar_times.tolist(), strict=True):
        is_within_horizon = time < _HORIZON_MULTIPLE * trial.now
        dates.append(
            calendar.to_display_time(math.ceil(calendar_time) if calendar.dated else calendar_time)
            if is_within_horizon
            else None
        )
    note = PooledForecastBasis(follow_up, enrolment, is_reachable=dates[0] is not None)
    dated = replace(result, next_date=dates[0], earliest=dates[1], latest=dates[2], notes=(note,))
    return dated, float(calendar_times[0])
