"""From a curve and priors to log BF10, with its error and how it was computed."""

from collections.abc import Sequence

import numpy as np

from bfcox.base.errors import EstimationError, InputError
from bfcox.base.tasks import limit_blas_threads, track_progress
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.look_sample import LookSample
from bfcox.evidence.e_values import combine_edge_tests, list_edge_tests
from bfcox.evidence.hypotheses import HARM_PRIOR, Hypotheses
from bfcox.evidence.inference import (
    average_shape_factors,
    compute_inference,
    compute_log_bayes_factors,
    compute_shape_bayes_factors,
)
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Prior

MAX_ERROR = 0.01
_MAX_DISCREPANCY = 4.0  # between the curve and the bridge, in units of their summed errors


class Evidence:
    """`log_bf10`, its `error` and its `method`, each of shape (priors, looks).

    The method is "quadrature" where the curve is exact, "laplace" where it is approximate, and
    "bridge" where the look was sampled, which it is wherever the curve's error exceeds MAX_ERROR.
    `target_error` holds the target errors, with which the sampler reproduces its values.
    `samples` has each look's latest sample under the first prior, for reuse by the full analysis.
    """

    def __init__(
        self,
        curve: LogLikelihoodCurve,
        priors: Sequence[Prior],
        hypotheses: Hypotheses,
        target_error: float = MAX_ERROR,
    ) -> None:
        self.curve, self._priors, self._hypotheses = curve, priors, hypotheses
        self.log_bf10, self.error = self._integrate()
        self.method = np.tile(np.where(curve.exact, "quadrature", "laplace"), (len(priors), 1))
        self.target_error = np.full(self.error.shape, MAX_ERROR)
        self.samples: dict[int, LookSample] = {}
        self._latest_sample: LookSample | None = None
        self.sample_looks(~(self.error <= MAX_ERROR), target_error)

    def _integrate(self) -> tuple[np.ndarray, np.ndarray]:
        with limit_blas_threads():
            return compute_log_bayes_factors(self.curve, self._priors, self._hypotheses)

    def sample_looks(self, mask: np.ndarray, target_error: float = MAX_ERROR) -> bool:
        """Sample to `target_error` the entries in `mask`, (priors, looks).

        Entries that are exact, or already sampled to that error, are skipped. Returns whether any
        entry was sampled.
        """
        pending = mask & (
            (self.method == "laplace") | (self.method == "bridge") & (self.error > target_error)
        )
        looks = np.flatnonzero(pending.any(axis=0)).tolist()
        if looks and not self.curve.samplers:
            raise EstimationError(
                f"The combined likelihood cannot be computed to an error of {target_error:g} in"
                " log BF10: a part of it has too few events for its covariates or frailty."
            )
        for look in (
            track_progress(looks, len(looks), "sampling looks") if len(looks) > 1 else looks
        ):
            rows = np.flatnonzero(pending[:, look])
            priors = [self._priors[row] for row in rows.tolist()]
            self.target_error[rows, look] = target_error
            sample = self.curve.samplers[look](priors, self._hypotheses, target_error)
            if rows[0] == 0:
                self._cache_sample(look, sample)
            self.record_estimates(rows, look, *sample.average_shapes())
        return bool(looks)

    def _cache_sample(self, look: int, sample: LookSample) -> None:
        """Keep every look's estimates but, to bound memory, only the latest sample's draws."""
        if self._latest_sample is not None:
            self._latest_sample.constant_run.release_draws()
        self.samples[look] = self._latest_sample = sample

    def record_estimates(
        self, rows: np.ndarray, look: int, log_bf10: np.ndarray | float, error: np.ndarray | float
    ) -> None:
        """Store bridge estimates for the priors `rows` at `look`.

        If one differs from the curve's value by more than `_MAX_DISCREPANCY` times their summed
        errors, the approximation is discarded and every entry that used it is sampled.
        """
        is_approximated = (self.method[rows, look] == "laplace") & (
            self.error[rows, look] <= MAX_ERROR
        )
        discrepancies = np.abs(log_bf10 - self.log_bf10[rows, look])
        contradicted = is_approximated & (
            discrepancies > _MAX_DISCREPANCY * (error + self.error[rows, look])
        )
        self.log_bf10[rows, look], self.error[rows, look] = log_bf10, error
        self.method[rows, look] = "bridge"
        if contradicted.any():
            self.curve = self.curve.discard_approximation()
            self.error[self.method == "laplace"] = np.inf
            self.sample_looks(self.method == "laplace")


class ExactEvidence(Evidence):
    """The evidence in an exact curve under the first prior, with the rest of its quadrature.

    `inference` has the posterior for `constant_curve`, the curve of a constant effect.
    `shape_log_bf10` and `shape_errors` have the shape (1, looks, shapes).
    """

    shape_log_bf10: np.ndarray
    shape_errors: np.ndarray

    def __init__(
        self, curve: LogLikelihoodCurve, constant_curve: LogLikelihoodCurve, settings: AnalysisSpec
    ) -> None:
        self.inference = compute_inference(
            constant_curve,
            settings.prior,
            settings.hypotheses,
            settings.log_cut_points,
            settings.quantiles,
        )
        super().__init__(curve, [settings.prior], settings.hypotheses)

    def _integrate(self) -> tuple[np.ndarray, np.ndarray]:
        curve, priors, hypotheses = self.curve, self._priors, self._hypotheses
        if curve.shapes:
            self.shape_log_bf10, self.shape_errors = compute_shape_bayes_factors(
                curve, priors, hypotheses
            )
            return average_shape_factors(curve, self.shape_log_bf10, self.shape_errors)
        log_bf10, error = self.inference.log_bf10[None], self.inference.error[None]
        self.shape_log_bf10, self.shape_errors = log_bf10[..., None], error[..., None]
        return log_bf10, error


def estimate_log_e(curve: LogLikelihoodCurve, prior: Prior, hypotheses: Hypotheses) -> float:
    """log E at the one look of `curve`. Each edge test is sampled if the curve is inaccurate."""
    tests = [Evidence(curve, [prior], test).log_bf10 for test in list_edge_tests(hypotheses)]
    return float(combine_edge_tests(hypotheses, tests).item())


def compute_log_bf_harm(curve: LogLikelihoodCurve, hypotheses: Hypotheses) -> float | None:
    """The log Bayes factor of the side opposite to a one-sided H1, against H0, under HARM_PRIOR.

    None if there is no such side or the computation fails. The effect is taken as constant, since
    another shape would ignore harm during part of follow-up.
    """
    if hypotheses.harm is None:
        return None
    try:
        return Evidence(curve.constant, [HARM_PRIOR], hypotheses.harm).log_bf10.item()
    except InputError, EstimationError:
        return None
