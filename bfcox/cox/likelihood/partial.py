"""The Cox partial likelihood for any design: many points at once, derivatives and maximum."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets
from bfcox.cox.likelihood.risk_sums import (
    RiskSums,
    build_breslow_sums,
    build_efron_sums,
    build_label_sums,
)

_SMALLEST_SAFE_SUM = 1e-280
_MAX_NEWTON_STEPS = 100
_MAX_HALVINGS = 40


class Derivatives(NamedTuple):
    """A log-likelihood, its gradient and its negative Hessian; and each row's expected events."""

    value: float
    gradient: Floats
    information: Floats
    expected: Floats


class MaximumLikelihoodFit(NamedTuple):
    """The maximum-likelihood coefficients, the inverse information and log L there."""

    coefficients: Floats
    covariance: Floats
    log_likelihood: float


@dataclass(frozen=True)
class RiskLikelihood:
    """log L = sum of eta over the events - sum_k power_k * log(offset + sums_k(exp(eta))).

    eta is the linear predictor. The partial likelihood has this form with no offset, and so has a
    full likelihood once a baseline hazard with a gamma prior is integrated out.
    """

    event: NDArray[Any]  # true or false for each row; counts once rows are pooled
    sums: RiskSums
    power: Floats
    offset: float = 0.0

    def __call__(self, eta: Floats) -> Floats:
        """log L for each column of `eta`, which is shaped (rows, points)."""
        return self.event.astype(float) @ eta - self.power @ self.compute_log_denominators(eta)

    def pool_rows(self, labels: Indices) -> RiskLikelihood:
        """The same likelihood with one row for each label, 0, 1, ..., whose rows share an eta."""
        members, (first, *later) = build_label_sums(labels, int(labels.max()) + 1), self.sums.stages
        sums = RiskSums((first @ members.T, *later))
        return replace(self, event=members @ self.event, sums=sums)

    def compute_log_denominators(self, eta: Floats) -> Floats:
        """log(offset + sums(exp(eta))), shaped (terms, points), for eta of any size."""
        with np.errstate(over="ignore", divide="ignore"):
            sums = self.sums(np.exp(eta))
            if self.offset:
                sums += self.offset
            if sums.min(initial=1) > _SMALLEST_SAFE_SUM and sums.max(initial=1) < np.inf:
                return np.log(sums, out=sums)
            unsafe = ((sums <= _SMALLEST_SAFE_SUM) | (sums == np.inf)).any(axis=0)
            logs = np.log(sums)
            logs[:, unsafe] = np.logaddexp(
                self.sums.sum_in_log_space(eta[:, unsafe]), np.log(self.offset)
            )
            return logs

    def compute_derivatives(self, eta: Floats, design: Floats) -> Derivatives:
        """Derivatives in the coefficients of `design` (rows, columns), at one `eta` (rows,).

        They are NaN where eta spans more than the range of exp, about 1,400.
        """
        with np.errstate(all="ignore"):
            risk, sums, shift = self._scale_risks(eta)
            value = self.event @ eta - self.power @ (np.log(sums) + shift)
            expected = risk * self.sums.transposed(self.power / sums)
            means = self.sums(design * risk[:, None]) * (np.sqrt(self.power) / sums)[:, None]
            weighted = design * np.sqrt(expected)[:, None]
            information = weighted.T @ weighted - means.T @ means
            return Derivatives(value, (self.event - expected) @ design, information, expected)

    def compute_risk_means(self, eta: Floats, values: Floats) -> Floats:
        """Each term's mean of each column of `values`, weighted by the rows' risks."""
        with np.errstate(all="ignore"):
            risk, sums, _ = self._scale_risks(eta)
            return self.sums(values * risk[:, None]) / sums[:, None]

    def compute_weighted_expected(self, eta: Floats, weights: Floats) -> Floats:
        """Each row's expected events, with those of each term multiplied by its `weights`."""
        with np.errstate(all="ignore"):
            risk, sums, _ = self._scale_risks(eta)
            return risk[:, None] * self.sums.transposed(weights * (self.power / sums)[:, None])

    def _scale_risks(self, eta: Floats) -> tuple[Floats, Floats, float]:
        """(exp(eta - shift), its sums plus the offset, shift), where the shift avoids overflow."""
        shift = 0.0 if self.offset or not len(eta) else (eta.max() + eta.min()) / 2
        risk = np.exp(eta - shift)
        return risk, self.sums(risk) + self.offset, shift


def build_partial_likelihood(sets: RiskSets, ties: str) -> RiskLikelihood:
    """Cox's partial likelihood, with `ties` "efron" or "breslow"."""
    if ties == "efron" and (sets.events > 1).any():
        return RiskLikelihood(sets.event, build_efron_sums(sets), np.ones(sets.events.sum()))
    return RiskLikelihood(sets.event, build_breslow_sums(sets), sets.events.astype(float))


def maximize_likelihood(likelihood: RiskLikelihood, design: Floats) -> MaximumLikelihoodFit | None:
    """The maximum of a partial likelihood by Newton's method, in the units of `design`.

    None where no single finite maximum exists: under separation, or with a column that is
    collinear with the others within the risk sets.
    """
    scales = design.std(axis=0)
    if not scales.all():
        return None
    standard = (design - design.mean(axis=0)) / scales
    coefficients = np.zeros(design.shape[1])
    current = likelihood.compute_derivatives(standard @ coefficients, standard)
    tolerance = 1e-13 * max(likelihood.event.sum(), 1)
    for _ in range(_MAX_NEWTON_STEPS):
        # Under separation the steps keep their size while the information tends to 0.
        if np.linalg.eigvalsh(current.information).min(initial=np.inf) < tolerance:
            return None
        step = np.linalg.solve(current.information, current.gradient)
        if np.abs(step).max(initial=0) < 1e-7:
            covariance = np.linalg.inv(current.information) / np.outer(scales, scales)
            return MaximumLikelihoodFit(
                (coefficients + step) / scales, covariance, float(current.value)
            )
        for _ in range(_MAX_HALVINGS):
            candidate = likelihood.compute_derivatives(standard @ (coefficients + step), standard)
            if (
                np.isfinite(candidate.information).all()
                and candidate.value > current.value - 1e3 * tolerance
            ):
                break
            step /= 2
        else:
            return None
        coefficients, current = coefficients + step, candidate
    return None
