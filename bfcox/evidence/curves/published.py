"""The likelihood of a published hazard ratio, and the uncertainty due to its rounding."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.normal import normal_quantile
from bfcox.base.values import HR_BOUNDS, parse_integer, parse_level, parse_list, parse_number
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.inference import compute_log_bayes_factors
from bfcox.priors.distributions import Prior

_MAX_CENTRE_OFFSET = 0.25  # of the interval's half-width in logs, beyond what rounding explains
_MIN_SE_FRACTION = 0.6  # robust and weighted errors may fall somewhat below the bound
_SE_BOUND_TOLERANCE = 1.05
_MAX_AT_RISK_RATIO, _BALANCED_AT_RISK_RATIO = 6, 1.5  # ratios of the numbers at risk
_GRID = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class PublishedEstimate:
    """A log hazard ratio and its standard error, each with its (min, max) before rounding."""

    log_hr: float
    se: float
    log_hr_range: tuple[float, float]
    se_range: tuple[float, float]
    events: tuple[int, int] | None  # control, treated
    limits: tuple[float, float]  # as printed, at the `level`
    level: float

    @property
    def treated_fraction(self) -> float:
        """The fraction of the events that are in the treated arm; NaN if unknown."""
        return self.events[1] / sum(self.events) if self.events else math.nan


@dataclass(frozen=True)
class PublishedLikelihood:
    """Normal in the log hazard ratio b or, where the events' `treated_fraction` q is known,

        log L(b) = D' (q b - log(1 + exp(b + c))),

    with c and D' set so that its maximum and curvature give the estimate and standard error.
    """

    log_hr: np.ndarray
    se: np.ndarray
    treated_fraction: np.ndarray
    error: float = 0.0

    @classmethod
    def from_estimates(cls, results: Sequence[PublishedEstimate]) -> PublishedLikelihood:
        return cls(
            *np.array([(result.log_hr, result.se, result.treated_fraction) for result in results]).T
        )

    def __len__(self) -> int:
        return len(self.se)

    def __getitem__(self, looks: np.ndarray) -> PublishedLikelihood:
        return PublishedLikelihood(self.log_hr[looks], self.se[looks], self.treated_fraction[looks])

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        x = beta[:, None] - self.log_hr
        unit = -x * x / 2
        if (known := ~np.isnan(self.treated_fraction)).any():
            x, fraction = x[:, known], self.treated_fraction[known]
            q, x = np.where(x > 0, 1 - fraction, fraction), -np.abs(x)
            unit[:, known] = (q * x - np.log1p(q * np.expm1(x))) / (q * (1 - q))
        return unit / self.se**2

    @property
    def informative(self) -> np.ndarray:
        return np.ones(len(self), dtype=bool)

    @property
    def peak(self) -> tuple[float, float]:
        sharpest = self.se.argmin()
        return float(self.log_hr[sharpest]), float(self.se[sharpest])


def parse_published_estimate(
    hr: Any, ci: Any, level: Any = None, events: Any = None
) -> PublishedEstimate:
    """SE = (ln upper - ln lower) / (2 z), with z the Normal quantile of the confidence level."""
    bounds = parse_list(re.sub(r"(?<=\d)\s*(?:-|–|to)\s*", ",", ci) if isinstance(ci, str) else ci)
    if hr is None or len(bounds) != 2:
        raise InputError("A published result needs both --hr and --ci (LOWER,UPPER).")
    estimate = parse_number("hr", hr, **HR_BOUNDS)
    lower, upper = (parse_number("ci", bound, **HR_BOUNDS) for bound in bounds)
    if lower < upper and estimate in (lower, upper):
        raise InputError(
            f"The hazard ratio {estimate:g} equals a limit of its interval, so rounding leaves the"
            " Bayes factor open. It needs more digits."
        )
    if not lower < estimate < upper or upper / lower < 1 + 1e-6:
        raise InputError(f"The hazard ratio {estimate:g} is not inside {lower:g} to {upper:g}.")
    level = parse_level(level)
    width = 2 * normal_quantile(0.5 + level / 2)

    hr_rounding, lower_rounding, upper_rounding = _compute_rounding_errors([hr, *bounds])
    lows = (
        math.log(lower - lower_rounding),
        math.log(min(lower + lower_rounding, (lower + estimate) / 2)),
    )
    highs = (
        math.log(max(upper - upper_rounding, (upper + estimate) / 2)),
        math.log(upper + upper_rounding),
    )
    estimates = math.log(estimate - hr_rounding), math.log(estimate + hr_rounding)
    off_centre = max(
        (lows[0] + highs[0]) / 2 - estimates[1], estimates[0] - (lows[1] + highs[1]) / 2
    )
    if off_centre > _MAX_CENTRE_OFFSET * math.log(upper / lower) / 2:
        raise InputError(
            f"The interval {lower:g} to {upper:g} is centred on {math.sqrt(lower * upper):.3g},"
            f" far from the hazard ratio {estimate:g}. Check the three numbers."
        )
    errors = (highs[0] - lows[1]) / width, (highs[1] - lows[0]) / width
    se = math.log(upper / lower) / width
    counts = _parse_events(events)
    if counts:
        _validate_event_counts(counts, estimate, errors)
    return PublishedEstimate(
        math.log(estimate), se, estimates, errors, counts, (lower, upper), level
    )


def compute_rounding_ranges(
    results: Sequence[PublishedEstimate], prior: Prior, hypotheses: Hypotheses
) -> np.ndarray:
    """The minimum and maximum log BF10, (2, results), over a grid of the unrounded values."""
    rows: list[tuple[float, float, float]] = []
    for result in results:
        estimates = np.interp(_GRID, (0, 1), result.log_hr_range)
        if hypotheses.point_null is not None:  # the minimum may lie at the null itself
            estimates[2] = np.clip(hypotheses.point_null, *result.log_hr_range)
        errors = (result.se_range[0], result.se, result.se_range[1])
        rows += [(estimate, se, result.treated_fraction) for estimate in estimates for se in errors]
        rows.append((result.log_hr, result.se, result.treated_fraction))
    values = compute_log_bayes_factors(
        LogLikelihoodCurve.from_likelihood(PublishedLikelihood(*np.array(rows).T)),
        [prior],
        hypotheses,
    )[0]
    by_result = values.reshape(len(results), -1)
    return np.array([by_result.min(axis=1), by_result.max(axis=1)])


def _parse_events(events: Any) -> tuple[int, int] | None:
    if events is None:
        return None
    counts = parse_list(events)
    if len(counts) != 2:
        raise InputError("--events takes the events in each arm: CONTROL,TREATED.")
    return parse_integer("events", counts[0]), parse_integer("events", counts[1])


def _validate_event_counts(events: tuple[int, int], hr: float, errors: tuple[float, float]) -> None:
    """Raise if the (control, treated) `events` contradict `hr` or the SE's range `errors`.

    The counts imply SE >= sqrt(1 / control + 1 / treated), and treated / control / HR approximates
    the ratio of the numbers at risk. Unequal allocation raises that ratio. So does depletion of the
    control arm, but that also raises the SE above its bound.
    """
    control, treated = events
    min_se = math.sqrt(1 / control + 1 / treated)
    if errors[1] < _MIN_SE_FRACTION * min_se:
        raise InputError(
            f"{control} and {treated} events are too few for so narrow an interval. Check"
            " --events, or leave it out."
        )
    ratio, swapped_ratio = (max(x, 1 / x) for x in (treated / control / hr, control / treated / hr))
    if (
        ratio > _MAX_AT_RISK_RATIO
        and swapped_ratio < _BALANCED_AT_RISK_RATIO
        and errors[0] < _SE_BOUND_TOLERANCE * min_se
    ):
        raise InputError(
            f"{control} control and {treated} treated events contradict the hazard ratio {hr:g},"
            f" unless one arm is {ratio:.0f} times the other. --events takes the control arm"
            f" first: `--events {treated},{control}`. If the arms do differ so, leave it out."
        )


def _compute_rounding_errors(printed: Sequence[Any]) -> list[float]:
    """Half a unit in each number's last digit, after restoring any dropped trailing zeros.

    A zero is restored if its neighbours have both more decimals and more significant digits.
    """
    try:
        numbers = [Decimal(str(value).strip()) for value in printed]
    except InvalidOperation:
        raise InputError("Give the hazard ratio and its interval as decimal numbers.") from None
    decimal_counts = [-int(number.as_tuple().exponent) for number in numbers]
    digits = max(len(number.as_tuple().digits) for number in numbers)
    return [
        0.5 * 10.0 ** -max(decimal_count, min(max(decimal_counts), digits - 1 - number.adjusted()))
        for decimal_count, number in zip(decimal_counts, numbers, strict=True)
    ]
