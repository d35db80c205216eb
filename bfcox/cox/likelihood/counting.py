"""Numbers at risk and events in two arms, for many looks of a trial in one sort."""

from dataclasses import dataclass

import numpy as np

from bfcox.data.table import TIE_TOLERANCE, SurvivalTable

# A row's sort key is the bits of its time, the lowest three replaced by these flags.
_TREATED, _NO_EVENT, _ENTRY, _FLAGS = 1, 2, 4, 7
# One 64-bit sum counts both arms: control in the low half, treated in the high half.
_HALF_BITS = 32
_STEP_BY_FLAGS = np.array([1, 1 << _HALF_BITS] * 2 + [-1, -1 << _HALF_BITS] * 2)


@dataclass(frozen=True)
class RiskCounts:
    """An entry for each distinct event time of each stratum of each look, in that order.

    `at_risk` and `events` have two rows: control and treated.
    """

    looks: int
    look: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    time: np.ndarray


def count_table_at_risk(table: SurvivalTable) -> RiskCounts:
    """The risk sets of a whole table, as one look."""
    return count_at_risk(table.time[None], table.event[None], table.arm, table.stratum, table.start)


def count_at_risk(
    time: np.ndarray,
    event: np.ndarray,
    treated: np.ndarray,
    stratum: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> RiskCounts:
    """Count the risk sets of each look. `time` and `event` have the shape (looks, rows).

    A row with a negative time is absent from that look. `treated` may differ between looks.
    """
    look_count = len(time)
    # Scaling censoring times by 1 + tolerance sorts them after the events that they tie with.
    no_event = ~event
    sort_times = time * no_event
    sort_times *= TIE_TOLERANCE
    sort_times += time
    keys = sort_times.view(np.int64)
    keys &= ~_FLAGS
    keys |= no_event.view(np.uint8) * np.uint8(_NO_EVENT) | treated.view(np.uint8)
    if start is not None:
        entries = (np.minimum(start, time) * (1 + TIE_TOLERANCE)).view(np.int64)
        keys = np.hstack([keys, entries & ~_FLAGS | (treated + (_ENTRY | _NO_EVENT))])
        stratum = None if stratum is None else np.tile(stratum, 2)
    width = keys.shape[1]
    if stratum is None:
        keys.sort(axis=1)
    else:
        keys = _sort_within_strata(keys, stratum)

    keys = keys.ravel()
    flags = keys & _FLAGS
    cumulative_counts = np.zeros(len(keys) + 1, dtype=np.int64)
    _STEP_BY_FLAGS[flags].cumsum(out=cumulative_counts[1:])
    event_index = (flags <= _TREATED).nonzero()[0]
    look = event_index // width
    end = (look + 1) * width
    if stratum is not None:
        sizes = np.bincount(stratum)
        end += np.repeat(sizes.cumsum() - width, sizes)[event_index - end]

    event_keys = keys[event_index]
    events = _STEP_BY_FLAGS[event_keys & _TREATED]
    times = (event_keys & ~_FLAGS).view(float)
    is_first = np.ones(len(event_index), dtype=bool)
    is_first[1:] = (times[1:] > times[:-1] * (1 + TIE_TOLERANCE)) | (end[1:] != end[:-1])
    if not is_first.all():
        first_indices = is_first.nonzero()[0]
        events = np.add.reduceat(events, first_indices)
        event_index = event_index[first_indices]
        look = look[first_indices]
        end = end[first_indices]
        times = times[first_indices]
    return RiskCounts(
        look_count,
        look,
        _unpack_arms(cumulative_counts[end] - cumulative_counts[event_index]),
        _unpack_arms(events),
        times,
    )


def _sort_within_strata(keys: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Sort each look by stratum, and by key within a stratum."""
    order = keys.argsort(axis=1)
    ranks = stratum.astype(np.int64)[order] << _HALF_BITS | np.arange(keys.shape[1])
    ranks.sort(axis=1)
    return np.take_along_axis(keys, np.take_along_axis(order, ranks & (2**_HALF_BITS - 1), 1), 1)


def _unpack_arms(packed: np.ndarray) -> np.ndarray:
    """Unpack 64-bit sums into floats shaped (2, entries): control, then treated."""
    return packed.astype("<i8", copy=False).view("<i4").reshape(-1, 2).T.astype(float, order="C")
