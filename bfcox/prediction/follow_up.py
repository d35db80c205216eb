"""Which patients without an event are still in follow-up, inferred from their last contacts.

A gap is the time from the end of a patient's recorded follow-up to the cutoff. No arm is read.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bfcox.data.table import CENSORED, EVENT, SurvivalTable

_MIN_HAZARD_RATIO = 3  # of the censoring hazard within the visit lag, over the drop-out hazard
_ITERATION_COUNT = 4


class FollowUpStatus(NamedTuple):
    """`is_followed` marks the patients at risk, and `time` is each one's event-free follow-up."""

    is_followed: np.ndarray
    time: np.ndarray
    dropout_rate: float
    competing_rate: float


def infer_follow_up(
    table: SurvivalTable, gaps: np.ndarray, lost_after: float | None
) -> FollowUpStatus:
    """A censored patient is lost if the gap exceeds `lost_after`, by default the visit lag."""
    is_censored = table.cause == CENSORED
    lag = lost_after or _estimate_visit_lag(gaps, table.time, is_censored)
    is_recent = gaps <= lag
    is_followed = is_censored & is_recent
    recent_exposure = float(np.clip(lag - gaps, 0, table.time).sum())
    earlier_exposure = max(float(table.time.sum()) - recent_exposure, 0.0)
    time = table.time
    event_counts = np.bincount(is_recent[table.event], minlength=2)
    exposures = np.array([earlier_exposure, recent_exposure])
    if _are_events_current(event_counts, exposures, float(gaps[is_followed].sum())):
        time = time + gaps * is_followed
    lost_count = int(np.count_nonzero(is_censored & ~is_recent))
    return FollowUpStatus(
        is_followed,
        time,
        dropout_rate=lost_count / earlier_exposure if earlier_exposure else 0.0,
        competing_rate=float(np.count_nonzero(table.cause > EVENT) / time.sum()),
    )


def _estimate_visit_lag(gaps: np.ndarray, time: np.ndarray, is_censored: np.ndarray) -> float:
    """The gap up to which censoring is over `_MIN_HAZARD_RATIO` times as frequent as drop-out.

    The drop-out hazard comes from the follow-up before the lag: at first, from its earlier half.
    """
    censored_gaps = np.sort(gaps[is_censored])
    lags = np.unique(np.append(gaps, 0))
    counts = censored_gaps.searchsorted(lags, side="right")
    exposures = _sum_excesses(lags, gaps) - _sum_excesses(lags, gaps + time)
    total_exposure = time.sum()
    index = exposures.searchsorted(total_exposure / 2, side="right") - 1
    for _ in range(_ITERATION_COUNT):
        earlier_exposure = max(total_exposure - exposures[index], total_exposure / 100)
        dropout_rate = (len(censored_gaps) - counts[index] + 0.5) / earlier_exposure
        index = (counts - _MIN_HAZARD_RATIO * dropout_rate * exposures).argmax()
    return float(lags[index])


def _sum_excesses(limits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of `limits`, the sum over `values` of max(limit - value, 0)."""
    values = np.sort(values)
    counts = values.searchsorted(limits)
    return np.asarray(counts * limits - np.append(0, values.cumsum())[counts])


def _are_events_current(event_counts: np.ndarray, exposures: np.ndarray, gap_sum: float) -> bool:
    """Whether events are reported as they occur, as deaths are, and not at the next visit.

    `event_counts` and `exposures` are (before the lag, within it). If events are current, the gaps
    of the patients in follow-up are exposure too. The reading with the higher likelihood is chosen.
    """
    at_visits, current = (
        xlogy(event_counts, values / values.sum()).sum()
        for values in (exposures, exposures + np.array([0, gap_sum]))
    )
    return bool(current > at_visits)
