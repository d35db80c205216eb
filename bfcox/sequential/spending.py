"""Error spending: solving critical z values, and computing crossing probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bfcox.sequential.crossing import (
    Region,
    ScoreDensity,
    compute_complement,
    find_root,
    normal_tail,
    probit,
)
from bfcox.sequential.scale import MAX_Z, CriticalValues, ZScale
from bfcox.sequential.spending_family import Spending

_MIN_ERROR_INCREMENT = 1e-50  # a look with less error to spend has no boundary
_MIN_EVENT_INCREMENT = 0.05  # keeps the integrals defined where two looks have the same events


@dataclass(frozen=True, slots=True)
class Stage:
    """The critical z values of one look, and the region of z that stops for `harm`.

    If `alpha` is set, `upper` is yet to be solved so that this cumulative alpha is spent by the
    look. `beta` does the same for `lower`. `events` are effective events: the look's count times
    its `efficiency`.
    """

    events: float
    upper: CriticalValues
    lower: CriticalValues
    alpha: float | None = None
    beta: float | None = None
    harm: Region = ()
    efficiency: float = 1.0


class SpendingSolution(NamedTuple):
    """Solved stages, and P(stop for H1) and P(stop for H0) at the effect where beta is spent."""

    stages: list[Stage]
    h1: float
    h0: float


class StoppingProbabilities(NamedTuple):
    """The probability of stopping at each look, by decision. Each array has shape (looks,)."""

    h1: np.ndarray
    h0: np.ndarray
    harm: np.ndarray


def compute_error_spent(spending: Spending, total: float, time: float) -> float:
    """Return the cumulative error spent, out of `total`, by the information fraction t = `time`.

    Lan and DeMets (1983) give 2 (1 - Phi(z(total / 2) / sqrt(t))) for O'Brien-Fleming, and total
    log(1 + (e - 1) t) for Pocock. Hwang, Shih and DeCani (1990) give total (1 - exp(-g t)) / (1 -
    exp(-g)).
    """
    if not 0 < time < 1:
        return total if time > 0 else 0.0
    if spending.family == "obrien-fleming":
        return 2 * normal_tail(-probit(total / 2) / math.sqrt(time))
    if spending.family == "pocock":
        return total * math.log1p((math.e - 1) * time)
    gamma = spending.gamma
    return total * (math.expm1(-gamma * time) / math.expm1(-gamma) if gamma else time)


class _Recursion:
    """The state of the integration over looks at one true effect, with the error `spent` so far."""

    def __init__(self, scale: ZScale, stages: Sequence[Stage], log_hr: ArrayLike) -> None:
        self._times = _list_score_variances(stages)
        events = [max(stage.events, _MIN_EVENT_INCREMENT) for stage in stages]
        self._means = scale.to_z(log_hr, events).tolist()
        self._last_continuation: tuple[ScoreDensity, Region] | None = None
        self._cached_density: tuple[int, ScoreDensity] | None = None
        self.spent = 0.0

    def get_density(self, look: int) -> ScoreDensity:
        """Return the sub-density at a look, propagated on demand from the last with a boundary."""
        if self._cached_density is None or self._cached_density[0] != look:
            time, mean = self._times[look], self._means[look]
            if self._last_continuation is None:
                self._cached_density = look, ScoreDensity.from_normal(time, mean)
            else:
                self._cached_density = (
                    look,
                    self._last_continuation[0].propagate_density(
                        self._last_continuation[1], time, mean
                    ),
                )
        return self._cached_density[1]

    def compute_probability(self, look: int, region: Region) -> float:
        return self.get_density(look).compute_probability(region) if region else 0.0

    def exclude_regions(self, look: int, *regions: Region) -> None:
        if any(regions):
            self._last_continuation = self.get_density(look), compute_complement(*regions)


def _list_score_variances(stages: Sequence[Stage]) -> list[float]:
    """The time t of each look, where z at looks j < k has the correlation sqrt(t_j / t_k).

    From look to look, t grows by the larger of the ratios of the events and of the information.
    An estimated information is noisy, and too high a correlation would raise the type I error.
    """
    times, factor, previous_efficiency = [0.0], 1.0, 0.0
    for stage in stages:
        factor *= max(previous_efficiency / stage.efficiency, 1.0)
        times.append(max(stage.events * factor, times[-1] + _MIN_EVENT_INCREMENT))
        previous_efficiency = stage.efficiency
    return times[1:]


def solve_stages(
    scale: ZScale, stages: Sequence[Stage], *, binding: bool, log_hr: float | None = None
) -> SpendingSolution:
    """Solve `upper` from alpha at the edges of H0 and, given `log_hr`, `lower` from beta there.

    Binding futility requires solving both in one pass. Without `log_hr`, each stage keeps its
    `beta`.
    """
    spends_alpha = any(stage.alpha is not None for stage in stages)
    null_recursions = [_Recursion(scale, stages, edge) for edge in scale.null_edges if spends_alpha]
    alternative = None if log_hr is None else _Recursion(scale, stages, log_hr)
    solved, power = [], 0.0
    for look, stage in enumerate(stages):
        events, upper, lower = stage.events, stage.upper, stage.lower
        alpha, beta = stage.alpha, stage.beta
        if alpha is not None:
            upper, alpha = _solve_upper(scale, events, look, null_recursions, alpha), None
        if alternative and beta is not None:
            lower, beta = _solve_lower(scale, events, upper, look, alternative, beta), None
        h1 = scale.get_region_above(upper)
        h0 = compute_complement(scale.get_region_above(lower), h1)
        for recursion in null_recursions:
            recursion.spent += recursion.compute_probability(look, h1)
            recursion.exclude_regions(look, h1, h0 if binding else ())
        if alternative:
            alternative.spent += alternative.compute_probability(look, h0)
            power += alternative.compute_probability(look, h1)
            alternative.exclude_regions(look, h1, h0)
        solved.append(Stage(events, upper, lower, alpha, beta, stage.harm, stage.efficiency))
    return SpendingSolution(solved, power, alternative.spent if alternative else 0.0)


def compute_stopping_probabilities(
    scale: ZScale, stages: Sequence[Stage], log_hr: ArrayLike
) -> StoppingProbabilities:
    """Return the stopping probabilities at the true `log_hr`, a scalar or one value per look.

    Where regions overlap, harm takes precedence over H1, and H1 over H0.
    """
    recursion, rows = _Recursion(scale, stages, log_hr), []
    for look, stage in enumerate(stages):
        h1 = compute_complement(scale.get_region_below(stage.upper), stage.harm)
        h0 = compute_complement(scale.get_region_above(stage.lower), h1, stage.harm)
        rows.append(
            [recursion.compute_probability(look, region) for region in (h1, h0, stage.harm)]
        )
        recursion.exclude_regions(look, h1, h0, stage.harm)
    return StoppingProbabilities(*np.reshape(rows, (-1, 3)).T)


def compute_alpha_spent(scale: ZScale, stages: Sequence[Stage], *, binding: bool) -> np.ndarray:
    """Return the cumulative type I error at each look, maximised over the edges of H0.

    Stops for harm are always treated as non-binding.
    """
    effective_stages = [
        replace(stage, lower=stage.lower if binding else scale.zero_threshold, harm=())
        for stage in stages
    ]
    return np.max(
        [
            compute_stopping_probabilities(scale, effective_stages, edge).h1.cumsum()
            for edge in scale.null_edges
        ],
        axis=0,
    )


def _solve_upper(
    scale: ZScale, events: float, look: int, null_recursions: list[_Recursion], alpha: float
) -> CriticalValues:
    if min(alpha - recursion.spent for recursion in null_recursions) < _MIN_ERROR_INCREMENT:
        return scale.infinite_threshold
    targets = [
        (recursion.get_density(look), probit(alpha - recursion.spent))
        for recursion in null_recursions
    ]
    # Binding futility may leave less probability than the alpha to spend. Then earlier stops are
    # ignored.
    targets = [
        (
            density
            if probit(density.weights.sum()) > target_probit
            else density.with_no_stopping(),
            target_probit,
        )
        for density, target_probit in targets
    ]

    def compute_alpha_margin(critical: CriticalValues) -> float:
        return min(
            target_probit - probit(density.compute_probability(scale.get_region_above(critical)))
            for density, target_probit in targets
        )

    return _find_critical_values(compute_alpha_margin, scale, events, start=-probit(alpha))


def _solve_lower(
    scale: ZScale,
    events: float,
    upper: CriticalValues,
    look: int,
    recursion: _Recursion,
    beta: float,
) -> CriticalValues:
    """Solve the lower critical values that spend the cumulative `beta`, capped at `upper`."""
    if beta - recursion.spent < _MIN_ERROR_INCREMENT:
        return scale.zero_threshold
    density, target_probit = recursion.get_density(look), probit(beta - recursion.spent)

    def compute_beta_excess(critical: CriticalValues) -> float:
        return probit(density.compute_probability(scale.get_region_below(critical))) - target_probit

    critical = _find_critical_values(
        compute_beta_excess, scale, events, start=density.mean + probit(beta)
    )
    return upper if _is_higher(critical, upper, scale) else critical


def _is_higher(critical: CriticalValues, reference: CriticalValues, scale: ZScale) -> bool:
    return critical.z > reference.z or (
        critical.other < reference.other and not scale.is_equivalence
    )


def _find_critical_values(
    function: Callable[[CriticalValues], float], scale: ZScale, events: float, start: float
) -> CriticalValues:
    """Find the critical values at which `function`, increasing in the threshold, is 0.

    A one-sided test is solved on z directly, without computing Bayes factors.
    """
    if scale.is_one_sided:
        z = find_root(lambda z: function(CriticalValues(z, -math.inf)), -MAX_Z, MAX_Z, start)
        return CriticalValues(z, -math.inf)
    grid, values = scale.get_table(events)
    level = find_root(
        lambda level: function(scale.interpolate_critical_values(level, events)),
        float(values.min()),
        float(values.max()),
        float(np.interp(start, grid, values)),
    )
    return scale.interpolate_critical_values(level, events)
