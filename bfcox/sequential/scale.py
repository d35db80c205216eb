"""Conversion between z and BF10 under the Normal approximation of the likelihood.

With D events and a treated fraction r, the estimated log hazard ratio has information D r (1 - r).
z is its distance from an edge of H0 in standard errors, positive towards H1 or, where H1 has two
sides, towards HR < 1. For an analysis with other information, `events` are the effective events.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.published import PublishedLikelihood
from bfcox.evidence.e_values import compute_log_e
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.inference import compute_inference, compute_log_bayes_factors
from bfcox.priors.distributions import Prior
from bfcox.sequential.crossing import Region, compute_complement

MAX_Z = 16.0  # a boundary at a larger |z| is treated as never crossed
_FINE_GRID = 4 * np.sinh(np.linspace(-1, 1, 401) * math.asinh(MAX_Z / 4))
_COARSE_GRID = np.linspace(-MAX_Z, MAX_Z, 17)
_NEWTON_STEP = 1e-5
_NEGLIGIBLE_SHIFT, _MAX_SHIFT = 0.01, 0.3  # in z; the first moves alpha by about 2%


class CriticalValues(NamedTuple):
    """The z values at which BF10 equals a threshold: `z` where it increases, `other` where not.

    BF10 decreases in z at low z in a two-sided test, and at high z in an equivalence test. In a
    one-sided test it never does, and `other` is -inf.
    """

    z: float
    other: float


@dataclass(frozen=True)
class ZScale:
    """Converts between z, the log hazard ratio and BF10. Array arguments are broadcast.

    With `uses_e_value`, "BF10" stands for the minimum of BF10 and the e-value.
    """

    prior: Prior
    hypotheses: Hypotheses
    treated_fraction: float = 0.5
    uses_e_value: bool = False
    _tables: dict[float, tuple[np.ndarray, np.ndarray]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @cached_property
    def is_equivalence(self) -> bool:
        return len(self.hypotheses.h0) == 2

    @cached_property
    def is_one_sided(self) -> bool:
        return not (self.is_equivalence or self.hypotheses.is_two_sided)

    @cached_property
    def sign(self) -> int:
        """1 if z increases with the hazard ratio, else -1."""
        return 1 if self.is_one_sided and self.hypotheses.h1[0][1] == math.inf else -1

    @cached_property
    def null_edges(self) -> list[float]:
        """The log hazard ratios at which H0 meets H1, where the type I error is largest."""
        if self.hypotheses.point_null is not None:
            return [self.hypotheses.point_null]
        edges = [end for part in self.hypotheses.h1 for end in part if math.isfinite(end)]
        return sorted(edges, reverse=self.is_equivalence)

    @property
    def edge(self) -> float:
        """The log hazard ratio at z = 0."""
        return self.null_edges[0]

    @property
    def one_sided(self) -> ZScale:
        """The scale with the same z, for a one-sided test of z = 0 against z > 0."""
        h1 = (self.edge, math.inf) if self.sign == 1 else (-math.inf, self.edge)
        return ZScale(
            self.prior, Hypotheses(((self.edge, self.edge),), (h1,)), self.treated_fraction
        )

    @cached_property
    def with_e_value(self) -> ZScale:
        return replace(self, uses_e_value=True)

    def compute_information(self, events: ArrayLike) -> np.ndarray:
        return np.asarray(events) * self.treated_fraction * (1 - self.treated_fraction)

    def to_z(self, log_hr: ArrayLike, events: ArrayLike) -> np.ndarray:
        return (
            self.sign * (np.asarray(log_hr) - self.edge) * np.sqrt(self.compute_information(events))
        )

    def to_log_hr(self, z: ArrayLike, events: ArrayLike) -> np.ndarray:
        return self.edge + self.sign * np.asarray(z) / np.sqrt(self.compute_information(events))

    def to_log_bf10(self, z: ArrayLike, events: ArrayLike) -> np.ndarray:
        shape = np.broadcast_shapes(np.shape(z), np.shape(events))
        if not math.prod(shape):
            return np.empty(shape)
        curve = self._build_curve(np.asarray(z) + self._compute_skew_shift(events), events)
        values, _ = compute_log_bayes_factors(curve, [self.prior], self.hypotheses)
        if self.uses_e_value:
            values = np.minimum(values, compute_log_e(curve, [self.prior], self.hypotheses))
        return values.reshape(shape)

    def compute_p_hr_below_1(self, z: ArrayLike, events: ArrayLike) -> np.ndarray:
        """Return the posterior P(HR < 1) under the prior not truncated to a hypothesis."""
        return compute_inference(
            self._build_curve(z, events), self.prior, self.hypotheses, cuts=[0.0]
        ).below[0]

    @property
    def infinite_threshold(self) -> CriticalValues:
        return CriticalValues(math.inf, math.inf if self.is_equivalence else -math.inf)

    @property
    def zero_threshold(self) -> CriticalValues:
        return CriticalValues(-math.inf, math.inf if self.is_equivalence else -math.inf)

    def get_region_above(self, critical: CriticalValues) -> Region:
        """Return the region of z where BF10 is at or above the threshold of `critical`."""
        if self.is_one_sided:
            return [(critical.z, math.inf)] if critical.z < math.inf else []
        intervals = (
            [critical]
            if self.is_equivalence
            else [(-math.inf, critical.other), (critical.z, math.inf)]
        )
        return [(low, high) for low, high in intervals if low < high]

    def get_region_below(self, critical: CriticalValues) -> Region:
        if self.is_one_sided:
            return [(-math.inf, critical.z)] if critical.z > -math.inf else []
        return compute_complement(self.get_region_above(critical))

    def solve_critical_values(
        self, log_bf10: Sequence[float], events: Sequence[float]
    ) -> list[CriticalValues]:
        """Solve each look's critical values for its `log_bf10`, by Newton's method from a table."""
        pairs = list(zip(log_bf10, events, strict=True))
        self._fill_tables(count for level, count in pairs if math.isfinite(level))
        critical_values = np.reshape(
            [self.interpolate_critical_values(level, count) for level, count in pairs], (-1, 2)
        )
        needs_refinement = np.isfinite(critical_values) & (
            critical_values[:, :1] != critical_values[:, 1:]
        )
        look_indices = np.nonzero(needs_refinement)[0]
        z, targets = critical_values[needs_refinement], np.array(log_bf10)[look_indices]
        event_counts, max_step = np.array(events)[look_indices], 1.0 if self.is_one_sided else 0.02
        for _ in range(8 if len(z) else 0):
            values, shifted_values = self.to_log_bf10([z, z + _NEWTON_STEP], event_counts)
            step = (
                (targets - values)
                * _NEWTON_STEP
                / np.where(shifted_values == values, np.inf, shifted_values - values)
            )
            z += step.clip(-max_step, max_step)
            if (np.abs(step) < 1e-4).all():
                break
        critical_values[needs_refinement] = z
        return [CriticalValues(*pair) for pair in critical_values.tolist()]

    def interpolate_critical_values(self, log_bf10: float, events: float) -> CriticalValues:
        """Interpolate the critical values: to about 1e-4 in z, or coarsely in a one-sided test."""
        if math.isinf(log_bf10) or not events:  # without events, BF10 is 1
            return self.infinite_threshold if log_bf10 > 0 else self.zero_threshold
        z, values = self.get_table(events)
        if self.is_one_sided:
            return CriticalValues(
                _interpolate_z(log_bf10, values, z, -math.inf, math.inf), -math.inf
            )
        extremum = int(values.argmax() if self.is_equivalence else values.argmin())
        if self.is_equivalence:
            return CriticalValues(
                _interpolate_z(
                    log_bf10, values[: extremum + 1], z[: extremum + 1], -math.inf, z[extremum]
                ),
                _interpolate_z(
                    log_bf10, values[extremum:][::-1], z[extremum:][::-1], math.inf, z[extremum]
                ),
            )
        return CriticalValues(
            _interpolate_z(log_bf10, values[extremum:], z[extremum:], z[extremum], math.inf),
            _interpolate_z(log_bf10, values[extremum::-1], z[extremum::-1], z[extremum], -math.inf),
        )

    def get_table(self, events: float) -> tuple[np.ndarray, np.ndarray]:
        """Return a sorted grid of z around each edge of H0, and log BF10 on it."""
        self._fill_tables([events])
        return self._tables[events]

    def _fill_tables(self, event_counts: Iterable[float]) -> None:
        """Compute the missing tables in one batch, which costs little more than a single table."""
        if missing := sorted({count for count in event_counts if count} - self._tables.keys()):
            steps = _COARSE_GRID if self.is_one_sided else _FINE_GRID
            centres = self.to_z(self.null_edges, np.array(missing)[:, None])
            z = np.sort((centres[:, :, None] + steps).reshape(len(missing), -1))
            values = self.to_log_bf10(z, np.array(missing)[:, None])
            self._tables.update(zip(missing, zip(z, values, strict=True), strict=True))

    def _compute_skew_shift(self, events: ArrayLike) -> np.ndarray:
        """How much higher a z the exact BF10 implies under H0, beyond a negligible amount.

        Where H1 means fewer events in the smaller arm, their count has a skewness g = |1 - 2 p| /
        sqrt(information), with p that arm's fraction of the events under H0. The signed likelihood
        root then has a bias of g / 6, and the information at the estimate adds g / 2.
        """
        odds = self.treated_fraction / (1 - self.treated_fraction) * math.exp(self.edge)
        asymmetry = self.sign * (odds - 1) / (odds + 1) if self.is_one_sided else 0.0
        skewness = asymmetry / np.sqrt(self.compute_information(events))
        return np.clip(2 / 3 * skewness - _NEGLIGIBLE_SHIFT, 0, _MAX_SHIFT)

    def _build_curve(self, z: ArrayLike, events: ArrayLike) -> LogLikelihoodCurve:
        z, events = (array.ravel() for array in np.broadcast_arrays(z, events))
        se = self.compute_information(events) ** -0.5
        return LogLikelihoodCurve.from_likelihood(
            PublishedLikelihood(self.to_log_hr(z, events), se, np.full(len(z), np.nan))
        )


def _interpolate_z(
    log_bf10: float, values: np.ndarray, z: np.ndarray, left: float, right: float
) -> float:
    return float(np.interp(log_bf10, values, z, left=left, right=right))
