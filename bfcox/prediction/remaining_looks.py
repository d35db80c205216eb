"""The looks that remain in a running trial, and the stopping rule at those looks."""

import math
from dataclasses import replace

import numpy as np

from bfcox.base.presentation import Note
from bfcox.data.table import SurvivalTable
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.rule import build_rule
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.prediction.forecast import (
    build_pooled_trial,
    list_remaining_dates,
    simulate_event_times,
)
from bfcox.prediction.notes import (
    DatesConvertedToEvents,
    FutilityOverruled,
)
from bfcox.prediction.spec import ForecastSpec
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.calibration import get_last_efficiency
from bfcox.sequential.decision import LookEvidence, LookHistory, decide_trial, solve_history
from bfcox.sequential.stopping import StoppingRule


def has_ended(monitoring: Monitoring) -> bool:
    """Whether the trial has stopped, ignoring non-binding stops for H0, which may be overruled."""
    if any(look.kind == "final" for look in monitoring.looks):
        return True
    if monitoring.decision == "H0" and not monitoring.rule.binding:
        values = [(x.events, x.log_bf10, x.log_e, x.log_bf_harm) for x in monitoring.looks]
        evidence = LookEvidence(*np.array(values, dtype=float).T[:, None])
        decision = decide_trial(monitoring.rule, LookHistory(can_overrule=True), evidence)
        return decision.decisions[0] in ("H1", "harm")
    return monitoring.decision != "continue"


def plan_remaining_looks(
    table: SurvivalTable,
    comparison: ComparisonSpec,
    spec: ForecastSpec,
    monitoring: Monitoring,
    patient_count: int,
) -> tuple[tuple[int, ...], StoppingRule, list[Note]]:
    """The event counts of the remaining looks, the rule at those looks, and notes on both.

    The thresholds follow from the events at the completed looks. An overdue look is made at the
    current event count.
    """
    events = int(table.event.sum())
    notes: list[Note] = []
    schedule = comparison.schedule
    rule, completed = build_rule(comparison, table), monitoring.rule.boundaries
    planned = schedule.list_counts_to_end(until=schedule.max_events or patient_count)
    if schedule.every and not rule.max_events:
        planned = [count for count in planned if count <= patient_count]
    latest = max((look.events for look in completed if not look.safety), default=0)
    due = min(
        (look_size for look_size in monitoring.not_reached if isinstance(look_size, int)),
        default=latest + 1,
    )
    counts = {max(count, events) for count in planned if count >= due}
    if dates := list_remaining_dates(table, spec):
        assert table.calendar is not None
        times = (np.array(dates) - table.calendar.origin.min()) / table.calendar.per_time_unit
        event_times, _ = simulate_event_times(build_pooled_trial(table, spec)[0], spec.seed)
        expected = [round((event_times <= time).sum(axis=1).mean()) for time in times]
        counts |= {count for count in expected if events < count < (rule.max_events or math.inf)}
        notes.append(DatesConvertedToEvents())
    if monitoring.decision == "H0":
        notes.append(FutilityOverruled())
    looks = tuple(sorted(counts))
    stated_rule = rule
    if dates and not (schedule.counts or schedule.every or schedule.fractions):
        rule = _align_thresholds_with_dates(
            rule, sum(not look.safety for look in completed), len(dates)
        )
    new_looks = [Boundary(count, efficiency=get_last_efficiency(completed)) for count in looks]
    if new_looks and schedule.ends_at_last_date:
        new_looks[-1] = replace(new_looks[-1], final=True)
    rule = solve_history(rule, LookHistory(past=completed, new=new_looks))
    if not rule.has_error_spending:
        rule = replace(rule, upper=stated_rule.upper, lower=stated_rule.lower)
    return looks, rule.drop_completed_looks(len(completed)), notes


def _align_thresholds_with_dates(
    rule: StoppingRule, completed_count: int, remaining_count: int
) -> StoppingRule:
    """Keep the remaining dates' own thresholds, even if an earlier look was missed or added."""
    upper, lower = (
        thresholds[:1] * completed_count + thresholds[-remaining_count:]
        if isinstance(thresholds, tuple)
        else thresholds
        for thresholds in (rule.upper, rule.lower)
    )
    return replace(rule, upper=upper, lower=lower)
