"""The stopping rule of one comparison, for its schedule and its data."""

from dataclasses import replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.data.table import SurvivalTable
from bfcox.monitoring.spec import ComparisonSpec, ScheduleSpec, ShapeSpec
from bfcox.sequential.scale import ZScale
from bfcox.sequential.stopping import StoppingRule


def build_rule(comparison: ComparisonSpec, table: SurvivalTable | None = None) -> StoppingRule:
    """The rule with its planned looks and its z scale, and no boundaries yet.

    Give the `table` where the rule is to decide on data. Where the looks are event counts alone,
    the last of them ends the trial.
    """
    schedule, settings = comparison.schedule, comparison.analysis
    max_events, planned = _plan_event_counts(schedule)
    scale = ZScale(settings.prior, settings.hypotheses, _find_treated_fraction(comparison, table))
    spec = replace(comparison.stopping, max_events=max_events, planned=planned, scale=scale)
    rule = StoppingRule.from_spec(spec)
    if table is not None:
        _validate_shape(comparison)
    if schedule.dates and not (schedule.list_counts() or schedule.every):
        rule.check_thresholds(len(schedule.dates))
    elif planned or schedule.fractions:
        rule.check_thresholds(len(planned or schedule.fractions))
    return rule


def _plan_event_counts(schedule: ScheduleSpec) -> tuple[int | None, tuple[float, ...]]:
    """The events at the last look, and those at every look if all are known in advance."""
    if schedule.expected_events:
        return None, schedule.expected_events
    max_events, counts, every = schedule.max_events, schedule.list_counts(), schedule.every
    if counts and not (max_events or every or schedule.dates):
        max_events = counts[-1]
    if not (max_events and (counts or every)) or schedule.dates:
        return max_events, ()
    steps = range(every, max_events, every) if every else ()
    planned = {*(count for count in counts if count < max_events), *steps, max_events}
    return max_events, tuple(sorted(planned))


def _validate_shape(comparison: ComparisonSpec) -> None:
    """Solved thresholds hold the type I error only under the shape for which they were solved."""
    settings = comparison.analysis
    if comparison.other_solved_shape:
        raise InputError(
            f"The thresholds were solved for the shape {comparison.other_solved_shape}, and do not"
            f" hold the type I error with {ShapeSpec(settings.shape, settings.changes)}. Solve the"
            " plan again with that --shape and --changes, by `bfcox design`."
        )
    is_unsolved = settings.is_shaped and not comparison.is_calibrated_by_simulation
    if comparison.stopping.has_error_spending and is_unsolved:
        raise InputError(
            "With --shape, no formula gives the error rates. Give the --upper and --lower that"
            " `bfcox design` finds by simulation, or the plan that it writes."
        )


def _find_treated_fraction(comparison: ComparisonSpec, table: SurvivalTable | None) -> float:
    """The planned fraction, or else the nearest of 1:1, 3:2, 2:1, 3:1, ... and their inverses.

    Unlike the observed fraction, the nearest standard ratio stays the same as a trial enrols.
    """
    if comparison.allocation is not None or table is None:
        allocation = comparison.allocation or 1.0
        return allocation / (1 + allocation)
    ratios = np.array([1, 1.5, *range(2, 100)])
    fractions = np.concatenate([ratios, np.ones(len(ratios))]) / np.tile(1 + ratios, 2)
    observed = table.count_patients(table.arm) / table.count_patients()
    return float(fractions[np.abs(fractions - observed).argmin()])
