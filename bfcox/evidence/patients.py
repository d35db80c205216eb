"""The full analysis of one table of patients, by quadrature or by bridge sampling."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bfcox.base import formats
from bfcox.base.formats import format_level_names
from bfcox.cox.classical.log_rank import log_rank
from bfcox.cox.likelihood.counting import RiskCounts, count_table_at_risk
from bfcox.cox.likelihood.two_group import TwoGroupLikelihood, build_two_group_likelihood
from bfcox.data.table import SurvivalTable
from bfcox.evidence.borrowing import compute_part_weights, estimate_part_weights
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.look_sample import LookSample
from bfcox.evidence.curves.patients import (
    build_adjusted_curve,
    build_table_curve,
    build_two_group_curve,
    compares_arms,
)
from bfcox.evidence.evaluation import (
    MAX_ERROR,
    Evidence,
    ExactEvidence,
    compute_log_bf_harm,
    estimate_log_e,
)
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.inference import Inference, compute_inference
from bfcox.evidence.periods import (
    NON_PROPORTIONALITY_LEVEL,
    compute_event_quantiles,
    fit_constant_effect,
    fit_periods,
)
from bfcox.evidence.results import Arm, BayesFactor, Posterior, UnreachedChangesNote
from bfcox.evidence.shapes import ShapeEvidence, average_over_shapes, find_period_indices
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Normal, Prior


@dataclass(frozen=True, kw_only=True)
class _BayesianResult:
    """The fields of a `BayesFactor` that depend on the method of computation."""

    log_bf10: float
    error: float
    log_e: float
    shapes: tuple[ShapeEvidence, ...]
    posterior: Posterior
    log_bf_harm: float | None
    method: str
    ties: str
    sampler: str | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)
    model_settings: dict[str, Any] = field(default_factory=dict)


def analyse_table(
    table: SurvivalTable,
    settings: AnalysisSpec,
    target_error: float = MAX_ERROR,
    *,
    sample: LookSample | None = None,
) -> BayesFactor:
    """The full analysis of `table` under the first prior.

    Where the model needs sampling, it reuses `sample`, this table's entry in `Evidence.samples`.
    Without one, it samples to `target_error` in log BF10.
    """
    counts = count_table_at_risk(table)
    likelihood = build_two_group_likelihood(counts, settings.ties)
    if settings.is_exact or not compares_arms(table):
        result = _analyse_exactly(counts, likelihood, settings)
    else:
        sample = sample or _sample_table(table, counts, settings, target_error)
        result = _analyse_sample(table, sample, settings)
    adjustment: dict[str, Any] = {
        "strata": list(table.labels.strata),
        "covariates": [covariate.name for covariate in table.covariates],
        "frailty": table.labels.frailty,
        **result.model_settings,
    }
    cox, proportional_hazards = fit_constant_effect(table, counts, likelihood, settings)
    changes = settings.changes
    if not changes and proportional_hazards and proportional_hazards.p < NON_PROPORTIONALITY_LEVEL:
        changes = compute_event_quantiles(table, [0.5])
    names = format_level_names(table.labels.arm, table.labels.control, table.labels.treated)
    treated, events = table.arm, int(np.count_nonzero(table.event))
    treated_events = int(np.count_nonzero(table.event & treated))
    return BayesFactor(
        log_bf10=result.log_bf10,
        log_bf10_error=result.error,
        log_e=result.log_e,
        log_bf_harm=result.log_bf_harm,
        shapes=result.shapes,
        posterior=result.posterior,
        method=result.method,
        ties=result.ties,
        sampler=result.sampler,
        diagnostics=result.diagnostics,
        n=table.count_patients(),
        events=events,
        prior=settings.prior,
        hypotheses=settings.hypotheses,
        prior_odds=settings.prior_odds,
        model=settings.model,
        control=Arm(names[0], table.count_patients(~treated), events - treated_events),
        treated=Arm(names[1], table.count_patients(treated), treated_events),
        cox=cox,
        proportional_hazards=proportional_hazards,
        shape=settings.shape,
        changes=settings.changes,
        periods=fit_periods(table, counts, changes, settings) if changes else (),
        log_rank=log_rank(counts.at_risk.T, counts.events.T),
        adjustment={name: value for name, value in adjustment.items() if value},
        competing=table.labels.causes[2:],
        flow=table.flow,
        typed_notes=(*table.labels.notes, *filter(None, [find_unreached_changes(table, settings)])),
    )


def find_unreached_changes(
    table: SurvivalTable, settings: AnalysisSpec
) -> UnreachedChangesNote | None:
    """None if follow-up passes every change point."""
    if not settings.changes:
        return None
    longest = table.time.max(initial=0, keepdims=True)
    beyond = settings.changes[find_period_indices(longest, settings.changes)[0] :]
    unit = table.labels.time_unit
    return UnreachedChangesNote(beyond, longest.item(), unit) if beyond else None


def _analyse_exactly(
    counts: RiskCounts, likelihood: TwoGroupLikelihood, settings: AnalysisSpec
) -> _BayesianResult:
    constant = LogLikelihoodCurve.from_likelihood(likelihood)
    curve = build_two_group_curve(counts, settings) if settings.is_shaped else constant
    evidence = ExactEvidence(curve, constant, settings)
    log_e = evidence.log_bf10.item()
    if settings.hypotheses.point_null is None:
        log_e = estimate_log_e(curve, settings.prior, settings.hypotheses)
    return _BayesianResult(
        log_bf10=evidence.log_bf10.item(),
        log_e=log_e,
        error=evidence.error.item(),
        shapes=_summarise_shapes(
            settings, evidence.shape_log_bf10[0, 0], evidence.shape_errors[0, 0]
        ),
        posterior=summarise_exact_posterior(constant, settings, evidence.inference),
        log_bf_harm=compute_log_bf_harm(constant, settings.hypotheses),
        method="quadrature",
        ties=settings.ties,
    )


def _sample_table(
    table: SurvivalTable, counts: RiskCounts, settings: AnalysisSpec, target_error: float
) -> LookSample:
    """Run the bridge for the first prior, without first approximating the curve."""
    settings = replace(settings, method="bridge")
    curve = build_adjusted_curve(
        build_two_group_curve(counts, settings), lambda _: table, settings, thorough=False
    )
    evidence = Evidence(curve, [settings.prior], settings.hypotheses, target_error)
    # Under shapes without information the curve's error is small, so it is not yet sampled.
    evidence.sample_looks(np.array([[True]]), target_error)
    return evidence.samples[0]


def _analyse_sample(
    table: SurvivalTable, sample: LookSample, settings: AnalysisSpec
) -> _BayesianResult:
    constant = sample.sample_posterior()
    assert constant.log_hr is not None
    posterior = _summarise_draws(constant.log_hr, settings)
    harm = None
    if _may_be_harm(constant.log_bf10, posterior, settings.hypotheses):
        curve = build_table_curve(table, replace(settings, shape="constant"), thorough=False)
        harm = compute_log_bf_harm(curve, settings.hypotheses)
    log_bf10, error = sample.average_shapes()
    log_e = log_bf10.item(0)
    if settings.hypotheses.point_null is None:
        curve = build_table_curve(table, settings, thorough=False)
        log_e = estimate_log_e(curve, settings.prior, settings.hypotheses)
    return _BayesianResult(
        log_bf10=log_bf10.item(0),
        log_e=log_e,
        error=error.item(0),
        shapes=_summarise_shapes(settings, sample.shape_log_bf10[0], sample.shape_errors[0]),
        posterior=posterior,
        log_bf_harm=harm,
        method="bridge",
        ties=constant.settings.get("ties", settings.ties),
        sampler=constant.sampler,
        diagnostics=constant.diagnostics,
        model_settings={
            key: value for key, value in constant.settings.items() if key not in ("ties", "model")
        },
    )


def _summarise_shapes(
    settings: AnalysisSpec, log_bf10: np.ndarray, errors: np.ndarray
) -> tuple[ShapeEvidence, ...]:
    """The shapes with a positive weight, from arrays (shapes,). Empty without change points."""
    if not settings.changes:
        return ()
    probabilities = average_over_shapes(settings.shapes, log_bf10, errors)[2]
    return tuple(
        ShapeEvidence(
            shape=shape.shape,
            change=shape.change,
            prior_probability=shape.weight,
            log_bf10=log_bf10.item(index),
            probability=probabilities.item(index),
        )
        for index, shape in enumerate(settings.shapes)
        if shape.weight
    )


def summarise_exact_posterior(
    curve: LogLikelihoodCurve, settings: AnalysisSpec, inference: Inference
) -> Posterior:
    """Summarise the posterior at the first look of `inference`, which was computed from `curve`."""
    median, lower, upper = map(formats.safe_exp, inference.quantiles[:, 0].tolist())
    below = dict(zip(settings.below, inference.below[:, 0].tolist(), strict=True))
    density = partial(_evaluate_exact_density, curve, settings.prior, inference.log_total[0])
    parts = compute_part_weights(settings.prior, curve)
    p_h1_region = _compute_p_h1_region(
        settings.hypotheses,
        lambda x: compute_inference(curve, settings.prior, settings.hypotheses, [x]).below.item(0),
    )
    return Posterior(median, lower, upper, below, density, settings.level, parts, p_h1_region)


def _compute_p_h1_region(hypotheses: Hypotheses, cdf: Callable[[float], float]) -> float | None:
    """The probability of H1's region, from the `cdf` of the log HR. None for a point null."""
    if hypotheses.point_null is not None:
        return None
    ends = [[cdf(x) if math.isfinite(x) else float(x > 0) for x in part] for part in hypotheses.h1]
    return sum(upper - lower for lower, upper in ends)


def _evaluate_exact_density(
    curve: LogLikelihoodCurve, prior: Prior, log_total: float, beta: np.ndarray
) -> np.ndarray:
    return np.exp(curve(beta)[:, 0] + prior.logpdf(beta) - log_total)


def _summarise_draws(draws: np.ndarray, settings: AnalysisSpec) -> Posterior:
    median, lower, upper = map(formats.safe_exp, np.quantile(draws, settings.quantiles).tolist())
    below = {x: float(np.mean(draws < math.log(x))) for x in settings.below}
    density, parts = partial(_estimate_density, draws), estimate_part_weights(settings.prior, draws)
    p_h1_region = _compute_p_h1_region(settings.hypotheses, lambda x: float(np.mean(draws < x)))
    return Posterior(median, lower, upper, below, density, settings.level, parts, p_h1_region)


def _may_be_harm(log_bf10: float, posterior: Posterior, hypotheses: Hypotheses) -> bool:
    """Whether log BF10 or the posterior median justifies sampling the side opposite to H1."""
    if hypotheses.harm is None:
        return False
    lower, upper = np.exp(hypotheses.harm.h1[0])
    return log_bf10 < 0 or bool(lower <= posterior.median <= upper)


def _estimate_density(draws: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """A Gaussian kernel density estimate at `beta`, with Scott's bandwidth.

    Importing SciPy's would add a second to every report.
    """
    width = float(draws.std(ddof=1)) * len(draws) ** -0.2
    kernel = Normal(0, 1)
    return np.array([np.exp(kernel.logpdf((b - draws) / width)).mean() for b in beta]) / width
