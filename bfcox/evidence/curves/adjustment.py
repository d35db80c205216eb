"""The adjusted minus the two-group log-likelihood, as a Chebyshev polynomial for each look.

The two have similar curvature and, in Cox's model, the same asymptotes. Their difference is
therefore very smooth in tanh(b / 2), and a few Chebyshev points determine it.
"""

from bisect import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from bfcox.cox.likelihood.two_group import TwoGroupLikelihood

# Log hazard ratios with 0 in the middle -> log L(b) - log L(0) and its error; NaN where unknown.
Approximation = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_HALF_RANGES = (0.35, 0.5, 0.7, 1.0, 1.5, 2.5, 4.0, 8.0)
_NODE_COUNTS = (5, 7, 9, 13, 17, 25, 37)
_MIN_DECREASE = 10.0  # of log L, from its maximum to either end of the range
_INTERPOLATION_TOLERANCE = 2e-3
_ERROR_POINTS = np.linspace(-1, 1, 65)
UNKNOWN_ERROR = 1.0  # the error where nothing was computed: too large for any use


@dataclass(frozen=True)
class Adjustment:
    """Polynomials valid for |b| <= `half_range` (looks,), and constant beyond it.

    `coefficients` and `errors` have a column for each look. A `half_range` of 0 marks a look that
    needs no adjustment.
    """

    half_range: np.ndarray
    coefficients: np.ndarray
    errors: np.ndarray

    @classmethod
    def create_unknown(cls, needed: np.ndarray) -> Adjustment:
        """An adjustment with UNKNOWN_ERROR at the looks in the mask `needed`, to force sampling."""
        errors = np.outer(np.full(len(_ERROR_POINTS), UNKNOWN_ERROR), needed)
        return cls(needed * _HALF_RANGES[-1], np.zeros((1, len(needed))), errors)

    def __getitem__(self, looks: slice | np.ndarray) -> Adjustment:
        return Adjustment(
            self.half_range[looks], self.coefficients[:, looks], self.errors[:, looks]
        )

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        values = np.zeros((len(beta), len(self.half_range)))
        for half_range in set(self.half_range.tolist()) - {0}:
            looks = self.half_range == half_range
            basis = chebyshev.chebvander(_to_unit(beta, half_range), len(self.coefficients) - 1)
            values[:, looks] = basis @ self.coefficients[:, looks]
        return values

    def get_error(self, beta: np.ndarray) -> np.ndarray:
        errors = np.zeros((len(beta), len(self.half_range)))
        for half_range in set(self.half_range.tolist()) - {0}:
            look_errors = self.errors[:, self.half_range == half_range]
            index = np.interp(
                _to_unit(beta, half_range), _ERROR_POINTS, np.arange(len(look_errors))
            )
            bounds = np.maximum(
                look_errors[np.floor(index).astype(int)], look_errors[np.ceil(index).astype(int)]
            )
            bounds[np.abs(beta) > half_range] = UNKNOWN_ERROR
            errors[:, self.half_range == half_range] = bounds
        return errors


def fit_adjustment(
    unadjusted: TwoGroupLikelihood,
    approximations: Iterable[tuple[int, Approximation]],
    min_half_range: float,
) -> Adjustment:
    """Fit the adjustment at each look in `approximations`, pairs of (look index, function).

    The range grows until it contains the likelihood's peak, and the node count until the polynomial
    converges. Neither shrinks for later looks, so the most informative looks should come first.
    """
    look_count = len(unadjusted)
    half_ranges, coefficients = np.zeros(look_count), np.zeros((_NODE_COUNTS[-1], look_count))
    errors = np.zeros((len(_ERROR_POINTS), look_count))
    centre, width = unadjusted.peak
    min_half_range = max(min_half_range, abs(centre) + 5 * width)
    range_index, size_index = bisect(_HALF_RANGES[:-1], min_half_range), 0

    @cache
    def build_grid(half_range: float, size: int) -> tuple[np.ndarray, ...]:
        points = np.sin(np.pi / 2 * np.linspace(-1, 1, size)).round(15)
        beta = _from_unit(points, half_range)
        return points, beta, unadjusted(beta), np.linalg.inv(chebyshev.chebvander(points, size - 1))

    @cache
    def evaluate_unadjusted(half_range: float) -> np.ndarray:
        return unadjusted(_from_unit(_ERROR_POINTS, half_range))

    for look, approximation in approximations:
        while True:
            half_range, size = _HALF_RANGES[range_index], _NODE_COUNTS[size_index]
            points, beta, baseline, to_coefficients = build_grid(half_range, size)
            values, error = approximation(beta)
            if not np.isfinite(values).all():
                half_ranges[look], errors[:, look] = half_range, UNKNOWN_ERROR
                break
            error = np.fmin(error, UNKNOWN_ERROR)
            polynomial = to_coefficients @ (values - baseline[:, look])
            truncation_error = np.abs(polynomial[-2:]).sum()
            maximum = (
                evaluate_unadjusted(half_range)[:, look]
                + chebyshev.chebval(_ERROR_POINTS, polynomial)
            ).max()
            if maximum - values[[0, -1]].max() < _MIN_DECREASE and half_range < _HALF_RANGES[-1]:
                range_index += 1
            elif (
                truncation_error > _INTERPOLATION_TOLERANCE + error.mean() / 2
                and size < _NODE_COUNTS[-1]
            ):
                size_index += 1
            else:
                half_ranges[look], coefficients[:size, look] = half_range, polynomial
                errors[:, look] = np.interp(_ERROR_POINTS, points, error)
                errors[_ERROR_POINTS != 0, look] += truncation_error  # 0 is one of the points
                break
    return Adjustment(half_ranges, coefficients[: _NODE_COUNTS[size_index]], errors)


def _to_unit(beta: np.ndarray, half_range: float) -> np.ndarray:
    return np.clip(np.tanh(beta / 2) / np.tanh(half_range / 2), -1, 1)


def _from_unit(points: np.ndarray, half_range: float) -> np.ndarray:
    return 2 * np.arctanh(points * np.tanh(half_range / 2))
