"""Methods that fit a prior centred on 0 to log hazard ratios `b` with SEs `se`.

`b`, `se` and `weights` have shape (estimates,). Resampling, cross-validation and borrowing change
only the weights.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.base.normal import normal_quantile
from bfcox.priors.distributions import Mixture, Normal, Prior

PAPER_SAMPLE_SIZE = 200
SCALES = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])
_TYPICAL_SCALE = 0.4

Refit = Callable[[np.ndarray], np.ndarray]


def compute_log_effects(
    hr: np.ndarray, lower: np.ndarray, upper: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """b = ln HR and SE = (ln U - ln L) / (2 z), with z the Normal quantile of 1/2 + level/200."""
    levels, level_index = np.unique(level, return_inverse=True)
    z = np.array([-normal_quantile((100 - percent) / 200) for percent in levels])[level_index]
    return np.log(hr), (np.log(upper) - np.log(lower)) / (2 * z)


def compute_paper_sd(
    size_total: float | np.ndarray, squares_total: float | np.ndarray
) -> np.ndarray:
    """The pooled SD of Linde et al. (2025), with each study entered as both b and -b.

        sigma^2 = 2 sum((n_i - 1) SE_i^2 + n_i b_i^2) / (2 sum(n_i) - 1)

    `size_total` is the sum in the denominator, and `squares_total` that in the numerator.
    """
    return np.asarray(np.sqrt(2 * squares_total / (2 * size_total - 1)))


def compute_log_predictive(prior: Prior, b: np.ndarray, se: np.ndarray) -> np.ndarray:
    """ln sum_k p_k N(b | m_k, s_k^2 + SE^2) for each estimate, under a Normal mixture `prior`."""
    terms = [
        math.log(weight) + compute_normal_logpdf(b - part.loc, part.variance + se**2)
        for weight, part in prior.components
    ]
    return np.logaddexp.reduce(terms, axis=0)


def compute_normal_logpdf(x: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -0.5 * (x**2 / variance + np.log(2 * math.pi * variance))


def compute_pseudo_weights(
    b: np.ndarray, se: np.ndarray, weights: np.ndarray, scales: np.ndarray = SCALES
) -> np.ndarray:
    """The weights a_k (..., scales) of a pseudo-study that keeps each mixture weight positive.

    They add up to 1 for each row of `weights` (..., estimates). They decay as scale^-4 beyond the
    larger of 1.5 max(|b| - SE) and 2 min(SE), so that the pseudo-study cannot make the prior of a
    few studies much wider than their effects.
    """
    is_used = weights > 0
    max_effect = (is_used * (np.abs(b) - se)).max(axis=-1, keepdims=True)
    min_se = np.where(is_used, se, np.inf).min(axis=-1, keepdims=True)
    scale_limit = np.maximum(1.5 * max_effect, 2 * min_se)
    base_weights = np.minimum(scales / _TYPICAL_SCALE, _TYPICAL_SCALE / scales)
    pseudo_weights = base_weights * np.minimum(1, scale_limit / scales) ** 4
    return pseudo_weights / pseudo_weights.sum(axis=-1, keepdims=True)


def round_proportions(proportions: np.ndarray) -> list[float]:
    """Round to six decimals, for a short spec, keeping each weight positive and the sum 1."""
    proportions = np.maximum(proportions.round(6), 1e-6)
    proportions[proportions.argmax()] = round(proportions.max() + 1 - proportions.sum(), 6)
    return proportions.tolist()


class Pooling(ABC):
    """A pooling method, with the precomputation for repeated fits to the same estimates."""

    def __init__(self, b: np.ndarray, se: np.ndarray) -> None:
        self._b, self._se = b, se

    @abstractmethod
    def fit(self, weights: np.ndarray, initial: Prior | None = None) -> Prior:
        """Fit the prior for `weights`. `initial`, an earlier fit, is only a starting point."""

    @abstractmethod
    def build_refit(self, weights: np.ndarray) -> Refit:
        """Return a function from a weight matrix (fits, estimates) to the prior's SDs (fits,).

        The columns are the estimates whose `weights` are above 0.
        """

    def compute_log_scores(
        self, weights: np.ndarray, test_mask: np.ndarray, initial: Prior | None = None
    ) -> np.ndarray:
        """The log predictive density of each estimate in `test_mask`, under a fit to `weights`."""
        return compute_log_predictive(
            self.fit(weights, initial), self._b[test_mask], self._se[test_mask]
        )


class PaperPooling(Pooling):
    """The Normal prior of Linde et al. (2025), with n = PAPER_SAMPLE_SIZE in every study."""

    def __init__(self, b: np.ndarray, se: np.ndarray) -> None:
        super().__init__(b, se)
        self._squares = (PAPER_SAMPLE_SIZE - 1) * se**2 + PAPER_SAMPLE_SIZE * b**2

    def fit(self, weights: np.ndarray, initial: Prior | None = None) -> Prior:
        size = PAPER_SAMPLE_SIZE * weights.sum()
        return Normal(0, float(compute_paper_sd(size, weights @ self._squares)))

    def build_refit(self, weights: np.ndarray) -> Refit:
        squares = self._squares[weights > 0]
        return lambda rows: compute_paper_sd(PAPER_SAMPLE_SIZE * rows.sum(axis=1), rows @ squares)


class MixturePooling(Pooling):
    """beta ~ sum_k p_k N(0, s_k^2) on the fixed scales s_k, and b_i ~ N(beta_i, SE_i^2)."""

    def __init__(self, b: np.ndarray, se: np.ndarray) -> None:
        super().__init__(b, se)
        log_density = compute_normal_logpdf(b, SCALES[:, None] ** 2 + se**2)
        self._density = np.exp(log_density - log_density.max(axis=0))

    def fit(self, weights: np.ndarray, initial: Prior | None = None) -> Prior:
        indices = np.flatnonzero(weights)
        (proportions,) = self._fit_proportions(indices, weights[None, indices], initial)
        return Mixture(
            round_proportions(proportions), [Normal(0, scale) for scale in SCALES.tolist()]
        )

    def build_refit(self, weights: np.ndarray) -> Refit:
        indices, initial = np.flatnonzero(weights), self.fit(weights)

        def refit(rows: np.ndarray) -> np.ndarray:
            drawn = rows.any(axis=0)
            proportions = self._fit_proportions(
                indices[drawn], rows.compress(drawn, axis=1), initial
            )
            return np.sqrt(proportions @ SCALES**2)

        return refit

    def _fit_proportions(
        self, indices: np.ndarray, rows: np.ndarray, initial: Prior | None
    ) -> np.ndarray:
        pseudo_weights = compute_pseudo_weights(self._b[indices], self._se[indices], rows)
        start = pseudo_weights
        if initial is not None:  # the optimal p_k is at least a_k / (sum w + 1)
            minimum = pseudo_weights / (rows.sum(axis=1, keepdims=True) + 1)
            start = np.maximum([weight for weight, _ in initial.components], minimum)
        return _maximise_proportions(
            self._density.take(indices, axis=1), rows, pseudo_weights, start
        )


def _maximise_proportions(
    density: np.ndarray, weights: np.ndarray, pseudo_weights: np.ndarray, proportions: np.ndarray
) -> np.ndarray:
    """Maximise sum_i w_i ln(sum_k p_k f_ki) + sum_k a_k ln p_k over p, for a batch of fits.

    `density` f is (scales, estimates) and `weights` w is (fits, estimates). `pseudo_weights` a, the
    initial `proportions` p and the result are (fits, scales).

    The function is strictly concave, so Newton's method with step halving finds its unique maximum.
    Subtracting (sum w + 1) sum p makes that maximum add up to 1 without a constraint.
    """
    scale_count = len(density)
    first, second = np.triu_indices(scale_count)
    products = density[first] * density[second]
    pair_index = np.empty((scale_count, scale_count), dtype=int)
    pair_index[first, second] = pair_index[second, first] = np.arange(len(first))
    total = weights.sum(axis=1, keepdims=True) + 1
    solution, active_indices = np.empty_like(proportions), np.arange(len(proportions))

    for _ in range(200):
        mixture_density = proportions @ density
        ratio = weights / mixture_density
        gradient = proportions * (ratio @ density.T - total) + pseudo_weights
        ratio /= mixture_density
        curvature = (
            (ratio @ products.T)[:, pair_index] * proportions[:, :, None] * proportions[:, None, :]
        )
        # The second term vanishes at the maximum. It keeps a decreasing proportion above 0.
        curvature += np.eye(scale_count) * (pseudo_weights + np.maximum(-gradient, 0))[:, None]
        step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]  # relative to each p_k
        gain = (gradient * step).sum(axis=1)
        step *= 0.9 / np.maximum(-step.min(axis=1, keepdims=True), 0.9)
        search_indices = np.flatnonzero(gain > 1e-3)  # below that, the full step always improves
        while len(search_indices):
            change = proportions[search_indices] * step[search_indices]
            log_ratios = np.log(1 + change @ density / mixture_density[search_indices])
            increase = np.einsum("ri,ri->r", weights[search_indices], log_ratios) + np.sum(
                pseudo_weights[search_indices] * np.log1p(step[search_indices])
                - total[search_indices] * change,
                axis=1,
            )
            search_indices = search_indices[increase < 0]
            step[search_indices] /= 2
        proportions = proportions * (1 + step)
        solution[active_indices] = proportions
        is_active = gain >= 1e-8
        if not is_active.any():
            return solution / solution.sum(axis=1, keepdims=True)
        if not is_active.all():
            active_indices, weights, pseudo_weights, total, proportions = (
                array[is_active]
                for array in (active_indices, weights, pseudo_weights, total, proportions)
            )
    raise EstimationError("The mixture's weights did not converge. Use `--pooling paper`.")
