"""Boundary-crossing probabilities by recursive numerical integration.

At time t (the event count) the score z sqrt(t) is Normal with variance t, and its increments are
independent. So the sub-density of the continuing trials at a look is that at the previous look,
restricted to the continuation region and convolved with a Normal density (Armitage, McPherson and
Rowe, 1969).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bfcox.base.normal import normal_quantile

Region = Sequence[tuple[float, float]]  # sorted, disjoint intervals of z

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_PANEL_WIDTH = 4.0  # panel width, in SDs of the smaller of the two adjacent increments
_TRUNCATION_SDS = 7.5  # an unbounded region is truncated this many SDs from the mean
_MAX_BOUNDARY_SDS = 16.0  # in SDs; a nearer boundary is kept, so tiny probabilities stay accurate
_KERNEL_RADIUS = 10.0  # in units of sd sqrt(2), so about 14 SDs
_BLOCK_SIZE = 96
_ROOT_TWO = math.sqrt(2)


@dataclass(slots=True)
class ScoreDensity:
    """Sub-density of the score over the trials that reach a look at `time`, where E[z] = `mean`.

    It is a mixture of Normal densities with a common `sd`, whose `weights` sum to the probability
    of reaching the look. `centres` is sorted, and in units of sd sqrt(2), as erfc requires.
    """

    time: float
    mean: float
    centres: np.ndarray
    weights: np.ndarray
    sd: float

    @classmethod
    def from_normal(cls, time: float, mean: float) -> ScoreDensity:
        return cls(time, mean, np.array([mean / _ROOT_TWO]), np.ones(1), math.sqrt(time))

    def with_no_stopping(self) -> ScoreDensity:
        """Return the density at the same look if no earlier look had stopped any trial."""
        return ScoreDensity.from_normal(self.time, self.mean)

    def compute_probability(self, region: Region) -> float:
        """Return the probability of reaching this look with z in `region`."""
        total = 0.0
        for low, high in region:
            if high == math.inf:
                total += self._compute_tail_probability(low, 1)
            elif low == -math.inf:
                total += self._compute_tail_probability(high, -1)
            elif low + high > 2 * self.mean:  # subtract the smaller tails
                total += self._compute_tail_probability(low, 1) - self._compute_tail_probability(
                    high, 1
                )
            else:
                total += self._compute_tail_probability(high, -1) - self._compute_tail_probability(
                    low, -1
                )
        return max(total, 0.0)

    def propagate_density(
        self, continuation_region: Region, time: float, mean: float
    ) -> ScoreDensity:
        """Return the sub-density at the next look of the trials with z in `continuation_region`."""
        root_time, sd = math.sqrt(self.time), math.sqrt(time - self.time)
        parts = []
        for low, high in continuation_region:
            low = root_time * (
                low if low > self.mean - _MAX_BOUNDARY_SDS else self.mean - _TRUNCATION_SDS
            )
            high = root_time * (
                high if high < self.mean + _MAX_BOUNDARY_SDS else self.mean + _TRUNCATION_SDS
            )
            if low < high:
                panel_count = math.ceil((high - low) / (_PANEL_WIDTH * min(sd, self.sd)))
                parts.append((high - low) * _build_quadrature_rule(panel_count))
                parts[-1][0] += low
        scores, weights = parts[0] if len(parts) == 1 else np.hstack([np.empty((2, 0)), *parts])
        shift = mean * math.sqrt(time) - self.mean * root_time
        centres = (scores + shift) / (sd * _ROOT_TWO)
        return ScoreDensity(time, mean, centres, weights * self._evaluate_density(scores), sd)

    def _compute_tail_probability(self, z: float, side: int) -> float:
        """Return the probability of reaching this look above `z` (`side` 1) or below it (-1)."""
        edge = z * math.sqrt(self.time / 2) / self.sd
        distances = edge - self.centres if side == 1 else self.centres - edge
        return float(self.weights.dot(np.fromiter(map(math.erfc, distances.tolist()), float))) / 2

    def _evaluate_density(self, scores: np.ndarray) -> np.ndarray:
        """Evaluate the mixture at sorted `scores`.

        Each block of scores uses only the centres within the kernel's radius, which keeps designs
        with many looks fast.
        """
        scaled, density = scores / (self.sd * _ROOT_TWO), np.empty(len(scores))
        for start in range(0, len(scores), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            block_scores = scaled[block]
            window = slice(
                *self.centres.searchsorted(
                    (block_scores[0] - _KERNEL_RADIUS, block_scores[-1] + _KERNEL_RADIUS)
                ).tolist()
            )
            kernel = np.subtract.outer(block_scores, self.centres[window])
            kernel *= -kernel
            np.exp(np.maximum(kernel, -300, out=kernel), out=kernel)  # underflow is slow
            density[block] = kernel.dot(self.weights[window])
        return density / (self.sd * math.sqrt(2 * math.pi))


@lru_cache(maxsize=64)
def _build_quadrature_rule(panel_count: int) -> np.ndarray:
    """Return Gauss-Legendre nodes and weights, shape (2, nodes), on equal panels of (0, 1)."""
    nodes = np.add.outer(np.arange(1, 2 * panel_count, 2), _POINTS).ravel()
    return np.array([nodes, np.tile(_WEIGHTS, panel_count)]) / (2 * panel_count)


def compute_complement(*regions: Region) -> Region:
    """Return the complement of the union of `regions`."""
    complement, start = [], -math.inf
    for low, high in sorted(
        interval for region in regions for interval in region if interval[0] < interval[1]
    ):
        if start < low:
            complement.append((start, low))
        start = max(start, high)
    return [*complement, (start, math.inf)] if start < math.inf else complement


def normal_tail(z: float) -> float:
    return math.erfc(z / _ROOT_TWO) / 2


def probit(probability: float) -> float:
    """Return the Normal quantile, clipped to stay finite.

    Crossing probabilities are nearly linear in z on this scale, which suits the secant method.
    """
    return normal_quantile(min(max(probability, 1e-300), 1 - 1e-16))


def find_root(
    function: Callable[[float], float],
    low: float,
    high: float,
    start: float | None = None,
    tolerance: float = 1e-8,
) -> float:
    """Find the root of an increasing `function`, or the nearer of `low` and `high` if outside them.

    Uses the secant method from an initial slope of 1, with bisection as a safeguard. Importing
    scipy.optimize would take longer than solving a whole design.
    """
    unevaluated_ends = {low, high}
    x = (low + high) / 2 if start is None else min(max(start, low), high)
    value, slope, steps = function(x), 1.0, [math.inf, math.inf]
    while value:
        unevaluated_ends.discard(x)
        low, high = (x, high) if value < 0 else (low, x)
        if high - low < tolerance:
            break
        guess = x - value / slope if slope > 0 else -value * math.inf
        # The next step would be shorter than this one by at least the ratio of the last two.
        step = abs(guess - x)
        next_step = step * step / steps[-1] if len(steps) > 2 else step
        if next_step < tolerance and abs(value) < math.sqrt(tolerance):
            return min(max(guess, low), high)
        end = high if value < 0 else low
        if not low < guess < high and end in unevaluated_ends:
            guess = end
        elif not low < guess < high or step > steps[-2] / 2 or guess == x:
            guess = (low + high) / 2
        steps.append(abs(guess - x))
        new_value = function(guess)
        x, value, slope = guess, new_value, (new_value - value) / (guess - x)
    return x
