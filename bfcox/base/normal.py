"""The standard Normal distribution, without scipy's import time."""

import math
from statistics import NormalDist

Z_95 = 1.959963984540054
MIN_CONFIDENCE_PERCENT = 50.0  # of confidence, in per cent: "9% CI" is a misprint

normal_quantile = NormalDist().inv_cdf


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))
