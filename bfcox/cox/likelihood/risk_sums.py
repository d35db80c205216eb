"""Sums over risk sets that add only positive terms, so that none loses digits to cancellation.

A running total that subtracts the rows not yet entered, or the other strata, fails as soon as
those dominate the sum. Here the sums are a chain of sparse matrices with positive entries.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets

# An alias is evaluated lazily, whereas a dataclass would import scipy for its field.
type SparseMatrix = csr_array


@dataclass(frozen=True)
class RiskSums:
    """A linear map from one value for each row to one sum for each term of a likelihood."""

    stages: tuple[SparseMatrix, ...]

    def __call__(self, values: Floats) -> Floats:
        """The sums of `values`, which are shaped (rows,) or (rows, columns)."""
        for stage in self.stages:
            values = stage @ values
        return values

    def sum_in_log_space(self, logs: Floats) -> Floats:
        """log(self(exp(logs))) for (rows, columns): slower, but free of overflow and underflow."""
        for stage in self.stages:
            is_nonempty = np.diff(stage.indptr) > 0
            entries = logs[stage.indices] + np.log(stage.data)[:, None]
            logs = np.full((len(is_nonempty), logs.shape[1]), -np.inf)
            logs[is_nonempty] = np.logaddexp.reduceat(entries, stage.indptr[:-1][is_nonempty])
        return logs

    @cached_property
    def transposed(self) -> RiskSums:
        """The map that gives each row the sum over the terms that it is in."""
        return RiskSums(tuple(stage.T.tocsr() for stage in reversed(self.stages)))


def build_breslow_sums(sets: RiskSets) -> RiskSums:
    """One term for each risk set: the sum over its rows."""
    return RiskSums(_build_interval_stages(sets.first, sets.stop, len(sets)))


def build_efron_sums(sets: RiskSets) -> RiskSums:
    """For each set with d events, d terms: the rest + (1 - l/d) * the events, l = 0..d-1."""
    count = len(sets)
    event_rows = np.flatnonzero(sets.event)
    stages = _build_interval_stages(
        sets.first, sets.stop - sets.event, count, extra=(sets.stop[event_rows] - 1, event_rows)
    )
    set_index, fraction = compute_efron_fractions(sets)
    terms = np.arange(len(set_index))
    weights = np.concatenate([np.ones(len(terms)), fraction])
    coordinates = np.tile(terms, 2), np.concatenate([set_index, count + set_index])
    return RiskSums((*stages, _build_csr((weights, coordinates), (len(terms), 2 * count))))


def compute_efron_fractions(sets: RiskSets) -> tuple[Indices, Floats]:
    """For each event, its set index and the fraction 1 - l/d of the tied events in its term."""
    set_index = np.repeat(np.arange(len(sets)), sets.events)
    rank = np.arange(len(set_index)) - (np.cumsum(sets.events) - sets.events)[set_index]
    return set_index, 1 - rank / sets.events[set_index]


def build_label_sums(labels: Indices, count: int) -> csr_array:
    """The sparse matrix (count, rows) that sums the rows with each label."""
    return _build_indicator_matrix(labels, np.arange(len(labels)), (count, len(labels)))


def _build_interval_stages(
    first: Indices, stop: Indices, count: int, extra: tuple[Indices, Indices] | None = None
) -> tuple[csr_array, ...]:
    """Stages that sum, for each set k, the rows with first <= k < stop.

    Rows that share an interval are pooled. Each interval is then split into the nodes of a binary
    tree over the sets, and each set adds up its ancestor nodes: O(rows + sets * log sets) in all.
    `extra` holds (set, row) pairs, summed by set into `count` more terms.
    """
    width = 1 << max(count - 1, 0).bit_length()
    intervals, pool = np.unique(first * (count + 1) + stop, return_inverse=True)
    node, interval = _find_covering_nodes(
        intervals // (count + 1) + width, intervals % (count + 1) + width
    )
    used, node = np.unique(node, return_inverse=True)
    node_index = np.full(2 * width, -1)
    node_index[used] = np.arange(len(used))
    ancestors = node_index[(np.arange(count)[:, None] + width) >> np.arange(width.bit_length())]
    set_index, level = np.nonzero(ancestors >= 0)
    entries = [
        (pool, np.arange(len(pool))),
        (node, interval),
        (set_index, ancestors[set_index, level]),
    ]
    sizes = [len(pool), len(intervals), len(used), count]
    if extra is not None:
        # The extra terms are summed in the first stage, and pass unchanged through the others.
        extra_terms = np.arange(count)
        added = [
            (sizes[1] + extra[0], extra[1]),
            (sizes[2] + extra_terms, sizes[1] + extra_terms),
            (sizes[3] + extra_terms, sizes[2] + extra_terms),
        ]
        entries = [
            (np.append(old[0], new[0]), np.append(old[1], new[1]))
            for old, new in zip(entries, added, strict=True)
        ]
        sizes[1:] = [size + count for size in sizes[1:]]
    return tuple(
        _build_indicator_matrix(*coordinates, (sizes[stage + 1], sizes[stage]))
        for stage, coordinates in enumerate(entries)
    )


def _find_covering_nodes(low: Indices, high: Indices) -> tuple[Indices, Indices]:
    """(node, interval) pairs that tile each range of leaves; node n has the children 2n, 2n + 1."""
    interval = np.arange(len(low))
    nodes, node_intervals = [low[:0]], [interval[:0]]
    while (unfinished := low < high).any():
        low, high, interval = low[unfinished], high[unfinished], interval[unfinished]
        odd_low, odd_high = low % 2 == 1, high % 2 == 1
        nodes += [low[odd_low], high[odd_high] - 1]
        node_intervals += [interval[odd_low], interval[odd_high]]
        low, high = (low + 1) // 2, high // 2
    return np.concatenate(nodes), np.concatenate(node_intervals)


def _build_indicator_matrix(rows: Indices, columns: Indices, shape: tuple[int, int]) -> csr_array:
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=shape[0])))
    by_row = columns[np.argsort(rows, kind="stable")]
    return _build_csr((np.ones(len(rows)), by_row, starts), shape)


def _build_csr(content: tuple[Any, ...], shape: tuple[int, int]) -> csr_array:
    return csr_array(content, shape=shape)
