"""Identification of the patients lost to follow-up, and of their scheduled end of follow-up."""

from dataclasses import dataclass

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.values import format_flag, parse_list
from bfcox.data.columns import ColumnReader, find_values, match_values
from bfcox.data.load import TrialData
from bfcox.data.table import CENSORED, SurvivalTable
from bfcox.monitoring.schedule import find_cutoff_time
from bfcox.robustness.censoring.results import LossCondition, LossDefinition
from bfcox.robustness.columns import read_labels
from bfcox.robustness.spec import CensoringSpec

_RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Losses:
    """Arrays with one element for each row of a table.

    `censored` marks a patient's last row if it is censored, and `lost` a subset of those.
    `scheduled_end` is the time at which follow-up was due to end, or infinity.
    """

    censored: np.ndarray
    lost: np.ndarray
    scheduled_end: np.ndarray
    definition: LossDefinition


def find_losses(data: TrialData, spec: CensoringSpec) -> Losses:
    """Identify the lost by `spec.lost`, or else by the dates and the planned follow-up."""
    _validate_spec(data, spec)
    table = data.table
    censored = (table.cause == CENSORED) & _mark_last_rows(table)
    scheduled_end, lost = np.full(len(table), np.inf), censored.copy()
    end_date = None
    if calendar := table.calendar:
        now = find_cutoff_time(table)
        scheduled_end = (now - calendar.origin) / calendar.per_time_unit
        lost &= table.time + (spec.lost_after or 0) < scheduled_end * (1 - _RELATIVE_TOLERANCE)
        end_date = calendar.format_time(now)
    if planned := spec.planned_follow_up:
        scheduled_end = np.minimum(scheduled_end, planned)
        lost &= table.time < planned * (1 - _RELATIVE_TOLERANCE)
    conditions: tuple[LossCondition, ...] = ()
    if spec.lost:
        marked, conditions = _match_conditions(data, spec, censored)
        lost = censored & marked
    definition = LossDefinition(
        conditions=conditions,
        end_date=end_date,
        has_cutoff=calendar is not None and calendar.cutoff is not None,
        lost_after=spec.lost_after,
        planned_follow_up=spec.planned_follow_up,
        time_unit=table.labels.time_unit,
    )
    return Losses(censored, lost, np.maximum(scheduled_end, table.time), definition)


def _validate_spec(data: TrialData, spec: CensoringSpec) -> None:
    """Raise InputError unless `spec` identifies the lost, with durations in a known unit."""
    calendar = data.table.calendar
    by_dates = calendar and (calendar.cutoff is not None or spec.lost_after is not None)
    if not (spec.lost or spec.planned_follow_up or by_dates):
        raise InputError(
            "--censoring must know which of the censored patients were lost to follow-up. Name"
            " them, as in `--lost reason=withdrew`; or give --enrolled with --cutoff or"
            " --lost-after; or, if all were to be followed equally long, give --planned-follow-up."
        )
    if calendar and calendar.dated and not data.spec.time_unit:
        for name in ("planned_follow_up",) if spec.lost else ("planned_follow_up", "lost_after"):
            if getattr(spec, name):
                raise InputError(
                    f"The data hold dates, so state the unit of {format_flag(name)} with"
                    " --time-unit."
                )


def _match_conditions(
    data: TrialData, spec: CensoringSpec, censored: np.ndarray
) -> tuple[np.ndarray, tuple[LossCondition, ...]]:
    """Return the mask of rows that meet a condition of `spec.lost`, and the matched conditions."""
    table = data.table
    columns, marked, conditions = ColumnReader(data.spec), np.zeros(len(table), dtype=bool), []
    for name, value in spec.lost:
        column, labels = read_labels(table, columns, name, *parse_list(value))
        owner = f"Column '{column}'"
        codes, absent = match_values(labels, value, owner)
        if spec.requires_lost_values:
            find_values(labels, value, owner)
        marked |= np.isin(labels.codes, codes)
        other_codes = np.setdiff1d(labels.codes[censored], [-1, *codes]).tolist()
        condition = LossCondition(
            column=column,
            values=tuple(labels.names[code] for code in codes),
            absent_values=tuple(map(str, absent)),
            other_values=tuple(labels.names[code] for code in other_codes),
        )
        conditions.append(condition)
    if table.outcome is not None:  # a loss that came after the cutoff was not yet known
        marked &= table.outcome >= 0
    return marked, tuple(conditions)


def _mark_last_rows(table: SurvivalTable) -> np.ndarray:
    """Mark each patient's last row. Raises InputError if an earlier row has an event."""
    if table.patient is None:
        return np.ones(len(table), dtype=bool)
    latest = np.full(table.patient.max() + 1, -np.inf)
    np.maximum.at(latest, table.patient, table.time)
    last = np.asarray(table.time == latest[table.patient])
    if (table.event & ~last).any():
        raise InputError(
            "--censoring imputes one event for a patient, but some patients are followed after an"
            " event. Keep the rows up to each one's first event."
        )
    return last
