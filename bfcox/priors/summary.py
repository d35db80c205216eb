"""Summary of a prior: hazard ratio quantiles and the effective number of events."""

import math
from dataclasses import dataclass

import numpy as np

from bfcox.base.results import Result
from bfcox.priors.distributions import Prior


@dataclass(frozen=True, repr=False)
class PriorSummary(Result):
    """The median and central 95% interval of the HR, and the effective number of `events`."""

    prior: Prior
    median: float
    lower: float
    upper: float
    p_below_1: float
    events: float

    text_module = "prior_summary"
    json_keys = "prior median lower upper p_below_1 events"


def summarise_prior(prior: Prior) -> PriorSummary:
    median, lower, upper = (math.exp(min(prior.quantile(p), 709)) for p in (0.5, 0.025, 0.975))
    below_1 = math.exp(prior.log_mass(-math.inf, 0))
    return PriorSummary(prior, median, lower, upper, below_1, compute_effective_events(prior))


def compute_effective_events(prior: Prior) -> float:
    """The number of events, at 1:1 allocation, with the same Fisher information as `prior`.

    One event has information 1/4. The prior's is E[(d log density / d beta)^2], which is 1 / SD^2
    for a Normal and is finite for heavy tails.
    """
    steps = np.sinh(np.linspace(-12, 12, 4001))
    beta = np.unique([part.loc + part.scale * steps for _, part in prior.components])
    root = np.exp(prior.logpdf(beta) / 2)  # the information is 4 times the integral of root'^2
    return float(16 * np.sum(np.diff(root) ** 2 / np.diff(beta)))
