"""Approximations of log L(b) for successive looks, with nuisance parameters integrated out."""

from functools import partial

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.cox.likelihood.integrated import IntegratedLikelihood
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.adjustment import Approximation
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Normal
from bfcox.sampling.laplace.curve import LaplaceCurve
from bfcox.sampling.laplace.lattice import Lattice
from bfcox.sampling.model import build_regression

_MAX_COLUMNS = 40  # the cost of the series is cubic in the column count
_PROBE_LOG_HRS, _MAX_SERIES_ERROR = np.array([-1.0, 0.0, 1.0]), 0.004
_MIN_ERROR = 2e-4


class Approximator:
    """Laplace's series for a Cox model with covariates only, else importance sampling.

    With a frailty, or covariates too skewed for the series, importance sampling costs as much as
    several bridge estimates. It is then used only if `thorough`; otherwise the error is unknown or
    large, and the look is left to bridge sampling.
    """

    def __init__(self, settings: AnalysisSpec, *, thorough: bool) -> None:
        self._thorough = thorough
        self._ties, self._model = settings.ties, settings.sampling
        # Each table starts from the modes of the one before.
        self._beta = np.zeros(1)
        self._modes: dict[str, np.ndarray] = {}

    def __call__(self, table: SurvivalTable) -> Approximation:
        prior = self._model.covariate_prior
        if self._model.model == "cox" and table.group is None and isinstance(prior, Normal):
            likelihood = IntegratedLikelihood(table, self._ties, prior)
            series = partial(self._evaluate_series, likelihood)
            if len(likelihood.names) <= _MAX_COLUMNS and (
                not self._thorough or series(_PROBE_LOG_HRS)[1].max() <= _MAX_SERIES_ERROR
            ):
                return series
        if table.group is not None and not self._thorough:
            return _fill_with_nan
        try:
            curve = LaplaceCurve(Lattice(build_regression(table, self._ties, self._model)))
        except EstimationError:
            return _fill_with_nan
        return partial(_evaluate_curve, curve)

    def _evaluate_series(
        self, likelihood: IntegratedLikelihood, beta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """log L(b) - log L(0), and its error: each correction's change plus an allowance."""
        start = np.zeros((len(beta), len(likelihood.names)))
        for column, name in enumerate(likelihood.names):
            if name in self._modes:
                start[:, column] = np.interp(beta, self._beta, self._modes[name])
        series = likelihood(beta, start)
        self._beta, self._modes = beta, dict(zip(likelihood.names, series.mode.T, strict=True))
        null_index = len(beta) // 2
        error = _MIN_ERROR + np.abs(series.last_term - series.last_term[null_index])
        error += np.abs(series.drift - series.drift[null_index])
        skewness = np.maximum(series.skewness, series.skewness[null_index])
        error += (0.01 * skewness + 0.1 * skewness**2) * np.minimum(2 * np.abs(beta), 1)
        error += (
            np.maximum(series.centring_error, series.centring_error[null_index]) * np.abs(beta) / 2
        )
        return series.log_likelihood - series.log_likelihood[null_index], error


def _evaluate_curve(curve: LaplaceCurve, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    try:
        return curve(beta)
    except EstimationError:  # at an extreme log HR, which bridge sampling may never reach
        return _fill_with_nan(beta)


def _fill_with_nan(beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return beta * np.nan, beta * np.nan
