"""Tipping-point analysis for a factor on the hazard of one arm's lost patients.

Rubin's rules pool the imputations at each factor into an estimate and its variance. The likelihood
of the observed data is then shifted by the change in that estimate from a factor of 1, and scaled
by the ratio of the standard errors. So a factor of 1 gives the unadjusted result, and imputed
events never count as evidence, as they would in Bayes factors of the completed data sets.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
lazy from scipy.optimize import brentq

from bfcox.base.presentation import Note
from bfcox.base.tasks import limit_blas_threads
from bfcox.cox.likelihood.counting import count_table_at_risk
from bfcox.cox.likelihood.two_group import build_two_group_likelihood
from bfcox.data.load import TrialData
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.patients import build_table_curve
from bfcox.evidence.evaluation import Evidence
from bfcox.evidence.hypotheses import Hypotheses, Interval
from bfcox.evidence.inference import compute_log_bayes_factors
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.single_cut import CutLook, estimate_log_e
from bfcox.priors.distributions import Prior
from bfcox.robustness.censoring.imputation import BATCHES, Imputer
from bfcox.robustness.censoring.losses import find_losses
from bfcox.robustness.censoring.results import (
    Censoring,
    CompetingEventsNotImputed,
    CoxImputation,
    HazardTippingPoint,
    LossScenario,
    LostArm,
    NoImputableEvent,
)
from bfcox.robustness.grid import compute_width, rescale_prior
from bfcox.robustness.shapes import with_constant_effect
from bfcox.robustness.spec import CensoringSpec
from bfcox.sequential.stopping import INCONCLUSIVE

FACTORS = (0.0, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, math.inf)
_SLOPE_STEP = 0.15  # in the log factor


def explore_censoring(
    data: TrialData,
    analysis: BayesFactor,
    settings: AnalysisSpec,
    thresholds: CutLook,
    spec: CensoringSpec,
) -> Censoring:
    """Vary the hazard of each arm's lost patients. `analysis` is the result without imputation."""
    table, losses = data.table, find_losses(data, spec)
    analysis, settings, shape_notes = with_constant_effect(table, analysis, settings)
    assert analysis.treated and analysis.control
    estimable = build_two_group_likelihood(count_table_at_risk(table), settings.ties).has_maximum(0)
    log_e = None
    if thresholds.rule.needs_e_value:
        curve = build_table_curve(table, settings)
        log_e = estimate_log_e(curve, [settings.prior], settings.hypotheses).item()
    arms, imputer = [], None
    for treated, arm in ((True, analysis.treated), (False, analysis.control)):
        in_arm = table.arm == treated
        lost = int(np.count_nonzero(losses.lost & in_arm))
        scenarios: list[LossScenario] = []
        tipping_points: list[HazardTippingPoint] = []
        if lost and estimable:
            with limit_blas_threads():
                imputer = imputer or Imputer(table, losses, settings, spec.imputations, spec.seed)
                scan = _FactorScan(imputer, treated, table, analysis, log_e, settings, thresholds)
                tipping_points = [
                    tipping_point
                    for side in (FACTORS[4::-1], FACTORS[4:])
                    if (tipping_point := scan.find_tipping_point(side))
                ]
                scenarios = [scan.compute_scenario(factor) for factor in FACTORS]
        censored = int(np.count_nonzero(losses.censored & in_arm))
        role = "treated" if treated else "control"
        arms.append(
            LostArm(role, arm.name, censored, lost, tuple(scenarios), tuple(tipping_points))
        )
    notes = [losses.definition, *shape_notes, *_list_limitations(table, settings, imputer)]
    return Censoring(
        conclusion=_classify_evidence(thresholds, analysis.log_bf10, log_e),
        log_bf10=analysis.log_bf10,
        log_e=log_e,
        thresholds=thresholds,
        arms=tuple(arms),
        imputations=spec.imputations,
        seed=spec.seed,
        typed_notes=tuple(notes),
    )


def _classify_evidence(thresholds: CutLook, log_bf10: float, log_e: float | None) -> str | None:
    if thresholds.is_solved_by_simulation:
        return None
    return thresholds.classify_evidence(log_bf10, log_e)


def _list_limitations(
    table: SurvivalTable, settings: AnalysisSpec, imputer: Imputer | None
) -> list[Note]:
    notes: list[Note] = []
    if table.group is not None or settings.model != "cox":
        notes.append(CoxImputation())
    if len(table.labels.causes) > 2:
        notes.append(CompetingEventsNotImputed())
    if imputer and imputer.unimputable_count:
        notes.append(NoImputableEvent(imputer.unimputable_count, table.stratum is not None))
    return notes


class _FactorScan:
    """Computes and caches the scenarios of one arm, by hazard factor."""

    def __init__(
        self,
        imputer: Imputer,
        treated: bool,
        table: SurvivalTable,
        analysis: BayesFactor,
        log_e: float | None,
        settings: AnalysisSpec,
        thresholds: CutLook,
    ) -> None:
        self._imputer, self._treated = imputer, treated
        self._analysis, self._settings, self._thresholds = analysis, settings, thresholds
        self._log_e = log_e
        self._conclusion = _classify_evidence(thresholds, analysis.log_bf10, log_e)
        self._pooled: dict[float, np.ndarray] = {}
        self._scenarios: dict[float, LossScenario] = {}
        self._pool_imputations(FACTORS)
        # An adjusted curve is computed only as far as H0, so include every transformed H0.
        nulls = (
            self._transform_hypotheses(*self._compute_change(factor)[:, 0])[1].h0
            for factor in FACTORS
        )
        covering_hypotheses = replace(
            settings.hypotheses, h0=tuple(interval for null in nulls for interval in null)
        )
        self._curve: LogLikelihoodCurve = build_table_curve(
            table, replace(settings, hypotheses=covering_hypotheses)
        )

    def compute_scenario(self, factor: float) -> LossScenario:
        """The evidence at `factor`. Its error includes a jackknife over the imputation batches."""
        if factor not in self._scenarios:
            full_change, *jackknife_changes = self._compute_change(factor).T
            log_bf10, error = self._analysis.log_bf10, self._analysis.log_bf10_error
            log_e = self._log_e
            if factor != 1:
                prior, hypotheses = self._transform_hypotheses(*full_change)
                evidence = Evidence(self._curve, [prior], hypotheses)
                if log_e is not None:
                    log_e = estimate_log_e(self._curve, [prior], hypotheses).item()
                replicates = [
                    compute_log_bayes_factors(self._curve, [prior], hypotheses)[0].item()
                    for prior, hypotheses in (
                        self._transform_hypotheses(*change) for change in jackknife_changes
                    )
                ]
                jackknife = math.sqrt(np.var(replicates) * (BATCHES - 1))
                log_bf10 = evidence.log_bf10.item()
                error = math.hypot(evidence.error.item(), jackknife)
            hr = math.exp(self._imputer.log_hr + full_change[0])
            conclusion = _classify_evidence(self._thresholds, log_bf10, log_e)
            self._scenarios[factor] = LossScenario(factor, hr, log_bf10, error, conclusion, log_e)
        return self._scenarios[factor]

    def find_tipping_point(self, factors: Sequence[float]) -> HazardTippingPoint | None:
        """Find the first change of conclusion along `factors`, which are ordered away from 1."""
        turning_point = _find_turning_point(self._settings.hypotheses)

        def compute_offset(factor: float) -> float:
            return self._imputer.log_hr + float(self._compute_change(factor)[0, 0]) - turning_point

        for near, far in pairwise(factors):
            # BF10 is not monotone where the estimate passes the null, so test that factor too.
            if compute_offset(near) * compute_offset(far) < 0:
                turning_factor = _find_root(compute_offset, near, far)
                if self.compute_scenario(turning_factor).conclusion != self._conclusion:
                    return self._solve_tipping_point(near, turning_factor)
                near = turning_factor
            if self.compute_scenario(far).conclusion != self._conclusion:
                return self._solve_tipping_point(near, far)
        return None

    def _solve_tipping_point(self, near: float, far: float) -> HazardTippingPoint:
        """Solve for the tipping point between two factors, with its error by the delta method."""
        start, end = self._conclusion, self.compute_scenario(far).conclusion
        assert start and end
        crossed = end if start == INCONCLUSIVE else start
        log_lower, log_upper = self._thresholds.boundary.log_bounds
        becomes = INCONCLUSIVE if crossed == start and log_lower < log_upper else end

        def compute_residual(factor: float) -> float:
            scenario = self.compute_scenario(factor)
            if crossed == "H0":
                return scenario.log_bf10 - log_lower
            log_e = math.inf if scenario.log_e is None else scenario.log_e
            return min(scenario.log_bf10, log_e) - log_upper

        factor = _find_root(compute_residual, near, far)
        scenario, residual = self.compute_scenario(factor), compute_residual(factor)
        slope = abs(compute_residual(factor * math.exp(_SLOPE_STEP)) - residual) / _SLOPE_STEP
        error = math.hypot(scenario.log_bf10_error, residual)
        return HazardTippingPoint(
            factor, factor * error / slope if slope else math.inf, scenario.hr, becomes
        )

    def _pool_imputations(self, factors: Sequence[float]) -> None:
        """Cache Rubin's estimate and variance for each factor, with shape (2, 1 + BATCHES).

        Column 0 uses all the imputations, and column 1 + k omits batch k.
        """
        batch = self._imputer.batch
        subsets = [batch != omitted for omitted in range(-1, BATCHES)]
        estimates = self._imputer.impute_estimates(self._treated, factors)
        for factor, (log_hr, variance) in zip(factors, estimates, strict=True):
            self._pooled[factor] = np.transpose(
                [(log_hr[s].mean(), variance[s].mean() + log_hr[s].var()) for s in subsets]
            )

    def _compute_change(self, factor: float) -> np.ndarray:
        """The likelihood's shift and scale from a factor of 1, with shape (2, 1 + BATCHES)."""
        if factor not in self._pooled:
            self._pool_imputations([factor])
        (log_hr, variance), (reference_log_hr, reference_variance) = (
            self._pooled[factor],
            self._pooled[1.0],
        )
        return np.array([log_hr - reference_log_hr, np.sqrt(variance / reference_variance)])

    def _transform_hypotheses(self, shift: float, scale: float) -> tuple[Prior, Hypotheses]:
        """Map the prior and hypotheses by beta -> mode + (beta - mode - shift) / scale.

        That is equivalent to shifting and scaling the likelihood, and reuses its curve.
        """
        prior, hypotheses, mode = (
            self._settings.prior,
            self._settings.hypotheses,
            self._imputer.log_hr,
        )

        def map_value(beta: float) -> float:
            return float(mode + (beta - mode - shift) / scale)

        def map_region(intervals: tuple[Interval, ...]) -> tuple[Interval, ...]:
            return tuple((map_value(lower), map_value(upper)) for lower, upper in intervals)

        return (
            rescale_prior(prior, map_value(prior.mean), float(compute_width(prior) / scale)),
            Hypotheses(map_region(hypotheses.h0), map_region(hypotheses.h1)),
        )


def _find_turning_point(hypotheses: Hypotheses) -> float:
    """The midpoint of the hypothesis that the other one surrounds, or NaN if there is none."""
    if not hypotheses.is_two_sided and len(hypotheses.h0) == 1:
        return math.nan
    return sum(hypotheses.h0[0] if hypotheses.is_two_sided else hypotheses.h1[0]) / 2


def _find_root(function: Callable[[float], float], first: float, second: float) -> float:
    """Find a root between two factors. The search is in f / (1 + f), so f may be 0 or infinite."""
    ends = {1 - 1 / (1 + factor): factor for factor in (first, second)}

    def to_factor(fraction: float) -> float:
        return ends[fraction] if fraction in ends else fraction / (1 - fraction)

    fraction = brentq(
        lambda fraction: function(to_factor(fraction)), min(ends), max(ends), xtol=1e-4
    )
    return to_factor(min(max(fraction, 1e-4), 1 - 1e-4))
