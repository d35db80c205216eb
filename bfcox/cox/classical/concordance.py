"""Harrell's concordance index, in O(N log N)."""

from dataclasses import dataclass

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets


@dataclass(frozen=True)
class Concordance:
    """Harrell's C and its pair counts. `c_index` and `se` are NaN if no pair is comparable."""

    c_index: float
    se: float
    concordant: int
    discordant: int
    tied: int

    json_keys = "c_index se concordant discordant tied"


def compute_concordance(
    sets: RiskSets, risk: Floats, patient: Indices | None = None
) -> Concordance:
    """C = (concordant + tied / 2) / pairs, with its infinitesimal-jackknife standard error.

    A pair is a row with an event and a row of the same risk set that has no event at that time.
    It is concordant if the first has the higher `risk`. Rows of one `patient` count as one unit
    in the standard error.
    """
    rank = np.unique(risk, return_inverse=True)[1]
    event_rows = np.flatnonzero(sets.event)
    event_rows = event_rows[np.argsort(sets.stop[event_rows], kind="stable")]
    event_set, survived_stop = sets.stop[event_rows] - 1, sets.stop - sets.event

    # Compare each row with the events that it survived, which are a contiguous range of events.
    events_before = np.append(0, np.cumsum(sets.events))
    begin, end = events_before[sets.first], events_before[survived_stop]
    lower, equal = _count_lower_and_equal(rank[event_rows], begin, end, rank)
    pairs = end - begin
    net_concordant = pairs - equal - 2 * lower  # concordant minus discordant
    total, tied, discordant = int(pairs.sum()), int(equal.sum()), int(lower.sum())
    if not total:
        return Concordance(np.nan, np.nan, 0, 0, 0)
    somers_d = net_concordant.sum() / total
    influence = net_concordant - somers_d * pairs

    # Compare each event with the rows that survived it, minus those that had not yet entered.
    for sign, boundary in ((1, survived_stop), (-1, sets.first)):
        if boundary.any():
            begin = np.cumsum(np.bincount(boundary, minlength=len(sets)))[event_set]
            end = np.full(len(event_rows), len(rank))
            ordered = rank[np.argsort(boundary)]
            lower, equal = _count_lower_and_equal(ordered, begin, end, rank[event_rows])
            influence[event_rows] += sign * (2 * lower + equal - (1 + somers_d) * (end - begin))
    if patient is not None:
        influence = np.bincount(patient, influence)
    se = np.sqrt(influence @ influence) / (2 * total)
    return Concordance(
        float(somers_d + 1) / 2, float(se), total - tied - discordant, discordant, tied
    )


def _count_lower_and_equal(
    ranks: Indices, begin: Indices, end: Indices, queries: Indices
) -> tuple[Indices, Indices]:
    """For each query, count the entries of ranks[begin:end] that are lower, and that are equal.

    This is a wavelet matrix. From the highest bit down, `ranks` is stably partitioned by that bit,
    and each query's index range narrows to the ranks that share its leading bits.
    """
    ranks, queries = ranks.astype(np.int32), queries.astype(np.int32)
    bounds: np.ndarray = np.array([begin, end], dtype=np.int32)
    lower = np.zeros(len(queries), dtype=np.int32)
    zeros_before = np.zeros(len(ranks) + 1, dtype=np.int32)
    for bit in reversed(range(int(max(ranks.max(initial=0), queries.max())).bit_length())):
        is_zero = (ranks & (1 << bit)) == 0
        is_zero.cumsum(out=zeros_before[1:])
        zero_bounds = zeros_before.take(bounds)
        is_one = (queries >> bit) & 1
        lower += is_one * (zero_bounds[1] - zero_bounds[0])
        one_bounds = bounds - zero_bounds + zeros_before[-1]
        bounds = zero_bounds + is_one * (one_bounds - zero_bounds)
        ranks = np.concatenate([ranks.compress(is_zero), ranks.compress(~is_zero)])
    return lower.astype(np.intp), (bounds[1] - bounds[0]).astype(np.intp)
