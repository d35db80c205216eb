"""Bayes factors and posteriors of the log hazard ratio by quadrature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.hypotheses import WHOLE_LINE, Hypotheses, Interval, compute_log_prior_mass
from bfcox.evidence.quadrature import (
    INTEGRATION_LIMIT,
    POINTS,
    TO_ANTIDERIVATIVE,
    TO_COEFFICIENTS,
    Integrals,
    compute_panel_nodes,
    compute_posterior_mean,
    integrate_posterior,
)
from bfcox.evidence.shapes import average_over_shapes
from bfcox.priors.distributions import Prior

_CHUNK_SIZE, _SINGLE_PRIOR_CHUNK_SIZE = 256, 1024
_MAX_RELIABLE_SHAPE_ERROR = 0.1  # above this error, a shape's posterior weight is unreliable
_DEGREES = np.arange(len(POINTS) + 1)
# Nodes' values -> the integral from a panel's left end to each node.
_TO_RUNNING_SUM = np.cos(np.arccos(POINTS)[:, None] * _DEGREES) @ TO_ANTIDERIVATIVE
_TO_CURVES = np.vstack([TO_ANTIDERIVATIVE, TO_COEFFICIENTS, 0 * POINTS]).T


@dataclass(frozen=True)
class Inference:
    """Quadrature results for a constant effect. The last axis of each array indexes the looks."""

    log_bf10: np.ndarray
    error: np.ndarray
    quantiles: np.ndarray  # of the log hazard ratio
    below: np.ndarray  # posterior probability below each cut
    log_total: np.ndarray  # of likelihood times prior, over the whole line


def compute_log_bayes_factors(
    curve: LogLikelihoodCurve, priors: Sequence[Prior], hypotheses: Hypotheses
) -> tuple[np.ndarray, np.ndarray]:
    """log BF10 and its error, each of shape (priors, looks), averaged over any shapes."""
    if curve.by_shape is not None:
        return average_shape_factors(curve, *compute_shape_bayes_factors(curve, priors, hypotheses))
    intervals = sorted(part for part in hypotheses.h0 + hypotheses.h1 if part[0] < part[1])
    chunks = _split_curve(curve, _SINGLE_PRIOR_CHUNK_SIZE if len(priors) == 1 else _CHUNK_SIZE)
    parts = [_integrate_hypotheses(chunk, priors, hypotheses, intervals)[:2] for chunk in chunks]
    log_bf10, errors = np.concatenate(parts, axis=2)
    return log_bf10, errors


def average_shape_factors(
    curve: LogLikelihoodCurve, log_bf10: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce the output of `compute_shape_bayes_factors` to shape (priors, looks)."""
    averaged, error, _ = average_over_shapes(curve.shapes, log_bf10, errors)
    max_error = errors.max(axis=-1)
    return averaged, np.where(max_error < _MAX_RELIABLE_SHAPE_ERROR, error, max_error)


def compute_shape_bayes_factors(
    curve: LogLikelihoodCurve, priors: Sequence[Prior], hypotheses: Hypotheses
) -> tuple[np.ndarray, np.ndarray]:
    """log BF10 and its error, (priors, looks, shapes). Both are 0 for a shape with no weight."""
    assert curve.by_shape is not None
    active_shapes = np.flatnonzero([shape.weight for shape in curve.shapes])
    # Shape by shape, so that likelihoods of similar width share quadrature panels.
    order = np.arange(len(curve.by_shape)).reshape(len(curve), -1).T[active_shapes].ravel()
    results = np.zeros((2, len(priors), len(curve.by_shape)))
    results[:, :, order] = compute_log_bayes_factors(curve.by_shape[order], priors, hypotheses)
    log_bf10, errors = results.reshape(2, len(priors), len(curve), -1)
    return log_bf10, errors


def compute_inference(
    curve: LogLikelihoodCurve,
    prior: Prior,
    hypotheses: Hypotheses,
    cuts: Sequence[float] = (),
    probabilities: Sequence[float] = (0.5, 0.025, 0.975),
) -> Inference:
    """log BF10 for a constant effect, and the posterior under the untruncated `prior`.

    The posterior is given as its distribution function at the log hazard ratios `cuts`, and as its
    quantiles at `probabilities`.
    """
    curve = curve.constant
    bounds = {end for part in hypotheses.h0 + hypotheses.h1 if part[0] < part[1] for end in part}
    ends = sorted({*WHOLE_LINE, *bounds, *cuts})
    intervals = list(pairwise(ends))
    parts = []
    for chunk in _split_curve(curve, _CHUNK_SIZE):
        (log_bf10,), (error,), integrals = _integrate_hypotheses(
            chunk, [prior], hypotheses, intervals
        )
        log_cumulative = np.logaddexp.accumulate(integrals.log_values[:, 0])
        below = np.exp(log_cumulative - log_cumulative[-1])[[ends.index(cut) - 1 for cut in cuts]]
        quantiles = _compute_quantiles(integrals, prior, log_cumulative[-1], probabilities)
        parts.append((log_bf10, error, quantiles, below, log_cumulative[-1]))
    return Inference(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _split_curve(curve: LogLikelihoodCurve, size: int) -> list[LogLikelihoodCurve]:
    return [curve[i : i + size] for i in range(0, len(curve), size)]


def _integrate_hypotheses(
    curve: LogLikelihoodCurve,
    priors: Sequence[Prior],
    hypotheses: Hypotheses,
    intervals: Sequence[Interval],
) -> tuple[np.ndarray, np.ndarray, Integrals]:
    """log BF10 = log m(H1) - log m(H0), its error, and the integrals over the `intervals`.

    m(H) is the integral of likelihood times prior over H's region, over the prior's mass there.
    For a point null it is the likelihood at that point.
    """
    null = hypotheses.point_null
    regions = [hypotheses.h1] if null is not None else [hypotheses.h1, hypotheses.h0]
    masses = [
        np.array([[compute_log_prior_mass(prior, region)] for prior in priors])
        for region in regions
    ]
    sums = [
        [
            i
            for i, (a, b) in enumerate(intervals)
            if any(low <= a and b <= high for low, high in region)
        ]
        for region in regions
    ]
    integrals = integrate_posterior(curve, priors, intervals, sums)
    marginals = [
        np.logaddexp.reduce(integrals.log_values[inside]) - mass
        for inside, mass in zip(sums, masses, strict=True)
    ]
    if null is not None:
        marginals.append(curve(np.array([null])))
    error = sum((integrals.errors[i] for inside in sums for i in inside), 2 * curve.error)
    if curve.adjustments:
        for region in regions:
            error += compute_posterior_mean(curve.evaluate_error, integrals, priors, region)
        if null is not None:
            error += curve.evaluate_error(np.array([null]))
    return (
        np.where(curve.informative, marginals[0] - marginals[1], 0.0),
        np.asarray(error),
        integrals,
    )


def _compute_quantiles(
    integrals: Integrals, prior: Prior, log_total: np.ndarray, probabilities: Sequence[float]
) -> np.ndarray:
    """Posterior quantiles, (probabilities, looks). One beyond +-OUTER_EDGE is given as infinite."""
    nodes, half_widths = compute_panel_nodes(integrals.edges)
    log_likelihood = integrals.log_likelihood - log_total
    density = np.exp(log_likelihood + (prior.logpdf(nodes) + np.log(half_widths))[:, :, None])
    cumulative = _TO_RUNNING_SUM @ density
    masses = cumulative[:, -1]
    ends = masses.cumsum(axis=0)
    ends += np.exp(log_likelihood[0, 0] + prior.log_mass(-math.inf, -INTEGRATION_LIMIT))

    targets = np.array(probabilities)[:, None]
    panels_below = (ends < targets[:, None]).sum(axis=1)
    panel, look = np.minimum(panels_below, len(nodes) - 1), np.arange(len(log_total))
    remainder = targets - (ends - masses)[panel, look]
    # Start in the middle of the gap between nodes that holds the quantile, then Newton's method.
    gap = (cumulative[panel, 1:-1, look] < remainder[:, :, None]).sum(axis=2)
    lower, upper = POINTS[gap], POINTS[gap + 1]
    x = (lower + upper) / 2
    curves = (density[panel, :, look] @ _TO_CURVES).reshape(*gap.shape, 2, -1)
    for _ in range(4):
        mass_and_density = np.vecdot(curves, np.cos(np.arccos(x)[:, :, None, None] * _DEGREES))
        x -= (mass_and_density[:, :, 0] - remainder) / (np.abs(mass_and_density[:, :, 1]) + 1e-300)
        x = x.clip(lower, upper)
    quantiles = nodes[panel, 0] + half_widths[panel, 0] * (x + 1)
    quantiles[panels_below == len(nodes)] = math.inf
    quantiles[(panel == 0) & (remainder < 0)] = -math.inf
    return quantiles
