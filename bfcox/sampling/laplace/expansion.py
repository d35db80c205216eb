"""A quadratic expansion of the log posterior, valid near one log HR and one frailty SD."""

from functools import cached_property

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.sampling.laplace.frailties import Frailties
from bfcox.sampling.model import Quadratic, Regression

_MAX_NEWTON_STEPS = 300
# An expansion includes the gradient, so its centre need not be the exact mode.
_NEWTON_TOLERANCE = 0.1
_MAX_ETA_VARIANCE = 2.0
_VARIANCE_UPDATES = 3
_WEAK_ARM_SD = 2.0


class Expansion:
    """The expansion about `point`, which lacks log SD, with the fixed effects integrated out.

    Given the log HR and the frailties, those are Normal: their mean is linear in both, and their
    covariance is root @ root. The remainder is the frailties' marginal posterior.
    """

    def __init__(
        self, model: Regression, point: Floats, quadratic: Quadratic, log_sd: float
    ) -> None:
        self.log_hr, self._model, self._log_sd = float(point[0]), model, np.array([log_sd])
        self._expected = quadratic.expected
        fixed, information = model.fixed, quadratic.information
        precisions, directions = np.linalg.eigh(information[fixed, fixed])
        self._root = directions / np.sqrt(precisions) @ directions.T
        self._log_root = float(-np.log(precisions).sum() / 2)
        covariance, cross = self._root @ self._root, quadratic.cross[:, fixed]
        step = covariance @ quadratic.gradient[fixed]
        self._log_hr_slope = -covariance @ information[fixed, 0]
        self._frailty_slopes = -covariance @ cross.T
        self._intercept = point[fixed] + step - self._frailty_slopes @ point[model.frailties]
        self._marginal_terms = np.array(
            [
                quadratic.value + quadratic.gradient[fixed] @ step / 2 + self._log_root,
                quadratic.gradient[0] - information[0, fixed] @ step,
                information[0, 0] + information[0, fixed] @ self._log_hr_slope,
            ]
        )
        self._frailties = Frailties(
            origin=point[model.frailties],
            gradient=quadratic.gradient[model.frailties] - cross @ step,
            coupling=quadratic.cross[:, 0] + cross @ self._log_hr_slope,
            events=quadratic.events,
            shared_factors=np.hstack([quadratic.shared_factors, cross @ self._root]),
            log_sd=log_sd,
        )

    def compute_marginal_terms(self, log_sd: Floats) -> Floats:
        """(value, slope, curvature) of the marginal in log HR, shaped (3, len(log_sd))."""
        terms: Floats = self._marginal_terms[:, None] + self._frailties.compute_marginal_terms(
            log_sd
        )
        terms[2] = np.maximum(terms[2], 0)
        return terms

    def transform_scores(
        self, log_hr: Floats, log_sd: Floats, scores: Floats
    ) -> tuple[Floats, Floats]:
        """Map standard Normal `scores` to nuisance parameters; also return the log Jacobian."""
        fixed_count, shift = len(self._root), log_hr - self.log_hr
        frailties, log_jacobian = self._frailties.transform_scores(
            shift, log_sd, scores[fixed_count:]
        )
        effects = self._compute_fixed_mean(shift, frailties) + self._root @ scores[:fixed_count]
        return np.vstack([effects, frailties]), self._log_root + log_jacobian

    def compute_scores(self, log_hr: Floats, log_sd: Floats, nuisance: Floats) -> Floats:
        """Invert `transform_scores`."""
        fixed_count, shift = len(self._root), log_hr - self.log_hr
        frailties = nuisance[fixed_count:]
        effects = np.linalg.solve(
            self._root, nuisance[:fixed_count] - self._compute_fixed_mean(shift, frailties)
        )
        return np.vstack([effects, self._frailties.compute_scores(shift, log_sd, frailties)])

    def compute_mean(self, log_hr: float, log_sd: float) -> Floats:
        """The approximate posterior mean (without log SD), given a log HR and a log SD."""
        shift = np.array([log_hr - self.log_hr])
        frailties = self._frailties.compute_mean(shift, np.array([log_sd]))
        return np.append(log_hr, np.vstack([self._compute_fixed_mean(shift, frailties), frailties]))

    @cached_property
    def eta_variance(self) -> Floats:
        """The variance of each row's eta about the mean eta, which the baseline absorbs."""
        model, weights = self._model, self._expected / (self._expected.sum() or 1)
        design = model.design[:, model.fixed]
        design = design - weights @ design
        eta_variance = np.square(design @ self._root).sum(axis=1)
        if model.group is not None:
            diagonal, factors = self._frailties.compute_covariance(self._log_sd)
            # A row's eta is its group's frailty + design @ through @ frailties.
            design = np.column_stack([design, np.full(model.row_count, -1)])
            frailty_map = np.vstack([self._frailty_slopes, np.bincount(model.group, weights)])
            scaled = (frailty_map * diagonal).T
            cross_terms = 2 * scaled[model.group] + design @ (frailty_map @ scaled)
            common = factors[model.group] + design @ (frailty_map @ factors)
            eta_variance += diagonal[model.group] + np.einsum("ij,ij->i", design, cross_terms)
            eta_variance += np.einsum("ij,ij->i", common, common)
        return np.minimum(eta_variance, _MAX_ETA_VARIANCE)

    def _compute_fixed_mean(self, shift: Floats, frailties: Floats) -> Floats:
        return (
            self._intercept[:, None]
            + np.outer(self._log_hr_slope, shift)
            + self._frailty_slopes @ frailties
        )


def expand_posterior(
    model: Regression, log_hr: float, log_sd: float, neighbour: Expansion | None = None
) -> Expansion:
    """The expansion about the best Normal approximation of the nuisance parameters.

    Newton's method starts from the mean under a nearby expansion, `neighbour`. Without one, the log
    HR is optimised too, under a weak prior that gives it a mode even under separation. Averaging
    the derivatives over the approximation centres it on the mean, not the mode, which matters with
    many small, slightly skewed groups.
    """
    point, eta_variance = np.append(log_hr, np.zeros(model.size - 2)), np.zeros(model.row_count)
    precision = np.zeros(len(point))
    precision[model.frailties] = np.exp(-2 * log_sd)
    if neighbour:
        point, eta_variance = neighbour.compute_mean(log_hr, log_sd), neighbour.eta_variance
    else:
        precision[0] = _WEAK_ARM_SD**-2
    for iteration in range(_MAX_NEWTON_STEPS):
        quadratic = model.compute_quadratic(point, eta_variance)
        if not np.isfinite(quadratic.information).all():
            break
        expansion = Expansion(model, point, quadratic, log_sd)
        if not neighbour:
            _, slope, curvature = expansion.compute_marginal_terms(np.array([log_sd]))[:, 0]
            log_hr = point[0] + (slope - precision[0] * point[0]) / (curvature + precision[0])
        step, previous_variance = expansion.compute_mean(log_hr, log_sd) - point, eta_variance
        if iteration < _VARIANCE_UPDATES:  # a fixed number, since large variances may oscillate
            eta_variance = expansion.eta_variance
        gain = (quadratic.gradient - precision * point) @ step
        if (
            gain + quadratic.expected @ np.square(eta_variance - previous_variance) / 4
            < _NEWTON_TOLERANCE
        ):
            return expansion
        # This damped step always improves a log-sum-exp objective, so no line search is needed.
        step_range = (
            np.ptp(model.compute_predictor(step)) + 2 * np.abs(step[model.log_shape]).sum() + 1e-9
        )
        point = point + step * np.log1p(step_range) / step_range
    raise EstimationError(
        "The posterior's mode could not be found. Look for a covariate with extreme values, or"
        " one that separates the events from the rest, and try tighter priors."
    )
