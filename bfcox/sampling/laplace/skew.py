"""The skew of a frailty whose group has few events, as a monotone map from a Normal score.

Each group's skewness is small, but over a thousand groups a Normal proposal that ignores it fails.
"""

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats

# The cubic is increasing up to this |z| for every group. Beyond it the map is linear.
_CUBIC_RANGE = 3.5
_MAX_NEWTON_STEPS = 60


class SkewTransform:
    """The map for groups with expected `events` and posterior frailty `variance`.

    A standardised frailty has the log density -y^2 / 2 - A He3(y) / 6 - B He4(y) / 24 - ...,
    with A = events * SD^3, B = A * SD and Hermite's polynomials. To second order in A, Cornish
    and Fisher's expansion of y in a Normal score z is

        y = (1 + 2 A^2 / 9) z - A He2(z) / 6 + (5 A^2 / 72 - B / 24) He3(z).
    """

    def __init__(self, events: Floats, variance: Floats) -> None:
        sd = np.sqrt(np.minimum(variance, 1))  # the series is inaccurate above 1
        third_cumulant = events * variance * sd
        self._square = third_cumulant / -6
        self._cube = third_cumulant * (5 / 72 * third_cumulant - sd / 24)
        self._linear = 1 + 2 / 9 * third_cumulant**2 - 3 * self._cube

    @property
    def log_gain(self) -> Floats:
        """A^2 / 12: what the skew adds to the log integral of each group's density."""
        return 3 * self._square**2

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """y, and its slope in the scores."""
        z = np.clip(scores, -_CUBIC_RANGE, _CUBIC_RANGE)
        cubed = self._cube * z
        nonlinear_part = (self._square + cubed) * z
        slope = self._linear + 2 * nonlinear_part + cubed * z
        return (self._linear + nonlinear_part) * z - self._square + slope * (scores - z), slope

    def solve_scores(self, values: Floats) -> Floats:
        """The scores whose y is `values`, by Newton's method with steps bounded against cycling."""
        scores = values.copy()
        for _ in range(_MAX_NEWTON_STEPS):
            transformed, slope = self(scores)
            step = (values - transformed) / slope
            if np.abs(step).max(initial=0) < 1e-11:
                break
            max_step = np.maximum(np.abs(scores) - _CUBIC_RANGE, 1)
            scores += np.clip(step, -max_step, max_step)
        return scores
