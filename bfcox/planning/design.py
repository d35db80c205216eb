"""Planning a trial: solve by formula, correct by simulation, and report on independent runs."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.values import DAYS_PER_UNIT
from bfcox.io.dates import parse_day_option, to_date
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.planning.assumptions import validate_accrual_breaks
from bfcox.planning.correction import Correction, find_h1_stops
from bfcox.planning.expectation import compute_expected_patients
from bfcox.planning.notes import list_design_notes, list_unsimulated_notes
from bfcox.planning.operating_characteristics import (
    integrate_scenario,
    summarise_runs,
    without_calendar,
)
from bfcox.planning.populations import PlannedTrial
from bfcox.planning.prior_conflict import compute_prior_conflicts
from bfcox.planning.results import Design, PlannedBoundary, RejectionRate, Scenario
from bfcox.planning.simulation import SimulatedRuns, Simulator
from bfcox.planning.sized_design import EffectScenario, SizedDesign, is_under_h1
from bfcox.planning.solving import (
    DesignSpec,
    build_fixed_design,
    build_initial_design,
    solve_events_with_spending,
    solve_for_power,
)
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.calibration import MAX_SOLVED_LOOKS
from bfcox.sequential.spending_family import Spending

_RANGE_DRIFTS = np.arange(-1, 5.01, 0.5)  # standard errors at the last look, from H0 towards H1
_BOUNDARY_FIELDS = tuple(field.name for field in fields(Boundary))
_RANGE_RUNS = 2000
_MAX_DAYS = 1e5  # days from the first enrolment


@dataclass(frozen=True, kw_only=True)
class DesignRequest:
    """A design to be sized, and what to compute about it.

    Its events are solved for `target_power` or, without that, are the `event_counts` or follow from
    the times of the looks. `nominal_power` is the power as stated, which may serve futility alone.
    `opening_date` is the date of the first enrolment. `includes_hr_range` asks for the operating
    characteristics over a range of hazard ratios.
    """

    spec: DesignSpec
    comparison: ComparisonSpec
    scenarios: Sequence[EffectScenario]
    event_counts: Sequence[int]
    target_power: float | None
    nominal_power: float | None
    simulator: Simulator
    opening_date: Any
    includes_hr_range: bool


def plan_trial(request: DesignRequest) -> Design:
    spec, effects, simulator = request.spec, request.scenarios, request.simulator
    settings, power = request.comparison.analysis, request.target_power
    sized_design = _size_by_formula(request)
    validate_accrual_breaks(
        sized_design.assumptions.accrual_breaks, sized_design.assumptions.accrual
    )
    uncorrected = sized_design
    has_formula = not settings.is_shaped and len(sized_design.events) <= MAX_SOLVED_LOOKS
    if not (has_formula or request.simulator.runs):
        raise InputError(f"Past {MAX_SOLVED_LOOKS:,} looks a design is simulated: give --runs.")

    alpha = None if request.comparison.is_calibrated_by_simulation else spec.rule.alpha
    correction = Correction(spec, simulator, alpha, power)
    if request.simulator.runs and (alpha or power):
        sized_design = correction(sized_design)

    scenarios, simulated_alpha = _evaluate_scenarios(
        sized_design, effects, simulator, needs_null=bool(request.comparison.alpha)
    )
    boundaries = _build_boundaries(request, spec, sized_design, has_formula, simulated_alpha)
    has_h1 = is_under_h1(spec.scenario, settings.hypotheses)
    achieved_power = None
    if has_h1:
        scenario = scenarios[effects.index(spec.scenario)]
        achieved_power = _summarise_power(scenario, spec, sized_design, request, has_formula)
    hr_range = (
        _evaluate_hr_range(sized_design, spec.scenario, simulator, has_formula)
        if request.includes_hr_range
        else ()
    )
    if spec.is_event_only:
        scenarios, hr_range = (tuple(map(without_calendar, x)) for x in (scenarios, hr_range))
    events_if_spending = (
        _solve_events_with_spending(spec, uncorrected, power) if has_h1 and has_formula else None
    )
    design = Design(
        scenarios=scenarios,
        looks=tuple(round(events) for events in sized_design.events),
        times=sized_design.times,
        rule=sized_design.rule,
        prior=settings.prior,
        hypotheses=settings.hypotheses,
        ties=settings.ties,
        effect_shape=settings.shape if settings.is_shaped else None,
        change_points=settings.changes,
        assumptions=None if spec.is_event_only else sized_design.assumptions,
        patients=None if spec.is_event_only else sized_design.assumptions.n,
        duration=boundaries[-1].time,
        end_time=sized_design.end_time if math.isfinite(sized_design.end_time) else None,
        time_unit=request.comparison.data.time_unit,
        runs=request.simulator.runs,
        seed=request.simulator.seed,
        boundaries=boundaries,
        type_1_error=_summarise_type_1_error(
            sized_design, boundaries, simulated_alpha, request, has_formula
        ),
        power=achieved_power,
        events_with_spending=events_if_spending,
        conflicts=compute_prior_conflicts(spec, sized_design, has_h1) if has_formula else (),
        hr_range=hr_range,
        typed_notes=(),
    )
    notes = list_unsimulated_notes(request.comparison.data, sized_design.assumptions)
    notes += list_design_notes(design, correction, uncorrected)
    return replace(design, typed_notes=tuple(notes))


def _size_by_formula(request: DesignRequest) -> SizedDesign:
    if not request.target_power:
        return build_fixed_design(request.spec, request.event_counts)
    if request.comparison.analysis.is_shaped:
        return build_initial_design(request.spec, request.target_power)
    return solve_for_power(request.spec, request.target_power)


def _evaluate_scenarios(
    sized_design: SizedDesign,
    effects: Sequence[EffectScenario],
    simulator: Simulator,
    needs_null: bool,
) -> tuple[tuple[Scenario, ...], np.ndarray | None]:
    """The operating characteristics of each scenario, and the simulated type I error.

    The latter is cumulative by look, and the maximum over the edges of H0. It is None unless every
    edge is simulated, which `needs_null` forces.
    """
    if not simulator.runs:
        return tuple(integrate_scenario(sized_design, effect) for effect in effects), None
    edges, is_constant = (
        sized_design.rule.z_scale.null_edges,
        sized_design.assumptions.has_constant_effect,
    )
    scenarios, alpha_by_edge = [], {}

    def compute_cumulative_alpha(runs: SimulatedRuns) -> np.ndarray:
        stops = np.bincount(
            find_h1_stops(sized_design.rule, runs) + 1, minlength=len(sized_design.events) + 1
        )
        return stops[1:].cumsum() / simulator.runs

    for effect in effects:
        runs = simulator(
            PlannedTrial(sized_design.assumptions, effect.effect),
            sized_design.looks,
            sized_design.rule,
        )
        events = sized_design.compute_look_events(effect.mean_log_hr).tolist()
        scenarios.append(summarise_runs(effect.name, effect.hr, runs, events, is_constant))
        if effect.hr and effect.mean_log_hr in edges and (is_constant or effect.hr == 1):
            alpha_by_edge[effect.mean_log_hr] = compute_cumulative_alpha(runs)
    for edge in edges:
        if edge not in alpha_by_edge and needs_null:
            alpha_by_edge[edge] = compute_cumulative_alpha(
                simulator(sized_design.build_null_trial(edge), sized_design.looks, None)
            )
    return tuple(scenarios), np.max([*alpha_by_edge.values()], axis=0) if len(alpha_by_edge) == len(
        edges
    ) else None


def _build_boundaries(
    request: DesignRequest,
    spec: DesignSpec,
    sized_design: SizedDesign,
    has_formula: bool,
    simulated_alpha: np.ndarray | None,
) -> tuple[PlannedBoundary, ...]:
    """The boundaries with their expected times. Without a formula, z and HR are omitted."""
    spent: Sequence[float | None] = [None] * len(sized_design.events)
    if has_formula:
        field_names, looks = _BOUNDARY_FIELDS, sized_design.rule.describe_boundaries()
        null_looks = looks
        if sized_design.times and not sized_design.rule.nominal_alpha:
            null = replace(sized_design, assumptions=sized_design.assumptions.without_periods())
            null_looks = null.solve_rule(null.rule.z_scale.edge).describe_boundaries()
        spent = [boundary.alpha_spent for boundary in null_looks]
    else:
        field_names, looks = ("upper", "lower", "harm", "final"), sized_design.rule.boundaries
        spent = spent if simulated_alpha is None else simulated_alpha.tolist()
    field_values = [{key: getattr(boundary, key) for key in field_names} for boundary in looks]
    times = np.full(len(field_values), math.inf)
    if not spec.is_event_only:
        times = sized_design.compute_look_times(spec.scenario.mean_log_hr)
    patients = compute_expected_patients(sized_design.assumptions, times).tolist()
    boundaries = []
    for index, (values, time) in enumerate(zip(field_values, times.tolist(), strict=True)):
        values |= {"events": round(sized_design.events[index]), "alpha_spent": spent[index]}
        if math.isfinite(time):
            values |= {
                "time": time,
                "patients": patients[index],
                "date": _convert_to_date(request, time),
            }
        boundaries.append(PlannedBoundary(**values))
    return tuple(boundaries)


def _convert_to_date(request: DesignRequest, time: float) -> datetime.date | None:
    if request.opening_date is None or not request.comparison.data.time_unit:
        return None
    days = time * DAYS_PER_UNIT[request.comparison.data.time_unit]
    return (
        to_date(round(parse_day_option("opens", request.opening_date) + days))
        if days < _MAX_DAYS
        else None
    )


def _summarise_type_1_error(
    sized_design: SizedDesign,
    boundaries: Sequence[PlannedBoundary],
    simulated_alpha: np.ndarray | None,
    request: DesignRequest,
    has_formula: bool,
) -> RejectionRate | None:
    if simulated_alpha is None and not has_formula:
        return None
    name = "HR " + " or ".join(
        f"{math.exp(x):g}" for x in sorted(sized_design.rule.z_scale.null_edges)
    )
    ignores_futility = not sized_design.rule.binding and any(look.lower for look in boundaries[:-1])
    simulated = error = math.nan
    if simulated_alpha is not None:
        simulated = float(simulated_alpha[-1])
        error = max(
            math.sqrt(simulated * (1 - simulated) / request.simulator.runs),
            1 / request.simulator.runs,
        )
    formula = (boundaries[-1].alpha_spent or 0.0) if has_formula else math.nan
    return RejectionRate(
        name, request.comparison.alpha, formula, simulated, error, ignores_futility
    )


def _summarise_power(
    scenario: Scenario,
    spec: DesignSpec,
    sized_design: SizedDesign,
    request: DesignRequest,
    has_formula: bool,
) -> RejectionRate:
    formula = sized_design.compute_power(spec.scenario) if has_formula else math.nan
    simulated = error = math.nan
    if request.simulator.runs:
        simulated, error = scenario.p_benefit, scenario.errors["p_benefit"]
        if spec.scenario.is_above_null(request.comparison.analysis.hypotheses):
            simulated, error = scenario.p_h1 - scenario.p_benefit, scenario.errors["p_harm"]
    return RejectionRate(scenario.name, request.nominal_power, formula, simulated, error)


def _solve_events_with_spending(
    spec: DesignSpec, sized_design: SizedDesign, power: float | None
) -> int | None:
    """The events that O'Brien-Fleming spending needs to match a solved constant threshold."""
    rule = spec.rule
    if (
        not (rule.alpha and rule.spending and rule.spending.is_constant)
        or len(sized_design.events) < 2
    ):
        return None
    power = power or sized_design.compute_power(spec.scenario)
    if not 2 * rule.alpha < power < 0.9999:
        return None
    return solve_events_with_spending(spec, power, Spending("obrien-fleming"))


def _evaluate_hr_range(
    sized_design: SizedDesign, effect: EffectScenario, simulator: Simulator, has_formula: bool
) -> tuple[Scenario, ...]:
    """Scenarios at rounded hazard ratios, from inside H0 to a near-certain stop for H1."""
    scale = sized_design.rule.z_scale
    log_hrs = scale.to_log_hr(_RANGE_DRIFTS, sized_design.events[-1])
    if scale.is_equivalence:
        log_hrs = np.linspace(log_hrs[0], sum(scale.null_edges) - log_hrs[0], len(log_hrs))
    elif not scale.is_one_sided:
        log_hrs = np.linspace(
            log_hrs[-1], sum(scale.null_edges[i] for i in (0, -1)) - log_hrs[-1], 15
        )
    digits = 2 if abs(log_hrs[1] - log_hrs[0]) > 0.015 else 3
    ratios = {round(math.exp(x), digits) for x in log_hrs} - {0}
    ratios |= {round(math.exp(edge), 12) for edge in scale.null_edges} | {effect.hr or 1}
    effects = [EffectScenario(f"HR {hr:g}", math.log(hr), hr) for hr in sorted(ratios)]
    simulator = replace(simulator, runs=0 if has_formula else min(simulator.runs, _RANGE_RUNS))
    return _evaluate_scenarios(sized_design, effects, simulator, needs_null=False)[0]
