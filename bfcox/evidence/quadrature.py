"""Integrals of likelihood times prior, in logs, with error control.

All looks and all priors share one set of panels, so the likelihood is evaluated once and each
integral is a row of a matrix product. A panel holds a 17-point Clenshaw-Curtis rule, whose last two
Chebyshev coefficients estimate its error. The rule includes the panel's ends, so a peak between two
panels cannot be missed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.polynomial import chebyshev

from bfcox.base.errors import EstimationError
from bfcox.evidence.hypotheses import Interval
from bfcox.priors.distributions import Prior

# Beyond this log hazard ratio a likelihood is either constant or zero, and exp() overflows.
INTEGRATION_LIMIT = 750.0
_TARGET_ERROR, _MAX_ERROR = 2e-9, 5e-7
_MAX_PANELS = 1500
_MAX_LOG_RANGE = 30.0  # a range of log density in one panel that its nodes may not resolve
_LOG_FLOOR = -300.0  # keeps products of two factors clear of underflow
_INITIAL_EDGES = (-50, -20, -10, -6.5, -4, -2, 0, 2, 4, 6.5, 10, 20, 50)  # in widths from a peak

POINTS = chebyshev.chebpts2(17)
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(POINTS, 16))
# Chebyshev coefficients of the integral from a panel's left end, from the values at the nodes.
TO_ANTIDERIVATIVE = chebyshev.chebint(TO_COEFFICIENTS, lbnd=-1)
_RULES = np.array([TO_ANTIDERIVATIVE.sum(axis=0), *TO_COEFFICIENTS[-2:]])


class LogConcave(Protocol):
    """Concave functions of the log hazard ratio, such as the log likelihood at each look."""

    @property
    def peak(self) -> tuple[float, float]:
        """The location and width of the maximum of the most sharply peaked function."""

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        """Values of shape (beta, looks)."""


@dataclass(frozen=True)
class Integrals:
    """`log_values` and relative `errors` have the shape (intervals, priors, looks)."""

    log_values: np.ndarray
    errors: np.ndarray
    edges: np.ndarray  # (panels, 2), in order
    log_likelihood: np.ndarray  # (panels, nodes, looks)


def integrate_posterior(
    likelihood: LogConcave,
    priors: Sequence[Prior],
    intervals: Sequence[Interval],
    sums: Sequence[Sequence[int]] = (),
) -> Integrals:
    """Integrate likelihood times prior over each of the sorted, disjoint intervals.

    `sums` lists the groups of interval indices that will be summed. An interval's error is
    relative to its own sum or, if it is in none, to that of all the intervals.
    """
    error_groups = [
        next((s for s in sums if i in s), range(len(intervals))) for i in range(len(intervals))
    ]
    centre, width = likelihood.peak
    edges = _build_initial_panels(centre, width, priors, intervals)
    uppers = [upper for _, upper in intervals]
    panels = _evaluate_panels(likelihood, priors, edges)
    while True:
        values, errors, log_maximum, log_range, log_likelihood = panels
        ends = edges[:, 0].searchsorted(uppers).tolist()
        spans = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]
        maxima = [values[span].max(axis=0) for span in spans]
        scales = [np.max([maxima[i] for i in group], axis=0) for group in error_groups]
        excess = [errors[span] - scale for span, scale in zip(spans, scales, strict=True)]
        split = np.concatenate([part.max(axis=(1, 2)) for part in excess]) > math.log(_TARGET_ERROR)
        # A panel's bound rests on its largest node, so the likelihood's peak must be resolved.
        split |= ((log_maximum > log_maximum.max(axis=0) - 1) & (log_range > _MAX_LOG_RANGE)).any(
            axis=1
        )
        split &= edges[:, 1] - edges[:, 0] > np.abs(edges[:, 0]) * 1e-10 + 1e-16
        if not split.any() or len(edges) > _MAX_PANELS:
            break
        halves = _bisect_panels(edges[split], centre, width)
        edges = np.concatenate([edges[~split], halves])
        order = edges[:, 0].argsort()
        edges = edges[order]
        new_panels = _evaluate_panels(likelihood, priors, halves)
        panels = [
            np.concatenate([old[~split], new])[order]
            for old, new in zip(panels, new_panels, strict=True)
        ]

    log_values = np.array(
        [
            maximum + np.log(_sum_exp(values[span] - maximum))
            for span, maximum in zip(spans, maxima, strict=True)
        ]
    )
    relative = np.array([_sum_exp(part) for part in excess])
    for side, (lower, upper) in (
        (0, (-math.inf, -INTEGRATION_LIMIT)),
        (-1, (INTEGRATION_LIMIT, math.inf)),
    ):
        if math.isinf(intervals[side][side]) and (log_maximum[side] > log_values[side] - 40).any():
            tail = likelihood(np.array([edges[side, side]])) + _compute_log_masses(
                priors, lower, upper
            )
            log_values[side] = np.logaddexp(log_values[side], tail)
    if not relative.max() <= _MAX_ERROR:
        raise EstimationError(
            "The integral cannot be computed to six digits: the prior is too narrow for these"
            " hypotheses. Widen it."
        )
    return Integrals(log_values, relative, edges, log_likelihood)


def compute_posterior_mean(
    function: Callable[[np.ndarray], np.ndarray],
    integrals: Integrals,
    priors: Sequence[Prior],
    region: Sequence[Interval],
) -> np.ndarray:
    """The mean of a non-negative function under likelihood times prior, (priors, looks).

    It reuses the panels of `integrals`, so the mean of a non-smooth function is only approximate.
    """
    lefts = integrals.edges[:, 0]
    inside = np.any([(lower <= lefts) & (lefts < upper) for lower, upper in region], axis=0)
    nodes, half_width = compute_panel_nodes(integrals.edges[inside])
    scaled_likelihood, log_maximum, _ = _scale_by_maximum(integrals.log_likelihood[inside])
    density, prior_log_maximum, _ = _scale_by_maximum(_evaluate_log_priors(priors, nodes))
    scale = (prior_log_maximum + np.log(half_width))[:, :, None] + log_maximum[:, None, :]
    scale = np.exp(scale - scale.max(axis=0))
    weights = _RULES[0] * density.transpose(0, 2, 1)
    values = function(nodes.ravel()).reshape(scaled_likelihood.shape)
    return (weights @ (scaled_likelihood * values) * scale).sum(axis=0) / (
        weights @ scaled_likelihood * scale
    ).sum(axis=0)


def compute_panel_nodes(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes (panels, 17) and the half-widths (panels, 1)."""
    half_width = (edges[:, 1:] - edges[:, :1]) / 2
    return edges[:, :1] + half_width * (POINTS + 1), half_width


def _build_initial_panels(
    centre: float, width: float, priors: Sequence[Prior], intervals: Sequence[Interval]
) -> np.ndarray:
    """Panels around the likelihood's peak, with an edge at each prior mode that they could miss."""
    breakpoints = {centre + width * step for step in _INITIAL_EDGES}
    narrowest: dict[float, float] = {}
    for prior in priors:
        for _, component in prior.components:
            if 2 * component.scale < width + abs(component.loc - centre):
                narrowest[component.loc] = min(
                    component.scale, narrowest.get(component.loc, math.inf)
                )
    for loc, scale in narrowest.items():
        breakpoints.update(
            loc + scale * step for step in (_INITIAL_EDGES if len(narrowest) < 3 else [0])
        )
    ordered = sorted(breakpoints)
    panels: list[Interval] = []
    for lower, upper in intervals:
        lower, upper = max(lower, -INTEGRATION_LIMIT), min(upper, INTEGRATION_LIMIT)
        inner = [edge for edge in ordered if lower < edge < upper]
        panels += zip([lower, *inner], [*inner, upper], strict=True)
    return np.array(panels)


def _evaluate_panels(
    likelihood: LogConcave, priors: Sequence[Prior], edges: np.ndarray
) -> list[np.ndarray]:
    """Integrate each panel: [log value, log error, max log L, range of log L, log L].

    The first two are (panels, priors, looks), the next two (panels, looks), and the last (panels,
    nodes, looks).
    """
    nodes, half_width = compute_panel_nodes(edges)
    log_likelihood = likelihood(nodes.ravel()).reshape(*nodes.shape, -1)
    scaled_likelihood, log_maximum, log_range = _scale_by_maximum(log_likelihood)
    density, prior_log_maximum, prior_log_range = _scale_by_maximum(
        _evaluate_log_priors(priors, nodes)
    )

    rules = _RULES[:, None, None, :] * density.transpose(0, 2, 1)
    value, odd, even = rules @ scaled_likelihood
    error = np.abs(odd, out=odd)
    error += np.abs(even, out=even)
    # Where both factors are steep their product may peak between nodes: only its bound is safe.
    error += np.multiply(
        (prior_log_range > _MAX_LOG_RANGE)[:, :, None],
        (log_range > _MAX_LOG_RANGE)[:, None, :],
        out=even,
    )
    error += 1e-300
    scale = np.add(
        (prior_log_maximum + np.log(half_width))[:, :, None], log_maximum[:, None, :], out=even
    )
    for result in (value, error):
        np.log(result, out=result)
        result += scale
    return [value, error, log_maximum, log_range, log_likelihood]


def _evaluate_log_priors(priors: Sequence[Prior], nodes: np.ndarray) -> np.ndarray:
    return np.array([prior.logpdf(nodes) for prior in priors]).transpose(1, 2, 0)


def _scale_by_maximum(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """exp(logs - max), max and max - min, over each panel's nodes (axis 1)."""
    maximum = logs.max(axis=1)
    log_range = maximum - logs.min(axis=1)
    logs = logs - maximum[:, None]
    return np.exp(np.maximum(logs, _LOG_FLOOR, out=logs), out=logs), maximum, log_range


def _bisect_panels(edges: np.ndarray, centre: float, width: float) -> np.ndarray:
    """Split each panel in two: in the middle near the peak, geometrically far from it."""
    lower, upper = edges.T
    middle = centre + width * np.sinh(np.arcsinh((edges - centre) / width).mean(axis=1))
    middle = np.where(upper - lower > width, middle, (lower + upper) / 2)
    return np.concatenate([[lower, middle], [middle, upper]], axis=1).T


def _sum_exp(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(logs, _LOG_FLOOR, out=logs), out=logs).sum(axis=0)


def _compute_log_masses(priors: Sequence[Prior], lower: float, upper: float) -> np.ndarray:
    return np.array([[prior.log_mass(lower, upper)] for prior in priors])
