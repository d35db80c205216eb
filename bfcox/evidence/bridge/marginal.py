"""The marginal likelihood of any model, from its posterior draws and its log density."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.results import Result
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.evidence.bridge.estimator import estimate_log_ratio
from bfcox.sampling.diagnostics import check_convergence, ess_mean
from bfcox.sampling.draws import SamplerFailure
from bfcox.sampling.proposal import compute_score_logpdf, draw_scores

LogDensity = Callable[[Floats], Floats]  # of points shaped (points, parameters)

_MAX_DISCREPANCY = 6.0  # standard errors


@dataclass(frozen=True, repr=False)
class MarginalLikelihood(Result):
    """The log marginal likelihood and its Monte Carlo standard error."""

    log_marginal: float
    error: float
    draws: int
    overlap: float

    json_keys = "log_marginal error draws overlap"
    text_module = "marginal_likelihood"


def estimate_marginal_likelihood(
    chains: Floats, density: LogDensity, rng: np.random.Generator
) -> MarginalLikelihood:
    """Fit a proposal to the first half of each chain, and bridge from it to the second half.

    `chains` holds unconstrained draws, shaped (chains, draws, parameters).
    """
    chain_count, chain_length, parameter_count = chains.shape
    if chain_length < 20 or chain_count * chain_length < 10 * parameter_count:
        raise InputError(
            f"{chain_count * chain_length:,} draws in {chain_count:,} chains are too few for"
            f" {parameter_count:,} parameters."
            " Draws are shaped (draws, parameters) or (chains, draws, parameters)."
        )
    if len(constant := np.flatnonzero(np.ptp(chains, axis=(0, 1)) == 0)):
        raise InputError(f"Parameter {constant[0] + 1} never changes. Pass only the free ones.")
    if failures := check_convergence(
        {f"parameter {j + 1}": chains[..., j] for j in range(parameter_count)}
    ):
        raise SamplerFailure(f"{'; '.join(failures)}. Run longer chains")
    fitting_draws, bridge_draws = (
        half.reshape(-1, parameter_count) for half in np.split(chains, [chain_length // 2], axis=1)
    )
    centre, scale = fitting_draws.mean(axis=0), fitting_draws.std(axis=0)
    correlation = np.atleast_2d(np.corrcoef(fitting_draws.T))
    if np.linalg.eigvalsh(correlation)[0] < 1e-12:
        raise InputError("Some parameters are linear in the others. Pass only the free ones.")
    root = scale[:, None] * np.linalg.cholesky(correlation)
    posterior_scores = np.linalg.solve(root, (bridge_draws - centre).T)
    proposal_scores = draw_scores(parameter_count, chain_count * chain_length, rng)
    logs = density(np.vstack([bridge_draws, centre + (root @ proposal_scores).T]))
    if not np.isfinite(logs[: len(bridge_draws)]).all() or not (logs < np.inf).all():
        raise InputError(
            "The log density must be finite at the draws, and finite or -inf elsewhere."
            " Give `lower` and `upper` for bounded parameters."
        )
    ratios = (
        logs
        + np.log(np.diag(root)).sum()
        - compute_score_logpdf(np.hstack([posterior_scores, proposal_scores]))
    )
    at_draws = ratios[: len(bridge_draws)].reshape(chain_count, -1)
    at_proposals = ratios[None, len(bridge_draws) :]
    estimate = estimate_log_ratio(at_draws, at_proposals)
    _check_agreement(
        posterior_scores,
        at_draws - estimate.log_ratio,
        proposal_scores,
        at_proposals - estimate.log_ratio,
    )
    return MarginalLikelihood(
        estimate.log_ratio, estimate.error, chain_count * chain_length, estimate.overlap
    )


def _check_agreement(
    posterior_scores: Floats, at_draws: Floats, proposal_scores: Floats, at_proposals: Floats
) -> None:
    """Raise SamplerFailure unless the draws follow the log density.

    Reweighted to p * q / (p + q), draws of the posterior p and of the proposal q must have the same
    moments.
    """
    sides = [
        (posterior_scores, np.exp(-np.logaddexp(0, at_draws))),
        (proposal_scores, np.exp(-np.logaddexp(0, -at_proposals))),
    ]
    means, variance = [], np.zeros(len(posterior_scores) + 1)
    for scores, weights in sides:
        features = np.vstack([np.tanh(scores), np.square(np.tanh(scores)).mean(axis=0)])
        features, weights = features.reshape(-1, *weights.shape), weights / weights.mean()
        means.append((features * weights).mean(axis=(1, 2)))
        terms = (features - means[-1][:, None, None]) * weights
        variance += [chains.var() / max(ess_mean(chains), 1) for chains in terms]
    if (np.abs(means[0] - means[1]) > _MAX_DISCREPANCY * np.sqrt(variance)).any():
        raise SamplerFailure(
            "the draws do not follow the log density. Check its data, its Jacobian, the order"
            " of the parameters and their bounds"
        )
