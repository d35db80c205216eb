"""The scale mixture, corrected for selective reporting of significant results and for study size.

The parameter vector theta is (g, ln w, ln p_1, ..., ln p_K): the size exponent, the relative
reporting probability, and the mixture weights on FINE_SCALES.
"""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import erfc

from bfcox.base.errors import EstimationError
from bfcox.base.normal import normal_quantile
from bfcox.literature.pooling.methods import (
    Pooling,
    Refit,
    compute_normal_logpdf,
    compute_pseudo_weights,
    round_proportions,
)
from bfcox.priors.distributions import Prior
from bfcox.priors.sized import SizedMixture

# Half the log spacing of SCALES. On that grid, Normal effects of an intermediate SD are fitted
# with too sharp a peak, and the deficit of results near 0 is misattributed to selection.
FINE_SCALES = np.geomspace(0.05, 3.2, 13).round(4)
_CRITICAL_Z = normal_quantile(0.975)
# SDs of Normal priors, centred on 0, that regularise g and ln w if the data do not identify them.
_PRIOR_SDS = np.array([0.5, 1.0])


@dataclass(frozen=True)
class Selection:
    """A fit. `reporting` is P(reported | not significant) / P(reported | significant)."""

    reporting: float
    mixture: SizedMixture

    json_keys = "reporting mixture"


@dataclass(frozen=True)
class _Studies:
    """`size` is ln(SE / typical SE). `is_selected` marks those subject to selective reporting."""

    b: np.ndarray
    se: np.ndarray
    size: np.ndarray
    is_selected: np.ndarray

    def log_likelihood(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density (estimates,) of the reported estimates, and its gradient in `theta`.

            f(b) = sum_k p_k N(b | 0, v_k),    v_k = (s_k exp(g size))^2 + SE^2

        is multiplied by w if |b / SE| < 1.96, and divided by the probability of being reported. The
        gradient has shape (parameters, estimates).
        """
        b, se, log_proportions = self.b, self.se, theta[2:, None]
        log_w = theta[1] * self.is_selected
        true_variance = FINE_SCALES[:, None] ** 2 * np.exp(2 * theta[0] * self.size)
        variance = true_variance + se**2
        log_terms = log_proportions + compute_normal_logpdf(b, variance)
        largest = log_terms.max(axis=0)
        terms = np.exp(log_terms - largest)
        density = terms.sum(axis=0)
        membership = terms / density

        w, proportions = np.exp(log_w), np.exp(log_proportions)
        bound = _CRITICAL_Z * se / np.sqrt(variance)
        power = erfc(bound / math.sqrt(2))
        null_reported = proportions * (1 - power) * w
        reported = proportions * power + null_reported
        reporting_probability = reported.sum(axis=0)
        is_null = np.abs(b) < _CRITICAL_Z * se

        kernel = np.exp(-(bound**2) / 2)
        power_slope = math.sqrt(2 / math.pi) * bound * kernel
        # Short expressions: mypy's time grows exponentially with nested array operators.
        squared_z: np.ndarray = b**2 / variance
        reporting_slope: np.ndarray = proportions * (1 - w) * power_slope
        by_log_sd = membership * (squared_z - 1)
        by_log_sd -= reporting_slope / reporting_probability
        by_g = self.size * (by_log_sd * true_variance / variance).sum(axis=0)
        null_fraction = null_reported.sum(axis=0) / reporting_probability
        by_log_w = self.is_selected * (is_null - null_fraction)
        gradient = np.vstack([by_g, by_log_w, membership - reported / reporting_probability])
        return largest + np.log(density / reporting_probability) + is_null * log_w, gradient


@dataclass(frozen=True)
class _Objective:
    """The weighted log likelihood, penalised by the pseudo-study and the priors on g and ln w."""

    studies: _Studies
    weights: np.ndarray
    pseudo_weights: np.ndarray

    def evaluate_at(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, its gradient, and the log likelihood's gradient for each estimate.

        The likelihood is invariant to sum p. Subtracting that sum makes it 1 at the maximum.
        """
        log_density, gradient = self.studies.log_likelihood(theta)
        z, proportions = theta[:2] / _PRIOR_SDS, np.exp(theta[2:])
        value = float(self.weights @ log_density) + float(self.pseudo_weights @ theta[2:])
        value = value - float(proportions.sum()) - float(z @ z) / 2
        penalty_slope = np.concatenate([-z / _PRIOR_SDS, self.pseudo_weights - proportions])
        return value, gradient @ self.weights + penalty_slope, gradient

    def compute_curvature(self, theta: np.ndarray) -> np.ndarray:
        """The negative Hessian, by forward differences of the gradient."""
        slope, step = self.evaluate_at(theta)[1], 1e-6
        perturbed = theta + step * np.eye(len(theta))
        return np.array([slope - self.evaluate_at(point)[1] for point in perturbed]) / step

    def find_maximum(self, theta: np.ndarray) -> np.ndarray:
        """Fisher scoring from `theta`, with step halving. The step of p_k is relative to p_k."""
        value, slope, gradient = self.evaluate_at(theta)
        for _ in range(10_000):
            # As in `MixturePooling`, the last term keeps a decreasing p_k above 0.
            penalties = np.concatenate(
                [_PRIOR_SDS**-2, self.pseudo_weights + np.maximum(-slope[2:], 0)]
            )
            information = (gradient * self.weights) @ gradient.T + np.diag(penalties)
            step = np.linalg.solve(information, slope)
            if slope @ step < 1e-8:
                return theta
            step /= max(1, -step[2:].min() / 0.9, np.abs(step[:2]).max())
            for _ in range(40):
                candidate = theta + np.concatenate([step[:2], np.log1p(step[2:])])
                evaluation = self.evaluate_at(candidate)
                if evaluation[0] >= value + slope @ step / 4:
                    break
                step /= 2
            theta, (value, slope, gradient) = candidate, evaluation
        raise EstimationError("The selection model did not converge. Use `--pooling mixture`.")


class SelectionPooling(Pooling):
    """Fits the prior for a trial with `events`, by default the studies' typical event count."""

    def __init__(
        self, b: np.ndarray, se: np.ndarray, is_selected: np.ndarray, events: int | None = None
    ) -> None:
        super().__init__(b, se)
        self._is_selected, self._events = is_selected, events
        self._last_weights = self._last_theta = np.empty(0)  # of the last cold-start fit

    def fit_selection(self, weights: np.ndarray, initial: Prior | None = None) -> Selection:
        return self._build_selection(weights, self._solve_theta(weights, initial)[1])

    def fit(self, weights: np.ndarray, initial: Prior | None = None) -> Prior:
        mixture = self.fit_selection(weights, initial).mixture
        return mixture.build_prior(self._events or mixture.typical_events)

    def build_refit(self, weights: np.ndarray) -> Refit:
        """Approximate each refit's ln SD by one Newton step from the fit to `weights`."""
        objective, theta = self._solve_theta(weights)
        mixture = self._build_selection(weights, theta).mixture
        events = mixture.clip_events(self._events or mixture.typical_events)
        size = math.log(mixture.typical_events / events) / 2
        gradient = objective.studies.log_likelihood(theta)[1]
        proportions = np.exp(theta[2:]) / np.exp(theta[2:]).sum()
        variance = proportions @ FINE_SCALES**2
        log_sd = math.log(variance) / 2 + theta[0] * size
        slope = np.concatenate([[size, 0], proportions * (FINE_SCALES**2 / variance - 1) / 2])
        influence = slope @ np.linalg.solve(objective.compute_curvature(theta), gradient)
        return lambda rows: np.exp(log_sd + (rows - objective.weights) @ influence)

    def compute_log_scores(
        self, weights: np.ndarray, test_mask: np.ndarray, initial: Prior | None = None
    ) -> np.ndarray:
        """The log density of each test estimate, given its SE and that it was reported.

        `initial` is ignored: a start from the fit to all studies can reach another local maximum.
        """
        return self._select_studies(test_mask, weights).log_likelihood(
            self._solve_theta(weights)[1]
        )[0]

    def _compute_typical_se(self, weights: np.ndarray) -> float:
        return math.exp(np.average(np.log(self._se), weights=weights))

    def _select_studies(self, mask: np.ndarray, weights: np.ndarray) -> _Studies:
        se = self._se[mask]
        size = np.log(se / self._compute_typical_se(weights))
        return _Studies(self._b[mask], se, size, self._is_selected[mask])

    def _solve_theta(
        self, weights: np.ndarray, initial: Prior | None = None
    ) -> tuple[_Objective, np.ndarray]:
        """Return the objective and its maximising theta.

        A prior lacks g and w, so with `initial` the search starts from the last cold-start fit.
        """
        is_used = weights > 0
        studies = self._select_studies(is_used, weights)
        pseudo_weights = compute_pseudo_weights(
            studies.b, studies.se, weights[is_used], FINE_SCALES
        )
        objective = _Objective(studies, weights[is_used], pseudo_weights)
        if initial is not None and self._last_theta.size:
            minimum = np.log(pseudo_weights / (weights.sum() + 1))  # no optimal ln p_k is far lower
            start = np.concatenate(
                [self._last_theta[:2], np.maximum(self._last_theta[2:], minimum)]
            )
            return objective, objective.find_maximum(start)
        if not np.array_equal(weights, self._last_weights):
            start = np.concatenate([[0, 0], np.log(pseudo_weights)])
            self._last_weights, self._last_theta = weights.copy(), objective.find_maximum(start)
        return objective, self._last_theta

    def _build_selection(self, weights: np.ndarray, theta: np.ndarray) -> Selection:
        events, proportions = 4 / self._se[weights > 0] ** 2, np.exp(theta[2:])
        mixture = SizedMixture(
            weights=round_proportions(proportions / proportions.sum()),
            scales=FINE_SCALES.tolist(),
            exponent=float(theta[0]),
            typical_events=4 / self._compute_typical_se(weights) ** 2,
            event_range=[float(events.min()), float(events.max())],
        )
        return Selection(math.exp(theta[1]), mixture)
