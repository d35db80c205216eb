"""Validation of a new look against the logged looks and the planned schedule."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bfcox.audit_log.entries import DataCut
from bfcox.audit_log.history import LoggedLook, format_date
from bfcox.base.errors import InputError
from bfcox.monitoring.schedule import find_cutoff_time, list_planned_looks
from bfcox.monitoring.spec import ScheduleSpec
from bfcox.sequential.stopping import StoppingRule


class NotDueError(InputError):
    """The data are valid, but the schedule does not allow a look with them."""


def check_not_ended(looks: Sequence[LoggedLook], max_events: float | None) -> None:
    """Raise if the trial has ended."""
    if not (efficacy_looks := [look for look in looks if look.kind != "safety"]):
        return
    last = efficacy_looks[-1]
    if max_events and last.events >= max_events:
        cause = f"with its maximum of {max_events:,.0f} events"
    elif last.declared_final:
        cause = "which was its final one"
    else:
        return
    raise NotDueError(
        f"The trial ended at look {last.number}, {cause}. For later data, use `bfcox test`. If that"
        f" look was wrong, supersede it with `--corrects {last.number}` and a --reason."
    )


def check_order(cut: DataCut, looks: Sequence[LoggedLook], number: int) -> None:
    """Raise unless the date of `cut`, as look `number`, is in order with the other `looks`."""
    for look in looks:
        if cut.date is None or type(look.date) is not type(cut.date) or look.number == number:
            continue
        earlier: Any
        later: Any
        earlier, later = (look.date, cut.date) if look.number < number else (cut.date, look.date)
        # One meeting may hold a safety look and a planned one.
        if number <= len(looks):
            is_same_meeting = "safety" in (look.kind, looks[number - 1].kind)
        else:
            is_same_meeting = look.kind == "safety" and look.data_sha256 == cut.digest
        if earlier < later or (earlier == later and is_same_meeting):
            continue
        assert look.date is not None
        if number <= len(looks):
            raise InputError(
                f"These data, up to {format_date(cut.date)}, cannot be look {number}: look"
                f" {look.number} is on {format_date(look.date)}. Give the look's date with"
                f" --cutoff, or correct look {look.number} first."
            )
        raise NotDueError(
            f"The log already has a look on {format_date(look.date)}, and these are other data,"
            f" up to {format_date(cut.date)}. If they are for a later meeting, give its date with"
            " --cutoff."
            f" If they correct look {look.number}, add `--corrects {look.number}` and a --reason."
        )


def list_due_looks(
    cut: DataCut, earlier: Sequence[LoggedLook], schedule: ScheduleSpec, max_events: float | None
) -> list[str] | None:
    """Return the labels of the planned looks that `cut` has reached and `earlier` has not used.

    Returns None if the plan has no schedule, in which case a look is always due.
    """
    calendar = cut.table.calendar
    counts, calendar_times = list_planned_looks(cut.table, schedule)
    if not counts and not calendar_times:
        return None
    if max_events:
        counts = [*(count for count in counts if count < max_events), round(max_events)]
    dates: list[Any] = [
        calendar.to_display_time(calendar_time) for calendar_time in calendar_times if calendar
    ]

    def list_reached_looks(look: DataCut | LoggedLook) -> list[str]:
        look_date: Any = look.date
        reached_dates: list[Any] = [
            day for day in dates if type(day) is type(look_date) and day <= look_date
        ]
        count_labels = [f"{count:,} events" for count in counts if count <= look.events]
        return [*count_labels, *map(format_date, reached_dates)]

    efficacy_looks = [look for look in earlier if look.kind != "safety"]
    passed = {planned for look in efficacy_looks for planned in list_reached_looks(look)}
    due = [planned for planned in list_reached_looks(cut) if planned not in passed]
    replaced_count = _count_replaced_looks(
        efficacy_looks, [len(list_reached_looks(look)) for look in efficacy_looks]
    )
    if max_events and cut.events >= max_events:
        return due[replaced_count:] or [f"{max_events:,.0f} events"]
    return due[replaced_count:]


def is_last_date(cut: DataCut, schedule: ScheduleSpec) -> bool:
    """Whether `cut` has reached the date of the final look, in a schedule that ends at a date."""
    if not schedule.ends_at_last_date:
        return False
    return list_planned_looks(cut.table, schedule)[1][-1] <= find_cutoff_time(cut.table)


def select_thresholds_by_date(
    cut: DataCut, rule: StoppingRule, schedule: ScheduleSpec, *, final: bool
) -> StoppingRule:
    """Select the thresholds of the last planned date reached, regardless of the looks logged.

    Returns `rule` unchanged unless its thresholds are given by date.
    """
    if (reached_count := _count_dates_reached(cut, schedule)) is None:
        return rule
    index = -1 if final or rule.is_final_count(cut.events) else max(reached_count - 1, 0)
    upper, lower = (x[index] if isinstance(x, tuple) else x for x in (rule.upper, rule.lower))
    return replace(rule, upper=upper, lower=lower)


def _count_dates_reached(cut: DataCut, schedule: ScheduleSpec) -> int | None:
    """Count the planned dates reached; None unless the looks are dates with a threshold each."""
    counts, calendar_times = list_planned_looks(cut.table, schedule)
    if counts or schedule.every or not (calendar_times and schedule.has_thresholds_by_look):
        return None
    return bisect_right(calendar_times, find_cutoff_time(cut.table))


def list_remaining_counts(looks: Sequence[LoggedLook], counts: Sequence[int]) -> list[int]:
    """Return the planned event `counts` that no logged look has used."""
    efficacy_looks = [look for look in looks if look.kind != "safety"]
    reached_counts = [sum(count <= look.events for count in counts) for look in efficacy_looks]
    remaining = list(counts[max(reached_counts, default=0) :])
    return remaining[_count_replaced_looks(efficacy_looks, reached_counts) :] or remaining[-1:]


def _count_replaced_looks(
    efficacy_looks: Sequence[LoggedLook], reached_counts: Sequence[int]
) -> int:
    """Count the planned looks not yet reached that off-schedule looks have replaced.

    Each off-schedule look replaces the next planned one. `reached_counts` holds the number of
    planned looks that each of `efficacy_looks` had reached.
    """
    replaced_count = 0
    for look, newly_reached in zip(
        efficacy_looks, np.diff([0, *reached_counts]).tolist(), strict=True
    ):
        replaced_count = max(replaced_count - max(newly_reached, 0), 0) + look.off_schedule
    return replaced_count
