"""Approximate a tabulated density by a mixture of Normals."""

import math

import numpy as np
from scipy.optimize import leastsq

from bfcox.meta_analysis.posterior import Density
from bfcox.priors.distributions import MAX_LOG_HR, Mixture, Normal, Prior

_MAX_COMPONENTS = 4
_HELLINGER_TOLERANCE = 2e-5  # the integral of (sqrt p - sqrt q)^2
_GRID_SIZE = 120
_MIN_WEIGHT = 1e-6


def fit_mixture(density: Density) -> Prior:
    """The smallest mixture within `_HELLINGER_TOLERANCE` of `density`, or else the closest.

    Its components are in increasing order of scale.
    """
    median, lower, upper = density.compute_quantiles([0.5, 0.16, 0.84])
    unit = (upper - lower) / 2
    stride = max(len(density.points) // _GRID_SIZE, 1)
    z, logs = (density.points[::stride] - median) / unit, density.log_values[::stride]
    widths = np.gradient(z)
    masses = np.exp(logs - logs.max()) * widths
    masses /= masses.sum()

    fits = []
    for count in range(1, _MAX_COMPONENTS + 1):
        fits.append(_fit_components(z, widths, masses, count))
        if fits[-1][0] < _HELLINGER_TOLERANCE:
            break
    log_weights, centres, log_scales = min(fits, key=lambda fit: fit[0])[1]
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights))
    retained = [index for index in log_scales.argsort() if weights[index] > _MIN_WEIGHT]
    centres = np.clip(median + unit * centres, -MAX_LOG_HR, MAX_LOG_HR)
    components = [
        Normal(float(centres[index]), float(unit * np.exp(log_scales[index]))) for index in retained
    ]
    return (
        components[0] if len(components) == 1 else Mixture(weights[retained].tolist(), components)
    )


def _fit_components(
    z: np.ndarray, widths: np.ndarray, masses: np.ndarray, count: int
) -> tuple[float, np.ndarray]:
    """Fit `count` Normals to the `masses` of cells at `z`, by Levenberg-Marquardt.

    Returns the sum of (sqrt p - sqrt q)^2, and the (log weights, centres, log scales), (3, count).
    """
    target, cells = np.sqrt(masses), widths / math.sqrt(2 * math.pi)

    def evaluate_components(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log_weights, centres, log_scales = parameters.clip(-50, 50).reshape(3, count, 1)
        precisions = np.exp(-log_scales)
        scores = (z - centres) * precisions
        component_masses = cells * np.exp(
            np.maximum(log_weights - log_scales - scores**2 / 2, -300)
        )
        return component_masses, scores, precisions

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(evaluate_components(parameters)[0].sum(axis=0)) - target)

    def compute_jacobian(parameters: np.ndarray) -> np.ndarray:
        component_masses, scores, precisions = evaluate_components(parameters)
        component_masses /= 2 * np.sqrt(component_masses.sum(axis=0))
        return np.concatenate(
            [
                component_masses,
                component_masses * scores * precisions,
                component_masses * (scores**2 - 1),
            ]
        )

    steps = np.arange(count)
    start = np.concatenate([-math.log(count) - steps**2 / 4, 0 * steps, 0.6 * steps - 0.2 * count])
    solution, _, report, *_ = leastsq(
        compute_residuals,
        start,
        Dfun=compute_jacobian,
        col_deriv=True,
        full_output=True,
        ftol=1e-4,
        maxfev=200,
    )
    return float(report["fvec"] @ report["fvec"]), solution.clip(-50, 50).reshape(3, count)
