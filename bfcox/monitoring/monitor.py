"""Monitoring of one table of patients, without an audit log."""

from dataclasses import replace

import numpy as np

from bfcox.data.table import SurvivalTable
from bfcox.evidence.patients import analyse_table
from bfcox.monitoring.information import measure_information, needs_information
from bfcox.monitoring.looks import Trajectory, build_looks
from bfcox.monitoring.results import IndeterminateLookNote, Monitoring
from bfcox.monitoring.rule import build_rule
from bfcox.monitoring.schedule import plan_looks
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.monitoring.trajectories import LookEvaluator, build_schedule_curve
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.decision import LookHistory, decide_trial
from bfcox.sequential.error_control import Basis, ErrorControl, assess_error_control


def monitor_table(table: SurvivalTable, comparison: ComparisonSpec) -> Monitoring:
    """Compute BF10 at each scheduled look, apply the rule, and analyse the deciding look."""
    settings, rule = comparison.analysis, build_rule(comparison, table)
    schedule = plan_looks(table, comparison.schedule, rule)
    empty_result = Monitoring(
        decision="continue",
        stopped_at=None,
        looks=(),
        not_reached=schedule.not_reached,
        mode="calendar" if table.calendar else "replay",
        rule=rule,
        prior=settings.prior,
        hypotheses=settings.hypotheses,
        trajectories=tuple(
            Trajectory(prior, "continue", None, np.empty(0)) for prior in settings.priors
        ),
        analysis=None,
        flow=table.flow,
        error_control=ErrorControl(None, Basis.UNBOUNDED),
    )
    if not len(schedule.times):
        rule = rule.solve_boundaries([])
        return replace(empty_result, rule=rule, error_control=assess_error_control(rule))
    curve, n, events = build_schedule_curve(
        schedule, settings, thorough=needs_information(rule, table)
    )
    information = measure_information(curve, schedule.cut_table, events, settings, rule)
    new_looks = [
        Boundary(count, efficiency=efficiency)
        for count, efficiency in zip(events.tolist(), information.efficiency, strict=True)
    ]
    is_last_date = comparison.schedule.ends_at_last_date and not schedule.not_reached
    new_looks[-1] = replace(new_looks[-1], final=is_last_date)
    evaluator = LookEvaluator(curve, events, settings, rule)
    decision = decide_trial(rule, LookHistory(new=new_looks), evaluator, settings.priors)
    evidence = evaluator.evidence
    look_sizes = list(zip(schedule.list_dates(), n.tolist(), events.tolist(), strict=True))
    looks, trajectories = build_looks(
        decision, look_sizes, evaluator.values, evidence.error, evidence.method
    )
    deciding_index = (trajectories[0].stopped_at or looks[-1]).number - 1
    indeterminate_indices = np.flatnonzero(evaluator.is_indeterminate[0]).tolist()
    result = replace(
        empty_result,
        decision=trajectories[0].decision,
        stopped_at=trajectories[0].stopped_at,
        looks=looks,
        rule=decision.rule,
        trajectories=trajectories,
        analysis=analyse_table(
            schedule.cut_table(deciding_index),
            settings,
            sample=evidence.samples.get(deciding_index),
        ),
        error_control=decision.error_control,
        typed_notes=tuple(IndeterminateLookNote(index + 1) for index in indeterminate_indices),
    )
    return result.with_estimates(information.estimates, comparison.repeated_level)
