"""The random-effects posteriors of tau, of each trial's log hazard ratio and of a new trial's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from bfcox.evidence.hypotheses import WHOLE_LINE
from bfcox.evidence.quadrature import TO_ANTIDERIVATIVE, compute_panel_nodes, integrate_posterior
from bfcox.meta_analysis.hierarchy import RANDOM, Hierarchy
from bfcox.priors.distributions import Prior

SUMMARY_PROBABILITIES = (0.5, 0.025, 0.975)
_MIN_LOG_MASS = math.log(1e-9)  # of an atom's probability
_MIN_KERNEL_SD = (
    0.13  # the minimum kernel SD, in panel half-widths, for a smooth density between nodes
)
_STEP = 0.125  # of the grid of b, in asinh
_UNIT_GRID = np.linspace(0, 1, 2001)
_TRIAL_BATCH_SIZE = 64


@dataclass(frozen=True)
class Density:
    """An unnormalised log density, tabulated on a fine, increasing grid of `points`."""

    points: np.ndarray
    log_values: np.ndarray

    def compute_cdf(self) -> np.ndarray:
        values = np.exp(self.log_values - self.log_values.max())
        running = np.cumsum((values[1:] + values[:-1]) * np.diff(self.points))
        return np.concatenate([[0], running / running[-1]])

    def compute_quantiles(
        self, probabilities: Sequence[float] = SUMMARY_PROBABILITIES
    ) -> np.ndarray:
        return np.asarray(np.interp(probabilities, self.compute_cdf(), self.points))


class HierarchyPosterior:
    """The posterior of (mu, tau) under the untruncated prior, as atoms at the quadrature nodes."""

    def __init__(self, hierarchy: Hierarchy, prior: Prior) -> None:
        self._hierarchy, rule = hierarchy, hierarchy.rule
        edges = integrate_posterior(
            hierarchy.pooled[np.array([RANDOM])], [prior], [WHOLE_LINE]
        ).edges
        middles = edges.mean(axis=1)
        halves = np.column_stack([edges[:, 0], middles, middles, edges[:, 1]]).reshape(-1, 2)
        nodes, half = compute_panel_nodes(halves[halves[:, 0] < halves[:, 1]])
        mu = nodes.ravel()
        log_weights = np.log(half * TO_ANTIDERIVATIVE.sum(axis=0)).ravel() + prior.logpdf(mu)
        logs = hierarchy.pooled.surface(mu) + log_weights[:, None]
        maximum = logs.max(axis=0)
        self._log_tau = maximum + np.log(np.exp(np.maximum(logs - maximum, -300)).sum(axis=0))
        self._log_tau += rule.log_weights
        logs += rule.log_weights - np.logaddexp.reduce(self._log_tau)

        used = (logs > _MIN_LOG_MASS).any(axis=1)
        self._mu, logs = mu[used], logs[used]
        self._atoms = rows, columns = np.nonzero(logs > _MIN_LOG_MASS)
        self._log_masses = logs[self._atoms]
        min_sds = _MIN_KERNEL_SD * half.repeat(nodes.shape[1])[used]
        centres, sds = self._mu[rows], np.maximum(rule.tau[columns], min_sds[rows])

        masses = np.bincount(rows, np.exp(self._log_masses))
        low, self._centre, high = np.interp([0.16, 0.5, 0.84], masses.cumsum(), self._mu)
        self._scale = min(hierarchy.pooled.peak[1], (high - low) / 2)
        self._ends = (centres - 6 * sds).min(), (centres + 6 * sds).max()
        self._beta = self._build_grid(self._centre, self._scale, _STEP)
        scores = (centres - self._centre) / sds
        powers = [-0.5 / sds**2, scores / sds, -(scores**2) / 2 - np.log(sds)]
        kernel = np.vander(self._beta - self._centre, 3) @ np.array(powers)  # log Normal densities
        self._kernel_top = kernel.max(axis=1, keepdims=True)
        kernel -= self._kernel_top
        self._kernel = np.exp(np.maximum(kernel, -300, out=kernel), out=kernel)

    def compute_tau_quantiles(
        self, probabilities: Sequence[float] = SUMMARY_PROBABILITIES
    ) -> np.ndarray:
        """Quantiles of the SD between trials."""
        rule, logs = self._hierarchy.rule, self._log_tau.copy()
        logs[0] += math.log(2)
        # The last node includes the prior's tail mass, which is not part of the density.
        u, logs = rule.u[:-1], logs[:-1]
        spline = CubicSpline(u, logs, bc_type=((1, 0.0), "not-a-knot"))
        support = u[logs > logs.max() - 30]
        fine = np.interp(
            _UNIT_GRID, (0, 1), (max(support[0] - u[1], 0), min(support[-1] + u[1], u[-1]))
        )
        masses = np.exp(self._log_tau - np.logaddexp.reduce(self._log_tau))
        covered = 1 - masses[-1] - masses[-2] / 2
        u_quantiles = Density(fine, spline(fine)).compute_quantiles(
            [p / covered for p in probabilities]
        )
        return np.asarray(rule.unit * np.sinh(u_quantiles))

    def compute_predictive_density(self) -> Density:
        """The predictive density of a new trial's log hazard ratio."""
        spline = self._interpolate_mixtures(self._log_masses[:, None])[0]
        fine = self._build_grid(self._centre, self._scale, _STEP / 20)
        return Density(fine, spline(fine))

    def compute_trial_quantiles(
        self, probabilities: Sequence[float] = SUMMARY_PROBABILITIES
    ) -> np.ndarray:
        """Posterior quantiles of each trial's log hazard ratio, shaped (trials, probabilities).

        The density is the trial's likelihood times its predictive density given the other trials.
        """
        hierarchy, quantiles = self._hierarchy, []
        common = self._build_grid(self._centre, self._scale, _STEP / 10)
        count = len(hierarchy.curve)
        for trials in np.array_split(np.arange(count), math.ceil(count / _TRIAL_BATCH_SIZE)):
            trial_log_likelihoods = [
                hierarchy.effects.sum_trials(j)(self._mu)[self._atoms] for j in trials[:, None]
            ]
            leave_one_out = self._interpolate_mixtures(
                self._log_masses[:, None] - np.transpose(trial_log_likelihoods)
            )
            for trial, spline in zip(trials.tolist(), leave_one_out, strict=True):
                peak = self._build_grid(
                    hierarchy.estimates[trial], hierarchy.widths[trial], _STEP / 10
                )
                fine = np.sort(np.concatenate([common, peak]))
                logs = spline(fine) + hierarchy.curve[trial](fine)[:, 0]
                quantiles.append(Density(fine, logs).compute_quantiles(probabilities))
        return np.array(quantiles)

    def _interpolate_mixtures(self, log_masses: np.ndarray) -> list[CubicSpline]:
        """For each column of masses on the atoms, the log density of b ~ Normal(mu, tau)."""
        masses = np.exp(np.maximum(log_masses - log_masses.max(axis=0), -300))
        splines = CubicSpline(self._beta, np.log(self._kernel @ masses) + self._kernel_top)
        return [
            CubicSpline.construct_fast(np.ascontiguousarray(coefficients), self._beta)
            for coefficients in np.moveaxis(splines.c, 2, 0)
        ]

    def _build_grid(self, centre: float, scale: float, step: float) -> np.ndarray:
        """Points that span the atoms' support, evenly spaced in asinh((b - centre) / scale)."""
        first, last = np.arcsinh((np.array(self._ends) - centre) / scale)
        steps = np.linspace(first, last, math.ceil((last - first) / step) + 2)
        return np.asarray(centre + scale * np.sinh(steps))
