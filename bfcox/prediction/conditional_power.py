"""Predictive probability and conditional power by the Normal formula, for any adjustment.

The current score is known, and its increments are independent and Normal. The remainder of the
trial is therefore a new trial whose boundaries on the score are reduced by the current score.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.base.results import WithNotes
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.shapes import find_period_indices
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.planning.assumptions import Assumptions
from bfcox.prediction.effect_posterior import (
    build_constant_curve,
    build_effect_curve,
    compute_effect_quantiles,
)
from bfcox.prediction.forecast import build_pooled_trial, simulate_event_times
from bfcox.prediction.notes import (
    NormalApproximation,
    PowerPredictionUnavailable,
    TimeVaryingEffect,
)
from bfcox.prediction.posterior_predictive import build_running_assumptions
from bfcox.prediction.remaining_looks import has_ended, plan_remaining_looks
from bfcox.prediction.spec import ForecastSpec
from bfcox.sequential.scale import CriticalValues, ZScale
from bfcox.sequential.spending import Stage, compute_stopping_probabilities

_POSTERIOR_NODES = 24
_MIN_EVENTS, _MAX_LOOKS = 10, 50
_MAX_LIKELIHOOD_ERROR = 0.05  # of the log-likelihood, between its maximum and H0
_MIN_RELATIVE_EFFICIENCY = 0.1
_SIMULATION_HINT = "`bfcox design` simulates the outlook from the same data and plan."
_NOT_NORMAL_MESSAGE = f"The likelihood is still too far from Normal. {_SIMULATION_HINT}"


@dataclass(frozen=True)
class DecisionProbabilities:
    """The probability of each stop at the remaining looks, if every boundary is obeyed.

    `p_benefit` is that of a stop for H1, except that a two-sided rejection above H0 counts in
    `p_harm`. `hr` is None for the average over the posterior. `is_estimate` marks the current
    estimate.
    """

    hr: float | None
    p_benefit: float
    p_h0: float
    p_harm: float
    is_estimate: bool

    @classmethod
    def from_array(
        cls, hr: float | None, probabilities: np.ndarray, is_estimate: bool = False
    ) -> DecisionProbabilities:
        p_benefit, p_h0, p_harm = probabilities.tolist()
        return cls(hr, p_benefit, p_h0, p_harm, is_estimate)


@dataclass(frozen=True)
class PowerPrediction(WithNotes):
    """`predictive` averages over the posterior; each of `conditional` has one hazard ratio.

    Where the formula does not apply, only `typed_notes` is filled, with the reason.
    """

    looks: tuple[int, ...]
    predictive: DecisionProbabilities | None
    conditional: tuple[DecisionProbabilities, ...]
    typed_notes: tuple[Note, ...]
    is_two_sided: bool = False


def predict_power(
    table: SurvivalTable, comparison: ComparisonSpec, spec: ForecastSpec, monitoring: Monitoring
) -> PowerPrediction | None:
    """Predictive probability and conditional power; None if the trial ended or no look remains."""
    if monitoring.mode == "replay" or has_ended(monitoring):
        return None
    try:
        return _integrate_remaining_looks(table, comparison, spec, monitoring)
    except InputError as error:
        return PowerPrediction((), None, (), (PowerPredictionUnavailable(str(error)),))


def _integrate_remaining_looks(
    table: SurvivalTable, comparison: ComparisonSpec, spec: ForecastSpec, monitoring: Monitoring
) -> PowerPrediction | None:
    settings = comparison.analysis
    planned, events = spec.assumptions, int(table.event.sum())
    looks, rule, notes = plan_remaining_looks(
        table, comparison, spec, monitoring, planned.n or table.count_patients()
    )
    if not looks:
        return None
    if settings.is_shaped:
        raise InputError(f"No formula holds for a --shape. {_SIMULATION_HINT}")
    if events < _MIN_EVENTS or len(looks) > _MAX_LOOKS:
        raise InputError(
            f"The formula needs {_MIN_EVENTS} events, and at most {_MAX_LOOKS} looks ahead."
            f" {_SIMULATION_HINT}"
        )
    scale, curve = rule.z_scale, build_constant_curve(table, settings)
    estimate, z, efficiency = _compute_interim_statistics(curve, scale, events)
    # The stages count effective events, so their drift already has the boundaries' efficiency.
    relative_efficiency = efficiency / rule.stages[0].efficiency
    if relative_efficiency < _MIN_RELATIVE_EFFICIENCY:
        raise InputError(_NOT_NORMAL_MESSAGE)
    stages = [_condition_stage(stage, z, events * stage.efficiency) for stage in rule.stages]
    is_two_sided = settings.hypotheses.is_two_sided
    if is_two_sided:
        stages = [_count_adverse_rejection_as_harm(stage) for stage in stages]
    effect_fractions = np.ones(len(looks))
    if planned.delay or planned.effect_shares:
        assumptions = build_running_assumptions(table, spec)
        curve = build_effect_curve(table, settings, assumptions)
        effect_fractions = _simulate_effect_fractions(table, spec, assumptions, looks)
        if not assumptions.has_constant_effect:
            notes.append(TimeVaryingEffect(assumptions))

    def compute_probabilities(log_hr: float | np.ndarray) -> np.ndarray:
        drift = scale.edge + (log_hr - scale.edge) * math.sqrt(relative_efficiency)
        return np.sum(compute_stopping_probabilities(scale, stages, drift), axis=1)

    points, weights = np.polynomial.legendre.leggauss(_POSTERIOR_NODES)
    quantiles = compute_effect_quantiles(curve, settings, ((points + 1) / 2).tolist())
    averaged = (
        weights
        / 2
        @ np.array([compute_probabilities(log_hr * effect_fractions) for log_hr in quantiles])
    )
    predictive = DecisionProbabilities.from_array(None, averaged)
    conditional = [
        DecisionProbabilities.from_array(hr, compute_probabilities(math.log(hr) * effect_fractions))
        for hr in planned.hr
    ]
    conditional.append(
        DecisionProbabilities.from_array(
            math.exp(estimate), compute_probabilities(estimate), is_estimate=True
        )
    )
    notes.append(NormalApproximation())
    return PowerPrediction(looks, predictive, tuple(conditional), tuple(notes), is_two_sided)


def _compute_interim_statistics(
    curve: LogLikelihoodCurve, scale: ZScale, events: int
) -> tuple[float, float, float]:
    """The estimated log HR, z and the efficiency of the analysis.

    z is the signed root of the likelihood ratio statistic against the edge of H0. The efficiency is
    the observed information, by central difference, over the nominal information of `events`.
    """
    estimate, width = curve.peak
    for half_width in (8, 0.1):
        grid = estimate + width * np.linspace(-half_width, half_width, 201)
        estimate = float(grid[curve(grid).argmax()])
    points = np.array([estimate - width / 2, estimate, estimate + width / 2, scale.edge])
    left, maximum, right, at_edge = curve(points)[:, 0].tolist()
    efficiency = (
        (2 * maximum - left - right) * 4 / width**2 / float(scale.compute_information(events))
    )
    if curve.evaluate_error(points).max() > _MAX_LIKELIHOOD_ERROR:
        raise InputError(_NOT_NORMAL_MESSAGE)
    z = math.copysign(
        math.sqrt(2 * max(maximum - at_edge, 0)), scale.sign * (estimate - scale.edge)
    )
    return estimate, z, efficiency


def _count_adverse_rejection_as_harm(stage: Stage) -> Stage:
    """Extend the region for harm over a two-sided test's rejections at negative z."""
    limit = max([stage.upper.other, *(high for _, high in stage.harm)])
    return replace(stage, harm=[(-math.inf, limit)]) if limit > -math.inf else stage


def _condition_stage(stage: Stage, z: float, events: float) -> Stage:
    """Convert boundaries b at d effective events to the z of the new events alone.

    The result is (b sqrt(d) - `z` sqrt(`events`)) / sqrt(d - `events`).
    """
    new_events = max(stage.events - events, 1e-3)

    def shift_bound(bound: float) -> float:
        return (bound * math.sqrt(stage.events) - z * math.sqrt(events)) / math.sqrt(new_events)

    return replace(
        stage,
        events=new_events,
        upper=CriticalValues(*map(shift_bound, stage.upper)),
        lower=CriticalValues(*map(shift_bound, stage.lower)),
        harm=[(shift_bound(low), shift_bound(high)) for low, high in stage.harm],
    )


def _simulate_effect_fractions(
    table: SurvivalTable, spec: ForecastSpec, assumptions: Assumptions, looks: tuple[int, ...]
) -> np.ndarray:
    """The mean fraction of the log HR that acts at the events between now and each look."""
    event_times, follow_up = simulate_event_times(build_pooled_trial(table, spec)[0], spec.seed)
    changes, _, fractions = assumptions.split_periods(np.empty(0))
    event_fractions = fractions[find_period_indices(follow_up.ravel(), changes.tolist())].reshape(
        event_times.shape
    )
    is_event, events = np.isfinite(event_times), int(table.event.sum())
    sums, counts = ((event_fractions * is_event).sum(axis=0), is_event.sum(axis=0))
    return np.array([sums[events:look].sum() / max(counts[events:look].sum(), 1) for look in looks])
