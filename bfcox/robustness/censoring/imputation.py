"""Multiple imputation of the lost patients' follow-up from Cox's model, with a hazard factor.

Each imputation draws new coefficients and a new baseline hazard. All factors use common random
numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.base.normal import normal_quantile
from bfcox.cox.likelihood.counting import RiskCounts
from bfcox.cox.likelihood.partial import build_partial_likelihood
from bfcox.cox.likelihood.risk_sets import RiskSets, build_risk_sets
from bfcox.cox.likelihood.two_group import build_two_group_likelihood
from bfcox.data.table import SurvivalTable
from bfcox.evidence.spec import AnalysisSpec
from bfcox.robustness.censoring.losses import Losses
from bfcox.robustness.refitting import build_refit_likelihood

BATCHES = 10  # independent of each other; within one, the draws are a Latin hypercube
_MAX_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 1e-3  # on the squared Newton step, in SEs of the log hazard ratio
_normal_quantiles = np.vectorize(normal_quantile)


class Imputer:
    """Imputes follow-up and refits the model. `table` must give a finite log hazard ratio."""

    def __init__(
        self,
        table: SurvivalTable,
        losses: Losses,
        settings: AnalysisSpec,
        imputations: int,
        seed: int,
    ) -> None:
        covariates = table.build_design_matrix()[0]
        covariates = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0, ddof=1)
        # This order speeds up the sorts below, and makes the draws independent of the row order.
        keys = [
            *covariates.T,
            losses.scheduled_end,
            table.arm,
            losses.lost,
            table.event,
            -table.time,
        ]
        order = np.lexsort(keys if table.stratum is None else [*keys, -table.stratum])
        table, lost, scheduled_end = (
            table.take(order),
            losses.lost[order],
            losses.scheduled_end[order],
        )
        self._design = np.asfortranarray(np.column_stack([table.arm, covariates[order]]))
        self._arm, self._lost, self._ties, self._seed = table.arm, lost, settings.ties, seed
        sets = self._sets = build_risk_sets(table)
        self._last_stop = build_risk_sets(
            replace(table, time=np.where(lost, scheduled_end, table.time))
        ).stop
        self._at_risk = np.array(
            [sets.count_at_risk(~table.arm), sets.count_at_risk(table.arm)], float
        )
        self._events = np.array(
            [sets.count_events(~table.arm), sets.count_events(table.arm)], float
        )
        # The covariates' prior keeps the fit finite where a rare category has no event.
        prior, is_covariate = settings.sampling.covariate_prior, np.arange(len(self._design.T)) > 0
        self._centre, self._precision = prior.loc * is_covariate, prior.scale**-2 * is_covariate
        self._mode, self._covariance = self._find_mode(sets, np.zeros(len(self._centre)))
        self._risk_sums = build_partial_likelihood(sets, "efron").sums
        self.batch = np.arange(imputations) * BATCHES // imputations

    @property
    def log_hr(self) -> float:
        """The estimate from the observed data, without imputation."""
        return float(self._mode[0])

    @property
    def unimputable_count(self) -> int:
        """The number of lost patients whose missed follow-up contains no observed event time."""
        return int(np.count_nonzero(self._lost & (self._last_stop == self._sets.stop)))

    def impute_estimates(self, treated: bool, factors: Sequence[float]) -> np.ndarray:
        """Return the log hazard ratio and its variance, with shape (factors, 2, imputations).

        The lost patients of the arm `treated` are imputed; those of the other stay censored. A
        patient lost at time c has the event when H0(t) - H0(c) exceeds E / (factor * risk), where
        H0 is the cumulative baseline hazard and E is standard exponential.
        """
        rows = np.flatnonzero(self._lost & (self._arm == treated))
        censoring_stop, last_stop = self._sets.stop[rows], self._last_stop[rows]
        estimates = np.empty((len(factors), 2, len(self.batch)))
        starts = [self._mode] * len(factors)
        for imputation, (hazard, residual_hazard) in enumerate(self._draw_hazards(rows, treated)):
            for index, factor in enumerate(factors):
                with np.errstate(divide="ignore"):
                    stop = hazard.searchsorted(
                        hazard[censoring_stop] + residual_hazard / factor, side="right"
                    )
                added = replace(
                    self._sets,
                    first=censoring_stop,
                    stop=np.minimum(stop, last_stop),
                    event=stop <= last_stop,
                )
                if len(self._mode) == 1:
                    estimates[index, :, imputation] = self._fit_two_groups(added, treated)
                else:
                    starts[index], covariance = self._find_mode(
                        self._extend_risk_sets(added, rows), starts[index]
                    )
                    estimates[index, :, imputation] = starts[index][0], covariance[0, 0]
        return estimates

    def _draw_hazards(
        self, rows: np.ndarray, treated: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each imputation, yield H0 before each risk set, and E / risk for each of `rows`."""
        rng = np.random.default_rng([self._seed, treated])
        cholesky = np.linalg.cholesky(self._covariance)
        terms_before = np.append(0, self._sets.events.cumsum())
        for size in np.bincount(self.batch).tolist():
            normals = _normal_quantiles(_draw_latin_hypercube(rng, size, len(cholesky)))
            uniforms = _draw_latin_hypercube(rng, size, len(rows))
            for normal, uniform in zip(normals, uniforms, strict=True):
                risk = np.exp(self._design @ (self._mode + cholesky @ normal))
                jumps = rng.standard_exponential(terms_before[-1]) / self._risk_sums(risk)
                yield np.append(0, jumps.cumsum())[terms_before], -np.log(uniform) / risk[rows]

    def _fit_two_groups(self, added: RiskSets, treated: bool) -> tuple[float, float]:
        """The log hazard ratio and its variance without covariates, with the follow-up `added`."""
        at_risk, events = self._at_risk.copy(), self._events.copy()
        at_risk[int(treated)] += added.count_at_risk()
        events[int(treated)] += added.count_events(added.event)
        counts = RiskCounts(1, np.zeros(len(added), np.intp), at_risk, events, added.time)
        log_hr, se = build_two_group_likelihood(counts, self._ties).peak
        return log_hr, se**2

    def _extend_risk_sets(self, added: RiskSets, rows: np.ndarray) -> RiskSets:
        """The risk sets with the follow-up of `rows` extended by `added`."""
        stop, event = self._sets.stop.copy(), self._sets.event.copy()
        stop[rows], event[rows] = added.stop, added.event
        events = self._sets.events + added.count_events(added.event)
        return replace(self._sets, stop=stop, event=event, events=events)

    def _find_mode(self, sets: RiskSets, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients' posterior mode and covariance, by Newton's method with step halving."""
        likelihood, design = build_refit_likelihood(sets, self._design, self._ties)
        mode, step, best = start, 0 * start, -np.inf
        for _ in range(_MAX_NEWTON_STEPS):
            derivatives, deviation = (
                likelihood.compute_derivatives(design @ mode, design),
                mode - self._centre,
            )
            value = derivatives.value - self._precision @ deviation**2 / 2
            if not value >= best:
                step = step / 2
                mode = mode - step
                continue
            covariance = np.linalg.inv(derivatives.information + np.diag(self._precision))
            step = covariance @ (derivatives.gradient - self._precision * deviation)
            mode, best = mode + step, value
            if step @ step < _NEWTON_TOLERANCE * np.sqrt(covariance[0, 0]):
                return mode, covariance
        raise EstimationError("The Cox model that imputes the lost patients did not converge.")


def _draw_latin_hypercube(rng: np.random.Generator, size: int, columns: int) -> np.ndarray:
    """Draw uniforms of shape (size, columns), with one in each 1/size interval of each column."""
    intervals = rng.permuted(np.tile(np.arange(size)[:, None], columns), axis=0)
    return np.clip((intervals + rng.random(intervals.shape)) / size, 1e-16, 1 - 1e-16)
