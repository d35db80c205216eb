"""The frailties' approximate posterior at any log HR and SD, at a cost linear in the groups."""

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.sampling.laplace.skew import SkewTransform

# Directions whose eigenvalue, a fraction of the precision, is below this are dropped.
_MIN_EIGENVALUE = 0.005


class Frailties:
    """Gaussian approximation with diagonal plus low-rank covariance, and a skewness correction.

    With d = frailties - `origin` and b the shift in log HR, the log-likelihood is

        (gradient - b * coupling) . d - events . d^2 / 2 + |shared_factors.T @ d|^2 / 2.

    The groups are independent except in a few directions, such as their common level, which the
    baseline hazard and the covariates absorb. The directions are computed at `log_sd` and reused
    for nearby SDs. Arrays are shaped (groups or directions, points).
    """

    def __init__(
        self,
        *,
        origin: Floats,
        gradient: Floats,
        coupling: Floats,
        events: Floats,
        shared_factors: Floats,
        log_sd: float,
    ) -> None:
        self._origin, self._coupling = origin[:, None], coupling[:, None]
        self._events, self._linear_term = events[:, None], (gradient + events * origin)[:, None]
        self._at_zero = -origin @ (gradient + events * origin / 2), origin @ coupling
        variance = self._compute_variance(np.array([log_sd]))
        self._eigenvalues, self._axes = _find_leading_eigenpairs(shared_factors * np.sqrt(variance))
        self._loadings = self._axes * np.sqrt(self._eigenvalues.T / variance)
        squares = (self._axes**2 * variance).T
        self._axis_prior = squares.sum(axis=1, keepdims=True)
        self._axis_data = np.maximum(squares @ self._events - self._eigenvalues, 0)
        absorbed = np.square(self._loadings).sum(axis=1, keepdims=True)
        self._residual_events = np.maximum(self._events - absorbed, 0)

    def compute_marginal_terms(self, log_sd: Floats) -> Floats:
        """The (value, slope, curvature) in b of the log integral over the frailties' prior."""
        variance, inflation = self._compute_variance(log_sd), self._compute_inflation(log_sd)
        linear_term, coupling = self._linear_term[:, 0], self._coupling[:, 0]
        level = self._loadings.T @ (variance * self._linear_term - self._origin)
        trend = self._loadings.T @ (variance * self._coupling)
        value = linear_term**2 @ variance + (inflation * level**2 + np.log(inflation)).sum(axis=0)
        value += np.log(variance).sum(axis=0) - 2 * len(variance) * log_sd
        return np.array(
            [
                self._at_zero[0]
                + value / 2
                + SkewTransform(self._residual_events, variance).log_gain.sum(0),
                self._at_zero[1]
                - (linear_term * coupling) @ variance
                - (inflation * level * trend).sum(0),
                -(coupling**2) @ variance - (inflation * trend**2).sum(axis=0),
            ]
        )

    def compute_mean(self, shift: Floats, log_sd: Floats) -> Floats:
        variance = self._compute_variance(log_sd)
        independent_mean = variance * (self._linear_term - self._coupling * shift)
        axis_shift = self._compute_inflation(log_sd) * (
            self._loadings.T @ (independent_mean - self._origin)
        )
        return independent_mean + variance * (self._loadings @ axis_shift)

    def compute_covariance(self, log_sd: Floats) -> tuple[Floats, Floats]:
        """(diagonal, factors) at one SD: the covariance is diag(diagonal) + factors @ factors.T."""
        variance = self._compute_variance(log_sd)
        return variance[:, 0], self._axes * np.sqrt(
            variance * (self._compute_inflation(log_sd).T - 1)
        )

    def transform_scores(
        self, shift: Floats, log_sd: Floats, scores: Floats
    ) -> tuple[Floats, Floats]:
        """Map standard Normal `scores` to frailties; also return the log Jacobian."""
        variance = self._compute_variance(log_sd)
        axis_scales = np.sqrt(self._compute_inflation(log_sd))
        noise, slope = SkewTransform(self._residual_events, variance)(scores)
        sd = np.sqrt(variance)
        log_jacobian = np.log(sd * slope).sum(axis=0) + np.log(axis_scales).sum(axis=0)
        return self.compute_mean(shift, log_sd) + sd * self._scale_axes(
            noise, axis_scales
        ), log_jacobian

    def compute_scores(self, shift: Floats, log_sd: Floats, frailties: Floats) -> Floats:
        """Invert `transform_scores`."""
        variance = self._compute_variance(log_sd)
        noise = (frailties - self.compute_mean(shift, log_sd)) / np.sqrt(variance)
        noise = self._scale_axes(noise, self._compute_inflation(log_sd) ** -0.5)
        return SkewTransform(self._residual_events, variance).solve_scores(noise)

    def _compute_variance(self, log_sd: Floats) -> Floats:
        """Each frailty's variance conditional on the baseline hazard and the coefficients."""
        return 1 / (self._events + np.exp(-2 * log_sd))

    def _compute_inflation(self, log_sd: Floats) -> Floats:
        """Variance inflation along each axis from the unknown baseline and coefficients."""
        return 1 + self._eigenvalues / (self._axis_data + self._axis_prior * np.exp(-2 * log_sd))

    def _scale_axes(self, noise: Floats, axis_scales: Floats) -> Floats:
        """Scale along the axes symmetrically: a score maps to one group in all expansions."""
        return noise + self._axes @ ((axis_scales - 1) * (self._axes.T @ noise))


def _find_leading_eigenpairs(factors: Floats) -> tuple[Floats, Floats]:
    """Non-negligible eigenvalues of factors @ factors.T, as a column, and their eigenvectors."""
    is_tall = len(factors) > factors.shape[1]
    values, vectors = np.linalg.eigh(factors.T @ factors if is_tall else factors @ factors.T)
    mask = values > _MIN_EIGENVALUE
    values, vectors = values[mask], vectors[:, mask]
    return values[:, None], factors @ (vectors / np.sqrt(values)) if is_tall else vectors
