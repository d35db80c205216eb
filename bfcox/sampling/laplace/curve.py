"""The marginal log L(b) by Laplace's method, corrected by importance sampling."""

import math

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.sampling.histograms import Histograms
from bfcox.sampling.laplace.lattice import Lattice, LatticeColumn, log_sum_exp
from bfcox.sampling.proposal import compute_efficiency, compute_score_logpdf, draw_scores

# Pair count -> (maximum error, minimum efficiency). Small samples can miss a skewed tail.
_TARGETS_BY_PAIR_COUNT = {32: (0.002, 0.75), 128: (0.003, 0.6), 512: (math.inf, 0)}
# Below this efficiency the variance of the weights is too uncertain to give a standard error.
_MIN_EFFICIENCY = 0.15
_MIN_EFFECTIVE_DRAWS = 40
_STREAM = 77


class LaplaceCurve:
    """log L(b) - log L(reference) for one regression, with the standard error of each value.

    L(b) is the mean importance weight of draws from the Laplace approximation at b. Every b has
    the same Normal scores and frailty SDs, so most of the noise cancels in the difference. The
    scores are antithetic pairs, which also cancels the skewness, and the SDs are stratified.
    """

    def __init__(self, lattice: Lattice, reference: float = 0.0) -> None:
        self._lattice = lattice
        self.centre, self.standard_error = lattice.centre, lattice.standard_error
        reference_column = lattice.build_column(reference)
        log_sd_masses = np.vstack(
            [column.terms[0] for column in (lattice.get_column(0), reference_column)]
        )
        lattice.check_bounded(log_sd_masses, np.array([0.5, 0.5]))
        mixture_log_masses = np.logaddexp.reduce(
            log_sd_masses - log_sum_exp(log_sd_masses)[:, None], keepdims=True
        )
        log_sds = Histograms(lattice.sd_edges, mixture_log_masses)
        probe = self.centre + math.copysign(self.standard_error, self.centre - reference)
        probe_column = lattice.build_column(probe)
        for pair_count, (target_error, min_efficiency) in _TARGETS_BY_PAIR_COUNT.items():
            self._draw_pairs(pair_count, log_sds)
            self._reference = self._compute_log_weights(reference, reference_column)
            weights = self._compute_log_weights(probe, probe_column)
            if (
                _estimate_log_ratio(weights, self._reference)[1] <= target_error
                and compute_efficiency(weights) >= min_efficiency
            ):
                break

    def __call__(self, log_hr: Floats) -> tuple[Floats, Floats]:
        """Values and standard errors at `log_hr`; errors are infinite at too low an efficiency."""
        weights = (self._compute_log_weights(b, self._lattice.build_column(b)) for b in log_hr)
        values, errors = np.array(
            [_estimate_log_ratio(log_weights, self._reference) for log_weights in weights]
        ).T
        return values, errors

    def _draw_pairs(self, pair_count: int, log_sds: Histograms) -> None:
        model = self._lattice.model
        rng = np.random.default_rng([_STREAM, pair_count, model.settings.seed])
        scores = draw_scores(model.size - 2, pair_count, rng)
        uniforms = np.tile((np.arange(pair_count) + rng.random(pair_count)) / pair_count, 2)
        self._scores = np.hstack([scores, -scores])
        self._log_sd, self._cell, log_jacobian = log_sds.compute_quantile(uniforms, 0)
        self._log_proposal = compute_score_logpdf(self._scores) - log_jacobian

    def _compute_log_weights(self, log_hr: float, column: LatticeColumn) -> Floats:
        log_hrs = np.full(len(self._cell), log_hr)
        nuisance, log_jacobian = column.transform_scores(
            log_hrs, self._log_sd, self._cell, self._scores
        )
        log_density = self._lattice.model.compute_log_density(
            np.vstack([log_hrs, nuisance, self._log_sd])
        )
        return log_density + log_jacobian - self._log_proposal


def _estimate_log_ratio(numerator: Floats, denominator: Floats) -> tuple[float, float]:
    """log(mean(exp(numerator)) / mean(exp(denominator))), and its delta-method standard error.

    Each pair has its own stratum of the frailty SD, so the variance is estimated from successive
    differences. Uneven weights understate their variance, so it is divided by their efficiency.
    """
    totals = float(log_sum_exp(numerator)), float(log_sum_exp(denominator))
    pair_differences = (
        (np.exp(numerator - totals[0]) - np.exp(denominator - totals[1])).reshape(2, -1).sum(axis=0)
    )
    steps = np.diff(pair_differences, append=pair_differences[0])
    min_efficiency = max(_MIN_EFFICIENCY, _MIN_EFFECTIVE_DRAWS / len(numerator))
    weight_efficiency = min(compute_efficiency(numerator), compute_efficiency(denominator))
    error = (
        math.sqrt(steps @ steps / 2 / weight_efficiency)
        if weight_efficiency >= min_efficiency
        else math.inf
    )
    return totals[0] - totals[1], error
