"""Cox estimates for one table, overall and by period, and the proportional hazards test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base import formats
from bfcox.base.normal import normal_quantile, two_sided_p
from bfcox.base.presentation import Presentable
from bfcox.cox.classical.proportionality import ChiSquare, compute_proportionality_test
from bfcox.cox.classical.regressors import build_regressors
from bfcox.cox.likelihood.counting import RiskCounts, count_table_at_risk
from bfcox.cox.likelihood.partial import (
    MaximumLikelihoodFit,
    build_partial_likelihood,
    maximize_likelihood,
)
from bfcox.cox.likelihood.risk_sets import build_risk_sets
from bfcox.cox.likelihood.two_group import TwoGroupLikelihood, build_two_group_likelihood
from bfcox.data.table import SurvivalTable
from bfcox.evidence.shapes import find_period_indices, split_by_period
from bfcox.evidence.spec import AnalysisSpec

NON_PROPORTIONALITY_LEVEL = 0.01  # the p-value below which proportional hazards clearly fail


@dataclass(frozen=True)
class CoxEstimate(Presentable):
    """The maximum-likelihood hazard ratio, with its Wald interval and two-sided p."""

    log_hr: float
    se: float
    hr: float
    lower: float
    upper: float
    p: float
    level: float = 0.95

    text_module = "evidence"
    json_keys = "log_hr se hr lower upper p level"

    @classmethod
    def from_log(cls, log_hr: float, se: float, level: float = 0.95) -> CoxEstimate:
        margin = normal_quantile((1 + level) / 2) * se
        hr, lower, upper = map(formats.safe_exp, (log_hr, log_hr - margin, log_hr + margin))
        return cls(log_hr, se, hr, lower, upper, two_sided_p(log_hr / se), level)


@dataclass(frozen=True)
class Period:
    """Follow-up in (start, end]; the last has no end. `cox` is None where there is no maximum."""

    start: float
    end: float | None
    events: int
    treated_events: int
    cox: CoxEstimate | None

    json_keys = "start end events treated_events cox"


def fit_constant_effect(
    table: SurvivalTable, counts: RiskCounts, likelihood: TwoGroupLikelihood, settings: AnalysisSpec
) -> tuple[CoxEstimate | None, ChiSquare | None]:
    """The Cox estimate of a constant HR and its proportional hazards test; None if undefined."""
    if not likelihood.has_maximum(0):
        return None, None
    if not table.covariates:
        estimate = CoxEstimate.from_log(*likelihood.peak, level=settings.level)
        return estimate, _test_two_group_trend(table, counts, estimate.hr, settings.ties)
    sets, columns = build_risk_sets(table), build_regressors(table)
    adjusted = build_partial_likelihood(sets, settings.ties)
    if (fit := maximize_likelihood(adjusted, columns.matrix)) is None:
        return None, None
    test = compute_proportionality_test(table, sets, adjusted, columns, fit)
    return _extract_estimate(fit, 0, settings.level), test.terms[columns.terms[0]] if test else None


def fit_cox_estimate(table: SurvivalTable, settings: AnalysisSpec) -> CoxEstimate | None:
    """None where the likelihood has no maximum."""
    counts = count_table_at_risk(table)
    return fit_constant_effect(
        table, counts, build_two_group_likelihood(counts, settings.ties), settings
    )[0]


def fit_periods(
    table: SurvivalTable, counts: RiskCounts, changes: Sequence[float], settings: AnalysisSpec
) -> tuple[Period, ...]:
    """A hazard ratio for each period, with the covariates' effects common to all."""
    split = split_by_period(counts, changes)
    likelihood = build_two_group_likelihood(split, settings.ties)
    estimable = [period for period in range(split.looks) if likelihood.has_maximum(period)]
    estimates: dict[int, CoxEstimate] = {}
    if not table.covariates:
        for period in estimable:
            period_data = likelihood[period : period + 1]
            estimates[period] = CoxEstimate.from_log(*period_data.peak, level=settings.level)
    elif estimable and (fit := _fit_adjusted_periods(table, changes, estimable, settings.ties)):
        for column, period in enumerate(estimable):
            estimates[period] = _extract_estimate(fit, column, settings.level)
    control, treated = (
        np.bincount(split.look, period_data, minlength=split.looks).astype(int).tolist()
        for period_data in split.events
    )
    return tuple(
        Period(
            start, end, control[period] + treated[period], treated[period], estimates.get(period)
        )
        for period, (start, end) in enumerate(zip([0.0, *changes], [*changes, None], strict=True))
    )


def compute_event_quantiles(table: SurvivalTable, fractions: Sequence[float]) -> tuple[float, ...]:
    """Quantiles of the pooled event times at `fractions`, for use as blinded change points.

    Each is rounded to the 3 significant digits that are printed, where that leaves events on both
    sides, and each has events after it.
    """
    times = np.sort(table.time[table.event])
    if not len(times) or not find_period_indices(times[-1:], times[:1].tolist())[0]:
        return ()
    penultimate = times[times.searchsorted(times[-1] * (1 - 1e-10)) - 1]
    changes = set()
    for fraction in fractions:
        exact = float(min(times[max(math.ceil(fraction * len(times)) - 1, 0)], penultimate))
        rounded = float(f"{exact:.3g}")
        changes.add(rounded if times[0] <= rounded < times[-1] else exact)
    return tuple(sorted(changes))


def _extract_estimate(fit: MaximumLikelihoodFit, column: int, level: float) -> CoxEstimate:
    se = math.sqrt(fit.covariance[column, column])
    return CoxEstimate.from_log(float(fit.coefficients[column]), se, level)


def _fit_adjusted_periods(
    table: SurvivalTable, changes: Sequence[float], estimable: list[int], ties: str
) -> MaximumLikelihoodFit | None:
    """Fit a log HR for each `estimable` period (the first coefficients), and the covariates.

    Each row is repeated for every period that it reaches, and the strata are crossed with the
    periods.
    """
    last = find_period_indices(table.time, changes)
    period, rows = np.nonzero(np.arange(len(changes) + 1)[:, None] <= last)
    split = replace(table, outcome=None).take(rows)
    stratum = period + (0 if split.stratum is None else split.stratum * (len(changes) + 1))
    # Where a period's estimate diverges, its arms become strata in the limit.
    stratum = 2 * stratum + (split.arm & ~np.isin(period, estimable))
    sets = build_risk_sets(
        replace(split, event=split.event & (period == last[rows]), stratum=stratum)
    )
    arms = [split.arm & (period == index) for index in estimable]
    design = np.column_stack([*arms, split.build_design_matrix()[0]])
    return maximize_likelihood(build_partial_likelihood(sets, ties), design)


def _test_two_group_trend(
    table: SurvivalTable, counts: RiskCounts, hr: float, ties: str
) -> ChiSquare | None:
    """The test of `compute_proportionality_test`, from the risk counts alone.

    With p the chance that an event is a treated patient's and g the Kaplan-Meier estimate before
    it, centred with the weights p (1 - p), the score is sum g (treated - p) and its variance is
    sum g^2 p (1 - p).
    """
    pooled = counts if table.stratum is None else count_table_at_risk(replace(table, stratum=None))
    survival = np.cumprod(1 - pooled.events.sum(axis=0) / pooled.at_risk.sum(axis=0))
    transformed_time = np.append(1, survival[:-1])
    if pooled is not counts:
        transformed_time = transformed_time[pooled.time.searchsorted(counts.time, side="right") - 1]
    (control, treated), events = counts.at_risk, counts.events
    tied = events[0] + events[1]
    treated_probability = hr * treated / (control + hr * treated)
    expected = tied * treated_probability
    information = expected * (1 - treated_probability)
    if ties == "efron" and len(sets := np.flatnonzero(tied > 1)):
        sizes = tied[sets].astype(np.intp)
        offsets, set_indices = sizes.cumsum() - sizes, sets.repeat(sizes)
        removed_fraction = (np.arange(len(set_indices)) - offsets.repeat(sizes)) / tied[set_indices]
        control, treated = counts.at_risk.take(set_indices, 1) - removed_fraction * events.take(
            set_indices, 1
        )
        treated_probability = hr * treated / (control + hr * treated)
        expected[sets] = np.add.reduceat(treated_probability, offsets)
        information[sets] = np.add.reduceat(
            treated_probability * (1 - treated_probability), offsets
        )
    transformed_time -= transformed_time @ information / information.sum()
    variance = (transformed_time * transformed_time) @ information
    if variance < 1e-11 * information.sum():
        return None
    return ChiSquare.from_statistic((transformed_time @ (events[1] - expected)) ** 2 / variance, 1)
