"""Converged posterior draws of a regression, in the units of the data, with its baseline hazard."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bfcox.base.errors import InputError
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.table import SurvivalTable
from bfcox.priors.distributions import Prior
from bfcox.sampling.coordinates import Target
from bfcox.sampling.laplace.lattice import Lattice
from bfcox.sampling.likelihoods import Weibull
from bfcox.sampling.model import Regression, build_regression
from bfcox.sampling.samplers import run_with_sampler
from bfcox.sampling.settings import ModelSpec

_CURVE_DRAWS = 4000
_BASELINE_STREAM = 99


@dataclass(frozen=True)
class RegressionPosterior:
    """Draws are shaped (chains, draws, ...). The arm, if any, is the first of `names`."""

    names: list[str]
    coefficients: Floats  # log HR per unit of each column
    scales: Floats  # each column's SD, but 1 for the arm
    centres: Floats
    frailty_sd: Floats | None
    frailties: Floats | None  # by the table's group codes; 0 for codes that do not occur
    shape: Floats | None  # Weibull's k
    sampler: str
    settings: dict[str, Any]
    diagnostics: dict[str, float]
    model: Regression = field(repr=False)
    points: Floats = field(repr=False)  # (size, chains, draws)

    def sample_cumulative_hazard(self, x: ArrayLike, times: ArrayLike, stratum: int = 0) -> Floats:
        """Draws of H(t | x) at frailty 0, shaped (draws, times); survival is exp(-H).

        Given the other parameters, each hazard increment is Gamma(power, offset + the risk set's
        sum of exp(eta)). For the Cox model this is the Bayesian form of Breslow's estimator.
        """
        times, likelihood = np.atleast_1d(np.asarray(times, dtype=float)), self.model.likelihood
        if isinstance(likelihood, Weibull):
            log_rate, shape = self._sample_weibull_rate(x, stratum)
            hazard: Floats = np.exp(log_rate)[:, None] * (times / likelihood.unit) ** shape[:, None]
            return hazard
        stratum_terms = np.flatnonzero(likelihood.stratum == self._find_stratum_index(stratum))
        step_indices = np.searchsorted(likelihood.time[stratum_terms], times, side="right")
        rng, points, shift = (
            self._create_rng(stratum),
            self._thinned_points,
            self._compute_linear_predictor(x),
        )
        hazard = np.empty((points.shape[1], len(times)))
        for chunk in self.model.iter_chunks(len(hazard)):
            log_denominators = likelihood.risk.compute_log_denominators(
                self.model.compute_predictor(points[:, chunk])
            )[stratum_terms]
            increments = rng.gamma(
                likelihood.risk.power[stratum_terms, None], size=log_denominators.shape
            )
            increments *= np.exp(np.minimum(shift[chunk] - log_denominators, 600))
            hazard[chunk] = np.insert(np.cumsum(increments, axis=0), 0, 0, axis=0)[step_indices].T
        return hazard

    def sample_weibull_parameters(self, x: ArrayLike, stratum: int = 0) -> tuple[Floats, Floats]:
        """Draws of (scale, shape) at frailty 0, where S(t) = exp(-(t / scale)^shape)."""
        assert isinstance(self.model.likelihood, Weibull)
        log_rate, shape = self._sample_weibull_rate(x, stratum)
        with np.errstate(over="ignore"):  # a stratum without events may have no finite scale
            return self.model.likelihood.unit * np.exp(-log_rate / shape), shape

    def _sample_weibull_rate(self, x: ArrayLike, stratum: int) -> tuple[Floats, Floats]:
        """Draws of (log rate, shape), where H(t | x) = rate (t / likelihood.unit)^shape."""
        likelihood, points, stratum_index = (
            self.model.likelihood,
            self._thinned_points,
            self._find_stratum_index(stratum),
        )
        assert isinstance(likelihood, Weibull)
        shape = np.exp(points[1])
        with np.errstate(divide="ignore"):
            log_rate = np.log(
                self._create_rng(stratum).gamma(
                    likelihood.risk.power[stratum_index], size=len(shape)
                )
            )
        for chunk in self.model.iter_chunks(len(shape)):
            eta = self.model.compute_predictor(points[:, chunk]) + likelihood.compute_log_exposure(
                shape[chunk]
            )
            log_rate[chunk] -= likelihood.risk.compute_log_denominators(eta)[stratum_index]
        return log_rate + self._compute_linear_predictor(x), shape

    @cached_property
    def _thinned_points(self) -> Floats:
        return _thin_draws(self.points.reshape(len(self.points), -1))

    def _compute_linear_predictor(self, x: ArrayLike) -> Floats:
        return _thin_draws(
            (self.coefficients @ (np.asarray(x, dtype=float) - self.centres)).ravel()
        )

    def _find_stratum_index(self, stratum: int) -> int:
        matches = np.flatnonzero(self.model.stratum_codes == stratum)
        if not len(matches):
            raise InputError(f"No row is in stratum {stratum}.")
        return int(matches[0])

    def _create_rng(self, stratum: int) -> np.random.Generator:
        """A generator seeded by `stratum`, so that curves for any x share their baseline draws."""
        stratum_index = self._find_stratum_index(stratum)
        return np.random.default_rng([_BASELINE_STREAM, stratum_index, self.model.settings.seed])


def sample_posterior(
    table: SurvivalTable,
    arm_prior: Prior,
    spec: ModelSpec,
    *,
    ties: str,
    min_ess: float = 2000,
) -> RegressionPosterior:
    """Sample until each reported parameter has `min_ess` effective draws.

    Raises an EstimationError if the diagnostics fail.
    """
    model = build_regression(table, ties, spec)
    has_arm = table.treated is not None
    bounds = (-math.inf, math.inf) if has_arm else (0.0, 0.0)
    target = Target(Lattice(model), arm_prior, *bounds)
    sampler, (points, diagnostics) = run_with_sampler(
        model.settings.sampler,
        lambda kind: (kind.name, kind(target, 0).sample_until_converged(min_ess)),
    )
    reported = slice(0 if has_arm else 1, None)
    scaled = np.concatenate([points[:1], points[model.covariates]])
    frailties = None
    if model.group_count:
        frailties = np.zeros((*points.shape[1:], model.group_codes.max() + 1))
        frailties[..., model.group_codes] = np.moveaxis(points[model.frailties], 0, -1)
    return RegressionPosterior(
        names=["arm", *model.names][reported],
        coefficients=(np.moveaxis(scaled, 0, -1) / model.scales)[..., reported],
        scales=model.scales[reported],
        centres=model.centres[reported],
        frailty_sd=np.exp(points[-1]) if model.group_count else None,
        frailties=frailties,
        shape=np.exp(points[1]) if model.likelihood.shape_count else None,
        sampler=sampler,
        settings=model.record,
        diagnostics=diagnostics,
        model=model,
        points=points,
    )


def _thin_draws(draws: Floats) -> Floats:
    count = draws.shape[-1]
    return draws[..., np.linspace(0, count - 1, min(count, _CURVE_DRAWS)).astype(np.intp)]
