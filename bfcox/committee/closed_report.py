"""The analyses of the closed report, which shows results by arm."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bfcox.audit_log.append import NoMatchingLookError, load_monitoring, load_monitoring_for_data
from bfcox.audit_log.entries import compute_data_digest
from bfcox.audit_log.history import LoggedLook, read_history
from bfcox.audit_log.spec import LogSpec
from bfcox.base.errors import InputError
from bfcox.base.formats import format_level_names
from bfcox.committee.baseline import BaselineSummary, collect_characteristics, summarise_baseline
from bfcox.committee.notes import HorizonNotReached, SparseLooks
from bfcox.committee.spec import SectionSpec
from bfcox.cox.classical.absolute import AbsoluteEffects, estimate_absolute_effects
from bfcox.cox.classical.kaplan_meier import KaplanMeier, get_time_label, kaplan_meier
from bfcox.cox.classical.proportionality import ProportionalHazards
from bfcox.cox.classical.regression import cox_regression
from bfcox.data.load import TrialData
from bfcox.data.table import SurvivalTable
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.results import BayesFactor
from bfcox.monitoring.monitor import monitor_table
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.schedule import compute_end_times
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.prediction.conditional_power import PowerPrediction, predict_power
from bfcox.prediction.forecast import Forecast, forecast_next_look
from bfcox.prediction.trial_progress import TrialProgress, summarise_progress
from bfcox.robustness.results import Sensitivity
from bfcox.robustness.sensitivity import explore_robustness
from bfcox.robustness.shapes import explore_shapes
from bfcox.sequential.error_control import ErrorControl
from bfcox.sequential.stopping import StoppingRule

_MAX_COST = 2e6  # the number of looks times the number of rows, for an adjusted model
_FRAILTY_COST = 20  # relative cost of a row in a frailty model
_SPARSE_LOOK_COUNT = 20


@dataclass(frozen=True)
class ComparisonAnalyses:
    """The analyses of the current data. `logged_looks` are the valid looks up to these data."""

    analysis: BayesFactor
    progress: TrialProgress
    progress_by_arm: dict[str, TrialProgress]
    baseline: BaselineSummary
    curves: KaplanMeier
    absolute_effects: AbsoluteEffects | None
    horizon_note: HorizonNotReached | None
    proportional_hazards: ProportionalHazards | None
    sensitivity: Sensitivity
    outlook: PowerPrediction | None
    logged_looks: list[LoggedLook]
    digest: str


@dataclass(frozen=True)
class ComparisonSection:
    """One comparison. `findings` is None if the current data are not a logged look of it.

    `final_reason` is the reason that was logged with a look declared final.
    """

    name: str | None
    alpha: float | None
    decision: str
    rule: StoppingRule
    monitoring: Monitoring | None
    findings: ComparisonAnalyses | None
    error_control: ErrorControl
    final_reason: str | None


def build_closed_sections(
    inputs: Iterable[tuple[SectionSpec, TrialData]], log: LogSpec | None
) -> list[ComparisonSection]:
    """Analyse each comparison. With a `log`, the data must be a logged look of at least one."""
    sections, errors = [], []
    for spec, data in inputs:
        comparison = spec.comparison
        monitoring: Monitoring | None = None
        if log:
            try:
                monitoring = load_monitoring_for_data(log, comparison, data)
            except NoMatchingLookError as error:
                errors.append(error)
                sections.append(_build_log_only_section(log, comparison))
                continue
        elif data.table.calendar or comparison.schedule.is_explicit:
            monitoring = _monitor_without_log(data.table, comparison)
        sections.append(_build_section(data, spec, log, monitoring))
    if len(errors) == len(sections):
        raise errors[0]
    return sections


def _build_log_only_section(log: LogSpec, comparison: ComparisonSpec) -> ComparisonSection:
    """The section of a comparison whose log has no look on the current data."""
    looks = load_monitoring(log, comparison)
    return ComparisonSection(
        name=comparison.name,
        alpha=comparison.alpha,
        decision=looks.decision,
        rule=looks.rule,
        monitoring=looks,
        findings=None,
        error_control=looks.error_control,
        final_reason=_find_final_reason(log, comparison.name, len(looks.looks)),
    )


def _find_final_reason(log: LogSpec, name: str | None, look_count: int) -> str | None:
    """The reason with which one of the first `look_count` looks was first declared final."""
    history = read_history(log.file)
    numbers = {look.number for look in history.list_looks(name)[:look_count] if look.declared_final}
    finals = (look for look in history.list_versions(name) if look.declared_final)
    return next((look.reason for look in finals if look.number in numbers), None)


def _monitor_without_log(table: SurvivalTable, comparison: ComparisonSpec) -> Monitoring:
    """Monitor at the planned looks, or by default at every event.

    The default is reduced to about `_SPARSE_LOOK_COUNT` looks where it would take minutes.
    """
    if not (comparison.schedule.is_explicit or comparison.analysis.is_exact) and table.calendar:
        look_count = len(np.unique(compute_end_times(table)[table.event]))
        cost = len(table) * (1 if table.group is None else _FRAILTY_COST)
        if look_count > _SPARSE_LOOK_COUNT and look_count * cost > _MAX_COST:
            events = int(table.event.sum())
            every = math.ceil(events / _SPARSE_LOOK_COUNT)
            sparse = replace(comparison.schedule, every=every, counts=(events,))
            monitoring = monitor_table(table, replace(comparison, schedule=sparse))
            notes = (SparseLooks(every), *monitoring.typed_notes)
            return replace(monitoring, not_reached=(), typed_notes=notes)
    return monitor_table(table, comparison)


def _build_section(
    data: TrialData, spec: SectionSpec, log: LogSpec | None, monitoring: Monitoring | None
) -> ComparisonSection:
    table, comparison = data.table, spec.comparison
    name, settings = comparison.name, comparison.analysis
    logged: list[LoggedLook] = []
    if log and monitoring and monitoring.analysis:
        analysis = monitoring.analysis
        logged = read_history(log.file).list_looks(name)[: len(monitoring.looks)]
    else:
        analysis = analyse_table(table, settings)
    real_looks = monitoring if monitoring and monitoring.mode != "replay" else None
    sensitivity = explore_robustness(
        data, analysis, comparison, monitoring if log else None, spec.robustness
    )
    if real_looks:
        rule, decision = real_looks.rule, real_looks.decision
    else:  # a replay decides nothing
        rule, chosen = sensitivity.thresholds.rule, sensitivity.chosen
        (decision,) = sensitivity.thresholds.decide(chosen.log_bf10, chosen.log_e).decisions

    planned_events = round(rule.max_events) if rule.max_events else None
    look_forecast = Forecast(table.count_patients())
    if decision == "continue":
        look_count = sum(look.kind != "safety" for look in logged) if logged else None
        look_forecast = forecast_next_look(table, spec.forecast, look_count)
    arms = _build_arm_masks(table)
    regression, curves = cox_regression(table, settings.ties), kaplan_meier(table)
    if regression:
        curves = curves.with_hazard_ratio(regression.coefficients)
    if settings.changes:
        over_time = explore_shapes(table, settings, sensitivity.thresholds)
        sensitivity = replace(sensitivity, over_time=over_time)
    absolute, horizon_note = _compute_absolute_effects(table, arms, spec)
    findings = ComparisonAnalyses(
        analysis=analysis,
        progress=summarise_progress(table, look_forecast, planned_events),
        progress_by_arm={
            arm: summarise_progress(table, look_forecast, None, rows) for arm, rows in arms.items()
        },
        baseline=summarise_baseline(table, collect_characteristics(data, spec.baseline), arms),
        curves=curves,
        absolute_effects=absolute,
        horizon_note=horizon_note,
        proportional_hazards=regression.proportional_hazards if regression else None,
        sensitivity=sensitivity,
        outlook=predict_power(table, comparison, spec.forecast, real_looks) if real_looks else None,
        logged_looks=logged,
        digest=compute_data_digest(table),
    )
    return ComparisonSection(
        name=name,
        alpha=comparison.alpha,
        decision=decision,
        rule=rule,
        monitoring=monitoring,
        findings=findings,
        error_control=(real_looks or sensitivity).error_control,
        final_reason=_find_final_reason(log, name, len(logged)) if log else None,
    )


def _build_arm_masks(table: SurvivalTable) -> dict[str, np.ndarray]:
    """The row mask of each arm that has patients, by the arm's name, with the control first."""
    names = format_level_names(table.labels.arm, table.labels.control, table.labels.treated)
    masks = dict(zip(names, (~table.arm, table.arm), strict=True))
    return {name: mask for name, mask in masks.items() if mask.any()}


def _compute_absolute_effects(
    table: SurvivalTable, arms: dict[str, np.ndarray], spec: SectionSpec
) -> tuple[AbsoluteEffects | None, HorizonNotReached | None]:
    """Return the absolute effects at `spec.horizon`, or a note if follow-up has not reached it."""
    if spec.horizon is None:
        return None, None
    try:
        return estimate_absolute_effects(
            table, arms, spec.horizon, get_time_label(table), column=None, are_arms=True
        ), None
    except InputError:
        if spec.requires_horizon:
            raise
        return None, HorizonNotReached(spec.horizon, table.labels.time_unit)
