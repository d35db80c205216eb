"""Risk sets of many simulated trials at each of their looks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bfcox.cox.likelihood.counting import RiskCounts, count_at_risk
from bfcox.cox.likelihood.offsets import AdjustedRiskSets, compute_midpoint_coefficients
from bfcox.data.table import SurvivalTable
from bfcox.evidence.spec import AnalysisSpec

# A time in ticks, above two bits of flags, fits 32 bits, which sort twice as fast as 64.
_TICKS, _TREATED, _EVENT, _FLAG_BITS, _COUNTER_BITS = 2**29 - 4, 1, 2, 2, 15
_SORT_BLOCK_SIZE = (
    512  # numpy sorts this many keys within vector registers, several times as fast as more
)
_MIN_TICKS = 2**14  # shorter times lose too much precision when quantised


@dataclass(frozen=True)
class CalendarLooks:
    """Looks at fixed `times` from the first enrolment, regardless of the event count."""

    times: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.times)


@dataclass(frozen=True)
class TimeLimitedLooks:
    """Looks at event `counts`. A trial that falls short of a count has its final look instead.

    That look is at `end_time` or, if that is infinite, at the trial's last event.
    """

    counts: tuple[int, ...]
    end_time: float

    def __len__(self) -> int:
        return len(self.counts)

    def compute_look_times(self, event_times: np.ndarray) -> np.ndarray:
        """The times, (runs, looks), from sorted `event_times`; infinite after the final look."""
        times = event_times[:, np.array(self.counts) - 1]
        end_time: float | np.ndarray = self.end_time
        if math.isinf(self.end_time):
            end_time = event_times.max(axis=1, where=event_times < np.inf, initial=0, keepdims=True)
        is_late = times > end_time
        return np.where(is_late.cumsum(axis=1) > 1, np.inf, np.minimum(times, end_time))


CountsOrTimes = Sequence[int] | CalendarLooks | TimeLimitedLooks


class SimulatedLook(NamedTuple):
    """One look, with arrays of shape (runs,). If unreached, its time is NaN and it has no rows."""

    counts: RiskCounts
    events: np.ndarray
    patients: np.ndarray
    calendar_time: np.ndarray


def cut_trials(
    table: SurvivalTable, looks: CountsOrTimes, now: float, settings: AnalysisSpec
) -> Iterator[SimulatedLook]:
    """Yield each look. Looks due before `now` are made at `now`, where real times may be tied."""
    assert table.calendar is not None
    if isinstance(looks, CalendarLooks):
        look_times = np.tile(np.array(looks.times, dtype=float), (len(table.time), 1))
    else:
        event_times = np.where(table.event, table.calendar.origin + table.time, np.inf)
        event_times.sort(axis=1)
        if isinstance(looks, TimeLimitedLooks):
            look_times = looks.compute_look_times(event_times)
        else:
            look_times = event_times[:, np.array(looks) - 1]
    look_times = np.where(np.isfinite(look_times), np.maximum(look_times, now), np.nan)
    is_plain = table.stratum is None and not table.covariates
    if is_plain and not now and len(table.arm) < 1 << _COUNTER_BITS:
        tick = np.fmax.reduce(look_times, axis=1, keepdims=True, initial=1e-200) / _TICKS
        if _count_true(table.time < tick * _MIN_TICKS).max() < 0.05 * len(table.arm):
            return _cut_in_ticks(table, look_times, tick, with_times=settings.is_shaped)
    return _cut_exactly(table, look_times, settings)


def _cut_exactly(
    table: SurvivalTable, look_times: np.ndarray, settings: AnalysisSpec
) -> Iterator[SimulatedLook]:
    """The general path: supports ties, strata and covariates. Look times are (runs, looks)."""
    edges = [end for interval in settings.hypotheses.h0 for end in interval if math.isfinite(end)]
    covariates = np.array([covariate.values for covariate in table.covariates])
    mode = None
    for look_time in look_times.T:
        time, event = table.compute_follow_up(np.nan_to_num(look_time, nan=-1.0))
        if table.covariates:
            risk_sets = AdjustedRiskSets(
                time, event, table.arm, table.stratum, covariates.swapaxes(0, 1)
            )
            fit = risk_sets.fit(settings.sampling.covariate_prior, mode)
            counts, mode = (
                risk_sets.count_at_risk(compute_midpoint_coefficients(fit, edges), settings.ties),
                fit.mode,
            )
        else:
            counts = count_at_risk(time, event, table.arm, table.stratum)
        yield SimulatedLook(counts, _count_true(event), _count_true(time >= 0), look_time)


def _cut_in_ticks(
    table: SurvivalTable, look_times: np.ndarray, tick: np.ndarray, with_times: bool
) -> Iterator[SimulatedLook]:
    """A faster `count_at_risk` for one stratum without ties, with times quantised to 2^29 ticks.

    Each patient is an int32 key: the negated time, above the flag bits. Censoring at a look is then
    one `maximum`, and after sorting, an event's risk set is the keys up to its own. Patients not
    yet enrolled sort last.
    """
    assert table.calendar is not None
    runs = np.arange(len(table.time))

    def quantise_time(time: np.ndarray, offset: int = 0) -> np.ndarray:
        return np.minimum(time / tick + offset, _TICKS + 2).astype(np.int32) << _FLAG_BITS

    treated = table.arm.astype(np.int32)
    ends = -quantise_time(table.time) | treated | table.event * np.int32(_EVENT)
    entries = quantise_time(table.calendar.origin) | treated
    # One tick later, so that rounding cannot censor the event that triggers the look.
    clocks = np.where(
        np.isnan(look_times), -1 << _FLAG_BITS, quantise_time(np.nan_to_num(look_times), 1)
    )
    for clock, look_time in zip(clocks.T, look_times.T, strict=True):
        keys = entries - clock[:, None]
        np.maximum(ends, keys, out=keys)
        _sort_rows(keys)
        patients = _count_true(keys < 1 << _FLAG_BITS)
        keys = keys[:, : max(patients.max(), 1)]
        flags = keys & (_TREATED | _EVENT)
        position = (flags >= _EVENT).ravel().nonzero()[0]
        events = np.diff(position.searchsorted(np.append(runs * keys.shape[1], flags.size)))
        # One cumulative sum counts the treated in its low bits, and all patients in its high bits.
        flags &= _TREATED
        at_risk, by_arm = np.empty((2, 2, len(position)), dtype=np.float32)
        by_arm[1] = flags.take(position)
        np.subtract(1, by_arm[1], out=by_arm[0])
        flags |= 1 << _COUNTER_BITS
        packed_counts = flags.cumsum(axis=1, out=flags).take(position)
        at_risk[0], at_risk[1] = (
            packed_counts >> _COUNTER_BITS,
            packed_counts & (1 << _COUNTER_BITS) - 1,
        )
        at_risk[0] -= at_risk[1]
        time = np.empty(0)
        if with_times:
            time = -(keys.take(position) >> _FLAG_BITS) * tick.repeat(events)
        counts = RiskCounts(len(runs), runs.repeat(events), at_risk, by_arm, time)
        yield SimulatedLook(counts, events.astype(np.int32), patients, look_time)


def _sort_rows(keys: np.ndarray) -> None:
    """Sort in place. A row of two blocks is sorted by block and merged by Batcher's exchange."""
    if not _SORT_BLOCK_SIZE < keys.shape[1] <= 2 * _SORT_BLOCK_SIZE:
        keys.sort(axis=1)
        return
    first, second = keys[:, :_SORT_BLOCK_SIZE], keys[:, _SORT_BLOCK_SIZE:]
    first.sort(axis=1)
    second.sort(axis=1)
    largest = first[:, ::-1][:, : second.shape[1]]
    largest[:], second[:] = np.minimum(largest, second), np.maximum(largest, second)
    first.sort(axis=1)
    second.sort(axis=1)


def _count_true(mask: np.ndarray) -> np.ndarray:
    """The number of true values in each row, by population count."""
    return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, dtype=np.int32)
