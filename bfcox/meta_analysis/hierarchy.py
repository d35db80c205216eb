"""The model b_j ~ Normal(mu, tau) for each look j of a curve, by quadrature over mu and tau.

Integrating out tau gives a likelihood curve of mu, to which the ordinary quadrature applies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.hypotheses import WHOLE_LINE, Hypotheses, Interval, compute_log_prior_mass
from bfcox.evidence.quadrature import compute_posterior_mean, integrate_posterior
from bfcox.meta_analysis.effects import Surface, TauRule, integrate_effects
from bfcox.priors.distributions import Prior
from bfcox.priors.nuisance import HalfPrior

RANDOM, FIXED = 0, 1  # tau free, and tau = 0


@dataclass(frozen=True)
class Marginals:
    """Log marginal likelihoods up to a shared constant, and errors, indexed by RANDOM and FIXED."""

    log_values: np.ndarray
    errors: np.ndarray

    @property
    def log_bf_heterogeneity(self) -> float:
        """The log Bayes factor of random effects over a fixed effect."""
        return float(self.log_values[RANDOM] - self.log_values[FIXED])

    @property
    def log_averaged(self) -> float:
        """The log marginal likelihood with equal prior weights on the two models."""
        return float(np.logaddexp.reduce(self.log_values) - np.log(2))


class Hierarchy:
    """The hierarchical model whose units (trials or subgroup levels) are the looks of `curve`."""

    def __init__(self, curve: LogLikelihoodCurve, heterogeneity: HalfPrior) -> None:
        self.curve = curve
        self.estimates, self.widths = np.transpose([curve[j].peak for j in range(len(curve))])
        self.rule = TauRule.from_prior(heterogeneity, self.estimates, self.widths)
        self.effects = integrate_effects(curve, self.rule)

    @cached_property
    def pooled(self) -> PooledLikelihood:
        """The likelihood of mu from all the trials."""
        return self.pool_trials(np.arange(len(self.curve)))

    def pool_trials(self, trials: np.ndarray) -> PooledLikelihood:
        """The likelihood of mu from the looks whose indices are `trials`."""
        weights = self.widths[trials] ** -2
        centre = float(np.average(self.estimates[trials], weights=weights))
        return PooledLikelihood(
            surface=self.effects.sum_trials(trials),
            log_weights=self.rule.log_weights,
            models=np.array([RANDOM, FIXED]),
            peak=(centre, float(weights.sum() ** -0.5)),
            is_informative=bool(self.curve.informative[trials].any()),
            error=self.curve.error * len(trials) + self.effects.interpolation_error,
        )

    def compute_marginals(
        self,
        prior: Prior,
        region: Sequence[Interval] = (WHOLE_LINE,),
        trials: np.ndarray | None = None,
    ) -> Marginals:
        """Integrate over mu, with `prior` truncated to `region`, which may be a single point.

        The errors include those of the approximate curves: of all of them, even if `trials` selects
        a subset.
        """
        pooled = self.pooled if trials is None else self.pool_trials(trials)
        if region[0][0] == region[0][1]:
            point = np.array(region[0][:1])
            return Marginals(
                pooled(point)[0], self._propagate_errors(pooled, point)[0] + pooled.error
            )
        log_mass = compute_log_prior_mass(prior, region)
        integrals = integrate_posterior(pooled, [prior], region)
        errors = integrals.errors.sum(axis=0)[0] + pooled.error
        if self.effects.error:
            errors += compute_posterior_mean(
                lambda mu: self._propagate_errors(pooled, mu), integrals, [prior], region
            )[0]
        return Marginals(np.logaddexp.reduce(integrals.log_values[:, 0]) - log_mass, errors)

    def compute_bayes_factors(
        self, prior: Prior, hypotheses: Hypotheses, trials: np.ndarray | None = None
    ) -> PooledBayesFactors:
        """The log Bayes factors of `hypotheses` on mu, from `trials` (by default all)."""
        h1, h0 = (
            self.compute_marginals(prior, side, trials) for side in (hypotheses.h1, hypotheses.h0)
        )
        random, fixed = (h1.log_values - h0.log_values).tolist()
        error = float((h1.errors + h0.errors).max())
        return PooledBayesFactors(random, fixed, h1.log_averaged - h0.log_averaged, error)

    def _propagate_errors(self, pooled: PooledLikelihood, mu: np.ndarray) -> np.ndarray:
        """The error that the curves propagate to log L(mu), shaped (mu, models)."""
        if self.effects.error is None:
            return np.zeros((len(mu), 2))
        logs = pooled.surface(mu) + self.rule.log_weights
        tau_weights = np.exp(logs - _compute_log_sum(logs)[:, None])
        random = (tau_weights * self.effects.error(mu)).sum(axis=1)
        return np.column_stack([random, self.curve.evaluate_error(mu).sum(axis=1)])


@dataclass(frozen=True)
class PooledBayesFactors:
    """log BF10 with tau free, with tau = 0 and averaged equally over both; the maximum `error`."""

    random: float
    fixed: float
    averaged: float
    error: float


@dataclass(frozen=True)
class PooledLikelihood:
    """log L(mu), with one look for each of the `models`, up to a constant common to them."""

    surface: Surface
    log_weights: np.ndarray
    models: np.ndarray
    peak: tuple[float, float]
    is_informative: bool
    error: float

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        logs = self.surface(beta)
        return np.column_stack([_compute_log_sum(logs + self.log_weights), logs[:, 0]])[
            :, self.models
        ]

    def __len__(self) -> int:
        return len(self.models)

    def __getitem__(self, looks: np.ndarray) -> PooledLikelihood:
        return replace(self, models=self.models[looks])

    @property
    def informative(self) -> np.ndarray:
        return np.full(len(self), self.is_informative)


def _compute_log_sum(logs: np.ndarray) -> np.ndarray:
    maximum = logs.max(axis=1)
    return np.asarray(
        maximum + np.log(np.exp(np.maximum(logs - maximum[:, None], -300)).sum(axis=1))
    )
