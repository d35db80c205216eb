"""The prior-predictive check for prior-data conflict."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import log_ndtr

from bfcox.base.normal import two_sided_p
from bfcox.evidence.hypotheses import WHOLE_LINE
from bfcox.evidence.quadrature import integrate_posterior
from bfcox.priors.borrowing import split_prior
from bfcox.priors.distributions import Normal, Prior


def compute_conflict_p(prior: Prior, estimate: float, se: float) -> float:
    """Box's two-sided p-value: twice the smaller prior-predictive tail probability of `estimate`.

    The estimate of the log HR b is taken as Normal(b, `se`). Of a borrowing prior, only the
    borrowed component is checked, since the vague one is compatible with any data.
    """
    if split := split_prior(prior):
        prior = split.borrowed
    if isinstance(prior, Normal):
        return two_sided_p((estimate - prior.loc) / math.hypot(se, prior.scale))
    tails = integrate_posterior(
        _LogTailProbabilities((estimate, se)), [prior], [WHOLE_LINE]
    ).log_values
    return min(1.0, 2 * math.exp(tails.min()))


@dataclass(frozen=True)
class _LogTailProbabilities:
    """Log probabilities of a lower and of a higher estimate, (beta, 2); both concave in beta."""

    peak: tuple[float, float]

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        estimate, se = self.peak
        return log_ndtr(np.outer((estimate - beta) / se, [1, -1]))
