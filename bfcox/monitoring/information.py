"""The information that an analysis has about the log hazard ratio, against D r (1 - r).

D r (1 - r) is right for two groups in their planned ratio. Small strata, a frailty, covariates that
follow the arm, or another allocation give less, and thresholds are then solved from the curve's.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bfcox.base.normal import Z_95
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.patients import compares_arms
from bfcox.evidence.hypotheses import build_hypotheses
from bfcox.evidence.inference import compute_inference
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.periods import CoxEstimate, fit_cox_estimate
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Normal
from bfcox.sequential.calibration import MAX_PLANNED_LOOKS
from bfcox.sequential.stopping import StoppingRule

_VAGUE_PRIOR = Normal(0, 10)
_STEP = 0.05  # in log HR, of the second difference
_MAX_CURVE_ERROR = 0.05
_MIN_EFFICIENCY = 1e-4
# Within these relative differences D r (1 - r) stands, so that a protocol's thresholds do. 5% moves
# alpha by about 3%. Two plain groups differ by chance alone, unless the allocation is wrong.
_ADJUSTED_TOLERANCE, _PLAIN_TOLERANCE = 0.05, 0.12


class LookInformation(NamedTuple):
    """Each look's `efficiency`, and the `estimates` on which its repeated interval is centred."""

    efficiency: list[float]
    estimates: list[CoxEstimate | None]


def needs_information(rule: StoppingRule, table: SurvivalTable) -> bool:
    """Whether thresholds or error rates rest on the information, or intervals on the curve."""
    is_interval_from_curve = table.group is not None and _has_planned_looks(rule)
    return rule.has_formula and (is_interval_from_curve or not rule.is_constant)


def _has_planned_looks(rule: StoppingRule) -> bool:
    return 1 < len(rule.planned) <= MAX_PLANNED_LOOKS


def measure_information(
    curve: LogLikelihoodCurve,
    get_table: Callable[[int], SurvivalTable],
    events: np.ndarray,
    settings: AnalysisSpec,
    rule: StoppingRule,
) -> LookInformation:
    """The information at each look of `curve`, which is best built with `thorough=True`.

    It is the curvature of the stratified two-group log-likelihood at the edge of H0, times the
    squared ratio of the widths of that likelihood and of the whole model's. A width is that of the
    central 95% under a vague prior, which allows for the heavy tails that few clusters give.
    """
    estimates: list[CoxEstimate | None] = [None] * len(events)
    if not rule.has_formula or (rule.is_constant and not _has_planned_looks(rule)):
        return LookInformation([1.0] * len(events), estimates)
    estimates = [fit_cox_estimate(get_table(look), settings) for look in range(len(events))]
    last_table = get_table(len(events) - 1)
    if not needs_information(rule, last_table):
        return LookInformation([1.0] * len(events), estimates)
    two_group, scale = LogLikelihoodCurve(curve.terms), rule.z_scale
    left, middle, right = two_group(scale.edge + np.array([-_STEP, 0, _STEP]))
    information = (2 * middle - left - right) / _STEP**2
    centres, errors = _summarise_curve(two_group)[:2]
    if not settings.is_exact:
        two_group_errors = errors
        centres, errors = _summarise_adjusted_curve(curve, get_table, settings)
        information *= (two_group_errors / errors) ** 2
    is_plain = settings.is_exact and last_table.stratum is None
    tolerance = _PLAIN_TOLERANCE if is_plain else _ADJUSTED_TOLERANCE
    nominal = scale.compute_information(np.maximum(events, 1))
    # Under a real effect the information at H0 drifts, while that at the estimate need not.
    ratios = np.array([information, errors**-2]) / nominal
    differs = (ratios.max(axis=0) < 1 - tolerance) | (ratios.min(axis=0) > 1 + tolerance)
    efficiency = np.where(differs & (events > 0), ratios[0].clip(_MIN_EFFICIENCY), 1.0)
    if last_table.group is not None:  # the Cox estimate ignores the frailty
        estimates = [
            estimate and CoxEstimate.from_log(centre, error)
            for estimate, centre, error in zip(
                estimates, centres.tolist(), errors.tolist(), strict=True
            )
        ]
    return LookInformation(efficiency.round(4).tolist(), estimates)


def _summarise_curve(curve: LogLikelihoodCurve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By look: the median log HR under a vague prior, its standard error, and the curve's error."""
    inference = compute_inference(curve, _VAGUE_PRIOR, build_hypotheses())
    median, lower, upper = inference.quantiles
    return median, (upper - lower) / (2 * Z_95), inference.error


def _summarise_adjusted_curve(
    curve: LogLikelihoodCurve, get_table: Callable[[int], SurvivalTable], settings: AnalysisSpec
) -> tuple[np.ndarray, np.ndarray]:
    """As `_summarise_curve`, by sampling at the looks where the curve is not accurate enough."""
    centres, errors, curve_errors = _summarise_curve(curve)
    vague = replace(settings, priors=[_VAGUE_PRIOR], hypotheses=build_hypotheses(), level=0.95)
    for look in np.flatnonzero(~(curve_errors <= _MAX_CURVE_ERROR)).tolist():
        if compares_arms(table := get_table(look)):
            posterior = analyse_table(table, vague, _MAX_CURVE_ERROR).posterior
            centres[look] = np.log(posterior.median)
            errors[look] = np.log(posterior.upper / posterior.lower) / (2 * Z_95)
    return centres, errors
