"""The monitoring result of a logged trial, built from stored evidence and boundaries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.audit_log.amendments import is_under_current_plan
from bfcox.audit_log.entries import DEFAULT_HARM_THRESHOLD, restore_boundaries
from bfcox.audit_log.history import Amendment, History, LoggedLook
from bfcox.audit_log.integrity import build_logged_rule, find_deviation
from bfcox.audit_log.look_validation import list_remaining_counts
from bfcox.audit_log.notes import (
    AlphaExhausted,
    AnalysisUnderAmendedPlan,
    HarmAfterStop,
    IntervalAtEarlierLevel,
    list_deviations,
)
from bfcox.audit_log.spec import LogSpec
from bfcox.base.presentation import Note
from bfcox.data.table import SurvivalTable
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.looks import build_looks
from bfcox.monitoring.results import IndeterminateLookNote, Monitoring
from bfcox.monitoring.schedule import list_planned_looks
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.monitoring.trajectories import INDETERMINATE_MARGIN
from bfcox.sequential.decision import LookEvidence, LookHistory, decide_trial


@dataclass(frozen=True, repr=False)
class LoggedMonitoring(Monitoring):
    """The current looks of one `comparison`, with their `superseded` versions and amendments."""

    comparison: str | None = None
    total_alpha: float | None = None
    superseded: tuple[LoggedLook, ...] = ()
    amendments: tuple[Amendment, ...] = ()

    json_keys = """
        decision stopped_at looks not_reached mode rule prior hypotheses trajectories analysis
        flow notes overruled adjusted level comparison total_alpha superseded amendments
        error_control
    """
    text_module = "audit_log"


def build_logged_monitoring(
    history: History,
    log: LogSpec,
    comparison: ComparisonSpec,
    *,
    table: SurvivalTable | None = None,
    number: int | None = None,
    analysis: BayesFactor | None = None,
    notes: Sequence[Note] = (),
) -> LoggedMonitoring:
    """Build the result for the looks up to `number`, whose data are `table`; by default, all."""
    settings = comparison.analysis
    logged = history.list_looks(comparison.name)[:number]
    rule = build_logged_rule(comparison, history, table)
    used = restore_boundaries(history.list_looks(comparison.name), rule)[:number]
    rule = rule.solve_boundaries([look.events for look in logged], used=used)
    values, errors, methods = _collect_evidence(logged, settings)
    deviation = find_deviation(history, log, comparison, rule)
    decision = decide_trial(
        replace(rule, min_events=0),  # the logged boundaries already apply `min_events`
        LookHistory(used, can_overrule=True, deviation=deviation),
        values,
        settings.priors,
    )
    look_sizes = [(look.date, look.n, look.events) for look in logged]
    looks, trajectories = build_looks(decision, look_sizes, values, errors, methods)
    stop = trajectories[0].stopped_at
    if trajectories[0].decision == "harm":
        rule = replace(rule, harm=rule.harm or DEFAULT_HARM_THRESHOLD)
    counts = [round(count) for count in rule.planned if rule.max_events]
    if table is not None:
        analysis = analysis or analyse_table(table, settings, logged[-1].target_error)
        counts = counts or list_planned_looks(table, comparison.schedule)[0]
    remaining_counts = (
        [] if any(boundary.final for boundary in used) else list_remaining_counts(logged, counts)
    )
    versions = history.list_versions(comparison.name)
    result = LoggedMonitoring(
        decision=trajectories[0].decision,
        stopped_at=stop,
        looks=looks,
        not_reached=tuple(remaining_counts),
        mode="log",
        rule=rule,
        prior=settings.prior,
        hypotheses=logged[stop.number - 1].hypotheses if stop else settings.hypotheses,
        trajectories=trajectories,
        analysis=analysis,
        flow=analysis.flow if analysis else None,
        error_control=decision.error_control,
        overruled=trajectories[0].overruled,
        comparison=comparison.name,
        total_alpha=log.plan.total_alpha,
        superseded=tuple(
            look for look in versions if look.superseded and look.number <= len(logged)
        ),
        amendments=history.amendments,
    )
    deviations = list_deviations(history, comparison.name, len(logged))
    result = replace(
        result,
        typed_notes=(
            *notes,
            *_list_cautions(logged, log, result, comparison.repeated_level),
            *deviations,
        ),
    )
    if {look.hypotheses for look in logged} != {settings.hypotheses}:
        return result
    # A legacy entry has only the Cox estimate, whose standard error ignores a frailty.
    is_cox_valid = comparison.data.frailty is None
    estimates = [look.estimate or (look.cox if is_cox_valid else None) for look in logged]
    if analysis and is_cox_valid and not estimates[-1]:  # version 1 logged none
        estimates[-1] = analysis.cox
    intervals = {index: look.repeated for index, look in enumerate(logged) if not look.is_legacy}
    result = result.with_estimates(estimates, comparison.repeated_level, intervals)
    # The stage-wise ordering assumes that the end was not chosen with the result in view.
    return replace(result, adjusted=None) if logged[-1].floor_look else result


def _collect_evidence(
    logged: Sequence[LoggedLook], settings: AnalysisSpec
) -> tuple[LookEvidence, np.ndarray, np.ndarray]:
    """The logged evidence, with the errors and methods of log BF10, as arrays (priors, looks).

    Row 0 holds each look's own first prior, which decides. Other rows are NaN at looks whose plan
    lacked that prior.
    """
    shape = (len(settings.priors), len(logged))
    log_bf10, errors, log_e, harm = (np.full(shape, math.nan) for _ in range(4))
    methods = np.full(shape, "", dtype=object)
    for row, spec in enumerate(prior.spec() for prior in settings.priors):
        for column, look in enumerate(logged):
            if row and spec not in look.priors:
                continue
            index = look.priors.index(spec) if row else 0
            log_bf10[row, column] = look.log_bf10[index]
            errors[row, column] = look.log_bf10_error[index]
            methods[row, column] = look.methods[index]
            harm[row, column] = look.log_bf_harm[index] if look.log_bf_harm else math.nan
            is_point_null = look.hypotheses.point_null is not None
            e_values = look.log_bf10 if is_point_null else look.log_e
            log_e[row, column] = e_values[index] if e_values else math.nan
    events = np.array([look.events for look in logged])
    return LookEvidence(events, log_bf10, log_e, harm), errors, methods


def _list_cautions(
    logged: Sequence[LoggedLook], log: LogSpec, result: Monitoring, level: float
) -> list[Note]:
    stop, rule = result.stopped_at, result.rule
    cautions: list[Note] = [
        IndeterminateLookNote(look.number)
        for look in logged
        if min(abs(look.log_bf10[0] - bound) for bound in look.boundary.log_bounds)
        < INDETERMINATE_MARGIN * look.log_bf10_error[0]
    ]
    cautions += [
        HarmAfterStop(look.number)
        for look in logged
        if look.shows_harm and stop and look.number > stop.number
    ]
    cautions += [
        IntervalAtEarlierLevel(look.number, look.repeated_level)
        for look in logged
        if look.repeated and look.repeated_level and look.repeated_level != level
    ]
    former_finals = [
        look.number
        for look, boundary in zip(logged, rule.boundaries, strict=True)
        if look.kind == "final" and not boundary.final
    ]
    if former_finals and rule.alpha:
        cautions.append(AlphaExhausted(former_finals[0]))
    if result.analysis and not is_under_current_plan(logged[-1], log):
        cautions.append(AnalysisUnderAmendedPlan(logged[-1].number))
    return cautions
