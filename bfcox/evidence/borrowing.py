"""Posterior weights of the components of a mixture prior."""

from dataclasses import dataclass

import numpy as np

from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.hypotheses import WHOLE_LINE
from bfcox.evidence.quadrature import integrate_posterior
from bfcox.priors.borrowing import split_prior
from bfcox.priors.distributions import Prior


@dataclass(frozen=True)
class PriorPart:
    """A component of the prior, with its weight before and after the data."""

    spec: str
    is_borrowed: bool
    prior_weight: float
    posterior_weight: float

    json_keys = "spec is_borrowed prior_weight posterior_weight"


def compute_part_weights(prior: Prior, curve: LogLikelihoodCurve) -> tuple[PriorPart, ...]:
    """Posterior weights at the curve's first look: normalised weight * marginal likelihood."""
    if not _has_parts(prior):
        return ()
    weights, parts = zip(*prior.components, strict=True)
    logs = np.log(weights) + integrate_posterior(curve[0], parts, [WHOLE_LINE]).log_values[0, :, 0]
    return _build_parts(prior, np.exp(logs - np.logaddexp.reduce(logs)))


def estimate_part_weights(prior: Prior, draws: np.ndarray) -> tuple[PriorPart, ...]:
    """Posterior weights from `draws` of the log HR b: the mean of w_k p_k(b) / p(b)."""
    if not _has_parts(prior):
        return ()
    log_density = prior.logpdf(draws)
    posterior_weights = [
        weight * np.exp(part.logpdf(draws) - log_density).mean()
        for weight, part in prior.components
    ]
    return _build_parts(prior, np.array(posterior_weights))


def _has_parts(prior: Prior) -> bool:
    """False for a scale mixture centred on 0, whose components have no separate interpretation."""
    parts = [part for _, part in prior.components]
    return len(parts) > 1 and (any(part.loc for part in parts) or split_prior(prior) is not None)


def _build_parts(prior: Prior, posterior_weights: np.ndarray) -> tuple[PriorPart, ...]:
    split = split_prior(prior)
    return tuple(
        PriorPart(part.spec(".3g"), bool(split and split.is_borrowed[i]), weight, posterior_weight)
        for i, ((weight, part), posterior_weight) in enumerate(
            zip(prior.components, posterior_weights.tolist(), strict=True)
        )
    )
