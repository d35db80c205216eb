"""Risk sets at each event time, with strata, delayed entry and the tie tolerance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bfcox.data.table import TIE_TOLERANCE, SurvivalTable

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class RiskSets:
    """One risk set for each distinct event time of each stratum, by stratum and then by time.

    Row i of the table is in set k where first[i] <= k < stop[i]. A row with an event has it in
    set stop[i] - 1. `time`, `stratum` and `events` have one entry for each set.
    """

    time: Floats
    stratum: Indices
    events: Indices
    first: Indices
    stop: Indices
    event: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.time)

    def count_at_risk(self, rows: NDArray[np.bool_] | None = None) -> Indices:
        """The number of rows in each set, among the mask `rows` (by default all)."""
        selection = slice(None) if rows is None else rows
        entering = np.bincount(self.first[selection], minlength=len(self) + 1)
        leaving = np.bincount(self.stop[selection], minlength=len(self) + 1)
        return np.cumsum(entering - leaving)[:-1]

    def count_events(self, rows: NDArray[np.bool_]) -> Indices:
        """The number of events in each set, among the mask `rows`."""
        return np.bincount(self.stop[rows & self.event] - 1, minlength=len(self))


def build_risk_sets(table: SurvivalTable) -> RiskSets:
    """The table's risk sets. A row is at risk in (start, time], or in [0, time] with no start.

    Neighbouring event times within TIE_TOLERANCE (relative) are one time, and a censoring or
    entry time that close to an event time is equal to it.
    """
    event = np.asarray(table.event, dtype=bool)
    times = _merge_tied_times(table.time[event])
    stratum = np.zeros(len(event), np.intp) if table.stratum is None else table.stratum
    # Each stratum has its own range of keys, so that one search serves them all.
    keys_per_stratum = len(times) + 1
    base = stratum.astype(np.intp) * keys_per_stratum
    exit_keys = base + _count_times_up_to(times, table.time)
    entry_keys = base if table.start is None else base + _count_times_up_to(times, table.start)
    keys, events = np.unique(exit_keys[event] - 1, return_counts=True)
    stop = np.searchsorted(keys, exit_keys)
    return RiskSets(
        time=times[keys % keys_per_stratum],
        stratum=keys // keys_per_stratum,
        events=events,
        # However short its follow-up, a row is at risk of its own event.
        first=np.minimum(np.searchsorted(keys, entry_keys), stop - event),
        stop=stop,
        event=event,
    )


def _merge_tied_times(event_times: Floats) -> Floats:
    """The earliest of each run of tied times."""
    times = np.unique(event_times)
    return (
        times[_add_tie_tolerance(np.append(-np.inf, times[:-1])) < times] if len(times) else times
    )


def _count_times_up_to(times: Floats, query_times: Floats) -> Indices:
    return np.searchsorted(times, _add_tie_tolerance(query_times), side="right")


def _add_tie_tolerance(query_times: Floats) -> Floats:
    """The latest time that is equal to each of `query_times` within TIE_TOLERANCE."""
    return query_times * (1 + TIE_TOLERANCE * np.sign(query_times))
