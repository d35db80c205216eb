"""Bayes factors over grids of priors, and the tipping points of the conclusion."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.evaluation import Evidence
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.single_cut import CutLook, estimate_log_e, list_conclusions
from bfcox.priors.distributions import Prior
from bfcox.priors.spec import parse_prior_list
from bfcox.robustness.grid import PriorGrid, build_prior_grids
from bfcox.robustness.results import PriorPoint, Sensitivity, Sweep, TippingPoint
from bfcox.robustness.spec import GridSpec
from bfcox.sequential.boundaries import log_threshold
from bfcox.sequential.stopping import INCONCLUSIVE

PriorEvaluator = Callable[[Prior], PriorPoint]
_MAX_ITERATIONS = 30


def explore_priors(
    curve: LogLikelihoodCurve,
    analysis: BayesFactor,
    settings: AnalysisSpec,
    look: CutLook,
    spec: GridSpec,
) -> Sensitivity:
    """Decide `look` from `curve` over the grids of priors and under the named priors for trials.

    `analysis` is the result that `curve` gives under the first prior of `settings`.
    """
    grids = build_prior_grids(settings.prior, spec)
    user_priors = list(dict.fromkeys(settings.priors))
    others = [
        *user_priors[1:],
        *(p for p in _list_reference_priors(analysis) if p not in user_priors),
    ]
    grid_priors = [grid.build_prior(value) for grid in grids for value in grid.values]
    priors = list(dict.fromkeys([settings.prior, *others, *grid_priors]))
    evidence = Evidence(curve, priors, settings.hypotheses)
    if analysis.sampler:  # use the reported value, which also validates the curve
        evidence.record_estimates(np.array([0]), 0, analysis.log_bf10, analysis.log_bf10_error)
    points = dict(zip(priors, _build_points(evidence, priors, look), strict=True))
    chosen = points[settings.prior]
    assert chosen.conclusion

    def evaluate_prior(prior: Prior) -> PriorPoint:
        single = Evidence(evidence.curve, [prior], settings.hypotheses)
        return _build_points(single, [prior], look)[0]

    sweeps = []
    for grid in grids:
        grid_points = [
            replace(points[prior], prior=prior, value=value)
            for value, prior in zip(grid.values, map(grid.build_prior, grid.values), strict=True)
        ]
        sweeps.append(_build_sweep(evaluate_prior, grid, grid_points, chosen.conclusion))
    named_points = tuple(replace(points[prior], prior=prior) for prior in others)
    return Sensitivity(chosen.conclusion, analysis, look, tuple(sweeps), named_points, chosen)


def _build_points(evidence: Evidence, priors: Sequence[Prior], look: CutLook) -> list[PriorPoint]:
    """Judge the `evidence` under each of `priors` by the thresholds that are solved for it."""
    scale, log_bf10 = look.rule.z_scale, evidence.log_bf10[:, 0]
    log_e = None
    if look.rule.needs_e_value:
        log_e = estimate_log_e(evidence.curve, priors, scale.hypotheses)
    # `decide` expects the rule's own prior in row 0, so that row is a placeholder.
    decision = look.decide(
        np.append(math.nan, log_bf10),
        None if log_e is None else np.append(math.nan, log_e),
        () if look.is_solved_by_simulation else [scale.prior, *priors],
    )
    points = []
    for row, conclusion in enumerate(list_conclusions(decision)[1:]):
        boundary = decision.rules[0 if look.is_solved_by_simulation else row + 1].boundaries[-1]
        point = PriorPoint(
            prior=priors[row],
            value=None,
            log_bf10=log_bf10.item(row),
            log_bf10_error=evidence.error.item(row, 0),
            conclusion=conclusion,
            method=evidence.method.item(row, 0),
            upper=boundary.upper,
            lower=boundary.lower,
            log_e=None if log_e is None else log_e.item(row),
        )
        if look.is_solved_by_simulation and point.prior != scale.prior:
            point = replace(point, conclusion=None, upper=None, lower=None)
        points.append(point)
    return points


def _build_sweep(
    evaluate_prior: PriorEvaluator, grid: PriorGrid, points: list[PriorPoint], conclusion: str
) -> Sweep:
    """Add the tipping points to `points`, and the ranges between them that give `conclusion`."""
    sweep = Sweep(grid.parameter, grid.family, grid.chosen_value, tuple(points), (), ())
    if not all(point.conclusion for point in points):
        return sweep
    tipping_points = _find_tipping_points(evaluate_prior, grid, points)
    bounds = [
        grid.values[0],
        *(tipping_point.value for tipping_point in tipping_points),
        grid.values[-1],
    ]
    span_conclusions = [
        points[0].conclusion,
        *(tipping_point.above for tipping_point in tipping_points),
    ]
    holds = tuple(
        span
        for span, span_conclusion in zip(pairwise(bounds), span_conclusions, strict=True)
        if span_conclusion == conclusion
    )
    return replace(sweep, tipping_points=tuple(tipping_points), holds=holds)


def _list_reference_priors(analysis: BayesFactor) -> list[Prior]:
    """Priors for trials. Those of subfields are omitted, since they are mostly observational."""
    events = analysis.events
    if events is None and analysis.cox:  # a published result
        events = round(4 / analysis.cox.se**2)
    size_specific = [f"rct({events})"] if events else []
    return parse_prior_list(["normal(0, 1)", *size_specific, "trials", "cochrane"])


def _find_tipping_points(
    evaluate_prior: PriorEvaluator, grid: PriorGrid, points: list[PriorPoint]
) -> list[TippingPoint]:
    """Solve for each threshold crossing between adjacent `points`, in increasing order of value."""
    tipping_points = []
    for (left, before), (right, after) in pairwise(zip(grid.values, points, strict=True)):
        if before.conclusion == after.conclusion:
            continue
        bracket, value = [(left, before), (right, after)], left
        if before.conclusion in ("H0", "H1"):
            value = _solve_crossing(evaluate_prior, grid, before.conclusion, bracket)
            tipping_points.append(TippingPoint(value, before.conclusion, INCONCLUSIVE))
        if after.conclusion in ("H0", "H1"):
            value = max(value, _solve_crossing(evaluate_prior, grid, after.conclusion, bracket))
            tipping_points.append(TippingPoint(value, INCONCLUSIVE, after.conclusion))
    return tipping_points


def _compute_residual(point: PriorPoint, conclusion: str) -> float:
    """The log ratio of the evidence at `point` to its threshold for `conclusion`."""
    assert point.upper is not None and point.lower is not None
    if conclusion == "H0":
        return point.log_bf10 - log_threshold(point.lower)
    statistic = point.log_bf10 if point.log_e is None else min(point.log_bf10, point.log_e)
    return statistic - log_threshold(point.upper)


def _solve_crossing(
    evaluate_prior: PriorEvaluator,
    grid: PriorGrid,
    conclusion: str,
    bracket: list[tuple[float, PriorPoint]],
) -> float:
    """Find the value at which the threshold for `conclusion` is reached, by the Illinois method.

    `bracket` holds a (value, point) pair on each side. The iteration stops within twice the
    numerical error of log BF10, and bisects while a threshold is 0 or infinite.
    """
    (previous, previous_residual), (current, residual) = [
        (grid.to_axis(value), _compute_residual(point, conclusion)) for value, point in bracket
    ]
    for _ in range(_MAX_ITERATIONS):
        difference = residual - previous_residual
        fraction = residual / difference if 0 < abs(difference) < math.inf else 0.5
        candidate = current - fraction * (current - previous)
        point = evaluate_prior(grid.build_prior(grid.from_axis(candidate)))
        new_residual = _compute_residual(point, conclusion)
        is_converged = abs(new_residual) <= max(2 * point.log_bf10_error, 1e-7)
        if is_converged or abs(candidate - current) < 1e-6:
            break
        previous, previous_residual = (
            (current, residual)
            if new_residual * residual < 0
            else (previous, previous_residual / 2)
        )
        current, residual = candidate, new_residual
    return grid.from_axis(candidate)
