"""Kaplan-Meier curves with their intervals, medians and numbers at risk, and the log-rank test."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bfcox.base.formats import format_level_names
from bfcox.base.results import Result
from bfcox.cox.classical.incidence import Incidence, compute_risk_limits, estimate_incidences
from bfcox.cox.classical.log_rank import LogRank, log_rank
from bfcox.cox.classical.wald import Coefficient
from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets, build_risk_sets
from bfcox.data.table import CENSORED, EVENT, TIE_TOLERANCE, SurvivalTable

_HALF_TOLERANCE = 1e-8


@dataclass(frozen=True)
class CurvePoints:
    """At each `time`: the number at risk just before it, and S(t) with its 95% interval.

    With competing events, S(t) is 1 minus the cumulative incidence of the event.
    """

    time: Floats
    at_risk: Indices
    survival: Floats
    lower: Floats
    upper: Floats

    json_keys = "time at_risk survival lower upper"


@dataclass(frozen=True)
class SurvivalCurve:
    """One group's curve. The median, or a limit of it, is NaN if that curve stays above 1/2."""

    name: str
    n: int
    events: int
    median: float
    median_lower: float
    median_upper: float
    at_times: CurvePoints
    steps: CurvePoints = field(repr=False)  # at each event time
    step_events: Indices = field(repr=False)
    last_time: float = field(repr=False)
    censored: Floats = field(repr=False)  # the distinct censoring times
    ticks: CurvePoints = field(repr=False)  # `at_times` and time 0, sorted and distinct

    json_keys = "name n events median median_lower median_upper at_times"


@dataclass(frozen=True, repr=False)
class KaplanMeier(Result):
    """A curve for each group and, for several groups, the log-rank test within the strata.

    With `competing` events the curves are shown as cumulative incidences, and the test and the
    `hazard_ratio` of two arms are cause-specific.
    """

    curves: tuple[SurvivalCurve, ...]
    log_rank: LogRank | None
    strata: tuple[str, ...]
    time_label: str
    competing: bool = False
    hazard_ratio: Coefficient | None = field(default=None, repr=False)
    ratio_is_adjusted: bool = field(default=False, repr=False)

    text_module = "descriptives"
    json_keys = "curves log_rank strata time_label competing"

    def with_hazard_ratio(self, coefficients: Mapping[str, Coefficient]) -> KaplanMeier:
        """A copy with the hazard ratio of the first of a Cox model's `coefficients`, the arm."""
        first, *others = coefficients.values()
        return replace(self, hazard_ratio=first, ratio_is_adjusted=bool(others))

    def to_frame(self) -> pd.DataFrame:
        """A row for each event time of each group."""
        frames = []
        for curve in self.curves:
            estimate, lower, upper = self.get_display_values(curve.steps)
            columns = {
                "group": curve.name,
                "time": curve.steps.time,
                "at_risk": curve.steps.at_risk,
                "events": curve.step_events,
                "incidence" if self.competing else "survival": estimate,
                "lower": lower,
                "upper": upper,
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def get_display_values(self, points: CurvePoints) -> tuple[Floats, Floats, Floats]:
        """(estimate, lower, upper) of survival or, with competing events, of the incidence."""
        if self.competing:
            return 1 - points.survival, 1 - points.upper, 1 - points.lower
        return points.survival, points.lower, points.upper


def kaplan_meier(
    table: SurvivalTable,
    group: Indices | None = None,
    names: Sequence[str] = (),
    times: Sequence[float] | None = None,
) -> KaplanMeier:
    """Estimate a curve per group. `group` holds each row's index into `names`.

    The groups default to the arms, or to one group if there is no arm. Survival and the numbers at
    risk are tabulated at `times`, by default those of `choose_round_times`.
    """
    labels = table.labels
    if group is None and table.treated is None:
        group, names = np.zeros(len(table), dtype=np.intp), ["all"]
    elif group is None:
        group = table.arm.astype(np.intp)
        names = format_level_names(labels.arm, labels.control, labels.treated)
    masks = {name: group == code for code, name in enumerate(names)}
    masks = {name: rows for name, rows in masks.items() if rows.any()}
    tabulated_times = (
        choose_round_times(table.time.max()) if times is None else np.array(times, dtype=float)
    )

    competing, last_rows = labels.has_competing, find_last_rows(table)
    censored = last_rows & (table.cause == CENSORED)
    group_incidences = estimate_incidences(table, list(masks.values()), [EVENT])
    curves = tuple(
        _build_curve(name, table, rows, censored, incidence, tabulated_times, competing)
        for (name, rows), (incidence,) in zip(masks.items(), group_incidences, strict=True)
    )
    test = None
    if len(curves) > 1 and table.event.any():
        at_risk, events = _count_by_group(build_risk_sets(table), list(masks.values()))
        test = log_rank(at_risk.T, events.T)
    return KaplanMeier(curves, test, labels.strata, get_time_label(table), competing)


def find_last_rows(table: SurvivalTable) -> np.ndarray:
    """A mask of each patient's last row."""
    if table.patient is None:
        return np.ones(len(table), dtype=bool)
    last = np.zeros(table.patient.max() + 1)
    np.maximum.at(last, table.patient, table.time)
    return np.asarray(table.time == last[table.patient])


def estimate_median_follow_up(table: SurvivalTable) -> float:
    """The median by reverse Kaplan-Meier, whose event is censoring. NaN if not reached."""
    last = find_last_rows(table)
    reverse = SurvivalTable(table.time[last], table.cause[last] == CENSORED)
    ((incidence,),) = estimate_incidences(reverse, [np.ones(len(reverse), dtype=bool)], [EVENT])
    return _find_median(incidence.time, incidence.event_free)


def build_pooled_risk_sets(table: SurvivalTable) -> RiskSets:
    return build_risk_sets(replace(table, stratum=None))


def get_time_label(table: SurvivalTable) -> str:
    labels = table.labels
    if not labels.time_unit or labels.time_unit in labels.time.casefold():
        return labels.time
    return f"{labels.time} ({labels.time_unit})"


def choose_round_times(max_time: float) -> Floats:
    """Up to seven evenly spaced round times from 0 to at most `max_time`."""
    if max_time <= 0:
        return np.zeros(1)
    power = 10.0 ** math.floor(math.log10(max_time / 7))
    step = next(
        power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor > max_time / 7
    )
    return np.arange(int(max_time / step * (1 + TIE_TOLERANCE)) + 1, dtype=float) * step


def _count_by_group(sets: RiskSets, masks: Sequence[np.ndarray]) -> tuple[Indices, Indices]:
    """The numbers at risk and the events, each shaped (groups, sets)."""
    return (
        np.array([sets.count_at_risk(rows) for rows in masks]),
        np.array([sets.count_events(rows) for rows in masks]),
    )


def _build_curve(
    name: str,
    table: SurvivalTable,
    rows: np.ndarray,
    censored: np.ndarray,
    incidence: Incidence,
    times: Floats,
    competing: bool,
) -> SurvivalCurve:
    event_indices = incidence.events.nonzero()[0]
    time, at_risk, events = (
        incidence.time[event_indices],
        incidence.at_risk[event_indices],
        incidence.events[event_indices],
    )
    survival = 1 - incidence.increments.cumsum() if competing else incidence.event_free
    lower, upper = compute_risk_limits(
        1 - survival, np.sqrt(incidence.compute_variances()), competing
    )
    bands = np.array([survival, 1 - upper, 1 - lower])[:, event_indices]

    tick_times = np.append(0, times)
    exit_times = table.time[rows]
    earliest = tick_times[:, None] * (1 - TIE_TOLERANCE)
    tick_at_risk = (exit_times >= earliest).sum(axis=1)
    if table.start is not None:  # at time 0, those who enter then are shown as at risk
        tick_at_risk -= (table.start[rows] >= np.maximum(earliest, np.finfo(float).tiny)).sum(
            axis=1
        )
    step_indices = np.searchsorted(time, tick_times * (1 + TIE_TOLERANCE), side="right")
    values = np.hstack([np.ones((3, 1)), bands])[:, step_indices]
    has_survivors = incidence.event_free.min(initial=1) > 0
    values[:, (earliest[:, 0] > exit_times.max()) & has_survivors] = np.nan  # beyond follow-up
    distinct = np.unique(tick_times, return_index=True)[1]
    median, median_lower, median_upper = (_find_median(time, band) for band in bands)
    return SurvivalCurve(
        name,
        n=table.count_patients(rows),
        events=int(events.sum()),
        median=median,
        median_lower=median_lower,
        median_upper=median_upper,
        at_times=CurvePoints(times, tick_at_risk[1:], *values[:, 1:]),
        steps=CurvePoints(time, at_risk, *bands),
        step_events=events,
        last_time=float(exit_times.max()),
        censored=np.unique(table.time[rows & censored]),
        ticks=CurvePoints(tick_times[distinct], tick_at_risk[distinct], *values[:, distinct]),
    )


def _find_median(time: Floats, survival: Floats) -> float:
    """The first time with `survival` <= 1/2, or the midpoint of a step at exactly 1/2."""
    reached = (survival < 0.5 + _HALF_TOLERANCE).nonzero()[0]
    if not len(reached):
        return math.nan
    first = reached[0]
    if survival[first] > 0.5 - _HALF_TOLERANCE and (below := survival < survival[first]).any():
        return float(time[first] + time[below.argmax()]) / 2
    return float(time[first])
