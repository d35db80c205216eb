"""The posterior under one hypothesis, in standard coordinates shared by all hypotheses.

The standard coordinates of a point are (a uniform for the log HR, a standard Normal score for each
nuisance parameter, a uniform for log SD). The transform comes from an approximation, but the
transformed density is exact: a poor approximation lowers efficiency and causes no bias.
"""

import math
from itertools import pairwise

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.priors.distributions import Prior
from bfcox.sampling.histograms import Histograms
from bfcox.sampling.laplace.lattice import MAX_LOG_HR, MAX_TRUNCATED_MASS, Lattice, log_sum_exp

_PRIOR_STEPS = np.sinh(np.arange(-24, 24.5, 1.0))  # out to 1e10 scales, for heavy tails
_MAX_REFINEMENTS = 20


class Target:
    """The posterior with the log HR in [lower, upper], or fixed where the two are equal.

    Its density integrates to the marginal likelihood times the prior mass of the interval; at a
    fixed log HR, to the marginal likelihood itself.
    """

    def __init__(self, lattice: Lattice, prior: Prior, lower: float, upper: float) -> None:
        self.model, self.prior, self.lower, self.upper = lattice.model, prior, lower, upper
        self.is_point = lower == upper
        indices = (
            [lattice.find_index(lower)]
            if self.is_point
            else lattice.find_column_range(prior, lower, upper)
        )
        self._columns = [lattice.get_column(index) for index in indices]
        self._column_boundaries = np.array(
            [lattice.get_log_hr(index + 0.5) for index in indices[:-1]]
        )
        if self.is_point:
            # With a fixed log HR the first coordinate is unused: one cell of width 1.
            self._log_hr_histogram = Histograms(np.array([0.0, 1.0]), np.zeros((1, 1)))
            log_sd_masses = self._compute_log_masses(np.array([lower]))
            fractions = np.ones(1)
        else:
            edges, log_masses = self._build_log_hr_cells()
            self._log_hr_histogram = Histograms(edges, log_masses[None])
            log_sd_masses = self._compute_log_masses((edges[1:] + edges[:-1]) / 2)
            fractions = np.exp(log_masses - log_sum_exp(log_masses))
        self._log_sd_histograms = Histograms(lattice.sd_edges, log_sd_masses)
        lattice.check_bounded(log_sd_masses, fractions)

    def evaluate_standard(self, standard: Floats) -> tuple[Floats, Floats]:
        """Points for `standard` (size, draws), and the log density in standard coordinates."""
        points, log_density = self.transform_standard(standard)
        if not self.is_point:
            log_density += self.prior.logpdf(points[0])
        return points, log_density + self.model.compute_log_density(points)

    def transform_standard(self, standard: Floats) -> tuple[Floats, Floats]:
        """Map `standard` (size, draws) to model points of the same shape, with the log Jacobian."""
        log_hr, log_hr_cell, log_jacobian = self._log_hr_histogram.compute_quantile(standard[0], 0)
        log_sd, sd_cell = np.zeros(len(log_hr)), np.zeros(len(log_hr), np.intp)
        if self.model.group_count:
            log_sd, sd_cell, sd_jacobian = self._log_sd_histograms.compute_quantile(
                standard[-1], log_hr_cell
            )
            log_jacobian += sd_jacobian
        if self.is_point:
            log_hr = np.full(len(log_hr), self.lower)
        points = np.empty_like(standard)
        points[0], points[-1] = log_hr, log_sd
        nearest = np.searchsorted(self._column_boundaries, log_hr)
        for column_index, column in enumerate(self._columns):
            indices = np.flatnonzero(nearest == column_index)
            points[1:-1, indices], column_log_jacobian = column.transform_scores(
                log_hr[indices], log_sd[indices], sd_cell[indices], standard[1:-1, indices]
            )
            log_jacobian[indices] += column_log_jacobian
        return points, log_jacobian

    def standardize_points(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Invert `transform_standard`. Unused uniform coordinates are drawn from `rng`."""
        standard = np.empty_like(points)
        log_hr, log_sd = points[0], points[-1]
        unused = rng.random((2, len(log_hr)))
        standard[0], log_hr_cell = self._log_hr_histogram.compute_cdf(
            unused[0] if self.is_point else log_hr, 0
        )
        standard[-1], sd_cell = self._log_sd_histograms.compute_cdf(
            log_sd if self.model.group_count else unused[1] - 0.5, log_hr_cell
        )
        nearest = np.searchsorted(self._column_boundaries, log_hr)
        for column_index, column in enumerate(self._columns):
            indices = np.flatnonzero(nearest == column_index)
            standard[1:-1, indices] = column.compute_scores(
                log_hr[indices], log_sd[indices], sd_cell[indices], points[1:-1, indices]
            )
        return standard

    def _compute_log_masses(self, log_hr: Floats) -> Floats:
        """`LatticeColumn.compute_log_masses` for sorted log HRs, each from its nearest column."""
        cuts = [0, *np.searchsorted(log_hr, self._column_boundaries), len(log_hr)]
        parts = zip(self._columns, pairwise(cuts), strict=True)
        return np.vstack(
            [column.compute_log_masses(log_hr[begin:end]) for column, (begin, end) in parts]
        )

    def _build_log_hr_cells(self) -> tuple[Floats, Floats]:
        """Edges and log masses of log HR cells on which the approximate posterior is near flat."""
        prior_edges = [
            component.loc + component.scale * _PRIOR_STEPS for _, component in self.prior.components
        ]
        knots = [column.log_hr for column in self._columns]
        bounds = [bound for bound in (self.lower, self.upper) if math.isfinite(bound)]
        edges = np.concatenate(
            [*prior_edges, self._column_boundaries, knots, bounds, [-MAX_LOG_HR, MAX_LOG_HR]]
        )
        edges = np.unique(np.clip(edges, self.lower, self.upper))
        for remaining in reversed(range(_MAX_REFINEMENTS)):
            likelihood = log_sum_exp(self._compute_log_masses(edges))
            density, widths = likelihood + self.prior.logpdf(edges), np.diff(edges)
            log_mass_bounds = np.maximum(density[1:], density[:-1]) + np.log(widths)
            mass_fraction = np.exp(log_mass_bounds - log_sum_exp(log_mass_bounds))
            # A flat cell adds mass * (change in log density)^2 / 12 to the log weights' variance.
            excess = (
                np.cbrt(mass_fraction * np.square(np.diff(density)) / 2e-5) + 20 * mass_fraction
            )
            if excess.max() < 2 or not remaining:
                break
            split_counts = np.clip(np.ceil(excess), 1, 16).astype(np.intp)
            cuts = np.append(0, np.cumsum(split_counts))
            edges = np.unique(np.interp(np.arange(cuts[-1] + 1), cuts, edges))
        log_masses = (density[1:] + density[:-1]) / 2 + np.log(widths)
        tails = (self.lower, edges[0]), (edges[-1], self.upper)
        for log_likelihood, (begin, end) in zip(likelihood[[0, -1]], tails, strict=True):
            log_tail_mass = (
                log_likelihood + self.prior.log_mass(begin, end) if begin < end else -math.inf
            )
            if log_tail_mass > log_sum_exp(log_masses) + math.log(MAX_TRUNCATED_MASS):
                raise EstimationError(
                    "The data do not bound the hazard ratio, and the prior's tails are too heavy"
                    " to sample. Use a prior with at least 1 degree of freedom."
                )
        return edges, log_masses
