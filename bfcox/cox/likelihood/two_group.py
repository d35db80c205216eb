"""The partial likelihood of one binary predictor, at many looks at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from bfcox.cox.likelihood.counting import RiskCounts

_BIN_WIDTH = 0.5
_TARGET_ERRORS = {8: 1e-9, 4: 1e-4}  # by the bytes of a count: simulations use single precision
_MAX_NODES = 12


@dataclass(frozen=True)
class TwoGroupLikelihood:
    """log L(b) - log L(0) = b D - sum_k log(1 + p_k (exp(b) - 1)), for each look.

    p_k is the treated fraction of the risk set of event k and D counts the treated events. Events
    whose risk set holds one arm only cancel, and are left out of `treated` (D) and `total`.
    The sum is stored as `weights` (nodes, looks) on the `nodes` logit(p), with an absolute error
    of at most `error` at any b.
    """

    treated: np.ndarray
    total: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    error: float = 0.0

    def __len__(self) -> int:
        return len(self.total)

    def __getitem__(self, looks: slice | np.ndarray) -> TwoGroupLikelihood:
        weights = self.weights[:, looks]
        used = weights.any(axis=1)
        return TwoGroupLikelihood(
            self.treated[looks], self.total[looks], self.nodes[used], weights[used], self.error
        )

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        """log L(b) - log L(0), of shape (b, looks). For b > 0, b is factored out of each term."""
        arm_fractions, coefficients = self._factors
        sides = np.minimum(np.outer(beta, [-1, 1]), 0)
        terms = np.exp(np.maximum(sides, -100)) @ arm_fractions
        return np.concatenate([sides, np.log(terms, out=terms)], axis=1) @ coefficients

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        arm_fractions = 1 / (1 + np.exp(np.array([self.nodes, -self.nodes])))
        return arm_fractions, np.concatenate(
            [[self.total - self.treated, self.treated], -self.weights]
        )

    @property
    def informative(self) -> np.ndarray:
        """False at looks where the likelihood is constant."""
        return self.total > 0

    @cached_property
    def peak(self) -> tuple[float, float]:
        """(estimate, standard error) at the look with the most events.

        Where the likelihood has no maximum, half an event is moved to give it one.
        """
        look = self.total.argmax()
        total, weights = float(self.total[look]), self.weights[:, look]
        if not total:
            return 0.0, 1.0
        treated = float(self.treated[look])
        if not self.has_maximum(look):
            treated = min(max(treated, 0.5), total - 0.5)
        beta = math.log(treated / (total - treated)) - float(weights @ self.nodes) / total
        lower, upper = -60.0, 60.0
        for _ in range(100):  # Newton's method, kept inside a bracket
            treated_fraction = 1 / (1 + np.exp(-beta - self.nodes))
            score = treated - float(weights @ treated_fraction)
            information = max(
                float(weights @ (treated_fraction - treated_fraction * treated_fraction)), 1e-300
            )
            step = score / information
            if abs(step) < 1e-10:
                break
            lower, upper = (beta, upper) if score > 0 else (lower, beta)
            beta = beta + step if lower < beta + step < upper else (lower + upper) / 2
        return beta + step, information**-0.5

    def has_maximum(self, look: int | np.intp) -> bool:
        return bool(0 < self.treated[look] < self.total[look])


def build_two_group_likelihood(counts: RiskCounts, ties: str) -> TwoGroupLikelihood:
    """Efron's method lowers each arm's count by l/d of its part of d tied events, l = 0..d-1."""
    look, at_risk, events = counts.look, counts.at_risk, counts.events
    tied = events[0] + events[1]
    bounds = look.searchsorted(np.arange(counts.looks + 1))
    treated, total = (_sum_between(values, bounds) for values in (events[1], tied))
    if total.sum() > len(tied):
        repeats = tied.astype(np.intp)
        look, at_risk = look.repeat(repeats), at_risk.repeat(repeats, axis=1)
        if ties == "efron":
            tie_rank = np.arange(len(look)) - (repeats.cumsum() - repeats).repeat(repeats)
            at_risk -= tie_rank * (events / tied).repeat(repeats, axis=1)
    with np.errstate(divide="ignore"):
        logits = np.log(at_risk[1] / at_risk[0])
    if not (has_both_arms := np.isfinite(logits)).all():
        single_arm_terms = (~has_both_arms).nonzero()[0]
        total -= np.bincount(look[single_arm_terms], minlength=counts.looks)
        treated -= np.bincount(look[single_arm_terms], logits[single_arm_terms] > 0, counts.looks)
        logits = logits[has_both_arms]
    return TwoGroupLikelihood(treated, total, *_compress_terms(logits, total.astype(np.intp)))


def join_looks(parts: Sequence[TwoGroupLikelihood]) -> TwoGroupLikelihood:
    """The looks of all the parts, in order."""
    nodes = np.unique(np.concatenate([part.nodes for part in parts]))
    weights = np.zeros((len(nodes), sum(map(len, parts))))
    begin = 0
    for part in parts:
        weights[nodes.searchsorted(part.nodes), begin : begin + len(part)] = part.weights
        begin += len(part)
    treated = np.concatenate([part.treated for part in parts])
    total = np.concatenate([part.total for part in parts])
    return TwoGroupLikelihood(treated, total, nodes, weights, max(part.error for part in parts))


def _sum_between(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    sums, is_nonempty = np.zeros(len(bounds) - 1), bounds[1:] > bounds[:-1]
    sums[is_nonempty] = np.add.reduceat(values, bounds[:-1][is_nonempty])
    return sums


def _compress_terms(logits: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """(nodes, weights, error) such that sum_k f(u_k) = sum_j w_j f(node_j), u = logit(p).

    In each bin of u, f(u) = log(1 + e^(b + u)) - log(1 + e^u) is interpolated at r Chebyshev
    nodes, so the weights need only the first r moments of the u in the bin. The r-th derivative of
    log(1 + e^x) is at most 2.2 (r - 1)! / pi^r, so with half-width h each term is off by at most
    8.8 (h / 2 pi)^r / r, whatever b is. `terms` is the number of logits of each look.
    """
    looks, starts = len(terms), terms.cumsum() - terms
    if not len(logits):
        return np.empty(0), np.empty((0, looks)), 0.0
    for order in range(6, _MAX_NODES + 1, 2):
        error = terms.max() * 8.8 * (_BIN_WIDTH / (4 * math.pi)) ** order / order
        if error < _TARGET_ERRORS[logits.itemsize]:
            break
    scaled = logits / _BIN_WIDTH
    centres = np.rint(scaled)
    offsets = scaled - centres

    # Successive events mostly share a bin: add up each run first, then the runs.
    changes = np.ones(len(logits) + 1, dtype=bool)
    np.not_equal(centres[1:], centres[:-1], out=changes[1:-1])
    changes[starts] = True
    bounds = changes.nonzero()[0]
    runs = bounds[:-1]
    by_run = np.empty((order, len(runs)))
    by_run[0], by_run[1] = bounds[1:] - runs, np.add.reduceat(offsets, runs)
    power = offsets.copy()
    for sums in by_run[2:]:
        power *= offsets
        sums[:] = np.add.reduceat(power, runs)
    centres = centres[runs].astype(np.intp)
    lowest = centres.min()
    bins = centres.max() - lowest + 1
    look = starts.searchsorted(runs, side="right") - 1
    index = (look * bins + centres - lowest) * order + np.arange(order)[:, None]
    moments = np.bincount(index.ravel(), by_run.ravel(), looks * bins * order)
    points, to_weights = _build_chebyshev_rule(order)
    nodes = (np.arange(lowest, lowest + bins)[:, None] + points) * _BIN_WIDTH
    return nodes.ravel(), (moments.reshape(-1, order) @ to_weights).reshape(looks, -1).T, error


@cache
def _build_chebyshev_rule(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Chebyshev nodes in (-1/2, 1/2), and the matrix that turns moments into their weights."""
    points = np.cos(np.pi * (np.arange(order) + 0.5) / order)
    to_weights = np.linalg.inv(np.vander(points, increasing=True))
    return points / 2, to_weights * 2.0 ** np.arange(order)[:, None]
