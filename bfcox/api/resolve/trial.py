"""The options of a monitored trial, resolved into its comparisons and its plan."""

from contextlib import suppress

from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.options.reading import read_other_comparison
from bfcox.api.options.stopping import RuleOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.api.resolve.data import resolve_data
from bfcox.base.errors import InputError
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.spec import ComparisonSpec, ScheduleSpec, ShapeSpec, TrialPlan
from bfcox.sequential.estimation import compute_matching_level
from bfcox.sequential.spec import StoppingRuleSpec


def resolve_comparison(options: TrialOptions) -> ComparisonSpec:
    analysis = resolve_analysis(options)
    solved_shape = ShapeSpec(options.solved_shape or options.shape, options.solved_changes)
    return ComparisonSpec(
        name=options.plan.comparison if options.plan else None,
        data=resolve_data(options),
        analysis=analysis,
        stopping=_resolve_stopping(options, analysis),
        schedule=resolve_schedule(options),
        alpha=options.alpha,
        allocation=options.allocation if options.is_set("allocation") else None,
        repeated_level=_resolve_repeated_level(options, analysis),
        other_solved_shape=solved_shape if options.differs_from_solved_shape else None,
        is_calibrated_by_simulation=bool(options.alpha_factor),
    )


def resolve_plan(options: TrialOptions) -> TrialPlan:
    """Resolve all comparisons, omitting any other than the selected one whose options conflict."""
    plan = options.plan
    if not plan or not plan.comparisons:
        return TrialPlan((resolve_comparison(options),), total_alpha=None)
    comparisons = []
    for name in plan.comparisons:
        if name == plan.comparison:
            comparisons.append(resolve_comparison(options))
            continue
        with suppress(InputError):
            comparisons.append(resolve_comparison(read_other_comparison(options, name)))
    return TrialPlan(tuple(comparisons), plan.total_alpha)


def resolve_schedule(options: TrialOptions) -> ScheduleSpec:
    return ScheduleSpec(
        counts=options.looks.counts,
        fractions=options.fractions,
        every=options.every,
        dates=options.look_dates,
        expected_events=options.expected_events,
        max_events=options.max_events,
        shuffle=options.shuffle,
        seed=options.seed,
        is_explicit=options.has_look_schedule,
        ends_at_last_date=options.ends_at_last_date,
        has_thresholds_by_look=options.has_thresholds_by_look,
    )


def _resolve_stopping(options: RuleOptions, analysis: AnalysisSpec) -> StoppingRuleSpec:
    alpha = None if options.is_set("upper") else options.alpha
    is_solved_by_look = options.futility or (alpha and not options.spending.is_constant)
    return StoppingRuleSpec(
        upper=options.upper,
        lower=0.0 if is_solved_by_look and not options.is_set("lower") else options.lower,
        min_events=options.min_events,
        alpha=alpha,
        formula_alpha=alpha * options.alpha_factor if alpha and options.alpha_factor else None,
        spending=options.spending if alpha else None,
        futility=options.futility,
        power=options.power if options.futility else None,
        futility_hr=options.futility_hr,
        binding=options.binding,
        harm=options.harm,
        stated_alpha=None if alpha or analysis.is_shaped else options.alpha,
        needs_e_value=analysis.hypotheses.point_null is None and not options.alpha,
        has_formula=not analysis.is_shaped,
    )


def _resolve_repeated_level(options: TrialOptions, analysis: AnalysisSpec) -> float:
    """Return `level` if set, else the level at which repeated intervals match the rule's alpha."""
    if options.is_set("level") or not options.alpha:
        return analysis.level
    return compute_matching_level(options.alpha, analysis.hypotheses)
