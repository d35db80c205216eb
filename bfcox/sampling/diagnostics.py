"""Convergence checks for Markov chains (Vehtari et al. 2021, Bayesian Analysis 16, 667-718).

The tests compare these with arviz-stats, which takes longer to import than a default fit takes.
Draws have the shape (chains, draws) throughout.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtri

MAX_R_HAT = 1.01
MIN_ESS = 400
_TAIL_PROBABILITY = 0.05

Chains = NDArray[np.float64]


def r_hat(chains: Chains) -> float:
    """Rank-normalised split R-hat: the larger of those for location and for scale."""
    halves = _split_chains(chains)
    folded = np.abs(halves - np.median(halves))
    return max(_compute_r_hat(_rank_normalize(halves)), _compute_r_hat(_rank_normalize(folded)))


def ess_bulk(chains: Chains) -> float:
    """Effective sample size (ESS) of the rank-normalised split chains."""
    return _compute_ess(_rank_normalize(_split_chains(chains)))


def ess_tail(chains: Chains) -> float:
    """The smaller ESS of the 5% and 95% quantiles."""
    quantiles = np.quantile(chains, [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY])
    return min(ess_mean((chains <= quantile).astype(float)) for quantile in quantiles)


def ess_mean(chains: Chains) -> float:
    """ESS of the mean, whose Monte Carlo variance is var / ess_mean."""
    return _compute_ess(_split_chains(chains))


def check_convergence(chains_by_name: Mapping[str, Chains], min_ess: float = MIN_ESS) -> list[str]:
    """One error message for each failed check, naming the worst parameter; empty if all pass."""
    for name, chains in chains_by_name.items():
        if not np.isfinite(chains).all():
            return [f"some draws of {name} are not finite"]
    if not chains_by_name:
        return []
    failures = []
    worst_r_hat, name = max((r_hat(chains), name) for name, chains in chains_by_name.items())
    if worst_r_hat > MAX_R_HAT:
        failures.append(f"R-hat of {name} is {worst_r_hat:.3f} (at most {MAX_R_HAT} is accepted)")
    for label, estimator, required_ess in (
        ("effective draws", ess_bulk, min_ess),
        ("effective draws in its tails", ess_tail, min(min_ess, MIN_ESS)),
    ):
        smallest_ess, name = min(
            (estimator(chains), name) for name, chains in chains_by_name.items()
        )
        if smallest_ess < required_ess:
            failures.append(
                f"{name} has {smallest_ess:.0f} {label} ({required_ess:.0f} are needed)"
            )
    return failures


def _split_chains(chains: Chains) -> Chains:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _rank_normalize(chains: Chains) -> Chains:
    _, unique_index, repeats = np.unique(chains.ravel(), return_inverse=True, return_counts=True)
    average_rank = np.cumsum(repeats) - (repeats - 1) / 2
    scores: Chains = ndtri((average_rank - 3 / 8) / (chains.size + 1 / 4))
    return scores[unique_index].reshape(chains.shape)


def _compute_r_hat(chains: Chains) -> float:
    """sqrt(((n - 1) / n * W + B) / W), for the variances W within chains and B of their means."""
    length = chains.shape[1]
    if not np.ptp(chains, axis=1).any():
        return np.inf
    within = chains.var(axis=1, ddof=1).mean()
    return float(np.sqrt((length - 1) / length + chains.mean(axis=1).var(ddof=1) / within))


def _compute_ess(chains: Chains) -> float:
    """Draws / (1 + 2 * sum of autocorrelations), summed by Geyer's initial monotone sequence."""
    length = chains.shape[1]
    if not np.ptp(chains):
        return 0.0
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), padded)
    covariance = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), padded)[:length] / length
    within = covariance[0] * length / (length - 1)
    correlation = 1 - (within - covariance) / (covariance[0] + chains.mean(axis=1).var(ddof=1))
    correlation[0] = 1
    pairs = correlation[: length - length % 2].reshape(-1, 2).sum(axis=1)
    positive = int(np.argmax(np.append(pairs[:-1], 0) <= 0))
    monotone = np.minimum.accumulate(pairs[:positive])
    correlation_time = 2 * monotone.sum() - 1 + max(correlation[2 * positive], 0)
    return float(chains.size / max(correlation_time, 1 / np.log10(chains.size)))
