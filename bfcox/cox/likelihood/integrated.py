"""The partial likelihood of the arm, with the covariates' coefficients integrated out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bfcox.cox.likelihood.partial import build_partial_likelihood
from bfcox.cox.likelihood.risk_sets import Floats, build_risk_sets
from bfcox.cox.likelihood.risk_sums import RiskSums
from bfcox.cox.likelihood.running_sums import RunningSums, sort_latest_first
from bfcox.data.table import SurvivalTable
from bfcox.priors.distributions import Normal

_MAX_NEWTON_STEPS = 60
# Tolerances, in posterior SDs, on the squared distance from the mode and on the range of the
# Newton steps across log HRs. A step common to all log HRs cancels in a Bayes factor.
_DISTANCE_TOLERANCE, _STEP_RANGE_TOLERANCE = 0.01, 0.02
_CELLS_PER_CHUNK = 2**16
_MAX_RUNNING_STRATA = 50  # with more strata, running sums are slower than sparse ones


class LaplaceSeries(NamedTuple):
    """log L, the coefficients' mode and the inputs of the error estimate, at each log HR."""

    log_likelihood: Floats
    mode: Floats
    last_term: Floats  # of the series
    skewness: Floats  # that term, with the third and fourth cumulants both counted as positive
    centring_error: Floats  # the error in that term from using one centre for each row
    drift: Floats  # the change in log det(H) / 2 over the last, untaken Newton step


class IntegratedLikelihood:
    """Laplace's series to second order, about the mode of the coefficients at each log HR:

        log L = log posterior - log det(H) / 2 - k_aabb / 8 + k_aab k_bcc / 8 + k_abc k_abc / 12

    The k are cumulants of the covariates, summed over the risk sets and over repeated indices, in
    units that make the curvature H the identity. Each row is centred on its own average of the
    risk sets' means, which needs no pass over the sets. The `prior` is per SD of a covariate.
    """

    def __init__(self, table: SurvivalTable, ties: str, prior: Normal) -> None:
        order = np.argsort(-table.time)  # sorted times are searched faster
        start = None if table.start is None else table.start[order]
        stratum = None if table.stratum is None else table.stratum[order]
        sets = build_risk_sets(
            SurvivalTable(table.time[order], table.event[order], None, start, stratum)
        )
        self._sums: RiskSums | RunningSums
        if start is not None or np.count_nonzero(np.diff(sets.stratum)) > _MAX_RUNNING_STRATA:
            likelihood = build_partial_likelihood(sets, ties)
            self._sums, self._power = likelihood.sums, likelihood.power
        else:
            rows, sets = sort_latest_first(sets)
            order = order[rows]
            self._sums, self._power = RunningSums(sets, ties), np.ones(sets.events.sum())
        covariates, self.names = table.build_design_matrix()
        centred = np.subtract(covariates.T, covariates.mean(axis=0)[:, None], order="C")
        centred /= np.abs(centred).max(axis=1, keepdims=True)
        deviations = np.sqrt(np.vecdot(centred, centred) / (len(table) - 1))
        self._design = centred.take(order, axis=1) / deviations[:, None]
        self._arm, self._event = table.arm[order].astype(float), sets.event.astype(float)
        self._prior = prior

    def __call__(self, beta: Floats, start: Floats) -> LaplaceSeries:
        """`start` (beta, covariates) initialises the modes. log L is NaN where none is found."""
        size = max(1, _CELLS_PER_CHUNK // max(self._design.size, 1))
        with np.errstate(all="ignore"):
            parts = [
                self._expand_chunk(beta[i : i + size], start[i : i + size])
                for i in range(0, len(beta), size)
            ]
        return LaplaceSeries(*map(np.concatenate, zip(*parts, strict=True)))

    def _expand_chunk(self, beta: Floats, start: Floats) -> LaplaceSeries:
        """Arrays have the axes (beta, covariates, rows or terms)."""
        design, prior, mode = self._design, self._prior, start
        precision = prior.scale**-2
        for _ in range(_MAX_NEWTON_STEPS):
            eta = mode @ design + np.outer(beta, self._arm)
            eta -= eta.max(axis=1, keepdims=True)
            risk = np.exp(eta)[:, None]
            sums = _apply_along_last_axis(self._sums, risk)
            means = _apply_along_last_axis(self._sums, risk * design) / sums
            jumps = self._power / sums
            hazard = _apply_along_last_axis(self._sums.transposed, jumps)
            expected = risk * hazard
            gradient = (self._event - expected[:, 0]) @ design.T - precision * (mode - prior.loc)
            curvature = (expected * design) @ design.T - (means * self._power) @ means.mT
            curvature += precision * np.eye(len(design))
            try:
                root = np.linalg.inv(np.linalg.cholesky(curvature))
            except np.linalg.LinAlgError:
                break
            step = root @ gradient[:, :, None]
            distance = np.square(step).sum(axis=(1, 2))
            mode_step = (step.mT @ root)[:, 0]
            if (
                distance.max() < _DISTANCE_TOLERANCE
                and np.ptp(step, axis=0).max(initial=0) < _STEP_RANGE_TOLERANCE
            ):
                centres = _apply_along_last_axis(self._sums.transposed, means * jumps)
                centres /= np.maximum(hazard, 1e-300)
                scores = root @ (design - centres)
                skew, third, fourth, centring_error = self._compute_cumulants(
                    scores, expected, root
                )
                value = eta @ self._event - np.log(sums[:, 0]) @ self._power
                value += prior.logpdf(mode).sum(axis=1)
                value += np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
                # The remaining Newton step raises the posterior, and changes its curvature.
                drift = np.vecdot(skew, step[:, :, 0]) / 2
                value += distance / 2 - drift + third - fourth
                return LaplaceSeries(
                    value,
                    mode + mode_step,
                    third - fourth,
                    third + abs(fourth),
                    centring_error,
                    drift,
                )
            # This damped step always improves a log-sum-exp, so no line search is needed.
            step_range = np.ptp(mode_step @ design, axis=1, keepdims=True) + 1e-9
            mode = mode + mode_step * np.log1p(step_range) / step_range
        unknown = beta * np.nan
        return LaplaceSeries(unknown, start, unknown, unknown, unknown, unknown)

    def _compute_cumulants(
        self, scores: Floats, expected: Floats, root: Floats
    ) -> tuple[Floats, ...]:
        """k_aab, the series' third- and fourth-cumulant terms, and their centring error."""
        columns = scores.shape[1]
        weighted = scores * expected
        third = np.empty((len(scores), columns, columns, columns))
        for column in range(columns):
            third[:, column] = (weighted * scores[:, column, None]) @ scores.mT
        skew = np.einsum("kaab->kb", third)
        # The risk sets are taken to share the information equally.
        information = np.eye(columns) - root @ root.mT / self._prior.scale**2
        trace = np.einsum("kaa->k", information)
        squares = (trace**2 + 2 * np.square(information).sum(axis=(1, 2))) / self._power.sum()
        lengths = np.einsum("kan,kan->kn", scores, scores)
        fourth_order_sum = np.vecdot(lengths * expected[:, 0], lengths)
        skew_term = np.vecdot(skew, skew) / 8 + np.square(third).sum(axis=(1, 2, 3)) / 12
        # With exact centres the rows' sum would equal the information. Small sets add an excess.
        excess = np.abs(np.vecdot(lengths, expected[:, 0]) - trace) / np.maximum(trace, 1e-9)
        # An outlier that dominates its risk sets is its own centre, so measure from the mean too.
        from_mean = np.square(root @ self._design).sum(axis=1)
        largest = np.maximum(fourth_order_sum, np.vecdot(from_mean * expected[:, 0], from_mean))
        return skew, skew_term, (fourth_order_sum - squares) / 8, excess * (skew_term + largest / 8)


def _apply_along_last_axis(sums: Callable[[Floats], Floats], values: Floats) -> Floats:
    result = sums(values.reshape(-1, values.shape[-1]).T).T
    return result.reshape(*values.shape[:-1], result.shape[-1])
