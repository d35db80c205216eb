"""The tables of a committee's reports: progress, logged looks and baseline characteristics."""

import math
from collections.abc import Mapping, Sequence

from bfcox.audit_log.history import LoggedLook, format_date
from bfcox.base import formats
from bfcox.base.formats import TextTable
from bfcox.committee.baseline import (
    BaselineRow,
    BaselineSummary,
    DistinctCountRow,
    QuartileRow,
    Quartiles,
)
from bfcox.data.table import CalendarTime
from bfcox.prediction.trial_progress import TrialProgress


def tabulate_progress(columns: Mapping[str, TrialProgress]) -> TextTable:
    """A column for each named group of patients. Rows that apply to no group are omitted."""
    cells = [_format_progress_cells(progress) for progress in columns.values()]
    labels = dict.fromkeys(label for column in cells for label in column)
    rows = [[label, *(column.get(label, "-") for column in cells)] for label in labels]
    return TextTable(["", *columns], rows)


def _format_progress_cells(progress: TrialProgress) -> dict[str, str]:
    unit = f" ({progress.time_unit})" if progress.time_unit else ""
    cells = {"Patients": f"{progress.patients:,}", "Events": f"{progress.events:,}"}
    if planned := progress.planned_events:
        cells[f"Share of the {planned:,} events planned"] = f"{progress.events / planned:.0%}"
    if progress.competing_events:
        cells["Competing events"] = f"{progress.competing_events:,}"
    if not math.isnan(progress.median_follow_up):
        cells[f"Median follow-up{unit}"] = formats.format_number(progress.median_follow_up, ".3g")
    cells[f"Total follow-up{unit}"] = f"{progress.total_follow_up:,.0f}"
    if recency := progress.recency:
        dates = {
            "First enrolment": recency.first_enrolled,
            "Latest enrolment": recency.last_enrolled,
            "Latest event": recency.last_event,
            "Latest contact": recency.last_contact,
        }
        cells |= {label: format_date(date) for label, date in dates.items() if date is not None}
        if recency.time_since_contact:
            label = f"{'Days' if recency.in_days else 'Time'} since last seen, if without an event"
            gaps = (formats.format_number(time, ".3g") for time in recency.time_since_contact)
            cells[f"{label}: median, 90%, longest"] = ", ".join(gaps)
    return cells


def tabulate_looks_so_far(
    logged_looks: Sequence[tuple[CalendarTime | None, int, int]],
) -> TextTable:
    rows = [
        [str(number), "-" if date is None else format_date(date), f"{n:,}", f"{events:,}"]
        for number, (date, n, events) in enumerate(logged_looks, start=1)
    ]
    return TextTable(["look", "date", "patients", "events"], rows)


def tabulate_changes(looks: Sequence[LoggedLook]) -> TextTable | None:
    """Compare the last two looks, as logged. Returns None if there are fewer than two."""
    if len(looks) < 2:
        return None
    previous, current = looks[-2:]
    rows = [
        ["Patients", *_format_count_change(previous.n, current.n)],
        ["Events", *_format_count_change(previous.events, current.events)],
    ]
    for previous_arm, arm in (
        (previous.treated, current.treated),
        (previous.control, current.control),
    ):
        if previous_arm and arm:
            rows.append(
                [f"Events, {arm.name}", *_format_count_change(previous_arm.events, arm.events)]
            )
    rows.append(["Hazard ratio", str(previous.hr or "-"), str(current.hr or "-"), ""])
    rows.append(
        ["BF10", *(formats.format_ratio(look.log_bf10[0]) for look in (previous, current)), ""]
    )
    names = [
        f"look {look.number}" + ("" if look.date is None else f", {format_date(look.date)}")
        for look in (previous, current)
    ]
    return TextTable(["", *names, "change"], rows)


def _format_count_change(previous: int, current: int) -> list[str]:
    return [f"{previous:,}", f"{current:,}", f"{current - previous:+,}"]


def tabulate_baseline(summary: BaselineSummary) -> TextTable:
    totals = list(summary.patient_counts.values())
    rows = [["Patients", *(f"{total:,}" for total in totals)]]
    rows += [_format_baseline_row(row, totals) for row in summary.rows]
    return TextTable(["", *summary.patient_counts], rows)


def _format_baseline_row(row: BaselineRow, totals: Sequence[int]) -> list[str]:
    if isinstance(row, QuartileRow):
        return [f"{row.column}, median (quartiles)", *map(_format_quartiles, row.quartiles)]
    if isinstance(row, DistinctCountRow):
        counts = (f"{count:,}" for count in row.counts)
        return [f"{row.column}, number of different values", *counts]
    level = "missing" if row.level is None else row.level
    label = level if isinstance(level, str) else formats.format_number(level)
    return [f"{row.column}: {label}", *map(_format_frequency, row.counts, totals, strict=True)]


def _format_quartiles(quartiles: Quartiles | None) -> str:
    if quartiles is None:
        return "-"
    lower, median, upper = (formats.format_number(value, ".3g") for value in quartiles)
    return f"{median} ({lower} to {upper})"


def _format_frequency(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.0%})" if total else "-"
