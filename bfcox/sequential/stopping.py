"""The stopping rule that `monitor` applies to a trial and `design` to simulated ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bfcox.sequential import calibration, spending
from bfcox.sequential.boundaries import (
    Boundary,
    compute_posterior_fields,
    log_threshold,
    with_critical_values,
)
from bfcox.sequential.crossing import probit
from bfcox.sequential.spec import StoppingRuleSpec

DECISIONS = {1: "H1", -1: "H0", -2: "harm", 0: "continue"}
INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class StoppingRule(StoppingRuleSpec):
    """A rule's specification, with the `boundaries` that it gives at a sequence of looks.

    `solve_boundaries` and `solve_planned_boundaries` fill in the boundaries. `decide_trial` applies
    them.
    """

    boundaries: tuple[Boundary, ...] = field(default=(), repr=False)

    json_keys = """
        upper lower min_events max_events planned alpha formula_alpha spending futility power
        futility_hr solved_futility_hr binding harm
    """

    @classmethod
    def from_spec(cls, spec: StoppingRuleSpec) -> Self:
        return cls(**{item.name: getattr(spec, item.name) for item in fields(StoppingRuleSpec)})

    def solve_boundaries(
        self,
        events: ArrayLike,
        final: bool = False,
        safety: Sequence[bool] | None = None,
        used: Sequence[Boundary] = (),
        efficiency: Sequence[float] | None = None,
    ) -> StoppingRule:
        """Return the rule with a boundary for each of the cumulative event counts `events`.

        The first looks keep the boundaries in `used`. A look is final at `max_events` or, if that
        is unset, at the last of a tuple of thresholds; `final` makes the last look final too. A
        look flagged in `safety` can stop for harm only. `efficiency` has a value for each look;
        by default, new looks take that of the last in `used`.
        """
        counts = np.asarray(events).tolist()
        looks, efficacy_count = list(used), sum(not look.safety for look in used)
        last_efficiency = calibration.get_last_efficiency(used)
        threshold_tuples = [side for side in (self.upper, self.lower) if isinstance(side, tuple)]
        threshold_count = (
            len(threshold_tuples[0])
            if threshold_tuples and not (self.planned or self.max_events)
            else None
        )
        for index in range(len(used), len(counts)):
            is_safety = bool(safety is not None and safety[index])
            efficacy_count += not is_safety
            is_final = (final and index == len(counts) - 1) or self.is_final_count(counts[index])
            is_final = is_final or efficacy_count == threshold_count
            looks.append(
                Boundary(
                    counts[index],
                    final=is_final and not is_safety,
                    safety=is_safety,
                    efficiency=efficiency[index] if efficiency else last_efficiency,
                )
            )
        rule = replace(self, **calibration.solve_rule_parameters(self))
        calibration.validate_threshold_order(rule)
        return replace(rule, boundaries=calibration.solve_thresholds(rule, looks, len(used)))

    def solve_planned_boundaries(self, looks: Sequence[float]) -> StoppingRule:
        """Solve the rule for the planned event counts `looks`, the last of which is final."""
        return replace(self, planned=tuple(looks), max_events=looks[-1]).solve_boundaries(looks)

    def drop_completed_looks(self, completed_count: int) -> StoppingRule:
        return replace(self, boundaries=self.boundaries[completed_count:])

    def without_futility(self) -> StoppingRule:
        """Drop the lower boundaries and keep the upper, as if every stop for H0 were overruled."""
        boundaries = tuple(
            replace(boundary, lower=0.0, z_lower=None, z_lower_other=None)
            for boundary in self.boundaries
        )
        return replace(self, lower=0.0, futility=None, boundaries=boundaries)

    @property
    def log_bounds(self) -> tuple[float, float]:
        """The logs of (`lower`, `upper`). Raises unless the thresholds are constant."""
        if (
            isinstance(self.lower, tuple)
            or isinstance(self.upper, tuple)
            or self.has_error_spending
        ):
            raise ValueError("The thresholds differ by look: see `boundaries`.")
        return log_threshold(self.lower), log_threshold(self.upper)

    def compute_stopping_probabilities(self, log_hr: ArrayLike) -> spending.StoppingProbabilities:
        """Return analytic stopping probabilities at the true `log_hr`: one, or one per look."""
        return spending.compute_stopping_probabilities(self.z_scale, self.stages, log_hr)

    def solve_detectable_log_hr(self, power: float) -> float:
        """Return the log hazard ratio at which the boundaries have the given `power`."""
        if self.futility and power == self.power and not self.futility_hr:
            return math.log(self.solved_futility_hr or math.nan)
        return calibration.solve_log_hr_for_power(
            self,
            power,
            lambda log_hr: (
                probit(self.compute_stopping_probabilities(log_hr).h1.sum()) - probit(power)
            ),
        )

    def describe_boundaries(self) -> tuple[Boundary, ...]:
        """Return the boundaries with z, p, hazard ratio, P(HR < 1) and `alpha_spent` filled in."""
        scale = self.z_scale
        looks = with_critical_values(scale, self.boundaries, self.stages)
        spent = spending.compute_alpha_spent(scale, self.stages, binding=self.binding).tolist()
        return tuple(
            replace(look, alpha_spent=alpha, **posterior_fields)
            for look, alpha, posterior_fields in zip(
                looks, spent, compute_posterior_fields(scale, looks), strict=True
            )
        )

    @cached_property
    def stages(self) -> list[spending.Stage]:
        """The boundaries as critical z values."""
        return calibration.build_stages(self, self.boundaries, with_harm=True)
