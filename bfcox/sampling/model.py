"""A survival table as a regression: its scaled design, its likelihood and the nuisance priors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.tasks import track_progress
from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets, build_risk_sets
from bfcox.data.table import SurvivalTable
from bfcox.priors.distributions import Component, Normal, StudentT
from bfcox.sampling import likelihoods
from bfcox.sampling.groups import GroupInformation
from bfcox.sampling.settings import ModelSpec

MAX_GROUPS = 2000
MAX_CELLS = 100_000_000  # rows * columns + strata * groups
LOG_SHAPE_PRIOR = Normal(0, 1)
_CELLS_PER_CHUNK = 20_000  # few enough to stay in the cache, and for the allocator to reuse
_MAX_PREALLOCATION = 4_000_000  # cells
_PROGRESS_THRESHOLD = 1e8


class Quadratic(NamedTuple):
    """A log density with its gradient and its information (negative Hessian), in blocks.

    The frailty block is approximately diag(events) - shared_factors @ shared_factors.T.
    """

    value: float
    gradient: Floats
    information: Floats  # among the design's columns
    cross: Floats  # (groups, columns)
    events: Floats  # expected in each group
    shared_factors: Floats
    expected: Floats  # events in each row


@dataclass(frozen=True)
class Regression:
    """A model whose points are vectors (log HR, log shape, covariates, frailties, log SD).

    The log HR and log SD are always present, and are 0 in a model without them. Only the Weibull
    model has a shape. Coefficients are per SD. Arrays of points are shaped (size, points).
    """

    settings: ModelSpec
    likelihood: likelihoods.StepHazard | likelihoods.Weibull
    sets: RiskSets
    design: Floats  # centred; a column for the arm, the shape (zeros) and each covariate
    stratum: Indices
    group: Indices | None
    names: list[str]  # of the covariates
    centres: Floats  # of the arm and the covariates, in the user's units
    scales: Floats
    stratum_codes: Indices  # the table's code for each stratum here
    group_codes: Indices

    @property
    def row_count(self) -> int:
        return len(self.design)

    @property
    def group_count(self) -> int:
        return len(self.group_codes)

    @property
    def log_shape(self) -> slice:
        return slice(1, 1 + self.likelihood.shape_count)

    @property
    def covariates(self) -> slice:
        return slice(self.log_shape.stop, self.design.shape[1])

    @property
    def fixed(self) -> slice:
        """The nuisance parameters that are not frailties."""
        return slice(1, self.design.shape[1])

    @property
    def frailties(self) -> slice:
        return slice(self.design.shape[1], self.design.shape[1] + self.group_count)

    @property
    def size(self) -> int:
        return self.frailties.stop + 1

    @property
    def record(self) -> dict[str, Any]:
        """The model's name, the priors that it uses and the seed, as results report them."""
        settings = self.settings
        record = {"model": settings.model, **self.likelihood.record}
        if self.names:
            record["covariate_prior"] = str(settings.covariate_prior)
        if self.group_count:
            record["frailty_prior"] = str(settings.frailty_prior)
        return record | {"seed": settings.seed}

    @property
    def has_late_entry(self) -> bool:
        """Whether some row enters after the first event time of its stratum."""
        return bool((self.sets.first > np.searchsorted(self.sets.stratum, self.stratum)).any())

    def select_reported(self, chains: Floats, *, has_arm: bool) -> dict[str, Floats]:
        """The chains of each parameter that a fit reports, from (size, chains, draws)."""
        chains_by_name = {"the arm": chains[0]} if has_arm else {}
        if self.likelihood.shape_count:
            chains_by_name["the shape"] = np.exp(chains[1])
        chains_by_name.update(zip(map(repr, self.names), chains[self.covariates], strict=True))
        return chains_by_name | ({"the frailty SD": np.exp(chains[-1])} if self.group_count else {})

    def compute_predictor(self, points: Floats) -> Floats:
        """eta, shaped (rows, points)."""
        eta = self.design @ points[: self.fixed.stop]
        if self.group is not None:
            eta += points[self.frailties].take(self.group, axis=0)
        return eta

    def iter_chunks(self, count: int) -> Iterable[slice]:
        """Slices that split `count` points into chunks, so memory does not grow as rows * count."""
        max_dimension = max(max(stage.shape) for stage in self.likelihood.risk.sums.stages)
        length = max(_CELLS_PER_CHUNK // max_dimension, 8)
        # Freeing a large block makes glibc keep smaller ones, not remap them for every chunk.
        np.empty(min(8 * max_dimension * length, _MAX_PREALLOCATION))
        chunks = [slice(begin, begin + length) for begin in range(0, count, length)]
        return (
            track_progress(chunks, len(chunks), "Evaluating")
            if max_dimension * count > _PROGRESS_THRESHOLD
            else chunks
        )

    def compute_log_density(self, points: Floats) -> Floats:
        """The log-likelihood plus every log prior but the arm's, at each point."""
        density, pooled = np.empty(points.shape[1]), self._pooled or self
        for part in pooled.iter_chunks(len(density)):
            chunk = points[:, part]
            density[part] = pooled.likelihood(
                pooled.compute_predictor(chunk), chunk[self.log_shape]
            )
        for indices, prior in self._fixed_priors:
            density += prior.logpdf(points[indices]).sum(axis=0)
        if self.group_count:
            log_sd = points[-1]
            squares = np.square(points[self.frailties]).sum(axis=0)
            density -= squares * np.exp(-2 * log_sd) / 2
            density -= self.group_count * (log_sd + np.log(2 * np.pi) / 2)
            density += self.settings.frailty_prior.logpdf(log_sd)
        return density

    def compute_quadratic(self, point: Floats, eta_variance: Floats) -> Quadratic:
        """Expand log-likelihood plus fixed effects' log priors about `point` (without log SD).

        The expansion is averaged over a Normal error in each row's eta with variance `eta_variance`
        (rows,), which inside exp(eta) is equivalent to adding `eta_variance` / 2.
        """
        eta, log_shape = self.compute_predictor(point) + eta_variance / 2, point[self.log_shape]
        value, gradient, information, expected = self.likelihood.compute_derivatives(
            eta, log_shape, self.design
        )
        residual = self.sets.event - expected
        value -= float(residual @ eta_variance) / 2
        precision = np.zeros(len(gradient))
        for indices, prior in self._fixed_priors:
            distance = point[indices] - prior.loc
            # For a t prior this gives the exact slope, and a curvature that stays positive.
            precision[indices] = (
                (prior.df + 1) / (prior.df * prior.scale**2 + distance**2)
                if isinstance(prior, StudentT)
                else prior.scale**-2
            )
            value += prior.logpdf(point[indices]).sum()
            gradient[indices] -= precision[indices] * distance
        information += np.diag(precision)
        cross, events, shared_factors = np.empty((0, len(gradient))), np.empty(0), np.empty((0, 0))
        if self.group is not None:
            gradient = np.append(gradient, np.bincount(self.group, residual))
            events = np.bincount(self.group, expected).astype(float)
            cross, shared_factors = self._group_information(eta, log_shape, self.design, expected)
        return Quadratic(value, gradient, information, cross, events, shared_factors, expected)

    @cached_property
    def _group_information(self) -> GroupInformation:
        assert self.group is not None
        return GroupInformation(
            self.likelihood, self.group, self.stratum, has_late_entry=self.has_late_entry
        )

    @cached_property
    def _pooled(self) -> Regression | None:
        """The model with identical rows merged, or None. Valid for `compute_log_density` only."""
        if isinstance(self.likelihood, likelihoods.Weibull):  # its terms differ by time too
            return None
        labels = _rank_rows([*self.design.T, *([] if self.group is None else [self.group])])
        rows = np.unique(labels, return_index=True)[1]
        if len(rows) == self.row_count:
            return None
        return replace(
            self,
            likelihood=replace(self.likelihood, risk=self.likelihood.risk.pool_rows(labels)),
            design=self.design[rows],
            group=None if self.group is None else self.group[rows],
        )

    @cached_property
    def _fixed_priors(self) -> list[tuple[slice, Component]]:
        priors = (self.log_shape, LOG_SHAPE_PRIOR), (self.covariates, self.settings.covariate_prior)
        return [(indices, prior) for indices, prior in priors if indices.stop > indices.start]


def build_regression(table: SurvivalTable, ties: str, settings: ModelSpec) -> Regression:
    """Build the model of `table`, ordering rows, strata and groups canonically by their content.

    Constant columns are dropped, and so is a frailty with one group.
    """
    covariates, names = table.build_design_matrix()
    no_labels = np.zeros(len(table), np.intp)
    labels = no_labels if table.group is None else table.group
    strata = no_labels if table.stratum is None else table.stratum
    _check_size(len(table), len(names), len(np.unique(labels)), len(np.unique(strata)))
    raw = np.column_stack([no_labels if table.treated is None else table.treated, covariates])
    centres = raw.mean(axis=0)
    scales = np.append(1, _compute_standard_deviations(covariates - centres[1:]))
    design = likelihoods.round_to_grid((raw - centres) / scales)

    start = no_labels if table.start is None else table.start
    content = _rank_rows([*design.T, start, table.event, table.time])
    stratum, stratum_codes = _renumber_labels(strata, content)
    group, group_codes = _renumber_labels(labels, stratum * len(table) + content)
    table = SurvivalTable(table.time, table.event, start=table.start, stratum=stratum)
    sets = build_risk_sets(table)
    # Latest first and events after censorings, as the Stan program's running sums need.
    order = np.lexsort((group, content, sets.event, -sets.stop, stratum))
    table, design = table.take(order), design[order]
    sets = replace(sets, first=sets.first[order], stop=sets.stop[order], event=sets.event[order])

    likelihood: likelihoods.StepHazard | likelihoods.Weibull
    if settings.model == "weibull":
        likelihood = likelihoods.build_weibull_likelihood(table)
        design = np.insert(design, 1, 0, axis=1)
    elif settings.model == "gamma-process":
        likelihood = likelihoods.build_gamma_process_likelihood(
            table, sets, settings.baseline_confidence, settings.baseline_rate
        )
    else:
        likelihood = likelihoods.build_cox_likelihood(sets, ties)
    has_frailty = len(group_codes) > 1
    return Regression(
        settings=settings,
        likelihood=likelihood,
        sets=sets,
        design=design,
        stratum=stratum[order],
        group=group[order] if has_frailty else None,
        names=names,
        centres=centres,
        scales=scales,
        stratum_codes=stratum_codes,
        group_codes=group_codes if has_frailty else group_codes[:0],
    )


def _check_size(row_count: int, column_count: int, group_count: int, stratum_count: int) -> None:
    if group_count > MAX_GROUPS:
        raise InputError(
            f"--frailty has {group_count:,} groups; the limit is {MAX_GROUPS:,}."
            " --strata has no limit."
        )
    if row_count * column_count + stratum_count * group_count > MAX_CELLS:
        raise InputError(
            f"{row_count:,} rows times {column_count:,} covariate columns, plus"
            f" {stratum_count:,} strata times {group_count:,} frailty groups,"
            f" exceed the limit of {MAX_CELLS:,}."
        )


def _compute_standard_deviations(centred: Floats) -> Floats:
    """Column SDs with divisor n - 1, scaled first to avoid overflow and underflow."""
    largest = np.abs(centred).max(axis=0)
    squares = np.square(centred / largest).sum(axis=0)
    deviations: Floats = largest * np.sqrt(squares / max(len(centred) - 1, 1))
    return deviations


def _rank_rows(columns: list[Any]) -> Indices:
    """Each row's rank among the distinct rows."""
    keys = np.array(columns, dtype=float)
    order = np.lexsort(keys)
    ranks = np.zeros(len(order), np.intp)
    ranks[order[1:]] = np.cumsum(np.diff(keys[:, order]).any(axis=0))
    return ranks


def _renumber_labels(labels: Indices, content: Indices) -> tuple[Indices, Indices]:
    """Labels numbered from 0 by the content of their rows, and the old label of each number."""
    original_labels, dense, counts = np.unique(labels, return_inverse=True, return_counts=True)
    members = np.split(content[np.lexsort((content, dense))], np.cumsum(counts)[:-1])
    by_content = sorted(range(len(original_labels)), key=lambda label: members[label].tolist())
    return np.argsort(by_content)[dense], original_labels[by_content]
