"""The times of the looks, and the data available at each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bfcox.base.errors import InputError
from bfcox.data.table import TIE_TOLERANCE, CalendarTime, SurvivalTable
from bfcox.monitoring.replay import compute_replay_order
from bfcox.monitoring.spec import ScheduleSpec
from bfcox.sequential.stopping import StoppingRule

MAX_LOOKS_TIMES_ROWS = 2e10
_CELLS_PER_BATCH = 2**16


@dataclass(frozen=True)
class Schedule:
    """Looks at `times`: calendar times or, in a replay, numbers of patients.

    The table is sorted by `arrival`, the time on that scale at which each row enters the data.
    """

    table: SurvivalTable
    arrival: np.ndarray
    times: np.ndarray
    not_reached: tuple[Any, ...] = ()  # planned event counts and dates

    def list_dates(self) -> list[CalendarTime | None]:
        calendar = self.table.calendar
        return [
            calendar.to_display_time(time) if calendar else None for time in self.times.tolist()
        ]

    def cut_table(self, look: int) -> SurvivalTable:
        time = self.times[look]
        return (
            self.table.cut(time) if self.table.calendar else self.table.take(self.arrival <= time)
        )

    def split_batches(self) -> list[np.ndarray]:
        """The look times, in batches of about `_CELLS_PER_BATCH` looks times rows."""
        size = max(1, _CELLS_PER_BATCH // len(self.table))
        return np.split(self.times, range(size, len(self.times), size))

    def compute_follow_up(self, times: np.ndarray) -> tuple[SurvivalTable, np.ndarray, np.ndarray]:
        """The rows that arrive by the last of `times`, and their follow-up and event indicator.

        Both arrays have the shape (looks, rows). Follow-up is negative before a row arrives.
        """
        last = times[-1] + abs(times[-1]) * TIE_TOLERANCE
        rows = slice(max(1, self.arrival.searchsorted(last, side="right")))
        table = self.table.take(rows)
        if table.calendar:
            return table, *table.compute_follow_up(times)
        present = self.arrival[rows] <= times[:, None]
        return table, np.where(present, table.time, -1.0), table.event & present


def plan_looks(table: SurvivalTable, spec: ScheduleSpec, rule: StoppingRule) -> Schedule:
    """The looks of `spec` that `table` reaches, up to the rule's `max_events`."""
    table, arrival = _sort_by_arrival(table, spec)
    ends = compute_end_times(table) if table.calendar else arrival
    event_times = np.sort(ends[table.event])
    times, not_reached = _list_look_times(table, spec, arrival, event_times)
    max_events = round(rule.max_events or 0)
    if 0 < max_events <= len(event_times):
        may_overrun = rule.has_error_spending and not spec.every
        times, not_reached = _truncate_times(times, event_times[max_events - 1], may_overrun), []
    elif max_events and max_events not in not_reached:
        earlier = [look for look in not_reached if not isinstance(look, int) or look < max_events]
        not_reached = [*earlier, max_events]
    distinct_times = _deduplicate_times(times, table)
    _validate_look_count(len(distinct_times), len(table))
    return Schedule(table, arrival, distinct_times, tuple(not_reached))


def _sort_by_arrival(table: SurvivalTable, spec: ScheduleSpec) -> tuple[SurvivalTable, np.ndarray]:
    """The sorted table, and each row's enrolment time or, in a replay, its patient's position."""
    arrival = (
        table.calendar.enrolled
        if table.calendar
        else compute_replay_order(table, spec.shuffle, spec.seed)
    )
    order = arrival.argsort(kind="stable")
    return table.take(order), arrival[order]


def _list_look_times(
    table: SurvivalTable, spec: ScheduleSpec, arrival: np.ndarray, event_times: np.ndarray
) -> tuple[list[float], list[Any]]:
    """(The times of the looks reached, the event counts and dates of those not reached).

    By default there is a look on each date with an event or, in a replay, after each patient.
    """
    counts, dates = list_planned_looks(table, spec)
    latest = find_cutoff_time(table) if table.calendar else arrival[-1]
    if not (counts or dates or spec.every):
        return list(event_times if table.calendar else arrival) or [latest], []
    times = [event_times[count - 1] for count in counts if count <= len(event_times)]
    times += [date for date in dates if date <= latest]
    not_reached: list[Any] = [count for count in counts if count > len(event_times)]
    not_reached += [
        table.calendar.to_display_time(date) for date in dates if table.calendar and date > latest
    ]
    return times, not_reached


def _truncate_times(times: list[float], final_time: float, may_overrun: bool) -> list[float]:
    """End at `final_time` or, if `may_overrun`, at the first of `times` that is not before it."""
    if may_overrun:
        final_time = min((time for time in times if time >= final_time), default=final_time)
    return [*(time for time in times if time < final_time), final_time]


def _deduplicate_times(times: list[float], table: SurvivalTable) -> np.ndarray:
    """Sort `times`, and merge calendar times that differ only by floating-point rounding."""
    distinct = np.unique(times).astype(float)
    if table.calendar and len(distinct):
        return distinct[np.append(np.diff(distinct) > 1e-14 * np.abs(distinct[1:]), True)]
    return distinct


def _validate_look_count(look_count: int, row_count: int) -> None:
    if look_count * row_count > MAX_LOOKS_TIMES_ROWS:
        raise InputError(
            f"{look_count:,} looks at {row_count:,} rows are past the limit of"
            f" {MAX_LOOKS_TIMES_ROWS:.0e} looks times rows. Look less often, with --every."
        )


def compute_end_times(table: SurvivalTable) -> np.ndarray:
    """The calendar time (a whole day, if dated) at which each row's end of follow-up is known."""
    calendar = table.calendar
    assert calendar is not None
    if not calendar.dated:
        return np.maximum(calendar.origin + table.time, calendar.enrolled)
    days = table.time * (1 - TIE_TOLERANCE / 4) * calendar.per_time_unit
    return np.maximum(np.ceil(calendar.origin + days), calendar.enrolled)


def find_cutoff_time(table: SurvivalTable) -> float:
    """The cutoff if there is one, else the latest end of follow-up, as a calendar time."""
    if table.calendar and table.calendar.cutoff is not None:
        return table.calendar.cutoff
    return float(compute_end_times(table).max())


def list_planned_looks(table: SurvivalTable, spec: ScheduleSpec) -> tuple[list[int], list[float]]:
    """The (event counts, calendar times) of the looks in `spec`."""
    if spec.fractions and not spec.max_events:
        raise InputError("--fractions are shares of the planned events: give --max-events too.")
    counts = spec.list_counts(until=int(table.event.sum()) + 1)
    dates, calendar = spec.dates, table.calendar
    if dates and calendar is None:
        raise InputError("Looks on dates need --enrolled.")
    times = [calendar.parse_time("dates", date) for date in dates if calendar]
    if spec.has_thresholds_by_look and sorted(set(times)) != times:
        raise InputError("With a threshold for each look, --dates must rise. Put both in order.")
    return counts, sorted(times)
