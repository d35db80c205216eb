"""The thresholds of one look, as BF10, z, nominal p, hazard ratio and posterior probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bfcox.base import formats
from bfcox.sequential.crossing import normal_tail
from bfcox.sequential.scale import CriticalValues, ZScale
from bfcox.sequential.spending import Stage

_SIDES = ("upper", "lower")


@dataclass(frozen=True, slots=True)
class Boundary:
    """One look's thresholds: H1 at BF10 >= `upper`, H0 at BF10 <= `lower`, and harm at `harm`.

    An infinite `upper` or `harm`, or a `lower` of 0, is never crossed. The other fields are their
    equivalents under the Normal likelihood: z (positive favours H1), its nominal p, the estimated
    hazard ratio, and the posterior probability of HR < 1. Fields that end in `other` are on the
    second side of a two-sided or equivalence test. `alpha_spent` is cumulative. `efficiency` is
    the analysis's information divided by D r (1 - r).
    """

    events: float
    upper: float = math.inf
    lower: float = 0.0
    harm: float = math.inf
    final: bool = False
    safety: bool = False
    z_upper: float | None = None
    z_lower: float | None = None
    z_harm: float | None = None
    z_upper_other: float | None = None
    z_lower_other: float | None = None
    p_upper: float | None = None
    p_lower: float | None = None
    hr_upper: float | None = None
    hr_lower: float | None = None
    hr_harm: float | None = None
    hr_upper_other: float | None = None
    hr_lower_other: float | None = None
    p_hr_below_1_upper: float | None = None
    p_hr_below_1_lower: float | None = None
    alpha_spent: float | None = None
    efficiency: float = 1.0

    json_keys = """
        events upper lower harm final safety z_upper z_lower z_harm z_upper_other z_lower_other
        p_upper p_lower hr_upper hr_lower hr_harm hr_upper_other hr_lower_other p_hr_below_1_upper
        p_hr_below_1_lower alpha_spent efficiency
    """

    @property
    def kind(self) -> str:
        return "safety" if self.safety else "final" if self.final else "interim"

    @property
    def effective_events(self) -> float:
        """The events at which two unadjusted groups would have this look's information."""
        return self.events * self.efficiency

    def with_thresholds(self, upper: float, lower: float, harm: float) -> Boundary:
        """The same look with these thresholds, and without their equivalents on other scales."""
        return Boundary(
            self.events, upper, lower, harm, self.final, self.safety, efficiency=self.efficiency
        )

    @property
    def log_bounds(self) -> tuple[float, float]:
        return log_threshold(self.lower), log_threshold(self.upper)


def log_threshold(threshold: float) -> float:
    return math.log(threshold) if threshold else -math.inf


def compute_critical_values(
    scale: ZScale, boundaries: Sequence[Boundary], side: str
) -> list[CriticalValues]:
    """Return each look's critical z values for the `side`, "upper" or "lower".

    A z that the boundary already holds is reused; otherwise it is solved from the BF10 threshold.
    """
    unsolved = [boundary for boundary in boundaries if getattr(boundary, f"z_{side}") is None]
    log_thresholds = [log_threshold(getattr(boundary, side)) for boundary in unsolved]
    solved = iter(
        scale.solve_critical_values(
            log_thresholds, [boundary.effective_events for boundary in unsolved]
        )
    )
    critical_values = []
    for boundary in boundaries:
        z, other = getattr(boundary, f"z_{side}"), getattr(boundary, f"z_{side}_other")
        if z is None:
            critical_values.append(next(solved))
        else:
            critical_values.append(
                CriticalValues(z, scale.infinite_threshold.other if other is None else other)
            )
    return critical_values


def with_critical_values(
    scale: ZScale, boundaries: Sequence[Boundary], stages: Sequence[Stage]
) -> list[Boundary]:
    """Fill in z, the hazard ratio and the nominal p (two-sided if the test is) from `stages`."""
    sides = 2 if scale.hypotheses.is_two_sided else 1
    filled = []
    for boundary, stage in zip(boundaries, stages, strict=True):
        z_by_name = {"harm": stage.harm[0][1]} if stage.harm else {}
        for side, critical in (("upper", stage.upper), ("lower", stage.lower)):
            if critical.z != critical.other:
                z_by_name |= {side: critical.z, f"{side}_other": critical.other}
        values: dict[str, Any] = {}
        for name, z in z_by_name.items():
            if math.isfinite(z):
                values[f"z_{name}"] = z
                values[f"hr_{name}"] = formats.safe_exp(
                    float(scale.to_log_hr(z, boundary.effective_events))
                )
                if name in _SIDES:
                    values[f"p_{name}"] = min(1.0, sides * normal_tail(z))
        filled.append(replace(boundary, **values))
    return filled


def compute_posterior_fields(scale: ZScale, boundaries: Sequence[Boundary]) -> list[dict[str, Any]]:
    """Return each look's `p_hr_below_1_*` fields: the posterior P(HR < 1) at its critical z."""
    critical_points = [
        (index, side, z, boundary.effective_events)
        for index, boundary in enumerate(boundaries)
        for side in _SIDES
        if (z := getattr(boundary, f"z_{side}")) is not None
    ]
    fields: list[dict[str, Any]] = [{} for _ in boundaries]
    if critical_points:
        indices, sides, z_values, events = zip(*critical_points, strict=True)
        probabilities = scale.compute_p_hr_below_1(z_values, events).tolist()
        for index, side, probability in zip(indices, sides, probabilities, strict=True):
            fields[index][f"p_hr_below_1_{side}"] = probability
    return fields
