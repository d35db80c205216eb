"""Large-sample intervals and p-values."""

import math
from dataclasses import dataclass

import numpy as np

from bfcox.base.normal import Z_95, two_sided_p


@dataclass(frozen=True)
class Coefficient:
    """A log hazard ratio with its Wald test, and the hazard ratio with its 95% interval."""

    estimate: float
    se: float
    z: float
    p: float
    hr: float
    lower: float
    upper: float

    json_keys = "estimate se z p hr lower upper"

    @classmethod
    def from_estimate(cls, estimate: float, se: float) -> Coefficient:
        with np.errstate(over="ignore"):  # a covariate with tiny values has a huge coefficient
            hr, lower, upper = np.exp(estimate + Z_95 * se * np.array([0, -1, 1])).tolist()
        z = estimate / se
        return cls(estimate, se, z, two_sided_p(z), hr, lower, upper)


def compute_chi_square_tail(statistic: float, df: int) -> float:
    """P(X > statistic) for a chi-square X, by the finite series for an integer `df`.

    This avoids scipy.special, whose import would add 0.1 s to a two-group test.
    """
    half = max(statistic, 0) / 2
    if not half:
        return 1.0
    orders = [df / 2 - step for step in range(1, df // 2 + 1)]
    terms = (math.exp(order * math.log(half) - half - math.lgamma(order + 1)) for order in orders)
    return min(1.0, math.fsum(terms) + (math.erfc(math.sqrt(half)) if df % 2 else 0))
