"""Grambsch and Therneau's score test of proportional hazards, and the smoothed log HR over time."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bfcox.base.normal import Z_95
from bfcox.base.results import Result
from bfcox.cox.classical.kaplan_meier import build_pooled_risk_sets, get_time_label
from bfcox.cox.classical.regressors import Regressors
from bfcox.cox.classical.wald import compute_chi_square_tail
from bfcox.cox.likelihood.partial import MaximumLikelihoodFit, RiskLikelihood
from bfcox.cox.likelihood.risk_sets import Floats, RiskSets
from bfcox.data.table import SurvivalTable

_SPLINE_KNOTS = 4
_CURVE_POINTS = 80


@dataclass(frozen=True)
class ChiSquare:
    chi_square: float
    df: int
    p: float

    json_keys = "chi_square df p"

    @classmethod
    def from_statistic(cls, statistic: float, df: int) -> ChiSquare:
        return cls(float(statistic), df, compute_chi_square_tail(statistic, df))


@dataclass(frozen=True, repr=False)
class ProportionalHazards(Result):
    """A test per term and an `overall` test. A small p is evidence of non-proportional hazards."""

    terms: dict[str, ChiSquare]
    overall: ChiSquare
    time_label: str = field(repr=False)
    regressors: Regressors = field(repr=False)
    coefficients: Floats = field(repr=False)
    # For each event: its time t, the transformed time g(t), and the scaled Schoenfeld
    # residuals, whose mean at t approximates the coefficient at t.
    times: Floats = field(repr=False)
    transformed_times: Floats = field(repr=False)
    residuals: Floats = field(repr=False)
    residual_variances: Floats = field(repr=False)

    text_module = "descriptives"
    json_keys = "terms overall"

    def fit_trend(self) -> tuple[Floats, Floats, Floats]:
        """Fit a natural cubic spline to the residuals by least squares.

        Returns a grid of transformed times, then the log HR and the half-width of its 95% band,
        each shaped (grid, columns).
        """
        knots = np.unique(np.quantile(self.transformed_times, np.linspace(0, 1, _SPLINE_KNOTS)))
        grid = np.linspace(knots[0], knots[-1], _CURVE_POINTS)
        basis, grid_basis = (
            _build_spline_basis(self.transformed_times, knots),
            _build_spline_basis(grid, knots),
        )
        projection = grid_basis @ np.linalg.pinv(basis.T @ basis)
        variances = np.outer((projection * grid_basis).sum(axis=1), self.residual_variances)
        return grid, projection @ (basis.T @ self.residuals), Z_95 * np.sqrt(variances)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            [
                {"term": name, "chi_square": test.chi_square, "df": test.df, "p": test.p}
                for name, test in self.named_tests
            ]
        )

    @property
    def named_tests(self) -> list[tuple[str, ChiSquare]]:
        """The test of each term, followed by the overall test if there are several terms."""
        tests = list(self.terms.items())
        return [*tests, ("all together", self.overall)] if len(tests) > 1 else tests


def compute_proportionality_test(
    table: SurvivalTable,
    sets: RiskSets,
    likelihood: RiskLikelihood,
    columns: Regressors,
    estimate: MaximumLikelihoodFit,
) -> ProportionalHazards | None:
    """The score test of theta = 0 in beta(t) = beta + theta g(t), g(t) = 1 - S(t-) by Kaplan-Meier.

    With r the Schoenfeld residual and V the covariance of the columns in each event's risk set,
    the score is sum g r and its variance is sum g^2 V - (sum g V) (sum V)^-1 (sum g V).
    Returns None if that variance is singular, for example if all events have the same time.
    """
    scales = columns.matrix.std(axis=0)
    design = (columns.matrix - columns.matrix.mean(axis=0)) / scales
    risk = np.exp(design @ (estimate.coefficients * scales))
    totals = likelihood.sums(risk)
    means = likelihood.sums(design * risk[:, None]) / totals[:, None]
    per_event = len(totals) > len(sets)  # else a set's tied events share a term
    term_set = np.repeat(np.arange(len(sets)), sets.events if per_event else 1)

    transformed_time = _transform_times(table, sets)
    centred = transformed_time - transformed_time @ sets.events / sets.events.sum()
    weighted_covariances = []
    for power in range(3):
        weight = likelihood.power * centred[term_set] ** power
        by_row = risk * likelihood.sums.transposed(weight / totals)
        weighted_covariances.append((design.T * by_row) @ design - (means.T * weight) @ means)
    variance = weighted_covariances[2] - weighted_covariances[1] @ np.linalg.solve(
        weighted_covariances[0], weighted_covariances[1]
    )
    if np.linalg.eigvalsh(variance)[0] < 1e-11 * np.trace(weighted_covariances[0]):
        return None

    if per_event:
        means = np.add.reduceat(means, np.cumsum(sets.events) - sets.events) / sets.events[:, None]
    event_set = sets.stop[sets.event] - 1
    residuals = design[sets.event] - means[event_set]
    score = centred[event_set] @ residuals

    def test_columns(indices: list[int]) -> ChiSquare:
        if len(indices) == 1:
            return ChiSquare.from_statistic(
                score[indices[0]] ** 2 / variance[indices[0], indices[0]], 1
            )
        subscore = score[indices]
        return ChiSquare.from_statistic(
            subscore @ np.linalg.solve(variance[indices][:, indices], subscore), len(indices)
        )

    by_term: dict[str, list[int]] = {}
    for index, term in enumerate(columns.terms):
        by_term.setdefault(term, []).append(index)
    per_event_covariance = len(event_set) * estimate.covariance
    return ProportionalHazards(
        terms={term: test_columns(term_indices) for term, term_indices in by_term.items()},
        overall=test_columns(list(range(len(score)))),
        time_label=get_time_label(table),
        regressors=columns,
        coefficients=estimate.coefficients,
        times=sets.time[event_set],
        transformed_times=transformed_time[event_set],
        residuals=estimate.coefficients + (residuals * scales) @ per_event_covariance,
        residual_variances=np.diag(per_event_covariance),
    )


def _transform_times(table: SurvivalTable, sets: RiskSets) -> Floats:
    """1 - S(t-) at each set's time, by one Kaplan-Meier curve for all strata."""
    pooled = sets if table.stratum is None else build_pooled_risk_sets(table)
    survival = np.append(1, np.cumprod(1 - pooled.events / pooled.count_at_risk()))
    return 1 - survival[np.searchsorted(pooled.time, sets.time)]


def _build_spline_basis(x: Floats, knots: Floats) -> Floats:
    """The truncated-power basis of natural cubic splines, shaped (len(x), len(knots))."""
    cubes = np.maximum(x[:, None] - knots[:-1], 0) ** 3 / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, cubes[:, :-1] - cubes[:, -1:]])
