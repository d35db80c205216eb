"""A user's draws and Python log density, transformed to unconstrained parameters."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bfcox.base.errors import InputError
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.evidence.bridge.marginal import LogDensity


def parse_chains(draws: Any) -> Floats:
    """Validate `draws` and reshape them to (chains, draws, parameters)."""
    try:
        values = np.asarray(draws, dtype=float)
    except TypeError, ValueError:
        raise InputError("The draws must be an array of numbers, or a cmdstanpy fit.") from None
    if not (1 <= values.ndim <= 3 and values.size and np.isfinite(values).all()):
        raise InputError("The draws must be finite numbers, in an array of 1 to 3 dimensions.")
    return values if values.ndim == 3 else values.reshape(1, len(values), -1)


def unconstrain_function(
    draws: Any, function: Any, lower: ArrayLike | None, upper: ArrayLike | None, vectorized: bool
) -> tuple[Floats, LogDensity]:
    """Unconstrained chains and their log density: a log for one bound, a logit for two."""
    chains = parse_chains(draws)
    lower_bounds = _parse_bounds(lower, -math.inf, chains)
    upper_bounds = _parse_bounds(upper, math.inf, chains)
    if not ((lower_bounds < chains) & (chains < upper_bounds)).all():
        raise InputError("Every draw must lie strictly between `lower` and `upper`.")
    has_lower, has_upper = np.isfinite(lower_bounds), np.isfinite(upper_bounds)
    two_sided, one_sided = has_lower & has_upper, has_lower ^ has_upper
    unconstrained = np.where(has_lower | has_upper, 0, chains)
    unconstrained[..., has_lower] += np.log(chains[..., has_lower] - lower_bounds[has_lower])
    unconstrained[..., has_upper] -= np.log(upper_bounds[has_upper] - chains[..., has_upper])
    side = np.where(has_lower, 1, -1)[one_sided]
    edge = np.where(has_lower, lower_bounds, upper_bounds)[one_sided]
    width = upper_bounds[two_sided] - lower_bounds[two_sided]

    def compute_log_density(points: Floats) -> Floats:
        values, logits = points.copy(), points[:, two_sided]
        with np.errstate(over="ignore"):
            values[:, one_sided] = edge + side * np.exp(side * points[:, one_sided])
        log_fraction = -np.logaddexp(0, -logits)
        values[:, two_sided] = lower_bounds[two_sided] + width * np.exp(log_fraction)
        jacobian = points[:, one_sided] @ side + (np.log(width) + 2 * log_fraction - logits).sum(
            axis=1
        )
        inside = ((lower_bounds < values) & (values < upper_bounds)).all(
            axis=1
        )  # rounding may hit a bound
        arguments = values[inside, 0] if np.ndim(draws) == 1 else values[inside]
        logs = np.full(len(points), -np.inf)
        logs[inside] = _evaluate_function(function, arguments, vectorized) + jacobian[inside]
        return logs

    return unconstrained, compute_log_density


def _evaluate_function(function: Any, points: Floats, vectorized: bool) -> Floats:
    try:
        values = np.ravel(function(points) if vectorized else [function(point) for point in points])
    except Exception as error:
        error.add_note(
            "marginal_likelihood passes the log density one draw, as a plain array, or with"
            " vectorized=True all of them. It tries any values within `lower` and `upper`."
        )
        raise
    if len(values) != len(points) or values.dtype.kind not in "fiu":
        raise InputError("The log density must return one number for each draw.")
    return values


def _parse_bounds(bound: ArrayLike | None, default: float, chains: Floats) -> Floats:
    try:
        bounds = np.broadcast_to(np.array(bound, dtype=float), chains.shape[-1])
    except TypeError, ValueError:
        raise InputError(
            "`lower` and `upper` take one number, or one for each parameter."
        ) from None
    return np.where(np.isnan(bounds), default, bounds)  # None reads as NaN
