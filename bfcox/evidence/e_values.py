"""The e-value E = m(H1) / L(b0), where b0 is an edge of H0.

Under H0, P(E ever reaches A) <= 1 / A (Ville's inequality). For a point null E is BF10. With a
margin, BF10 averages the likelihood over H0 and has no such bound, so E is made of one-sided tests
of the point null at each edge.
"""

import math
from collections.abc import Sequence

import numpy as np

from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.inference import compute_log_bayes_factors
from bfcox.priors.distributions import Prior


def list_edge_tests(hypotheses: Hypotheses) -> list[Hypotheses]:
    """For each edge of H0 that H1 adjoins, the point null there against the side of H1."""
    if hypotheses.point_null is not None:
        return [hypotheses]
    tests = []
    for lower, upper in hypotheses.h1:
        if math.isfinite(lower):
            tests.append(Hypotheses(((lower, lower),), ((lower, math.inf),)))
        if math.isfinite(upper):
            tests.append(Hypotheses(((upper, upper),), ((-math.inf, upper),)))
    return tests


def combine_edge_tests(hypotheses: Hypotheses, log_bf10: Sequence[np.ndarray]) -> np.ndarray:
    """log E from log BF10 of each of `list_edge_tests`.

    Equivalence must reject both edges, and takes the minimum. An interval null takes the mean.
    """
    if len(hypotheses.h0) == 2:
        return np.asarray(np.min(log_bf10, axis=0))
    return np.asarray(np.logaddexp.reduce(log_bf10, axis=0) - math.log(len(log_bf10)))


def compute_log_e(
    curve: LogLikelihoodCurve, priors: Sequence[Prior], hypotheses: Hypotheses
) -> np.ndarray:
    """log E by quadrature, (priors, looks). An approximate curve is taken as it is."""
    tests = list_edge_tests(hypotheses)
    return combine_edge_tests(
        hypotheses, [compute_log_bayes_factors(curve, priors, test)[0] for test in tests]
    )
