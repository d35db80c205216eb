"""The order in which a table without enrolment times is replayed."""

import math

import numpy as np
lazy from scipy.special import gammaln, logsumexp

from bfcox.base.errors import InputError
from bfcox.data.table import SurvivalTable


def compute_replay_order(table: SurvivalTable, shuffle: bool, seed: int) -> np.ndarray:
    """Each row's position in the replay, from 1. A patient's rows share that of the first."""
    first, position = np.arange(len(table)), np.arange(len(table))
    if table.patient is not None:
        _, first, patient = np.unique(table.patient, return_index=True, return_inverse=True)
        position, first = first.argsort().argsort()[patient], np.sort(first)
    if shuffle:
        return np.random.default_rng(seed).permutation(len(first))[position] + 1
    _validate_unsorted(table, first, position)
    return position + 1


def _validate_unsorted(table: SurvivalTable, first: np.ndarray, position: np.ndarray) -> None:
    had_event = np.bincount(position, table.event) > 0
    differences = np.diff(table.time[first])
    if _is_clustered(table.arm[first], max_fraction=1 / 2, max_p=0.01):
        sorted_by = "arm"
    elif _is_clustered(had_event, max_fraction=1 / 4, max_p=1e-5):
        sorted_by = "outcome"
    elif _is_nearly_monotone(differences[differences != 0] > 0, table.time[first][had_event]):
        sorted_by = "follow-up"
    else:
        return
    raise InputError(
        f"The rows are sorted by {sorted_by}, so replaying them in that order would mislead. Leave"
        " out --no-shuffle (in a plan, write shuffle = true), or give --enrolled."
    )


def _is_clustered(indicators: np.ndarray, max_fraction: float, max_p: float) -> bool:
    """Whether the boolean `indicators` are clustered (Wald and Wolfowitz's runs test).

    The number of changes must be under `max_fraction` times its expectation in a random order, with
    a one-sided p-value under `max_p`. Outcomes need stricter limits than arms, since patients who
    enrol late do have fewer events.
    """
    ones, count = int(indicators.sum()), len(indicators)
    changes = int(np.count_nonzero(np.diff(indicators)))
    if not 0 < ones < count or changes >= max_fraction * 2 * ones * (count - ones) / count:
        return False

    def compute_log_binomial(n: int, k: np.ndarray | int) -> np.ndarray:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    change_counts = np.arange(1, changes + 1)
    orders = [
        compute_log_binomial(a - 1, change_counts // 2)
        + compute_log_binomial(b - 1, (change_counts - 1) // 2)
        for a, b in ((ones, count - ones), (count - ones, ones))
    ]
    return bool(logsumexp(orders) - compute_log_binomial(count, ones) < math.log(max_p))


def _is_nearly_monotone(is_increasing: np.ndarray, event_times: np.ndarray) -> bool:
    """Whether follow-up is nearly monotone; `is_increasing` has a value for each step.

    Censored times also decrease in the order of enrolment, so `event_times` must be nearly monotone
    too.
    """
    steps = np.diff(event_times)
    fractions = [
        indicators.mean()
        for indicators in (is_increasing, steps[steps != 0] > 0)
        if len(indicators) >= 8
    ]
    return len(fractions) == 2 and bool(min(fractions) > 0.9 or max(fractions) < 0.1)
