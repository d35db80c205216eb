"""Piecewise-constant rates: hazards and enrolment rates."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PiecewiseRate:
    """`rates`, of shape (runs or 1, intervals), are constant between the `breaks`."""

    rates: np.ndarray
    breaks: np.ndarray

    def integrate(self, time: np.ndarray) -> np.ndarray:
        """The integral up to each time, (runs, times)."""
        return self.rates @ split_exposure(time, self.breaks)

    def invert_integral(self, cumulative: np.ndarray) -> np.ndarray:
        """The inverse of `integrate`, for values of shape (runs, times)."""
        time, remaining = np.zeros(()), cumulative
        for rate, length in zip(self.rates.T, np.diff(self.breaks, prepend=0), strict=False):
            increment = np.minimum(remaining, rate[:, None] * length)
            time, remaining = time + increment / rate[:, None], remaining - increment
        tail_time = remaining / self.rates[:, -1:]
        return time + tail_time if len(self.breaks) else tail_time


def split_exposure(time: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """The length of (0, time] within each interval, with shape (intervals, times)."""
    starts, ends = np.append(0, breaks)[:, None], np.append(breaks, np.inf)[:, None]
    return np.clip(time, starts, ends) - starts
