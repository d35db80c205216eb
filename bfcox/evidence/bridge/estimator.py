"""The bridge estimator of a ratio of normalising constants (Meng and Wong 1996)."""

import math
from typing import NamedTuple

import numpy as np

from bfcox.sampling.diagnostics import Chains, ess_mean
from bfcox.sampling.draws import SamplerFailure

MIN_OVERLAPPING_DRAWS = 20
_MAX_ITERATIONS = 1000
_TOLERANCE = 1e-10


class BridgeEstimate(NamedTuple):
    """log(Z1 / Z0), its Monte Carlo standard error, and the densities' overlap (0 to 1)."""

    log_ratio: float
    error: float
    overlap: float


def estimate_log_ratio(under_one: Chains, under_zero: Chains) -> BridgeEstimate:
    """log(Z1 / Z0) from l = log(f1 / f0) at draws of f1 / Z1 and of f0 / Z0, each (chains, draws).

    With s1 and s0 the fractions of the draws, the estimate r solves mean(a) = mean(b), where
    a = 1 / (s1 + s0 * exp(r - l)) under f0 and b = 1 / (s0 + s1 * exp(l - r)) under f1. Its
    variance is the sum, over a and b, of var / mean^2 / effective draws (Fruhwirth-Schnatter 2004).
    """
    if np.isnan(under_one).any() or np.isnan(under_zero).any():
        raise SamplerFailure("a log density is not a number")
    fraction_one = under_one.size / (under_one.size + under_zero.size)
    fraction_zero = 1 - fraction_one
    log_ratio = float(np.median(under_one))
    for _ in range(_MAX_ITERATIONS):
        with np.errstate(over="ignore", invalid="ignore"):
            a = 1 / (fraction_one + fraction_zero * np.exp(log_ratio - under_zero))
            b = 1 / (fraction_zero + fraction_one * np.exp(under_one - log_ratio))
        overlap = float(a.mean())
        if not (overlap > 0 and b.mean() > 0):
            break
        step = math.log(overlap) - math.log(b.mean())
        log_ratio += step
        if abs(step) < _TOLERANCE * max(1, abs(log_ratio) / 1000):
            if overlap * min(a.size, b.size) < MIN_OVERLAPPING_DRAWS:
                break
            return BridgeEstimate(
                log_ratio,
                math.sqrt(_estimate_log_mean_variance(a) + _estimate_log_mean_variance(b)),
                min(overlap, 1.0),
            )
    raise SamplerFailure("the two densities of the bridge barely overlap")


def _estimate_log_mean_variance(terms: Chains) -> float:
    """The variance of log(mean(terms))."""
    relative = float(terms.var() / terms.mean() ** 2)
    return relative / ess_mean(terms) if relative > 1e-24 else 0.0
