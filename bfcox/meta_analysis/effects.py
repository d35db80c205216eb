"""The likelihood of (mu, tau), with each trial's log hazard ratio b integrated out:

    M(mu, tau) = integral of L(b) Normal(b | mu, tau) db.

It has a closed form if L is Normal. For any other curve it is tabulated and interpolated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from bfcox.base.tasks import track_progress
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.published import PublishedLikelihood
from bfcox.priors.distributions import Normal
from bfcox.priors.nuisance import HalfPrior

Surface = Callable[[np.ndarray], np.ndarray]  # mu -> values of shape (mu, tau)

_MAX_TAU = 200.0
_COARSE_STEP = 0.15  # in asinh(tau / unit)
_SPLINE_ERROR = 1e-5  # of one trial's log M: an estimate from comparisons with finer grids
_MAX_TAU_STEPS = 2000
_BETA_GRID = 2 * np.sinh(np.linspace(-8, 8, 1601))
_LOG_DROP = 18.0  # of the log integrand, from its maximum to either integration limit


@dataclass(frozen=True)
class TauRule:
    """The trapezoid rule in u = asinh(tau / unit), from tau = 0. The weights include the prior.

    The integrand is smooth and even in u, so the error decreases exponentially with 1 / step.
    """

    unit: float
    u: np.ndarray
    tau: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def from_prior(cls, prior: HalfPrior, estimates: np.ndarray, widths: np.ndarray) -> TauRule:
        """Choose the step from a bound on the integrand's curvature that holds for |mu| <= 1."""
        unfolded_prior = prior.distribution
        distances = np.abs(estimates) + 1
        distance_norm = float(np.linalg.norm(distances))
        max_tau = _MAX_TAU
        if isinstance(unfolded_prior, Normal):
            max_tau = min(
                max_tau, math.sqrt(distance_norm * unfolded_prior.scale) + 7 * unfolded_prior.scale
            )
        conflict = min(
            4 * distance_norm / unfolded_prior.scale, float(np.sum((distances / widths) ** 2))
        )
        step = min(_COARSE_STEP, (2 * len(widths) + conflict) ** -0.5)
        unit = min(unfolded_prior.scale, float(widths.min()), 1.0)
        end = math.asinh(max_tau / unit)
        u = np.linspace(0, end, min(math.ceil(end / step), _MAX_TAU_STEPS) + 1)
        tau = unit * np.sinh(u)
        log_weights = unfolded_prior.logpdf(tau) + np.log(unit * np.cosh(u) * u[1])
        log_weights[[0, -1]] -= math.log(2)
        log_weights[-1] = np.logaddexp(log_weights[-1], unfolded_prior.log_mass(max_tau, math.inf))
        return cls(unit, u, tau, log_weights - np.logaddexp.reduce(log_weights))


class NormalEffects:
    """log M in closed form for Normal likelihoods: it is quadratic in mu, as is its sum."""

    error: Surface | None = None
    interpolation_error = 0.0

    def __init__(self, likelihood: PublishedLikelihood, rule: TauRule) -> None:
        self._log_hr, self._se, self._tau = likelihood.log_hr, likelihood.se, rule.tau

    def sum_trials(self, trials: np.ndarray) -> Surface:
        """The sum of log M over these trials."""
        log_hr, variance = self._log_hr[trials, None], self._se[trials, None] ** 2
        weights = 1 / (variance + self._tau**2)
        precision = weights.sum(axis=0)
        mean = (weights * log_hr).sum(axis=0) / precision
        maximum = (np.log(variance * weights) - weights * (log_hr - mean) ** 2).sum(axis=0) / 2
        return lambda mu: maximum - precision / 2 * (mu[:, None] - mean) ** 2


class CurveEffects:
    """log M of each trial on a coarse grid of (mu, tau), interpolated by quintic splines."""

    def __init__(self, curve: LogLikelihoodCurve, rule: TauRule) -> None:
        self._curve, self._rule = curve, rule
        self.interpolation_error = _SPLINE_ERROR * math.sqrt(len(curve))
        # An adjusted curve is not smooth at the ends of its range; a finer grid localises that.
        self._mu = 0.6 * np.sinh(np.linspace(-7.9, 7.9, 211 if curve.adjustments else 107))
        self._u = np.linspace(0, rule.u[-1], max(math.ceil(rule.u[-1] / _COARSE_STEP), 8) + 1)
        tau = rule.unit * np.sinh(self._u)
        self._tables = np.empty((len(curve), len(self._mu), len(tau)))
        self._errors = np.zeros(self._tables.shape[1:])
        for trial in track_progress(range(len(curve)), len(curve), "trials"):
            self._tables[trial], errors = _convolve_with_normal(curve[trial], self._mu, tau)
            self._errors += errors
        self.error: Surface | None = self._interpolate_error if curve.adjustments else None

    def sum_trials(self, trials: np.ndarray) -> Surface:
        """The sum of log M over these trials."""
        spline = make_interp_spline(self._mu, self._tables[trials].sum(axis=0), k=5)
        curve = self._curve[trials]

        def evaluate_surface(mu: np.ndarray) -> np.ndarray:
            values: np.ndarray = spline(mu) @ self._interpolation_matrix
            values[:, 0] = curve(mu).sum(axis=1)
            return values

        return evaluate_surface

    @cached_property
    def _interpolation_matrix(self) -> np.ndarray:
        """The (coarse tau, rule's tau) matrix that interpolates a function that is even in u."""
        basis = np.eye(len(self._u))
        u, basis = np.concatenate([-self._u[:0:-1], self._u]), np.vstack([basis[:0:-1], basis])
        return np.asarray(make_interp_spline(u, basis, k=5)(self._rule.u)).T

    def _interpolate_error(self, mu: np.ndarray) -> np.ndarray:
        """The sum over trials of the curve's mean error, given mu and tau."""
        by_tau = make_interp_spline(self._u, self._errors.T, k=1)(self._rule.u)
        return np.asarray(make_interp_spline(self._mu, by_tau.T, k=1)(mu))


def integrate_effects(curve: LogLikelihoodCurve, rule: TauRule) -> NormalEffects | CurveEffects:
    first, *others = curve.terms + curve.adjustments
    if (
        not others
        and isinstance(first, PublishedLikelihood)
        and np.isnan(first.treated_fraction).all()
    ):
        return NormalEffects(first, rule)
    return CurveEffects(curve, rule)


def _convolve_with_normal(
    curve: LogLikelihoodCurve, mu: np.ndarray, taus: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """log M of one trial and its curve's mean error, each shaped (mu, tau). `taus[0]` must be 0.

    The integrand is log-concave. The trapezoid rule spans the points at which its log is
    `_LOG_DROP` below the maximum, so it is accurate whichever of its two factors is narrower.
    """
    log_m, errors = np.zeros((2, len(mu), len(taus)))
    if not curve.informative[0]:
        return log_m + curve(mu), errors
    log_m[:, 0], errors[:, 0] = curve(mu)[:, 0], curve.evaluate_error(mu)[:, 0]
    spline = CubicSpline(_BETA_GRID, curve(_BETA_GRID)[:, 0])
    slopes = np.minimum.accumulate(spline(_BETA_GRID, 1))
    mode = np.array([np.interp(mu, _BETA_GRID - tau**2 * slopes, _BETA_GRID) for tau in taus[1:]])
    variance = taus[1:, None] ** 2

    def evaluate_log_integrand(
        beta: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        return np.asarray(spline(beta) - (beta - mu) ** 2 / (2 * variance[rows]))

    log_mode_height = evaluate_log_integrand(mode)
    max_distance = np.sqrt(2 * _LOG_DROP * variance)
    distance = max_distance / np.sqrt(1 + variance * np.maximum(-spline(mode, 2), 0))
    sides = np.array([-1.0, 1.0])[:, None, None]
    for _ in range(3):  # by concavity, Newton's iterates approach the limits from outside
        ends = mode + sides * distance
        descent = sides * ((ends - mu) / variance - spline(ends, 1))
        step = (evaluate_log_integrand(ends) - log_mode_height + _LOG_DROP) / np.maximum(
            descent, 1e-100
        )
        distance = np.clip(distance + step, distance / 8, max_distance)
    lower, length = mode - distance[0], distance.sum(axis=0)

    # The Cox likelihood's slope changes over about one unit of b, so wide limits need more nodes.
    required_nodes = length[:, np.abs(mu) < 10].max(axis=1) / 0.6
    node_counts = 20 * 2 ** np.ceil(np.log2(np.clip(required_nodes / 20, 1, 32))).astype(int)
    error_table = curve.evaluate_error(_BETA_GRID)[:, 0]
    for node_count in np.unique(node_counts).tolist():
        rows = np.flatnonzero(node_counts == node_count)
        beta = (
            lower[rows] + length[rows] * ((np.arange(node_count) + 0.5) / node_count)[:, None, None]
        )
        logs = evaluate_log_integrand(beta, rows)
        max_log = logs.max(axis=0)
        heights = np.exp(logs - max_log)
        total = heights.sum(axis=0)
        scale = length[rows] / node_count / np.sqrt(2 * math.pi * variance[rows])
        log_m[:, rows + 1] = (max_log + np.log(total * scale)).T
        if curve.adjustments:
            weighted = heights * np.interp(beta, _BETA_GRID, error_table)
            errors[:, rows + 1] = (weighted.sum(axis=0) / total).T
    return log_m, errors
