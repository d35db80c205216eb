"""The log-rank test, from the numbers at risk and the events at each event time."""

from dataclasses import dataclass

import numpy as np

from bfcox.cox.classical.wald import compute_chi_square_tail


@dataclass(frozen=True)
class LogRank:
    chi_square: float
    df: int
    p: float
    observed: tuple[float, ...]
    expected: tuple[float, ...]

    json_keys = "chi_square df p observed expected"


def log_rank(at_risk: np.ndarray, events: np.ndarray) -> LogRank:
    """Test k groups. Both arrays are shaped (event times within strata, k).

    With n at risk, d events and group fractions s at a time, the expected events are d s and their
    covariance is d (n - d) / (n - 1) (diag(s) - s s'). Both are summed over the rows.
    """
    n, d = at_risk.sum(axis=1), events.sum(axis=1)
    fractions = at_risk.T / n
    weight = d * (n - d) / np.maximum(n - 1, 1)
    observed, expected = events.sum(axis=0, dtype=float), fractions @ d
    variances, eigenvectors = np.linalg.eigh(
        np.diag(fractions @ weight) - (fractions * weight) @ fractions.T
    )
    informative = variances > 1e-10 * max(1.0, float(expected.max()))
    scores = (observed - expected) @ eigenvectors[:, informative]
    chi_square, df = float(np.sum(scores**2 / variances[informative])), len(scores)
    p = compute_chi_square_tail(chi_square, df)
    return LogRank(chi_square, df, p, tuple(observed.tolist()), tuple(expected.tolist()))
