"""The specification of a sampled model: the likelihood, the sampler and the nuisance priors."""

from dataclasses import dataclass

from bfcox.priors.distributions import Component
from bfcox.priors.nuisance import FrailtyPrior


@dataclass(frozen=True)
class ModelSpec:
    model: str
    sampler: str
    seed: int
    covariate_prior: Component
    frailty_prior: FrailtyPrior
    baseline_confidence: float
    baseline_rate: float | None
