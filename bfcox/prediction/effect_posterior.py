"""The likelihood and posterior of the log hazard ratio, given the interim data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.cox.likelihood.counting import count_table_at_risk
from bfcox.cox.likelihood.offsets import AdjustedRiskSets
from bfcox.cox.likelihood.two_group import TwoGroupLikelihood, build_two_group_likelihood
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.patients import build_table_curve
from bfcox.evidence.inference import compute_inference
from bfcox.evidence.shapes import split_by_period
from bfcox.evidence.spec import AnalysisSpec
from bfcox.planning.assumptions import Assumptions
from bfcox.priors.distributions import MAX_LOG_HR


def build_constant_curve(table: SurvivalTable, settings: AnalysisSpec) -> LogLikelihoodCurve:
    """The likelihood of a constant effect under the analysis's model, without sampling."""
    method = "quadrature" if settings.is_exact else "laplace"
    return build_table_curve(table, replace(settings, method=method, shape="constant", changes=()))


def build_effect_curve(
    table: SurvivalTable, settings: AnalysisSpec, assumptions: Assumptions
) -> LogLikelihoodCurve:
    """The likelihood of the full log HR, of which each period has its planned fraction."""
    if assumptions.has_constant_effect:
        return build_constant_curve(table, settings)
    counts = count_table_at_risk(table)
    if table.start is None and table.build_design_matrix()[0].size:
        risk_sets = build_risk_sets(table)
        counts = risk_sets.count_at_risk(
            risk_sets.fit(settings.sampling.covariate_prior).mode[:, 1:], settings.ties
        )
    changes, _, fractions = assumptions.split_periods(np.empty(0))
    periods = build_two_group_likelihood(split_by_period(counts, changes.tolist()), settings.ties)
    return LogLikelihoodCurve.from_likelihood(_ScaledEffectLikelihood(periods, fractions))


def compute_effect_quantiles(
    curve: LogLikelihoodCurve, settings: AnalysisSpec, probabilities: Sequence[float]
) -> np.ndarray:
    """Posterior quantiles of the log hazard ratio, under the untruncated prior."""
    inference = compute_inference(curve, settings.prior, settings.hypotheses, (), probabilities)
    return inference.quantiles[:, 0].clip(-MAX_LOG_HR, MAX_LOG_HR)


@dataclass(frozen=True)
class _ScaledEffectLikelihood:
    """The likelihood at one look: log L(b) = sum_j log L_j(fractions_j b), over `periods` j."""

    periods: TwoGroupLikelihood
    fractions: np.ndarray

    def __len__(self) -> int:
        return 1

    def __getitem__(self, looks: np.ndarray) -> _ScaledEffectLikelihood:
        return self

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        terms = [self.periods(fraction * beta)[:, [j]] for j, fraction in enumerate(self.fractions)]
        return np.sum(terms, axis=0)

    @property
    def error(self) -> float:
        return self.periods.error * len(self.fractions)

    @property
    def informative(self) -> np.ndarray:
        return np.array([self.periods.total @ self.fractions**2 > 0])

    @property
    def peak(self) -> tuple[float, float]:
        if not self.informative[0]:
            return 0.0, 1.0
        best = int((self.periods.total * self.fractions**2).argmax())
        estimate, error = self.periods[np.array([best])].peak
        return estimate / self.fractions[best], error / abs(self.fractions[best])


def build_risk_sets(table: SurvivalTable) -> AdjustedRiskSets:
    design = table.build_design_matrix()[0].T[None]
    return AdjustedRiskSets(table.time[None], table.event[None], table.arm, table.stratum, design)
