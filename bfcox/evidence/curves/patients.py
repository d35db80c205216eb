"""Log-likelihood curves from tables of patients: exact, approximate or sampled, by model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from bfcox.base.tasks import limit_blas_threads, track_progress
from bfcox.cox.likelihood.counting import RiskCounts, count_table_at_risk
from bfcox.cox.likelihood.two_group import (
    TwoGroupLikelihood,
    build_two_group_likelihood,
    join_looks,
)
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.adjustment import Adjustment, fit_adjustment
from bfcox.evidence.curves.curve import LogLikelihoodCurve, LookSampler
from bfcox.evidence.curves.look_sample import LookSample
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.shapes import Shape, build_shaped_table, split_by_period
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Prior
lazy from bfcox.evidence.bridge_run import BridgeRun
lazy from bfcox.evidence.curves.laplace import Approximator

TableGetter = Callable[[int], SurvivalTable]
_NULL_MARGIN = 0.3  # the minimum range of a curve beyond the bounds of H0, in log HR


def build_table_curve(
    table: SurvivalTable, settings: AnalysisSpec, *, thorough: bool = True
) -> LogLikelihoodCurve:
    """A curve of one look."""
    return build_multi_table_curve([table], settings, thorough=thorough)


def build_multi_table_curve(
    tables: Sequence[SurvivalTable], settings: AnalysisSpec, *, thorough: bool = True
) -> LogLikelihoodCurve:
    """A look for each table: cuts of one trial, or several trials or subgroups."""
    parts = [build_two_group_curve(count_table_at_risk(table), settings) for table in tables]
    return build_adjusted_curve(join_curves(parts), tables.__getitem__, settings, thorough=thorough)


def build_two_group_curve(counts: RiskCounts, settings: AnalysisSpec) -> LogLikelihoodCurve:
    """The exact two-group curve at each look. A shape's is the sum over its active periods."""
    if not settings.is_shaped:
        return LogLikelihoodCurve.from_likelihood(build_two_group_likelihood(counts, settings.ties))
    shapes, ends = settings.shapes, np.array([*settings.changes, np.inf])
    periods = build_two_group_likelihood(split_by_period(counts, settings.changes), settings.ties)
    is_active = np.array([shape.is_active_at(ends) for shape in shapes], dtype=float).T

    def sum_periods(values: np.ndarray) -> np.ndarray:
        by_shape = values.reshape(-1, len(ends)) @ is_active
        return by_shape.reshape(*values.shape[:-1], counts.looks * len(shapes))

    by_shape = replace(
        periods,
        treated=sum_periods(periods.treated),
        total=sum_periods(periods.total),
        weights=sum_periods(periods.weights),
        error=periods.error * len(ends),
    )
    return LogLikelihoodCurve.from_shapes(shapes, LogLikelihoodCurve.from_likelihood(by_shape))


def join_curves(parts: Sequence[LogLikelihoodCurve]) -> LogLikelihoodCurve:
    """Concatenate the looks of curves from `build_two_group_curve`."""
    joined = LogLikelihoodCurve.from_likelihood(
        join_looks([_extract_likelihood(part) for part in parts])
    )
    return LogLikelihoodCurve.from_shapes(parts[0].shapes, joined) if parts[0].shapes else joined


def _extract_likelihood(two_group: LogLikelihoodCurve) -> TwoGroupLikelihood:
    (likelihood,) = two_group.terms if two_group.by_shape is None else two_group.by_shape.terms
    assert isinstance(likelihood, TwoGroupLikelihood)
    return likelihood


def build_adjusted_curve(
    two_group: LogLikelihoodCurve, get_table: TableGetter, settings: AnalysisSpec, *, thorough: bool
) -> LogLikelihoodCurve:
    """The curve under the model of `settings`, from the two-group curve and each look's table.

    Unless `thorough`, a look's error is left unknown where bridge sampling for a few priors costs
    less than the approximation.
    """
    if settings.is_exact:
        return two_group
    if not (shapes := two_group.shapes):
        return _adjust_likelihood(_extract_likelihood(two_group), get_table, settings, thorough)
    get_table = lru_cache(maxsize=1)(get_table)

    def get_shaped_table(index: int) -> SurvivalTable:
        look, shape = divmod(index, len(shapes))
        return build_shaped_table(get_table(look), shapes[shape])

    constant = replace(settings, shape="constant")
    by_shape = _adjust_likelihood(
        _extract_likelihood(two_group), get_shaped_table, constant, thorough
    )
    return LogLikelihoodCurve.from_shapes(
        shapes, by_shape, _create_samplers(get_table, len(two_group), settings)
    )


def _adjust_likelihood(
    unadjusted: TwoGroupLikelihood, get_table: TableGetter, settings: AnalysisSpec, thorough: bool
) -> LogLikelihoodCurve:
    looks = range(len(unadjusted))
    if settings.method == "bridge":
        adjustment = Adjustment.create_unknown(
            np.array([compares_arms(get_table(i)) for i in looks])
        )
    else:
        ends = [end for part in settings.hypotheses.h0 for end in part]
        approximate = Approximator(settings, thorough=thorough)
        tables = (
            (look, get_table(look)) for look in track_progress(looks[::-1], len(looks), "looks")
        )
        with limit_blas_threads():
            adjustment = fit_adjustment(
                unadjusted,
                ((look, approximate(table)) for look, table in tables if compares_arms(table)),
                min_half_range=_NULL_MARGIN + max(abs(end) for end in ends if math.isfinite(end)),
            )
    samplers = _create_samplers(get_table, len(looks), settings)
    return LogLikelihoodCurve((unadjusted,), (adjustment,), samplers)


def compares_arms(table: SurvivalTable) -> bool:
    """Whether `table` has an event and patients in both arms."""
    return bool(table.event.any() and table.arm.any() and not table.arm.all())


def _create_samplers(
    get_table: TableGetter, look_count: int, settings: AnalysisSpec
) -> tuple[LookSampler, ...]:
    return tuple(
        partial(_sample_look, partial(get_table, look), settings) for look in range(look_count)
    )


def _sample_look(
    get_table: Callable[[], SurvivalTable],
    settings: AnalysisSpec,
    priors: Sequence[Prior],
    hypotheses: Hypotheses,
    target_error: float,
) -> LookSample:
    """Run the bridge for each shape that has a positive weight."""
    settings = replace(settings, priors=list(priors), hypotheses=hypotheses)
    constant, *other_shapes = shapes = settings.shapes
    constant_run = BridgeRun(get_table, settings, target_error)
    estimates = [constant_run.estimates if constant.weight else None]
    for shape in other_shapes:
        run = _create_shape_run(get_table(), shape, settings, target_error)
        estimates.append(run.estimates if run else None)
    return LookSample(shapes, estimates, constant_run, len(priors))


def _create_shape_run(
    table: SurvivalTable, shape: Shape, settings: AnalysisSpec, target_error: float
) -> BridgeRun | None:
    """None if the data have no information on the effect under `shape`."""
    shaped = build_shaped_table(table, shape)
    if not compares_arms(shaped):
        return None
    # The covariates' prior is per SD, and duplicating every row reduces the SD by this factor.
    factor = math.sqrt((1 - 1 / len(table)) / (1 - 1 / len(shaped)))
    prior = settings.sampling.covariate_prior
    prior = replace(prior, loc=prior.loc * factor, scale=prior.scale * factor)
    settings = replace(settings, sampling=replace(settings.sampling, covariate_prior=prior))
    return BridgeRun(lambda: shaped, settings, target_error)
