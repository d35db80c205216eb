"""Fit a Cox, Weibull, gamma-process or joint model, and summarise its posterior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bfcox.base.errors import InputError, format_list
from bfcox.base.presentation import Note
from bfcox.cox.classical.concordance import compute_concordance
from bfcox.cox.classical.regressors import (
    Regressors,
    build_regressors,
    list_reference_notes,
    with_references,
)
from bfcox.cox.likelihood.risk_sets import build_risk_sets
from bfcox.data.table import SurvivalTable
from bfcox.models.fitted import Fit
from bfcox.models.joint.visits import Visits
from bfcox.models.notes import ArmCountsNote, SingleFrailtyGroupNote
from bfcox.models.posterior import RegressionPosterior, sample_posterior
from bfcox.models.profiles import read_profiles
from bfcox.models.spec import FitSpec
from bfcox.models.summaries import CredibleInterval, ParameterSummary
lazy from bfcox.models.joint.posterior import JointPosterior, sample_joint

_FRAILTY_SD, _SHAPE = "frailty_sd", "weibull_shape"
_MAX_DEFAULT_CURVES = 8


def fit_model(table: SurvivalTable, spec: FitSpec, visits: Visits | None = None) -> Fit:
    """Sample and summarise the posterior: of the joint model if there are `visits`."""
    table = with_references(table, spec.references)
    columns = build_regressors(table)
    _validate_estimable(table, columns, spec.sampling.model)
    if spec.profiles is not None:  # validate them before sampling, which can take minutes
        markers = visits.names if visits else ()
        all_columns = Regressors(columns.matrix, columns.names + markers, columns.terms + markers)
        read_profiles(spec.profiles, table, all_columns, np.zeros(len(all_columns.names)))

    posterior: RegressionPosterior | JointPosterior
    if visits:
        baseline = replace(spec.sampling, model="gamma-process")
        posterior = sample_joint(table, visits, spec.arm_prior, baseline, spec.min_ess)
        table = replace(posterior.spells, flow=table.flow)
        columns = posterior.columns
    else:
        posterior = sample_posterior(
            table, spec.arm_prior, spec.sampling, ties=spec.ties, min_ess=spec.min_ess
        )
    result = _summarise_posterior(
        posterior, table, columns, spec.standardize, visits.notes if visits else ()
    )
    if table.treated is not None:
        result = replace(result, settings={"arm_prior": spec.arm_prior.label, **result.settings})
    if _should_predict(table, spec):
        result = replace(result, predictions=result.survival(spec.profiles, spec.times))
    return result


def _should_predict(table: SurvivalTable, spec: FitSpec) -> bool:
    """On request, and by default for a Weibull model with few strata and no competing events."""
    if spec.profiles is not None or spec.times is not None:
        return True
    few_strata = table.stratum is None or 2 * len(np.unique(table.stratum)) <= _MAX_DEFAULT_CURVES
    return spec.sampling.model == "weibull" and few_strata and not table.labels.has_competing


def _summarise_posterior(
    posterior: RegressionPosterior | JointPosterior,
    table: SurvivalTable,
    columns: Regressors,
    standardize: bool,
    visit_notes: Sequence[Note],
) -> Fit:
    coefficients = posterior.coefficients * (posterior.scales if standardize else 1)
    effects = dict(zip(columns.names, np.moveaxis(coefficients, -1, 0), strict=True))
    nuisance_draws = {_FRAILTY_SD: posterior.frailty_sd, _SHAPE: posterior.shape}
    draws = effects | {
        name: chains for name, chains in nuisance_draws.items() if chains is not None
    }
    parameters = {name: ParameterSummary.from_chains(chains) for name, chains in draws.items()}
    time_ratios = None
    if (shape := posterior.shape) is not None:
        time_ratios = {
            name: CredibleInterval.from_draws(-effects[name] / shape).to_ratio_scale()
            for name in effects
        }
    markers = {} if isinstance(posterior, RegressionPosterior) else posterior.marker_model
    scores = columns.compute_linear_predictor(
        np.median(np.concatenate(posterior.coefficients), axis=0)
    )
    notes: list[Note] = [
        *_list_arm_count_notes(table),
        *list_reference_notes(table),
        *table.labels.notes,
        *visit_notes,
    ]
    if table.group is not None and posterior.frailty_sd is None:
        notes.append(SingleFrailtyGroupNote(str(table.labels.frailty)))
    return Fit(
        model=posterior.settings["model"],
        sampler=posterior.sampler,
        n=table.count_patients(),
        events=int(table.event.sum()),
        standardized=standardize,
        parameters=parameters,
        hazard_ratios={name: parameters[name].interval.to_ratio_scale() for name in effects},
        time_ratios=time_ratios,
        marker_model={
            name: ParameterSummary.from_chains(chains) for name, chains in markers.items()
        }
        or None,
        c_index=compute_concordance(build_risk_sets(table), scores).c_index,
        predictions=None,
        settings=posterior.settings,
        diagnostics=posterior.diagnostics,
        flow=table.flow,
        typed_notes=tuple(notes),
        draws=draws | markers,
        posterior=posterior,
        table=table,
        regressors=columns,
        risk_scores=scores,
    )


def _list_arm_count_notes(table: SurvivalTable) -> list[Note]:
    if table.treated is None:
        return []
    arms = (table.labels.control, ~table.treated), (table.labels.treated, table.treated)
    counts = (
        (name, int(table.event[rows].sum()), table.count_patients(rows)) for name, rows in arms
    )
    return [ArmCountsNote(tuple(counts))]


def _validate_estimable(table: SurvivalTable, columns: Regressors, model: str) -> None:
    if not table.event.any():
        raise InputError("There are no events, so a fit would only return the prior.")
    group_count = 0 if table.group is None else len(np.unique(table.group))
    if model in ("cox", "gamma-process") and not columns.names and group_count < 2:
        raise InputError("There is nothing to estimate. Name --arm, --covariates or --frailty.")
    if reserved := {_FRAILTY_SD, _SHAPE} & set(columns.names):
        raise InputError(
            f"A fit keeps the name {format_list(reserved)} for itself. Rename the column."
        )
