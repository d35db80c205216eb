"""Priors constructed from an expert's quantiles or an earlier trial's hazard ratio."""

import math

lazy from scipy.optimize import least_squares

from bfcox.base.errors import InputError
from bfcox.base.normal import normal_quantile
from bfcox.priors.distributions import Mixture, Normal, Prior

# A Normal is accepted for an interval if each tail probability has a relative error below this.
_TAIL_TOLERANCE = 0.25


def from_interval(median: float, lower: float, upper: float, level: float = 95) -> Prior:
    """The prior with this median HR and this central interval.

    Where the interval is symmetric on the log scale, within rounding, this is the Normal of that
    median and width. Otherwise it is a mixture of two Normals that has the three quantiles.
    """
    tail = (1 - _validate_fraction("level", level / 100 if level > 1 else level)) / 2
    if not 0 < lower < median < upper < math.inf:
        raise InputError("A hazard ratio and its interval must satisfy 0 < lower < HR < upper.")
    log_quantiles = [math.log(lower), math.log(median), math.log(upper)]
    normal = Normal(
        log_quantiles[1], (log_quantiles[2] - log_quantiles[0]) / (-2 * normal_quantile(tail))
    )
    tails = [
        normal.log_mass(-math.inf, log_quantiles[0]),
        normal.log_mass(log_quantiles[2], math.inf),
    ]
    if all(abs(math.exp(mass) / tail - 1) < _TAIL_TOLERANCE for mass in tails):
        return normal
    return _fit_skewed_mixture(log_quantiles, tail)


def _fit_skewed_mixture(log_quantiles: list[float], tail: float) -> Prior:
    """An equal mixture of two Normals that matches the log quantiles (lower, median, upper).

    Their means lie the same number of their own SDs below and above the median.
    """
    lower, median, upper = log_quantiles
    shift = min(1.0, -normal_quantile(tail) / 2)

    def build_mixture(log_scales: list[float]) -> Prior:
        left, right = map(math.exp, log_scales)
        parts = [Normal(median - shift * left, left), Normal(median + shift * right, right)]
        return Mixture([0.5, 0.5], parts)

    def compute_residuals(log_scales: list[float]) -> list[float]:
        prior = build_mixture(log_scales)
        masses = prior.log_mass(-math.inf, lower), prior.log_mass(upper, math.inf)
        return [mass - math.log(tail) for mass in masses]

    spread = shift - normal_quantile(tail)
    initial = [math.log((median - lower) / spread), math.log((upper - median) / spread)]
    fit = least_squares(compute_residuals, initial, xtol=1e-14, ftol=1e-14, gtol=1e-14)
    if fit.cost > 1e-12:
        raise InputError("That interval is too asymmetric to be matched. Write a mixture instead.")
    return build_mixture(fit.x)


def build_sceptical_prior(target: float, tail_probability: float = 0.05) -> Prior:
    """Normal(0, s), with `tail_probability` beyond the hazard ratio `target`."""
    return Normal(0, _compute_scale(target, tail_probability))


def build_enthusiastic_prior(target: float, tail_probability: float = 0.05) -> Prior:
    """Normal(ln `target`, s), with `tail_probability` on the other side of no effect."""
    scale = _compute_scale(target, tail_probability)
    return Normal(math.log(target), scale)


def build_robust_prior(hr: float, lower: float, upper: float, weight: float = 0.8) -> Prior:
    """`weight` * Normal(ln `hr`, SE) + (1 - `weight`) * Normal(0, 1), with SE from the 95% CI."""
    if not 0 < lower < hr < upper < math.inf:
        raise InputError("A hazard ratio and its interval must satisfy 0 < lower < HR < upper.")
    trial = Normal(math.log(hr), math.log(upper / lower) / (2 * normal_quantile(0.975)))
    return Mixture([_validate_fraction("weight", weight), 1 - weight], [trial, Normal(0, 1)])


def _compute_scale(target: float, tail_probability: float) -> float:
    if not 0 < target < math.inf or target == 1 or not 0 < tail_probability < 0.5:
        raise InputError("The target must be a hazard ratio other than 1; the chance, below 0.5.")
    return abs(math.log(target) / normal_quantile(tail_probability))


def _validate_fraction(name: str, value: float) -> float:
    if not 0.001 <= value <= 0.9999:
        raise InputError(f"The {name} must be a fraction between 0 and 1, not {value:g}.")
    return value
